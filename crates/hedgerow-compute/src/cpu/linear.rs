//! Linear layers: blocks of rows times packed panels, with the bias, gate and residual applied on the way out.

use std::ops::Range;

use half::{bf16, f16};
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::Silu;

use super::kernel::{Element, Left, Sums, TILE_ROWS, multiply};
use super::memory::{Matrix, SharedMatrix};
use super::simd::{lanes, panel_vectors, with_scratch};
use super::weights::Weights;
use super::{Cpu, for_each_task};
use crate::Dtype;

/// Rows that share one fetch of a panel.
const BLOCK_ROWS: usize = 20 * TILE_ROWS;
/// Inputs per pass over a block, so that a part of the panel and the prefetched next part fit the second cache.
const BLOCK_DEPTH: usize = 1024;

impl Cpu {
    pub(super) fn multiply_into(&self, x: &Matrix, weights: &Weights, out: &mut Matrix, add: bool) {
        assert_eq!((x.rows, x.cols, out.cols), (out.rows, weights.inputs, weights.outputs));
        if x.rows == 0 {
            return;
        }
        let block_rows = x.rows.div_ceil(x.rows.div_ceil(BLOCK_ROWS)).next_multiple_of(TILE_ROWS);
        let out = &SharedMatrix::new(out);
        let panels = weights.panels();
        for_each_task(x.rows.div_ceil(block_rows) * panels, |task| {
            let first = task / panels * block_rows;
            let (rows, panel) = (first..x.rows.min(first + block_rows), task % panels);
            with_scratch(|sums| {
                let block = Block { x, rows, weights, panel, sums, out, add };
                match weights.dtype {
                    Dtype::F32 => self.simd.run(Typed::<f32>(block, bytemuck::cast_slice(&weights.pages))),
                    Dtype::F16 => self.simd.run(Typed::<f16>(block, bytemuck::cast_slice(&weights.pages))),
                    Dtype::Bf16 => self.simd.run(Typed::<bf16>(block, bytemuck::cast_slice(&weights.pages))),
                }
            });
        });
    }
}

/// One task: some rows times one panel.
struct Block<'a> {
    x: &'a Matrix,
    rows: Range<usize>,
    weights: &'a Weights,
    panel: usize,
    sums: &'a mut [f32],
    out: &'a SharedMatrix<'a>,
    add: bool,
}

/// A task with all the panels, as numbers of their own format.
struct Typed<'a, E>(Block<'a>, &'a [E]);

impl<E: Element> SimdOp for Typed<'_, E> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self(mut block, panels) = self;
        match const { panel_vectors(lanes::<I>()) } {
            2 => block.run::<I, E, 2>(isa, panels),
            _ => block.run::<I, E, 4>(isa, panels),
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn run<I: Isa, E: Element, const V: usize>(&mut self, isa: I, panels: &[E]) {
        let ops = isa.f32();
        let Weights { inputs, outputs, gated, .. } = *self.weights;
        let width = V * lanes::<I>();
        assert_eq!(width, self.weights.width, "weights were packed for another instruction set");

        let block_depth = inputs.div_ceil(inputs.div_ceil(BLOCK_DEPTH));
        for start in (0..inputs).step_by(block_depth) {
            let left = Left {
                values: &self.x.values()[self.rows.start * inputs + start..],
                rows: self.rows.len(),
                depth: block_depth.min(inputs - start),
                row_stride: inputs,
                depth_stride: 1,
            };
            let mode = if start == 0 { Sums::Start } else { Sums::Continue };
            multiply::<I, E, V, true>(isa, left, &panels[(self.panel * inputs + start) * width..], self.sums, mode);
        }

        let bias = ops.load_many::<V>(&self.weights.bias[self.panel * width..]);
        let produced = if gated { width / 2 } else { width };
        let first = self.panel * produced;
        for (row, sums) in self.rows.clone().zip(self.sums.chunks_exact_mut(width)) {
            let mut vectors = ops.load_many::<V>(sums);
            for (vector, bias) in vectors.iter_mut().zip(bias) {
                *vector = ops.add(*vector, bias);
            }
            if gated {
                for gate in 0..V / 2 {
                    vectors[gate] = ops.mul(Silu {}.eval(isa, vectors[gate]), vectors[gate + V / 2]);
                }
            }
            // SAFETY: no other task has both this row and this panel.
            let cells = unsafe { self.out.cells(row, first, produced.min(outputs - first)) };
            for (cells, vector) in cells.chunks_mut(lanes::<I>()).zip(vectors) {
                if cells.len() == lanes::<I>() {
                    ops.store(if self.add { ops.add(ops.load(cells), vector) } else { vector }, cells);
                } else {
                    ops.store(vector, sums);
                    for (cell, sum) in cells.iter_mut().zip(&*sums) {
                        *cell = if self.add { *cell + sum } else { *sum };
                    }
                }
            }
        }
    }
}
