//! Query-key scores for one tile of queries, a chunk of keys at a time.
//!
//! Queries lie in the vector lanes and keys are read one number at a time. So keys need no packing or padding, blocks
//! of any length can be mixed, and the softmax never sums across lanes.

use std::ops::Range;

use rten_simd::Isa;
use rten_simd::ops::BitOps;

use super::kernel::{Left, Sums, TILE_ROWS, multiply};
use super::memory::{KeyValues, Matrix, SharedMatrix};
use super::plan::PlannedRun;
use super::rows::turn_pair;
use super::simd::lanes;
use super::softmax::RunningSoftmax;
use crate::Heads;

/// Keys scored at a time: few enough that the scores stay in the first cache.
pub(super) const CHUNK_KEYS: usize = 12 * TILE_ROWS;

/// What all tasks of one attention operation share.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub queries: &'a Matrix,
    pub stores: &'a [(&'a KeyValues, usize)],
    pub heads: Heads,
}

/// Some queries of one run that share a key/value head, numbered by row and then by head.
pub(super) struct QueryTile<'a> {
    pub run: &'a PlannedRun,
    pub heads: Range<usize>,
    pub queries: Range<usize>,
}

impl QueryTile<'_> {
    /// The row within the run, and the head, of a query.
    #[inline(always)]
    fn locate(&self, query: usize) -> (usize, usize) {
        (query / self.heads.len(), self.heads.start + query % self.heads.len())
    }

    /// The first cell of each query's head in a matrix with a row per token.
    #[inline(always)]
    pub(super) fn cells(&self, dim: usize) -> impl Iterator<Item = (usize, usize)> {
        self.queries
            .clone()
            .map(|query| self.locate(query))
            .map(move |(row, head)| (self.run.first_row + row, head * dim))
    }

    /// Copies the tile's heads of `from` into a `[dim, query]` panel, whose spare lanes become zero.
    #[inline(always)]
    pub(super) fn read(&self, from: &Matrix, scale: f32, width: usize, panel: &mut [f32]) {
        if self.queries.len() < width {
            panel.fill(0.0);
        }
        for (lane, (row, col)) in self.cells(panel.len() / width).enumerate() {
            for (cells, value) in panel.chunks_exact_mut(width).zip(&from.row(row)[col..]) {
                cells[lane] = value * scale;
            }
        }
    }

    /// Copies a `[dim, query]` panel to the tile's heads of `out`.
    #[inline(always)]
    pub(super) fn write(&self, panel: &[f32], width: usize, out: &SharedMatrix) {
        let dim = panel.len() / width;
        for (lane, (row, col)) in self.cells(dim).enumerate() {
            // SAFETY: each pair of row and head is in one tile.
            for (cell, values) in unsafe { out.cells(row, col, dim) }.iter_mut().zip(panel.chunks_exact(width)) {
                *cell = values[lane];
            }
        }
    }

    #[inline(always)]
    fn position(&self, query: usize) -> usize {
        self.run.run.position + self.locate(query).0
    }
}

/// A chunk of keys with its scores.
pub(super) struct Chunk<'a> {
    /// The index of the first key among all that the run is offered.
    pub first_key: usize,
    /// `[key, query]`, in base two, and −∞ where the key is out of sight.
    pub scores: &'a mut [f32],
    /// The store that holds the keys, and the first one's slot.
    pub place: (usize, usize),
    /// `[key, dim]`.
    pub keys: &'a [f32],
    /// `[key, dim]`.
    pub values: &'a [f32],
}

/// Walks the keys that a tile of up to `V` vectors of queries can see.
pub(super) struct Scorer<'a, const V: usize> {
    operands: Operands<'a>,
    tile: &'a QueryTile<'a>,
    /// `[dim, query]`, scaled.
    panel: &'a mut [f32],
    /// The panel, turned for the present view.
    turned: &'a mut [f32],
    scores: &'a mut [f32],
    view: usize,
    keys_before_view: usize,
    keys_done_in_view: usize,
}

impl<'a, const V: usize> Scorer<'a, V> {
    /// Also returns the scratch that it does not need.
    #[inline(always)]
    pub(super) fn new<I: Isa>(
        operands: Operands<'a>,
        tile: &'a QueryTile<'a>,
        scratch: &'a mut [f32],
    ) -> (Self, &'a mut [f32]) {
        let (width, dim) = (V * lanes::<I>(), operands.heads.dim);
        let (panel, scratch) = scratch.split_at_mut(dim * width);
        let (turned, scratch) = scratch.split_at_mut(dim * width);
        let (scores, scratch) = scratch.split_at_mut(CHUNK_KEYS * width);

        tile.read(operands.queries, operands.heads.scale * std::f32::consts::LOG2_E, width, panel);
        (Self { operands, tile, panel, turned, scores, view: 0, keys_before_view: 0, keys_done_in_view: 0 }, scratch)
    }

    /// Walks all keys to learn the softmax and its normalizers, which are zero in spare lanes, and starts over.
    /// Scoring twice is cheaper than keeping every score until the sums are known.
    #[inline(always)]
    pub(super) fn survey<I: Isa>(&mut self, isa: I) -> (RunningSoftmax<I, V>, [I::F32; V]) {
        let ops = isa.f32();
        let mut softmax = RunningSoftmax::<I, V>::new(isa);
        while let Some(chunk) = self.next(isa) {
            softmax.absorb(isa, chunk.scores);
        }
        (self.view, self.keys_before_view, self.keys_done_in_view) = (0, 0, 0);
        let mut normalizers = softmax.normalizers(isa);
        let last_used = ops.first_n_mask(self.tile.queries.len() - (V - 1) * lanes::<I>());
        normalizers[V - 1] = ops.select(normalizers[V - 1], ops.zero(), last_used);
        (softmax, normalizers)
    }

    #[inline(always)]
    pub(super) fn next<I: Isa>(&mut self, isa: I) -> Option<Chunk<'_>> {
        let (tile, heads, width) = (self.tile, self.operands.heads, V * lanes::<I>());
        let (earliest, latest) = (tile.position(tile.queries.start), tile.position(tile.queries.end - 1));
        let window = heads.window.unwrap_or(usize::MAX);

        let (view, keys) = loop {
            let view = tile.run.run.views.get(self.view)?;
            let start = (earliest + 1).saturating_sub(window).saturating_sub(view.position).max(self.keys_done_in_view);
            let end = (latest + 1).saturating_sub(view.position).min(view.slots.len()).min(start + CHUNK_KEYS);
            if start < end {
                break (view, start..end);
            }
            self.view += 1;
            self.keys_before_view += view.slots.len();
            self.keys_done_in_view = 0;
        };

        let turn = &tile.run.view_turns[self.view];
        if let Some(turn) = turn
            && self.keys_done_in_view == 0
        {
            turn_panel(self.panel, turn, width, self.turned);
        }
        self.keys_done_in_view = keys.end;

        let (store, layer) = self.operands.stores[view.store];
        let shared_head = tile.heads.start / (heads.query / heads.key_value);
        let [key_rows, values] =
            store.head(layer, shared_head, view.slots.start + keys.start..view.slots.start + keys.end);
        let left =
            Left { values: key_rows, rows: keys.len(), depth: heads.dim, row_stride: heads.dim, depth_stride: 1 };
        let scores = &mut self.scores[..keys.len() * width];
        let panel = if turn.is_some() { &*self.turned } else { &*self.panel };
        multiply::<I, f32, V, false>(isa, left, panel, scores, Sums::Start);

        for (position, scores) in (view.position + keys.start..).zip(scores.chunks_exact_mut(width)) {
            if position > earliest || latest - position >= window {
                // Lanes are in order of position, so those that see the key are one range.
                let first_lane_at = |position: usize| {
                    let query = position.saturating_sub(tile.run.run.position).saturating_mul(tile.heads.len());
                    query.saturating_sub(tile.queries.start).min(width)
                };
                scores[..first_lane_at(position)].fill(f32::NEG_INFINITY);
                scores[first_lane_at(position.saturating_add(window))..].fill(f32::NEG_INFINITY);
            }
        }
        let place = (view.store, view.slots.start + keys.start);
        Some(Chunk { first_key: self.keys_before_view + keys.start, place, keys: key_rows, scores, values })
    }
}

#[inline(always)]
fn turn_panel(panel: &[f32], turn: &[f32], width: usize, out: &mut [f32]) {
    let half = turn.len() / 2;
    let (lows, highs) = panel.split_at(half * width);
    let (out_lows, out_highs) = out.split_at_mut(half * width);
    for pair in 0..half {
        let cells = pair * width..(pair + 1) * width;
        let inputs = lows[cells.clone()].iter().zip(&highs[cells.clone()]);
        for ((low, high), (out_low, out_high)) in
            inputs.zip(out_lows[cells.clone()].iter_mut().zip(&mut out_highs[cells]))
        {
            (*out_low, *out_high) = turn_pair(*low, *high, turn[pair], turn[half + pair]);
        }
    }
}
