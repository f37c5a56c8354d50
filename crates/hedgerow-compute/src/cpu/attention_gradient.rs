//! The gradient of attention. Weights are computed again from queries and keys, so no square matrix is kept.

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use super::attention::{Job, Task};
use super::kernel::{Left, Sums, multiply};
use super::memory::{Matrix, SharedMatrix};
use super::plan::PlannedRun;
use super::scores::{CHUNK_KEYS, Operands, QueryTile, Scorer};
use super::simd::{MAX_PANEL, lanes, panel_vectors, panel_width, with_scratch};
use super::softmax::scale_queries;
use super::{Cpu, for_each_task};
use crate::Attended;

/// The store whose keys and values get a gradient.
const VARIABLE_STORE: usize = 0;

impl Cpu {
    pub(super) fn attend_gradient_into(
        &self,
        attended: Attended<Self>,
        gradient: &Matrix,
        by_queries: &mut Matrix,
        by_keys_values: &mut Matrix,
    ) {
        let Attended { queries, stores, heads, plan, mixed } = attended;
        assert!(plan.runs.iter().flat_map(|run| &run.view_turns).all(Option::is_none), "a view was moved");
        let (operands, group) = (Operands { queries, stores, heads }, heads.query / heads.key_value);
        let (by_queries, by_keys_values) = (&SharedMatrix::new(by_queries), &SharedMatrix::new(by_keys_values));
        let (families, width) = (families(&plan.runs), self.width);
        // One task adds all that a key receives, in order, so the sums do not depend on the number of threads.
        for_each_task(heads.key_value * families.len(), |task| {
            let shared_head = task % heads.key_value;
            for run in families[task / heads.key_value] {
                let count = run.run.rows * group;
                for first in (0..count).step_by(width) {
                    let heads = shared_head * group..(shared_head + 1) * group;
                    let tile = QueryTile { run, heads, queries: first..count.min(first + width) };
                    let job = Backward { mixed, gradient, by_queries, by_keys_values, shared_head };
                    with_scratch(|scratch| self.simd.run(Task { operands, tile, scratch, job }));
                }
            }
        });
    }
}

/// Cuts the runs wherever those before and those after share no slot of the variable store.
fn families(runs: &[PlannedRun]) -> Vec<&[PlannedRun]> {
    let mut families: Vec<(usize, usize)> = Vec::new(); // The first run, and the end of the slots.
    for (index, run) in runs.iter().enumerate() {
        let slots = || run.run.views.iter().filter(|view| view.store == VARIABLE_STORE).map(|view| &view.slots);
        let start = slots().map(|slots| slots.start).min().unwrap_or(0);
        let mut family = (index, slots().map(|slots| slots.end).max().unwrap_or(0));
        while let Some((first, end)) = families.pop_if(|(_, end)| *end > start) {
            family = (first, family.1.max(end));
        }
        families.push((family.0, family.1.max(families.last().map_or(0, |(_, end)| *end))));
    }
    let ends = families.iter().skip(1).map(|(first, _)| *first).chain([runs.len()]);
    families.iter().zip(ends).map(|((first, _), end)| &runs[*first..end]).collect()
}

struct Backward<'a> {
    mixed: &'a Matrix,
    gradient: &'a Matrix,
    by_queries: &'a SharedMatrix<'a>,
    by_keys_values: &'a SharedMatrix<'a>,
    shared_head: usize,
}

impl Job for Backward<'_> {
    #[inline(always)]
    fn run<I: Isa, const V: usize>(self, isa: I, operands: Operands, tile: &QueryTile, scratch: &mut [f32]) {
        let (ops, heads) = (isa.f32(), operands.heads);
        let (width, dim) = (V * lanes::<I>(), heads.dim);
        let (mut scorer, mut scratch) = Scorer::<V>::new::<I>(operands, tile, scratch);
        let mut take = |len: usize| scratch.split_off_mut(..len).expect("the scratch is sized for the widest head");
        let [by_mixed, by_query] = [dim * width; 2].map(&mut take); // [dim, query]
        let [by_scores, sums] = [CHUNK_KEYS * MAX_PANEL; 2].map(&mut take);
        let [query_rows, gradient_rows] = [dim.next_multiple_of(MAX_PANEL) * width; 2].map(&mut take);
        read_rows::<I>(tile, operands.queries, dim, query_rows);
        read_rows::<I>(tile, self.gradient, dim, gradient_rows);

        // A softmax passes on only what differs from the weighted mean, which is the output times its gradient.
        tile.read(self.gradient, 1.0, width, by_mixed);
        tile.read(self.mixed, 1.0, width, by_query);
        let mut means = [ops.zero(); V];
        for (mixed, by_mixed) in by_query.chunks_exact(width).zip(by_mixed.chunks_exact(width)) {
            let products = ops.load_many::<V>(mixed).into_iter().zip(ops.load_many::<V>(by_mixed));
            means.iter_mut().zip(products).for_each(|(mean, (a, b))| *mean = ops.mul_add(a, b, *mean));
        }
        by_query.fill(0.0);

        let (softmax, normalizers) = scorer.survey(isa);
        while let Some(chunk) = scorer.next(isa) {
            let (weights, keys) = (chunk.scores, chunk.keys.len() / dim); // [key, query]
            softmax.weigh(isa, weights);
            scale_queries(isa, weights, normalizers);

            let by_scores = &mut by_scores[..weights.len()];
            let values = Left { values: chunk.values, rows: keys, depth: dim, row_stride: dim, depth_stride: 1 };
            multiply::<I, f32, V, false>(isa, values, by_mixed, by_scores, Sums::Start);
            for (by_key, key) in by_scores.chunks_exact_mut(width).zip(weights.chunks_exact(width)) {
                for (vector, weight) in ops.load_many::<V>(key).into_iter().enumerate() {
                    let cells = &mut by_key[vector * lanes::<I>()..];
                    let scaled = ops.mul(weight, ops.splat(heads.scale));
                    ops.store(ops.mul(scaled, ops.sub(ops.load(cells), means[vector])), cells);
                }
            }
            let turned_keys = Left { values: chunk.keys, rows: dim, depth: keys, row_stride: 1, depth_stride: dim };
            multiply::<I, f32, V, false>(isa, turned_keys, by_scores, by_query, Sums::Continue);

            if let (VARIABLE_STORE, slot) = chunk.place {
                let left =
                    |values| Left { values, rows: keys, depth: tile.queries.len(), row_stride: width, depth_stride: 1 };
                let [key_col, value_col] = [0, heads.key_value].map(|first| (first + self.shared_head) * dim);
                self.add_product(isa, left(by_scores), query_rows, sums, (slot, key_col), dim);
                self.add_product(isa, left(weights), gradient_rows, sums, (slot, value_col), dim);
            }
        }
        tile.write(by_query, width, self.by_queries);
    }
}

impl Backward<'_> {
    /// Adds `[key, query]` times the panels of [`read_rows`] to one head of the keys or of the values.
    #[inline(always)]
    fn add_product<I: Isa>(
        &self,
        isa: I,
        left: Left,
        panels: &[f32],
        sums: &mut [f32],
        (slot, col): (usize, usize),
        dim: usize,
    ) {
        let width = panel_width(lanes::<I>());
        for (first, panel) in (0..dim).step_by(width).zip(panels.chunks(left.depth * width)) {
            match const { panel_vectors(lanes::<I>()) } {
                2 => multiply::<I, f32, 2, false>(isa, left, panel, sums, Sums::Start),
                _ => multiply::<I, f32, 4, false>(isa, left, panel, sums, Sums::Start),
            }
            for (key, sums) in sums.chunks_exact(width).take(left.rows).enumerate() {
                // SAFETY: this head of this family's slots belongs to this task alone.
                let cells = unsafe { self.by_keys_values.cells(slot + key, col + first, width.min(dim - first)) };
                cells.iter_mut().zip(sums).for_each(|(cell, sum)| *cell += sum);
            }
        }
    }
}

/// Copies the tile's heads of `from` into panels of `[query, dim]`.
#[inline(always)]
fn read_rows<I: Isa>(tile: &QueryTile, from: &Matrix, dim: usize, panels: &mut [f32]) {
    let width = panel_width(lanes::<I>());
    for (lane, (row, col)) in tile.cells(dim).enumerate() {
        for (panel, part) in from.row(row)[col..][..dim].chunks(width).enumerate() {
            let cells = &mut panels[(panel * tile.queries.len() + lane) * width..][..width];
            cells[..part.len()].copy_from_slice(part);
            cells[part.len()..].fill(0.0);
        }
    }
}
