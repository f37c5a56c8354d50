//! The backend for processors: `f32` arithmetic on all cores, with weights kept at their stored width.

mod attention;
mod element;
mod kernel;
mod linear;
mod memory;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_paired.rs")]
mod paired;
mod plan;
mod rows;
mod scores;
mod simd;
mod softmax;
mod weights;

use std::num::NonZeroUsize;
use std::ops::Range;

use rayon::prelude::*;
use rten_vecmath::{MaxNum, SumExpSub};

use self::linear::Write;
use self::memory::{KeyValues, Matrix};
use self::paired::PairedBf16;
use self::plan::Plan;
use self::rows::{Normalize, Rotate};
use self::scores::Operands;
pub use self::simd::InstructionSet;
use self::weights::Weights;
use crate::{Backend, HeadNorm, Heads, Layout, Precision, Projection, Result, Tap};

/// Rows per task in row-wise operations: enough to outweigh handing the task to another thread.
const TASK_ROWS: usize = 32;

/// The CPU backend.
pub struct Cpu {
    pool: rayon::ThreadPool,
    simd: InstructionSet,
    lanes: usize,
    paired: Option<PairedBf16>,
}

impl Cpu {
    /// Starts `threads` workers, or one per core.
    pub fn new(threads: Option<NonZeroUsize>, simd: InstructionSet) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).build()?;
        Ok(Self { pool, simd, lanes: simd.lanes(), paired: PairedBf16::detect().filter(|_| simd.is_best()) })
    }
}

/// Runs `0..count` on the pool. Any single task can be stolen, so no thread is left alone with a long tail.
fn for_each_task(count: usize, task: impl Fn(usize) + Sync + Send) {
    (0..count).into_par_iter().with_max_len(1).for_each(task);
}

impl Backend for Cpu {
    type Weights = Weights;
    type Matrix = Matrix;
    type KeyValues = KeyValues;
    type Plan = Plan;

    fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if rayon::current_thread_index().is_none() || self.pool.current_thread_index().is_some() {
            return self.pool.install(work);
        }
        // A worker of another pool would take on more of its own jobs while it waited, with the caller's locks held.
        let joined = std::thread::scope(|scope| scope.spawn(|| self.pool.install(work)).join());
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn weights(&self, parts: &[Projection]) -> Result<Weights> {
        Weights::side_by_side(parts, self.lanes)
    }

    fn gated_weights(&self, gate: Projection, up: Projection) -> Result<Weights> {
        Weights::gated(&[gate, up], self.lanes)
    }

    fn key_values(&self, heads: Heads, layers: usize, slots: usize) -> Result<KeyValues> {
        KeyValues::new(heads, layers, slots)
    }

    fn plan(&self, layout: &Layout, frequencies: &[f32]) -> Result<Plan> {
        Ok(Plan::new(layout, frequencies))
    }

    fn upload(&self, rows: usize, cols: usize, fill: impl FnOnce(&mut [f32]), out: &mut Matrix) -> Result {
        out.reshape(rows, cols)?;
        fill(out.values_mut());
        Ok(())
    }

    fn download(&self, matrix: &Matrix) -> Result<Vec<f32>> {
        Ok(matrix.values().to_vec())
    }

    fn gather(&self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        out.reshape(rows.len(), x.cols)?;
        for (out, row) in out.values_mut().chunks_exact_mut(x.cols).zip(rows) {
            out.copy_from_slice(x.row(*row));
        }
        Ok(())
    }

    fn rms_norm(&self, x: &Matrix, gain: &Matrix, epsilon: f32, out: &mut Matrix) -> Result {
        assert_eq!(x.cols, gain.cols);
        out.reshape(x.rows, x.cols)?;
        let size = TASK_ROWS * x.cols;
        x.values().par_chunks(size).zip(out.values_mut().par_chunks_mut(size)).for_each(|(x, out)| {
            self.simd.run(Normalize { x, gain: gain.values(), epsilon, out });
        });
        Ok(())
    }

    fn linear(&self, x: &Matrix, weights: &Weights, precision: Precision, out: &mut Matrix) -> Result {
        out.reshape(x.rows, weights.outputs)?;
        self.multiply_into(x, weights, precision, Write::Replace, out)
    }

    fn linear_add(&self, x: &Matrix, weights: &Weights, precision: Precision, out: &mut Matrix) -> Result {
        self.multiply_into(x, weights, precision, Write::Add, out)
    }

    fn rotate(&self, x: &mut Matrix, heads: usize, norm: Option<HeadNorm<Matrix>>, plan: &Plan) -> Result {
        let (cols, head_dim) = (x.cols, plan.head_dim);
        assert_eq!(x.rows * head_dim, plan.turns.len());
        let norm = norm.map(|norm| (norm.gain.values(), norm.epsilon));
        let tasks = x.values_mut().par_chunks_mut(TASK_ROWS * cols).zip(plan.turns.par_chunks(TASK_ROWS * head_dim));
        tasks.for_each(|(x, turns)| self.simd.run(Rotate { x, cols, heads, head_dim, norm, turns }));
        Ok(())
    }

    fn store(&self, x: &Matrix, rows: Range<usize>, out: &mut KeyValues, layer: usize, slot: usize) -> Result {
        let (planes, plane_len, dim) = out.layer_mut(layer);
        let planes_per_task = (8 * TASK_ROWS).div_ceil(rows.len().max(1));
        planes.par_chunks_mut(plane_len).with_min_len(planes_per_task).enumerate().for_each(|(head, plane)| {
            for (out, row) in plane[slot * dim..][..rows.len() * dim].chunks_exact_mut(dim).zip(rows.clone()) {
                out.copy_from_slice(&x.row(row)[head * dim..][..dim]);
            }
        });
        Ok(())
    }

    fn attend(
        &self,
        queries: &Matrix,
        stores: &[(&KeyValues, usize)],
        heads: Heads,
        plan: &Plan,
        out: &mut Matrix,
    ) -> Result {
        out.reshape(queries.rows, queries.cols)?;
        self.attend_into(Operands { queries, stores, heads }, plan, out);
        Ok(())
    }

    fn read_attention(
        &self,
        queries: &Matrix,
        stores: &[(&KeyValues, usize)],
        heads: Heads,
        plan: &Plan,
        taps: &[Tap],
        totals: &mut Matrix,
    ) -> Result {
        self.read_into(Operands { queries, stores, heads }, plan, taps, totals);
        Ok(())
    }

    fn log_probabilities(&self, logits: &Matrix, targets: &[u32]) -> Result<Vec<f32>> {
        let rows = logits.values().par_chunks(logits.cols).zip_eq(targets);
        let scores = rows.map(|(row, target)| {
            let peak = self.simd.run(MaxNum::new(row));
            row[*target as usize] - peak - self.simd.run(SumExpSub::new(row, peak)).ln()
        });
        Ok(scores.collect())
    }
}
