//! The backend for processors: `f32` arithmetic on all cores, with weights kept at their stored width.

mod attention;
mod attention_gradient;
mod eight_bit;
mod element;
mod kernel;
mod linear;
mod logits;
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

use self::linear::Destination;
use self::memory::{KeyValues, Matrix};
use self::paired::PairedBf16;
use self::plan::Plan;
use self::rows::{Normalize, NormalizeGradient, Rotate, RotateGradient};
use self::scores::Operands;
pub use self::simd::InstructionSet;
use self::simd::panel_width;
use self::weights::Weights;
use crate::{Attended, Backend, Choice, HeadNorm, Heads, Layout, Precision, Projection, Result, Tap};

/// Rows per task in row-wise operations: enough to outweigh handing the task to another thread.
const TASK_ROWS: usize = 32;

/// The CPU backend.
pub struct Cpu {
    pool: rayon::ThreadPool,
    simd: InstructionSet,
    /// Of a panel, and of a tile of queries.
    width: usize,
    paired: Option<PairedBf16>,
}

impl Cpu {
    /// Starts `threads` workers, or one per core.
    pub fn new(threads: Option<NonZeroUsize>, simd: InstructionSet) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).build()?;
        let paired = PairedBf16::detect().filter(|_| simd.is_best());
        Ok(Self { pool, simd, width: panel_width(simd.lanes()), paired })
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
        Weights::side_by_side(parts, self.width)
    }

    fn gated_weights(&self, gate: Projection, up: Projection) -> Result<Weights> {
        Weights::gated(&[gate, up], self.width)
    }

    fn transposed(&self, weights: &Weights) -> Result<Weights> {
        weights.transposed()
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

    fn copy(&self, x: &Matrix, out: &mut Matrix) -> Result {
        self.gather(x, &(0..x.rows).collect::<Vec<_>>(), out)
    }

    fn gather(&self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        out.reshape(rows.len(), x.cols)?;
        let copies = out.values_mut().par_chunks_mut(x.cols).zip(rows).with_min_len(TASK_ROWS);
        copies.for_each(|(out, row)| out.copy_from_slice(x.row(*row)));
        Ok(())
    }

    fn scatter_add(&self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        assert_eq!((x.rows, x.cols), (rows.len(), out.cols));
        for (added, row) in x.values().chunks_exact(x.cols).zip(rows) {
            out.values_mut()[row * x.cols..].iter_mut().zip(added).for_each(|(sum, added)| *sum += added);
        }
        Ok(())
    }

    fn scale_rows(&self, x: &mut Matrix, factors: &[f32]) -> Result {
        assert_eq!(x.rows, factors.len());
        let cols = x.cols;
        for (row, factor) in x.values_mut().chunks_exact_mut(cols).zip(factors) {
            row.iter_mut().for_each(|value| *value *= factor);
        }
        Ok(())
    }

    fn sum_columns(&self, x: &Matrix, spans: &[Range<usize>], out: &mut Matrix) -> Result {
        out.reshape(x.rows, spans.len())?;
        let sums = (0..x.rows).flat_map(|row| spans.iter().map(move |span| x.row(row)[span.clone()].iter().sum()));
        out.values_mut().iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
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

    fn rms_norm_gradient(
        &self,
        x: &Matrix,
        gain: &Matrix,
        epsilon: f32,
        gradient: &Matrix,
        out: &mut Matrix,
    ) -> Result {
        assert_eq!((x.rows, x.cols), (out.rows, gain.cols));
        let size = TASK_ROWS * x.cols;
        let inputs = x.values().par_chunks(size).zip_eq(gradient.values().par_chunks(size));
        inputs.zip(out.values_mut().par_chunks_mut(size)).for_each(|((x, gradient), out)| {
            self.simd.run(NormalizeGradient { x, gain: gain.values(), epsilon, gradient, out });
        });
        Ok(())
    }

    fn linear(&self, x: &Matrix, weights: &Weights, precision: Precision, out: &mut Matrix) -> Result {
        out.reshape(x.rows, weights.outputs)?;
        self.multiply_into(x, weights, precision, Destination { out, add: false, slopes: None })
    }

    fn linear_add(&self, x: &Matrix, weights: &Weights, precision: Precision, out: &mut Matrix) -> Result {
        self.multiply_into(x, weights, precision, Destination { out, add: true, slopes: None })
    }

    fn linear_with_slopes(
        &self,
        x: &Matrix,
        gated: &Weights,
        precision: Precision,
        out: &mut Matrix,
        slopes: &mut Matrix,
    ) -> Result {
        out.reshape(x.rows, gated.outputs)?;
        slopes.reshape(x.rows, gated.panels() * gated.width)?;
        self.multiply_into(x, gated, precision, Destination { out, add: false, slopes: Some(slopes) })
    }

    fn gate_gradient(&self, gradient: &Matrix, slopes: &mut Matrix) -> Result {
        let (cols, width) = (slopes.cols, self.width);
        let rows = slopes.values_mut().par_chunks_mut(cols).zip_eq(gradient.values().par_chunks(gradient.cols));
        rows.with_min_len(TASK_ROWS).for_each(|(slopes, gradient)| {
            for (panel, gradient) in slopes.chunks_exact_mut(width).zip(gradient.chunks(width / 2)) {
                for half in panel.chunks_exact_mut(width / 2) {
                    half.iter_mut().zip(gradient).for_each(|(slope, gradient)| *slope *= gradient);
                }
            }
        });
        Ok(())
    }

    fn rotate(&self, x: &mut Matrix, heads: usize, norm: Option<HeadNorm<Matrix>>, plan: &Plan) -> Result {
        let (cols, head_dim) = (x.cols, plan.head_dim);
        assert_eq!(x.rows * head_dim, plan.turns.len());
        let norm = norm.map(|norm| (norm.gain.values(), norm.epsilon));
        let tasks = x.values_mut().par_chunks_mut(TASK_ROWS * cols).zip(plan.turns.par_chunks(TASK_ROWS * head_dim));
        tasks.for_each(|(x, turns)| self.simd.run(Rotate { x, cols, heads, head_dim, norm, turns }));
        Ok(())
    }

    fn rotate_gradient(
        &self,
        x: &Matrix,
        heads: usize,
        norm: Option<HeadNorm<Matrix>>,
        plan: &Plan,
        gradient: &mut Matrix,
    ) -> Result {
        let (cols, head_dim) = (x.cols, plan.head_dim);
        let norm = norm.map(|norm| (norm.gain.values(), norm.epsilon));
        let inputs = x.values().par_chunks(TASK_ROWS * cols).zip_eq(plan.turns.par_chunks(TASK_ROWS * head_dim));
        inputs.zip_eq(gradient.values_mut().par_chunks_mut(TASK_ROWS * cols)).for_each(|((x, turns), gradient)| {
            self.simd.run(RotateGradient { x, gradient: Rotate { x: gradient, cols, heads, head_dim, norm, turns } });
        });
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

    fn attend_gradient(
        &self,
        attended: Attended<Self>,
        gradient: &Matrix,
        by_queries: &mut Matrix,
        by_keys_values: &mut Matrix,
    ) -> Result {
        by_queries.reshape(gradient.rows, gradient.cols)?;
        self.attend_gradient_into(attended, gradient, by_queries, by_keys_values);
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
        Ok(rows.map(|(row, target)| self.log_softmax(row)(row[*target as usize])).collect())
    }

    fn likeliest(&self, logits: &Matrix, count: usize) -> Result<Vec<Vec<Choice>>> {
        Ok(logits.values().par_chunks(logits.cols).map(|row| self.likeliest_of(row, count)).collect())
    }

    fn divergence_gradient(&self, logits: &mut Matrix, targets: &[&[Choice]]) -> Result<Vec<f32>> {
        let cols = logits.cols;
        let rows = logits.values_mut().par_chunks_mut(cols).zip_eq(targets);
        Ok(rows.map(|(row, target)| self.diverge(row, target)).collect())
    }
}
