//! Checking a batch, and lowering it to the layouts and stores that a backend works on.

use std::ops::Range;

use hedgerow_compute::{Layout, Run, View};

use crate::{Batch, Block, Choice, Config, Earlier, Error, FIRST_LEARNED, Result, Sequence};

/// Store zero holds the batch's own keys and values for the present layer. Blocks follow it.
const OWN_STORE: usize = 0;

pub(super) enum Store<'a> {
    Seen(&'a Block),
    Extended { block: &'a mut Block, rows: Range<usize>, position: usize },
}

impl Store<'_> {
    pub(super) fn block(&self) -> &Block {
        match self {
            Self::Seen(block) => block,
            Self::Extended { block, .. } => block,
        }
    }
}

/// Spans of the read-out's columns, and which of them are each sequence's.
pub(super) struct Summed {
    pub columns: Vec<Range<usize>>,
    pub by_sequence: Vec<Range<usize>>,
}

#[derive(Default)]
pub(super) struct Schedule<'a> {
    pub tokens: Vec<u32>,
    /// The layers that any result depends on.
    pub depth: usize,
    /// Whether the output head is needed.
    pub predicts: bool,
    pub all_rows: Layout,
    /// The output rows alone, which are all that the last layer needs beyond keys and values.
    pub output_rows: Layout,
    pub output_indices: Vec<usize>,
    /// The index among the output rows of each one that has a target.
    pub target_indices: Vec<usize>,
    pub targets: Vec<u32>,
    pub stores: Vec<Store<'a>>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(batch: Batch<'a>, config: &Config) -> Result<Self> {
        let taps = batch.readout.map_or(&[][..], |readout| &readout.by_layer);
        require(
            taps.len() <= config.layers && taps.iter().flatten().all(|tap| tap.head < config.heads),
            "the read-out names a head that the model lacks",
        )?;
        let states_depth = batch.states_before.iter().max().map_or(0, |layer| layer + 1);
        require(states_depth <= config.layers, "states are read before a layer that the model lacks")?;
        let cached = batch.sequences.iter().filter_map(|sequence| Some(sequence.extends.as_ref()?.layers));
        let predicts =
            batch.logits || batch.likeliest > 0 || batch.sequences.iter().any(|sequence| !sequence.targets.is_empty());
        let depth = if predicts { config.layers } else { cached.fold(taps.len().max(states_depth), usize::max) };

        let mut schedule = Self { depth, predicts, ..Self::default() };
        for sequence in batch.sequences {
            schedule.add(sequence, config)?;
        }
        let learned = FIRST_LEARNED..FIRST_LEARNED + (batch.learned.len() / config.hidden) as u32;
        let inputs = schedule.tokens.iter().filter(|token| !learned.contains(token));
        require_known(inputs.chain(&schedule.targets), config)?;
        require(schedule.stores.iter().all(|store| store.block().layers >= depth), "a block has too few layers")?;
        Ok(schedule)
    }

    fn add(&mut self, sequence: Sequence<'a>, config: &Config) -> Result<()> {
        let Sequence { tokens, position, earlier, extends, outputs, targets } = sequence;
        let rows = self.tokens.len()..self.tokens.len() + tokens.len();
        let end = position + tokens.len();
        if end > config.window {
            return Err(Error::TooLong { tokens: end, window: config.window });
        }
        require(
            (targets.len()..=tokens.len()).contains(&outputs),
            "a sequence has more outputs than tokens, or fewer than targets",
        )?;

        let mut views = Vec::new();
        for (earlier, position) in earlier {
            let (store, slots, encoded_at) = match earlier {
                Earlier::Rows(seen) => {
                    require(seen.first + seen.len <= rows.start, "a sequence sees rows of another batch")?;
                    (OWN_STORE, seen.first..seen.first + seen.len, seen.encoded_at)
                }
                Earlier::Block(block) => (self.add_store(Store::Seen(block)), 0..block.len, block.encoded_at),
            };
            push_view(&mut views, View { store, slots, position, encoded_at });
        }
        if let Some(block) = extends {
            require(block.len + tokens.len() <= block.capacity, "a block is full")?;
            require(block.len == 0 || block.encoded_at + block.len == position, "a block would have a gap")?;
            let (slots, encoded_at) = (0..block.len, block.encoded_at);
            let store = self.add_store(Store::Extended { block, rows: rows.clone(), position });
            push_view(&mut views, View { store, slots, position: encoded_at, encoded_at });
        }
        require(
            views.iter().all(|view| view.position + view.slots.len() <= position),
            "a sequence starts before what it follows has ended",
        )?;
        push_view(&mut views, View { store: OWN_STORE, slots: rows.clone(), position, encoded_at: position });

        if outputs > 0 {
            let run = Run { rows: outputs, position: end - outputs, views: views.clone(), read_rows: outputs };
            self.output_rows.runs.push(run);
            self.output_indices.extend(rows.end - outputs..rows.end);
            self.target_indices.extend(self.output_indices.len() - targets.len()..self.output_indices.len());
            self.targets.extend(targets);
        }
        self.all_rows.runs.push(Run { rows: tokens.len(), position, views, read_rows: outputs });
        self.tokens.extend(tokens);
        Ok(())
    }

    pub(super) fn check_differentiable(&self, targets: &[&[Choice]], config: &Config) -> Result<()> {
        require(targets.len() == self.output_indices.len(), "each output row needs one target")?;
        require_known(targets.iter().copied().flatten().map(|choice| &choice.token), config)?;
        let mut views = self.all_rows.runs.iter().flat_map(|run| &run.views);
        require(
            views.all(|view| view.position == view.encoded_at)
                && self.stores.iter().all(|store| matches!(store, Store::Seen(_))),
            "a gradient cannot pass through tokens that are moved or cached",
        )
    }

    fn add_store(&mut self, store: Store<'a>) -> usize {
        self.stores.push(store);
        OWN_STORE + self.stores.len()
    }

    /// The read-out's columns for each sequence with outputs.
    pub(super) fn read_keys(&self) -> Vec<Range<usize>> {
        end_to_end(self.output_rows.runs.iter().map(Run::read_keys))
    }

    pub(super) fn read_spans(&self, spans: &[Vec<Range<usize>>]) -> Result<Summed> {
        let (keys, mut columns) = (self.read_keys(), Vec::new());
        require(spans.len() == keys.len(), "each sequence with outputs needs one list of spans")?;
        for (spans, keys) in spans.iter().zip(keys) {
            require(spans.iter().all(|span| (span.start..=keys.len()).contains(&span.end)), "a span is not seen")?;
            columns.extend(spans.iter().map(|span| keys.start + span.start..keys.start + span.end));
        }
        Ok(Summed { columns, by_sequence: end_to_end(spans.iter().map(Vec::len)) })
    }

    /// Records the new tokens in the extended blocks. A pass that fails leaves them as they were.
    pub(super) fn commit(self) {
        for store in self.stores {
            if let Store::Extended { block, rows, position } = store {
                block.encoded_at = position - block.len;
                block.len += rows.len();
            }
        }
    }
}

fn end_to_end(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut end = 0;
    let ranges = lengths.map(|len| {
        end += len;
        end - len..end
    });
    ranges.collect()
}

fn push_view(views: &mut Vec<View>, view: View) {
    if !view.slots.is_empty() && !views.last_mut().is_some_and(|last| last.absorb(&view)) {
        views.push(view);
    }
}

fn require_known<'a>(mut tokens: impl Iterator<Item = &'a u32>, config: &Config) -> Result<()> {
    require(tokens.all(|token| (*token as usize) < config.vocabulary), "a token is not in the vocabulary")
}

fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Batch(otherwise)) }
}
