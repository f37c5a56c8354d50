//! Segments encoded once, alone, and kept for later rounds, questions and cases.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use hedgerow_model::{Block, Precision, Sequence};

use crate::Result;
use crate::trace::job::Job;

/// Blocks by their tokens. Past its limit it forgets those that were used longest ago.
pub(crate) struct BlockCache {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What else a block depends on: the prompt's prefix, the layers and the precision.
    setting: (Vec<u32>, usize, Precision),
    blocks: HashMap<Vec<u32>, Entry>,
    clock: u64,
}

struct Entry {
    block: Arc<Block>,
    last_used: u64,
}

impl BlockCache {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    pub(crate) fn clear(&self) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).blocks.clear();
    }

    /// A block of the first `layers` layers for each of `segments`.
    pub(super) fn encode(
        &self,
        job: &Job,
        segments: &[usize],
        layers: usize,
        progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Vec<Arc<Block>>> {
        let (model, wanted) = (job.model(), job.pieces(segments));
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let setting = (job.prompt.prefix().to_vec(), layers, job.options.precision());
        if state.setting != setting {
            *state = State { setting, ..State::default() };
        }
        // A case starts with its first segment.
        state.clock += u64::from(segments.first() == Some(&0));
        let mut missing = Vec::new();
        for tokens in &wanted {
            match state.blocks.get_mut(*tokens) {
                Some(entry) => entry.last_used = state.clock,
                None => missing.push(*tokens),
            }
        }
        missing.sort_unstable();
        missing.dedup();

        let config = model.config();
        let token_limit = self.limit / (layers * 2 * config.key_value_heads * config.head_dim * size_of::<f32>());
        state.shrink(token_limit.saturating_sub(missing.iter().map(|tokens| tokens.len()).sum()));
        if !missing.is_empty() {
            let mut blocks =
                missing.iter().map(|tokens| Ok(model.block(layers, tokens.len())?)).collect::<Result<Vec<_>>>()?;
            let mut batch = job.batch();
            batch.progress = Some(progress);
            let prefix = batch.push(Sequence::new(job.prompt.prefix()));
            for (tokens, block) in missing.iter().zip(&mut blocks) {
                batch.push(Sequence::new(tokens).after(prefix).extending(block));
            }
            model.forward(batch)?;
            let entries = blocks.into_iter().map(|block| Entry { block: Arc::new(block), last_used: state.clock });
            state.blocks.extend(missing.iter().map(|tokens| tokens.to_vec()).zip(entries));
        }
        let blocks = wanted.iter().map(|tokens| state.blocks[*tokens].block.clone()).collect();
        // A context that outgrows the cache keeps its start. Keeping its end would evict each part just before its reuse.
        let mut held = state.tokens();
        while held > token_limit
            && let Some(tokens) = missing.pop()
        {
            held -= tokens.len();
            state.blocks.remove(tokens);
        }
        Ok(blocks)
    }
}

impl State {
    fn tokens(&self) -> usize {
        self.blocks.keys().map(Vec::len).sum()
    }

    /// Forgets blocks of earlier cases, oldest first, until at most `tokens` remain.
    fn shrink(&mut self, tokens: usize) {
        let mut held = self.tokens();
        if held <= tokens {
            return;
        }
        let mut by_age: Vec<_> = self.blocks.drain().collect();
        by_age.sort_by_key(|(_, entry)| entry.last_used);
        for (key, entry) in by_age {
            if held > tokens && entry.last_used < self.clock {
                held -= key.len();
            } else {
                self.blocks.insert(key, entry);
            }
        }
    }
}
