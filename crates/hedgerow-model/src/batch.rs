//! The packed batch: sequences laid end to end, each naming the keys and values that it may see, and where.
//!
//! Prefill, decoding, shared prefixes and the replay of cached blocks are all this one forward pass.

use std::any::Any;
use std::ops::Range;

use hedgerow_compute::{Choice, Precision, Tap};

use crate::{Config, Stop};

/// Ids from here on name the rows of [`Batch::learned`]. They lie outside every vocabulary, so no text encodes to one
/// and no model can emit one.
pub const FIRST_LEARNED: u32 = 1 << 31;

/// Cached keys and values of consecutive tokens, made by [`Model::block`](crate::Model::block).
pub struct Block {
    pub(crate) storage: Box<dyn Any + Send + Sync>,
    pub(crate) layers: usize,
    pub(crate) capacity: usize,
    pub(crate) len: usize,
    pub(crate) encoded_at: usize,
}

/// The tokens of a sequence in a batch, for later sequences of the same batch to see.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub(crate) first: usize,
    pub(crate) len: usize,
    pub(crate) encoded_at: usize,
}

/// Tokens that a sequence can see without running them again.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    /// Another sequence of the same batch. This caches nothing, so it needs memory for one layer only.
    Rows(Rows),
    /// A block from an earlier pass.
    Block(&'a Block),
}

impl Rows {
    /// The first `len` of them.
    pub fn take(self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self }
    }

    /// Their indices among the tokens of the batch.
    pub fn indices(&self) -> Range<usize> {
        self.first..self.first + self.len
    }
}

impl From<Rows> for Earlier<'_> {
    fn from(rows: Rows) -> Self {
        Self::Rows(rows)
    }
}

impl<'a> From<&'a Block> for Earlier<'a> {
    fn from(block: &'a Block) -> Self {
        Self::Block(block)
    }
}

/// New tokens, and what comes before them.
pub struct Sequence<'a> {
    pub(crate) tokens: &'a [u32],
    pub(crate) position: usize,
    pub(crate) earlier: Vec<(Earlier<'a>, usize)>,
    pub(crate) extends: Option<&'a mut Block>,
    pub(crate) outputs: usize,
    pub(crate) targets: &'a [u32],
}

impl<'a> Sequence<'a> {
    /// Tokens at position zero that see only each other.
    pub fn new(tokens: &'a [u32]) -> Self {
        Self { tokens, position: 0, earlier: Vec::new(), extends: None, outputs: 0, targets: &[] }
    }

    /// Places `earlier` at the present position, wherever it was encoded, and moves past it.
    pub fn after(mut self, earlier: impl Into<Earlier<'a>>) -> Self {
        let earlier = earlier.into();
        match (self.earlier.last_mut(), earlier) {
            // Joined here, or a chain of n sequences would hold n² entries.
            (Some((Earlier::Rows(last), at)), Earlier::Rows(next))
                if [last.first, last.encoded_at, *at].map(|start| start + last.len)
                    == [next.first, next.encoded_at, self.position] =>
            {
                last.len += next.len;
            }
            _ => self.earlier.push((earlier, self.position)),
        }
        self.position += match earlier {
            Earlier::Rows(rows) => rows.len,
            Earlier::Block(block) => block.len,
        };
        self
    }

    /// Chooses the position of whatever is placed next, or of the tokens themselves.
    pub fn at(mut self, position: usize) -> Self {
        self.position = position;
        self
    }

    /// Appends the tokens' keys and values to `block`. They follow, and see, what it already holds.
    pub fn extending(mut self, block: &'a mut Block) -> Self {
        if block.len > 0 {
            self.position = block.encoded_at + block.len;
        }
        self.extends = Some(block);
        self
    }

    /// Makes the last `rows` tokens the ones whose attention and logits are read.
    pub fn outputs(mut self, rows: usize) -> Self {
        self.outputs = rows;
        self
    }

    /// Makes the last tokens outputs, one for each of `targets`, and asks how likely each finds its target.
    pub fn predicting(mut self, targets: &'a [u32]) -> Self {
        self.targets = targets;
        self.outputs(targets.len())
    }
}

/// The heads whose attention is read, and how they are mixed into channels on the device.
#[derive(Clone, Debug, Default)]
pub struct Readout {
    pub(crate) by_layer: Vec<Vec<Tap>>,
    pub(crate) channels: usize,
}

impl Readout {
    /// Takes each tap with its layer.
    pub fn new(taps: impl IntoIterator<Item = (usize, Tap)>) -> Self {
        let mut readout = Self::default();
        for (layer, tap) in taps {
            readout.by_layer.resize(readout.by_layer.len().max(layer + 1), Vec::new());
            readout.by_layer[layer].push(tap);
            readout.channels = readout.channels.max(tap.channel + 1);
        }
        readout
    }

    /// One channel: the mean over all heads of all layers.
    pub fn mean(config: &Config) -> Self {
        let weight = 1.0 / (config.layers * config.heads) as f32;
        Self::all_heads(config, |_, head| Tap { head, channel: 0, weight })
    }

    /// A channel for each head, numbered `layer * heads + head`.
    pub fn each_head(config: &Config) -> Self {
        Self::all_heads(config, |layer, head| Tap { head, channel: layer * config.heads + head, weight: 1.0 })
    }

    fn all_heads(config: &Config, tap: impl Fn(usize, usize) -> Tap) -> Self {
        let heads = (0..config.layers).flat_map(|layer| (0..config.heads).map(move |head| (layer, head)));
        Self::new(heads.map(|(layer, head)| (layer, tap(layer, head))))
    }
}

/// The work of one forward pass. The pass computes only the layers and rows that its results need.
#[derive(Default)]
pub struct Batch<'a> {
    pub(crate) sequences: Vec<Sequence<'a>>,
    rows: usize,
    pub(crate) stop: Option<&'a Stop>,
    /// How exact the linear layers must be.
    pub precision: Precision,
    /// Whether to compute the logits of the output rows.
    pub logits: bool,
    /// How many of the likeliest next tokens to find for each output row.
    pub likeliest: usize,
    /// `[row, hidden]`: the embeddings of the ids from [`FIRST_LEARNED`] on.
    pub learned: &'a [f32],
    /// The layers before which the residual stream of the output rows is read.
    pub states_before: &'a [usize],
    /// The attention to read from the output rows.
    pub readout: Option<&'a Readout>,
    /// If given: for each sequence with outputs, spans of the tokens that it sees. [`Output::attention`] then has the
    /// sum over each span, and only that leaves the device.
    pub spans: Option<&'a [Vec<Range<usize>>]>,
    /// Told the share of the pass that is done, after each layer.
    pub progress: Option<&'a (dyn Fn(f32) + Sync)>,
}

impl<'a> Batch<'a> {
    /// Adds a sequence.
    pub fn push(&mut self, sequence: Sequence<'a>) -> Rows {
        let rows = Rows { first: self.rows, len: sequence.tokens.len(), encoded_at: sequence.position };
        self.rows += rows.len;
        self.sequences.push(sequence);
        rows
    }

    pub(crate) fn stopped_by(self, stop: &'a Stop) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// The tokens of all sequences.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

/// What a pass read. All numbers are finite.
#[derive(Debug, Default)]
pub struct Output {
    /// `[output row, vocabulary]`, if asked for.
    pub logits: Vec<f32>,
    /// For each output row, best first, if asked for.
    pub likeliest: Vec<Vec<Choice>>,
    /// `[output row, hidden]` for each layer that was asked for, the lowest first.
    pub states: Vec<Vec<f32>>,
    /// The log-probability of every target, in the order of the sequences.
    pub log_probabilities: Vec<f32>,
    pub(crate) attention: Vec<f32>,
    /// The read-out's columns for each sequence that has outputs.
    pub(crate) keys: Vec<Range<usize>>,
}

impl Output {
    /// The attention that the `index`th sequence with outputs gave to each token that it saw, averaged over its output
    /// rows. Tokens are in the order they were placed, then the extended block's, then the sequence's own.
    pub fn attention(&self, index: usize, channel: usize) -> &[f32] {
        let width = self.keys.last().map_or(0, |keys| keys.end);
        &self.attention[channel * width..][self.keys[index].clone()]
    }
}
