//! One pass through the layers.

use std::mem::swap;
use std::ops::Range;

use hedgerow_compute::{Backend, HeadNorm, Precision};

use super::Transformer;
use super::schedule::{Schedule, Store, Summed};
use crate::{Batch, Config, Error, FIRST_LEARNED, Output, Readout, Result, Stop};

/// Rows of logits held at a time for scoring targets: each is as long as the vocabulary.
pub(super) const HEAD_ROWS: usize = 120;
const FOREIGN_BLOCK: Error = Error::Batch("a block was made on another device");

pub(super) struct Activations<B: Backend> {
    pub residual: B::Matrix,
    pub normed: B::Matrix,
    /// Keys and values, then queries, then the inside of the feed-forward block.
    pub wide: B::Matrix,
    attention_totals: B::Matrix,
    /// One layer's keys and values for the batch's own rows.
    pub own: B::KeyValues,
    own_capacity: usize,
}

impl<B: Backend> Activations<B> {
    pub(super) fn new(backend: &B, config: &Config) -> Result<Self> {
        let [residual, normed, wide, attention_totals] = Default::default();
        let own = backend.key_values(config.attention(0), 1, 1)?;
        Ok(Self { residual, normed, wide, attention_totals, own, own_capacity: 1 })
    }
}

/// What the gradient of a layer needs from its forward pass. Queries and keys are not yet rotated.
#[derive(Default)]
pub(super) struct Kept<M> {
    pub keys_values: M,
    pub queries: M,
    pub mixed: M,
    /// The residual stream between attention and the feed-forward block.
    pub middle: M,
    pub slopes: M,
}

pub(super) struct Pass<'a, B: Backend> {
    pub transformer: &'a Transformer<B>,
    pub schedule: Schedule<'a>,
    pub activations: &'a mut Activations<B>,
    pub all_rows: B::Plan,
    pub output_rows: B::Plan,
    pub precision: Precision,
    logits: bool,
    likeliest: usize,
    states_before: &'a [usize],
    stop: Option<&'a Stop>,
    readout: Option<&'a Readout>,
    spans: Option<&'a [Vec<Range<usize>>]>,
    progress: Option<&'a (dyn Fn(f32) + Sync)>,
}

impl<'a, B: Backend> Pass<'a, B> {
    /// Checks the batch and embeds its tokens.
    pub(super) fn start(
        transformer: &'a Transformer<B>,
        batch: Batch<'a>,
        activations: &'a mut Activations<B>,
    ) -> Result<Self> {
        let Transformer { backend, config, weights, .. } = transformer;
        let Batch { precision, logits, likeliest, states_before, stop, readout, spans, progress, learned, .. } = batch;
        let schedule = Schedule::new(batch, config)?;
        let rows = schedule.tokens.len();
        if activations.own_capacity < rows {
            (activations.own, activations.own_capacity) = (backend.key_values(config.attention(0), 1, rows)?, rows);
        }
        // Each token's embedding is sent once: a large batch repeats most, and would send gigabytes to a GPU.
        let mut distinct = schedule.tokens.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let places: Vec<_> =
            schedule.tokens.iter().map(|token| distinct.partition_point(|other| other < token)).collect();
        let embed = |out: &mut [f32]| {
            for (token, out) in distinct.iter().zip(out.chunks_exact_mut(config.hidden)) {
                match token.checked_sub(FIRST_LEARNED) {
                    Some(row) => out.copy_from_slice(&learned[row as usize * config.hidden..][..config.hidden]),
                    None => weights.embedding.view().read_row(*token as usize, out),
                }
            }
        };
        backend.upload(distinct.len(), config.hidden, embed, &mut activations.normed)?;
        backend.gather(&activations.normed, &places, &mut activations.residual)?;
        let all_rows = backend.plan(&schedule.all_rows, &config.rope.frequencies)?;
        let output_rows = backend.plan(&schedule.output_rows, &config.rope.frequencies)?;
        Ok(Self {
            transformer,
            schedule,
            activations,
            all_rows,
            output_rows,
            precision,
            logits,
            likeliest,
            states_before,
            stop,
            readout,
            spans,
            progress,
        })
    }

    pub(super) fn run(mut self, head: &mut Option<B::Weights>) -> Result<Output> {
        let Transformer { backend, weights, .. } = self.transformer;
        let mut output = Output { keys: self.schedule.read_keys(), ..Output::default() };
        let summed = self.spans.map(|spans| self.schedule.read_spans(spans)).transpose()?;
        let (channels, keys) = (self.readout.map_or(0, |r| r.channels), output.keys.last().map_or(0, |keys| keys.end));
        backend.zero(channels, keys, &mut self.activations.attention_totals)?;

        for index in 0..self.schedule.depth {
            if self.states_before.contains(&index) {
                let Activations { residual, normed, .. } = &mut *self.activations;
                backend.gather(residual, &self.schedule.output_indices, normed)?;
                output.states.push(backend.download(normed)?);
            }
            self.layer(index, None)?;
            if let Some(progress) = self.progress {
                progress((index + 1) as f32 / self.schedule.depth as f32);
            }
        }
        if self.schedule.predicts {
            self.predict(self.transformer.packed(&weights.head, head)?, &mut output)?;
        }
        let Activations { attention_totals, wide, .. } = &mut *self.activations;
        output.attention = match summed {
            Some(Summed { columns, by_sequence }) => {
                backend.sum_columns(attention_totals, &columns, wide)?;
                output.keys = by_sequence;
                backend.download(wide)?
            }
            None => backend.download(attention_totals)?,
        };
        let probabilities = output.likeliest.iter().flatten().map(|choice| choice.probability).collect();
        let numbers = [&output.logits, &output.log_probabilities, &output.attention, &probabilities];
        numbers.into_iter().chain(&output.states).try_for_each(|numbers| require_finite(numbers))?;
        self.schedule.commit();
        Ok(output)
    }

    /// Adds one layer to the residual stream. The last leaves only the output rows in it.
    pub(super) fn layer(&mut self, index: usize, mut kept: Option<&mut Kept<B::Matrix>>) -> Result<()> {
        self.stop.map_or(Ok(()), Stop::check)?;
        let Self { transformer: Transformer { backend, config, weights, .. }, precision, .. } = *self;
        let Activations { residual, normed, wide, attention_totals, own, .. } = &mut *self.activations;
        let (schedule, layer, heads) = (&mut self.schedule, &weights.layers[index], config.attention(index));
        let last = index + 1 == schedule.depth;
        let mut keep = |matrix: &B::Matrix, place: fn(&mut Kept<B::Matrix>) -> &mut B::Matrix| match &mut kept {
            Some(kept) => backend.copy(matrix, place(kept)),
            None => Ok(()),
        };

        backend.rms_norm(residual, &layer.attention_norm, config.epsilon, normed)?;
        backend.linear(normed, &layer.key_value, precision, wide)?;
        keep(wide, |kept| &mut kept.keys_values)?;
        backend.rotate(wide, heads.key_value, head_norm(&layer.key_norm, config), &self.all_rows)?;
        backend.store(wide, 0..schedule.tokens.len(), own, 0, 0)?;
        for store in &mut schedule.stores {
            if let Store::Extended { block, rows, .. } = store {
                backend.store(
                    wide,
                    rows.clone(),
                    block.storage.downcast_mut().ok_or(FOREIGN_BLOCK)?,
                    index,
                    block.len,
                )?;
            }
        }

        let (plan, stores) = (if last { &self.output_rows } else { &self.all_rows }, stores(own, schedule, index)?);
        if last {
            // No later layer looks at the other rows.
            backend.gather(residual, &schedule.output_indices, normed)?;
            swap(residual, normed);
            backend.rms_norm(residual, &layer.attention_norm, config.epsilon, normed)?;
        }
        backend.linear(normed, &layer.query, precision, wide)?;
        keep(wide, |kept| &mut kept.queries)?;
        backend.rotate(wide, heads.query, head_norm(&layer.query_norm, config), plan)?;
        if let Some(taps) = self.readout.and_then(|readout| readout.by_layer.get(index)) {
            backend.read_attention(wide, &stores, heads, plan, taps, attention_totals)?;
        }
        if last && !schedule.predicts {
            return Ok(());
        }
        backend.attend(wide, &stores, heads, plan, normed)?;
        keep(normed, |kept| &mut kept.mixed)?;
        backend.linear_add(normed, &layer.output, precision, residual)?;
        keep(residual, |kept| &mut kept.middle)?;

        backend.rms_norm(residual, &layer.feed_forward_norm, config.epsilon, normed)?;
        match kept {
            Some(kept) => backend.linear_with_slopes(normed, &layer.gate_up, precision, wide, &mut kept.slopes)?,
            None => backend.linear(normed, &layer.gate_up, precision, wide)?,
        }
        Ok(backend.linear_add(wide, &layer.down, precision, residual)?)
    }

    fn predict(&mut self, head: &B::Weights, output: &mut Output) -> Result<()> {
        let Self { transformer: Transformer { backend, config, weights, .. }, precision, .. } = *self;
        let (Activations { residual, normed, wide, .. }, schedule) = (&mut *self.activations, &self.schedule);
        backend.rms_norm(residual, &weights.final_norm, config.epsilon, normed)?;
        if self.logits || self.likeliest > 0 {
            backend.linear(normed, head, precision, wide)?;
        }
        if self.logits {
            output.logits = backend.download(wide)?;
        }
        if self.likeliest > 0 {
            output.likeliest = backend.likeliest(wide, self.likeliest)?;
        }
        for (indices, targets) in schedule.target_indices.chunks(HEAD_ROWS).zip(schedule.targets.chunks(HEAD_ROWS)) {
            backend.gather(normed, indices, residual)?;
            backend.linear(residual, head, precision, wide)?;
            output.log_probabilities.extend(backend.log_probabilities(wide, targets)?);
        }
        Ok(())
    }
}

pub(super) fn head_norm<'a, M>(gain: &'a Option<M>, config: &Config) -> Option<HeadNorm<'a, M>> {
    gain.as_ref().map(|gain| HeadNorm { gain, epsilon: config.epsilon })
}

/// Every store that attention reads in one layer, the batch's own first.
pub(super) fn stores<'a, K: 'static>(own: &'a K, schedule: &'a Schedule, layer: usize) -> Result<Vec<(&'a K, usize)>> {
    let blocks =
        schedule.stores.iter().map(|store| Ok((store.block().storage.downcast_ref().ok_or(FOREIGN_BLOCK)?, layer)));
    [Ok((own, 0))].into_iter().chain(blocks).collect()
}

pub(super) fn require_finite(numbers: &[f32]) -> Result<()> {
    // Unlike `all`, this is vectorised.
    if numbers.iter().fold(true, |finite, number| finite & number.is_finite()) { Ok(()) } else { Err(Error::NotFinite) }
}
