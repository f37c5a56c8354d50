//! Operations on one row at a time. Each checks its shapes, since a kernel cannot.

use std::ops::Range;

use bytemuck::cast_slice;

use super::memory::{Cells, Format, Matrix, int};
use super::plan::Plan;
use super::queue::Queue;
use crate::{HeadNorm, Result};

impl Queue {
    pub(super) fn convert(&mut self, x: &Matrix, format: Format, out: &mut Matrix) -> Result {
        out.reshape(&self.context, x.rows, x.cols, format)?;
        // SAFETY: the shapes are equal, and a null table means every row.
        unsafe { self.by_row(c"gather", [x.rows, 1], &[&x.cells(), &0u64, &out.cells()]) }
    }

    /// Makes a matrix fit to be added to. The transformer's sums are wide already.
    pub(super) fn widen(&mut self, x: &mut Matrix) -> Result {
        if x.format == Format::F32 { Ok(()) } else { self.convert(&std::mem::take(x), Format::F32, x) }
    }

    pub(super) fn gather(&mut self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        out.reshape(&self.context, rows.len(), x.cols, x.format)?;
        let table = self.send_indices(rows.iter().copied(), x.rows)?;
        // SAFETY: `out` has a row for each index, and each is a row of `x`.
        unsafe { self.by_row(c"gather", [rows.len(), 1], &[&x.cells(), &table, &out.cells()]) }
    }

    pub(super) fn scatter_add(&mut self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        assert_eq!(x.shape(), (rows.len(), out.cols));
        self.widen(out)?;
        let table = self.send_indices(rows.iter().copied(), out.rows)?;
        // SAFETY: `x` has a row for each index, and each is a row of `out`, which is wide.
        unsafe { self.by_row(c"scatter_add", [x.rows, 1], &[&x.cells(), &table, &out.cells()]) }
    }

    pub(super) fn scale_rows(&mut self, x: &mut Matrix, factors: &[f32]) -> Result {
        assert_eq!(x.rows, factors.len());
        let [factors] = self.send([cast_slice(factors)])?;
        // SAFETY: there is a factor for each row.
        unsafe { self.by_row(c"scale_rows", [x.rows, 1], &[&x.cells(), &factors]) }
    }

    pub(super) fn sum_columns(&mut self, x: &Matrix, spans: &[Range<usize>], out: &mut Matrix) -> Result {
        out.reshape(&self.context, x.rows, spans.len(), Format::F32)?;
        let bounds = self.send_indices(spans.iter().flat_map(|span| [span.start, span.end]), x.cols + 1)?;
        // SAFETY: `out` has a column for each span, and none passes the end of a row.
        unsafe { self.by_row(c"sum_columns", [x.rows, 1], &[&x.cells(), &bounds, &out.cells()]) }
    }

    pub(super) fn rms_norm(&mut self, x: &Matrix, gain: &Matrix, epsilon: f32, out: &mut Matrix) -> Result {
        assert_eq!(gain.shape(), (1, x.cols));
        out.reshape(&self.context, x.rows, x.cols, Format::Bf16)?;
        // SAFETY: the shapes agree.
        unsafe { self.by_row(c"rms_norm", [x.rows, 1], &[&x.cells(), &gain.cells(), &epsilon, &out.cells()]) }
    }

    pub(super) fn rms_norm_gradient(
        &mut self,
        [x, gain, gradient]: [&Matrix; 3],
        epsilon: f32,
        out: &mut Matrix,
    ) -> Result {
        assert_eq!([gain.shape(), gradient.shape(), out.shape()], [(1, x.cols), x.shape(), x.shape()]);
        let (rows, [x, gain, gradient, out]) = (x.rows, [x, gain, gradient, out].map(Matrix::cells));
        // SAFETY: the shapes agree.
        unsafe { self.by_row(c"rms_norm_gradient", [rows, 1], &[&x, &gain, &epsilon, &gradient, &out]) }
    }

    /// Rotates `x`, or if there is a `gradient` takes that back through the rotation.
    pub(super) fn rotate(
        &mut self,
        x: &Matrix,
        heads: usize,
        norm: Option<HeadNorm<Matrix>>,
        plan: &Plan,
        gradient: Option<&mut Matrix>,
    ) -> Result {
        assert!(x.rows == plan.rows && heads * plan.turns.cols <= x.cols);
        assert!(norm.as_ref().is_none_or(|norm| norm.gain.shape() == (1, plan.turns.cols)));
        assert!(gradient.as_ref().is_none_or(|gradient| gradient.shape() == x.shape()));
        let (gain, epsilon) = norm.map_or((Cells::default(), 0.0), |norm| (norm.gain.cells(), norm.epsilon));
        let (grid, x, heads, turns) = ([x.rows, 1], x.cells(), int(heads), plan.turns.cells());
        // SAFETY: the heads lie within each row, and the plan has a turn for each row.
        unsafe {
            match gradient {
                None => self.by_row(c"rotate", grid, &[&x, &heads, &gain, &epsilon, &turns]),
                Some(by) => self.by_row(c"rotate_gradient", grid, &[&x, &heads, &gain, &epsilon, &turns, &by.cells()]),
            }
        }
    }
}
