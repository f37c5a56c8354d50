//! Linear layers: blocks of rows times packed panels, with the bias, gate and residual applied on the way out.

use std::ops::Range;

use half::{bf16, f16};
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::Silu;

use super::element::Element;
use super::kernel::{Left, Sums, TILE_ROWS, multiply};
use super::memory::{Matrix, SharedMatrix};
use super::simd::{lanes, panel_vectors, with_scratch};
use super::weights::Weights;
use super::{Cpu, for_each_task};
use crate::{Dtype, Precision, Result};

/// Rows that share one fetch of a panel.
const BLOCK_ROWS: usize = 20 * TILE_ROWS;
/// Inputs per pass over a block, so that a part of the panel and the prefetched next part fit the second cache.
const BLOCK_DEPTH: usize = 1024;

/// What becomes of a product.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Write {
    Replace,
    Add,
}

impl Cpu {
    pub(super) fn multiply_into(
        &self,
        x: &Matrix,
        weights: &Weights,
        precision: Precision,
        write: Write,
        out: &mut Matrix,
    ) -> Result {
        assert_eq!((x.rows, x.cols, out.cols), (out.rows, weights.inputs, weights.outputs));
        match (precision, weights.dtype, &self.paired) {
            (Precision::Half, Dtype::Bf16, Some(paired)) => return paired.multiply_into(x, weights, write, out),
            (_, Dtype::F32, _) => {
                for_each_block(x, weights, write, out, |block| self.simd.run(Typed::<f32>::new(block)))
            }
            (_, Dtype::F16, _) => {
                for_each_block(x, weights, write, out, |block| self.simd.run(Typed::<f16>::new(block)))
            }
            (_, Dtype::Bf16, _) => {
                for_each_block(x, weights, write, out, |block| self.simd.run(Typed::<bf16>::new(block)))
            }
        }
        Ok(())
    }
}

pub(super) fn for_each_block(
    x: &Matrix,
    weights: &Weights,
    write: Write,
    out: &mut Matrix,
    run: impl Fn(Block) + Sync,
) {
    if x.rows == 0 {
        return;
    }
    let block_rows = x.rows.div_ceil(x.rows.div_ceil(BLOCK_ROWS)).next_multiple_of(TILE_ROWS);
    let (out, panels) = (&SharedMatrix::new(out), weights.panels());
    for_each_task(x.rows.div_ceil(block_rows) * panels, |task| {
        let first = task / panels * block_rows;
        let (rows, panel) = (first..x.rows.min(first + block_rows), task % panels);
        with_scratch(|sums| run(Block { x, rows, weights, panel, sums, out, add: write == Write::Add }));
    });
}

/// One task: some rows times one panel.
pub(super) struct Block<'a> {
    x: &'a Matrix,
    rows: Range<usize>,
    weights: &'a Weights,
    panel: usize,
    sums: &'a mut [f32],
    out: &'a SharedMatrix<'a>,
    add: bool,
}

/// A task with all the panels, as numbers of their own format.
pub(super) struct Typed<'a, E>(Block<'a>, &'a [E]);

impl<'a, E: Element> Typed<'a, E> {
    pub(super) fn new(block: Block<'a>) -> Self {
        let panels = bytemuck::cast_slice(&block.weights.pages);
        Self(block, panels)
    }
}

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
        let (inputs, outputs, gated) = (self.x.cols, self.weights.outputs, self.weights.gated);
        let width = V * lanes::<I>();
        assert_eq!(width, self.weights.width, "weights were packed for another instruction set");

        let block_depth = inputs.div_ceil(inputs.div_ceil(BLOCK_DEPTH)).next_multiple_of(E::INTERLEAVED);
        let panel = &panels[self.panel * inputs.next_multiple_of(E::INTERLEAVED) * width..];
        for start in (0..inputs).step_by(block_depth) {
            let left = Left {
                values: &self.x.values()[self.rows.start * inputs + start..],
                rows: self.rows.len(),
                depth: block_depth.min(inputs - start),
                row_stride: inputs,
                depth_stride: 1,
            };
            let mode = if start == 0 { Sums::Start } else { Sums::Continue };
            multiply::<I, E, V, true>(isa, left, &panel[start * width..], self.sums, mode);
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
