//! Attention and its read-out, over tiles of queries.

use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::kernel::{Left, Sums, multiply};
use super::memory::{Matrix, SharedMatrix};
use super::plan::Plan;
use super::scores::{Operands, QueryTile, Scorer};
use super::simd::{lanes, with_scratch};
use super::softmax::{RunningSoftmax, scale_queries};
use super::{Cpu, for_each_task};
use crate::Tap;

impl Cpu {
    pub(super) fn attend_into(&self, operands: Operands, plan: &Plan, out: &mut Matrix) {
        let (width, group) = (self.width, operands.heads.query / operands.heads.key_value);
        let out = &SharedMatrix::new(out);
        // Heads are outermost, so that a thread stays on one head's keys.
        for_each_task(operands.heads.key_value * plan.runs.len(), |task| {
            let (shared_head, run) = (task / plan.runs.len(), &plan.runs[task % plan.runs.len()]);
            let count = run.run.rows * group;
            for_each_task(count.div_ceil(width), |index| {
                let heads = shared_head * group..(shared_head + 1) * group;
                let tile = QueryTile { run, heads, queries: index * width..count.min((index + 1) * width) };
                with_scratch(|scratch| self.simd.run(Task { operands, tile, scratch, job: Attend(out) }));
            });
        });
    }

    pub(super) fn read_into(&self, operands: Operands, plan: &Plan, taps: &[Tap], totals: &mut Matrix) {
        let width = self.width;
        let totals = &SharedMatrix::new(totals);
        // One thread adds all of a run's taps, in order, so the sums do not depend on the number of threads.
        plan.runs.par_iter().filter(|run| run.run.read_rows > 0).for_each(|run| {
            let rows = run.run.rows;
            for tap in taps {
                // SAFETY: these columns belong to this run alone.
                let totals = unsafe { totals.cells(tap.channel, run.first_key, run.run.read_keys()) };
                let weight = tap.weight / run.run.read_rows as f32;
                for first in (rows - run.run.read_rows..rows).step_by(width) {
                    let tile =
                        QueryTile { run, heads: tap.head..tap.head + 1, queries: first..rows.min(first + width) };
                    with_scratch(|scratch| {
                        self.simd.run(Task { operands, tile, scratch, job: Read { weight, totals } })
                    });
                }
            }
        });
    }
}

/// What is made of a tile's scores.
pub(super) trait Job {
    fn run<I: Isa, const V: usize>(self, isa: I, operands: Operands, tile: &QueryTile, scratch: &mut [f32]);
}

pub(super) struct Task<'a, J> {
    pub operands: Operands<'a>,
    pub tile: QueryTile<'a>,
    pub scratch: &'a mut [f32],
    pub job: J,
}

impl<J: Job> SimdOp for Task<'_, J> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self { operands, tile, scratch, job } = self;
        match tile.queries.len().div_ceil(lanes::<I>()) {
            1 => job.run::<I, 1>(isa, operands, &tile, scratch),
            2 => job.run::<I, 2>(isa, operands, &tile, scratch),
            3 => job.run::<I, 3>(isa, operands, &tile, scratch),
            _ => job.run::<I, 4>(isa, operands, &tile, scratch),
        }
    }
}

/// Writes each query's weighted sum of values.
struct Attend<'a>(&'a SharedMatrix<'a>);

impl Job for Attend<'_> {
    #[inline(always)]
    fn run<I: Isa, const V: usize>(self, isa: I, operands: Operands, tile: &QueryTile, scratch: &mut [f32]) {
        let (width, dim) = (V * lanes::<I>(), operands.heads.dim);
        let (mut scorer, scratch) = Scorer::<V>::new::<I>(operands, tile, scratch);
        let mixed = &mut scratch[..dim * width]; // [dim, query]
        mixed.fill(0.0);
        let mut softmax = RunningSoftmax::<I, V>::new(isa);
        while let Some(chunk) = scorer.next(isa) {
            scale_queries(isa, mixed, softmax.absorb(isa, chunk.scores));
            let depth = chunk.values.len() / dim;
            let values = Left { values: chunk.values, rows: dim, depth, row_stride: 1, depth_stride: dim };
            multiply::<I, f32, V, false>(isa, values, chunk.scores, mixed, Sums::Continue);
        }
        scale_queries(isa, mixed, softmax.normalizers(isa));

        tile.write(mixed, width, self.0);
    }
}

/// Adds each key's attention weight, summed over the tile's queries, to its total.
struct Read<'a> {
    weight: f32,
    totals: &'a mut [f32],
}

impl Job for Read<'_> {
    #[inline(always)]
    fn run<I: Isa, const V: usize>(self, isa: I, operands: Operands, tile: &QueryTile, scratch: &mut [f32]) {
        let ops = isa.f32();
        let (mut scorer, _) = Scorer::<V>::new::<I>(operands, tile, scratch);
        let (softmax, normalizers) = scorer.survey(isa);
        while let Some(chunk) = scorer.next(isa) {
            softmax.weigh(isa, chunk.scores);
            for (total, key) in
                self.totals[chunk.first_key..].iter_mut().zip(chunk.scores.chunks_exact(V * lanes::<I>()))
            {
                let mut sum = ops.zero();
                for (weight, normalizer) in ops.load_many::<V>(key).into_iter().zip(normalizers) {
                    sum = ops.mul_add(weight, normalizer, sum);
                }
                *total += self.weight * ops.sum(sum);
            }
        }
    }
}
