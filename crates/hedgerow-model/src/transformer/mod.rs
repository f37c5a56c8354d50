//! The transformer, written once for every family and every backend.

mod schedule;
mod weights;

use std::mem::swap;
use std::sync::{Mutex, PoisonError};

use hedgerow_compute::{Backend, HeadNorm, Projection};

use self::schedule::{Schedule, Store};
use self::weights::Weights;
use crate::checkpoint::Tensors;
use crate::{Batch, Block, Config, Error, Output, Result};

/// Rows of logits held at a time for scoring targets: each is as long as the vocabulary.
const HEAD_ROWS: usize = 120;
const FOREIGN_BLOCK: Error = Error::Batch("a block was made on another device");

/// A transformer with its backend's type erased, so that no caller is generic.
pub(crate) trait Forward: Send + Sync {
    fn forward(&self, batch: Batch) -> Result<Output>;
    fn block(&self, layers: usize, capacity: usize) -> Result<Block>;
}

pub(crate) struct Transformer<B: Backend> {
    backend: B,
    config: Config,
    weights: Weights<B>,
    /// One pass runs at a time: it uses the whole device anyway.
    workspace: Mutex<Workspace<B>>,
}

/// Buffers that outlive a pass, so that the next one allocates nothing.
struct Workspace<B: Backend> {
    activations: Activations<B::Matrix>,
    /// One layer's keys and values for the batch's own rows, with its capacity.
    own: (B::KeyValues, usize),
    head: Option<B::Weights>,
}

#[derive(Default)]
struct Activations<M> {
    residual: M,
    normed: M,
    /// Keys and values, then queries, then the inside of the feed-forward block.
    wide: M,
    attention_totals: M,
}

impl<B: Backend> Transformer<B> {
    pub(crate) fn load(backend: B, config: Config, tensors: &Tensors) -> Result<Self> {
        let weights = backend.enter(|| Weights::load(&backend, &config, tensors))?;
        let own = (backend.key_values(config.attention(0), 1, 1)?, 1);
        let workspace = Mutex::new(Workspace { activations: Activations::default(), own, head: None });
        Ok(Self { backend, config, weights, workspace })
    }

    fn run(&self, batch: Batch, workspace: &mut Workspace<B>) -> Result<Output> {
        let Self { backend, config, weights, .. } = self;
        let Batch { precision, logits, readout, progress, .. } = batch;
        let mut schedule = Schedule::new(batch, config)?;
        let mut output = Output { keys: schedule.read_keys(), ..Output::default() };
        let (rows, predicts) = (schedule.tokens.len(), logits || !schedule.targets.is_empty());
        if workspace.own.1 < rows {
            workspace.own = (backend.key_values(config.attention(0), 1, rows)?, rows);
        }
        let Workspace { activations: Activations { residual, normed, wide, attention_totals }, own: (own, _), head } =
            workspace;
        let head_norm = |gain| Option::map(gain, |gain| HeadNorm { gain, epsilon: config.epsilon });

        backend.upload(rows, config.hidden, |out| self.embed(&schedule.tokens, out), residual)?;
        let (channels, keys) = (readout.map_or(0, |r| r.channels), output.keys.last().map_or(0, |keys| keys.end));
        backend.upload(channels, keys, |out| out.fill(0.0), attention_totals)?;
        let mut plan = backend.plan(&schedule.all_rows, &config.rope.frequencies)?;

        for (index, layer) in weights.layers[..schedule.depth].iter().enumerate() {
            let (heads, last) = (config.attention(index), index + 1 == schedule.depth);
            backend.rms_norm(residual, &layer.attention_norm, config.epsilon, normed)?;
            backend.linear(normed, &layer.key_value, precision, wide)?;
            backend.rotate(wide, heads.key_value, head_norm(layer.key_norm.as_ref()), &plan)?;
            backend.store(wide, 0..rows, own, 0, 0)?;
            let stores = self.extend_blocks(wide, own, &mut schedule.stores, index)?;

            if last {
                // No later layer looks at the other rows.
                plan = backend.plan(&schedule.output_rows, &config.rope.frequencies)?;
                backend.gather(residual, &schedule.output_indices, normed)?;
                swap(residual, normed);
                backend.rms_norm(residual, &layer.attention_norm, config.epsilon, normed)?;
            }
            backend.linear(normed, &layer.query, precision, wide)?;
            backend.rotate(wide, heads.query, head_norm(layer.query_norm.as_ref()), &plan)?;
            if let Some(taps) = readout.and_then(|readout| readout.by_layer.get(index)) {
                backend.read_attention(wide, &stores, heads, &plan, taps, attention_totals)?;
            }
            if predicts || !last {
                backend.attend(wide, &stores, heads, &plan, normed)?;
                backend.linear_add(normed, &layer.output, precision, residual)?;
                backend.rms_norm(residual, &layer.feed_forward_norm, config.epsilon, normed)?;
                backend.linear(normed, &layer.gate_up, precision, wide)?;
                backend.linear_add(wide, &layer.down, precision, residual)?;
            }
            if let Some(progress) = progress {
                progress((index + 1) as f32 / schedule.depth as f32);
            }
        }

        if predicts {
            let head = match head {
                Some(head) => head,
                None => head.insert(backend.weights(&[Projection { weight: weights.head.view(), bias: None }])?),
            };
            backend.rms_norm(residual, &weights.final_norm, config.epsilon, normed)?;
            if logits {
                backend.linear(normed, head, precision, wide)?;
                output.logits = backend.download(wide)?;
            }
            for (indices, targets) in schedule.target_indices.chunks(HEAD_ROWS).zip(schedule.targets.chunks(HEAD_ROWS))
            {
                backend.gather(normed, indices, residual)?;
                backend.linear(residual, head, precision, wide)?;
                output.log_probabilities.extend(backend.log_probabilities(wide, targets)?);
            }
        }
        output.attention = backend.download(attention_totals)?;
        if !output
            .logits
            .iter()
            .chain(&output.log_probabilities)
            .chain(&output.attention)
            .all(|number| number.is_finite())
        {
            return Err(Error::NotFinite);
        }
        schedule.commit();
        Ok(output)
    }

    fn embed(&self, tokens: &[u32], out: &mut [f32]) {
        for (token, out) in tokens.iter().zip(out.chunks_exact_mut(self.config.hidden)) {
            self.weights.embedding.view().read_row(*token as usize, out);
        }
    }

    /// Appends a layer's new keys and values to the blocks that keep them, and lists every store for attention.
    fn extend_blocks<'a>(
        &self,
        keys_and_values: &B::Matrix,
        own: &'a B::KeyValues,
        stores: &'a mut [Store],
        layer: usize,
    ) -> Result<Vec<(&'a B::KeyValues, usize)>> {
        let mut listed = Vec::with_capacity(1 + stores.len());
        listed.push((own, 0));
        for store in stores {
            if let Store::Extended { block, rows, .. } = store {
                let storage = block.storage.downcast_mut().ok_or(FOREIGN_BLOCK)?;
                self.backend.store(keys_and_values, rows.clone(), storage, layer, block.len)?;
            }
            listed.push((store.block().storage.downcast_ref().ok_or(FOREIGN_BLOCK)?, layer));
        }
        Ok(listed)
    }
}

impl<B: Backend> Forward for Transformer<B> {
    fn forward(&self, batch: Batch) -> Result<Output> {
        // A pass overwrites whatever it reads, so one that panicked leaves nothing to distrust.
        let workspace = &mut *self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        self.backend.enter(|| self.run(batch, workspace))
    }

    fn block(&self, layers: usize, capacity: usize) -> Result<Block> {
        let layers = layers.min(self.config.layers);
        let storage = Box::new(self.backend.key_values(self.config.attention(0), layers, capacity.max(1))?);
        Ok(Block { storage, layers, capacity, len: 0, encoded_at: 0 })
    }
}
