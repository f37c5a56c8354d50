//! The CPU's matrices and key/value stores.

use std::marker::PhantomData;
use std::ops::Range;

use memmap2::MmapMut;

use crate::{Error, Heads, Result};

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages straight from the system: aligned for any vector, and refused with an error when memory is short.
pub(super) fn allocate(bytes: usize) -> Result<MmapMut> {
    let huge = bytes >= HUGE_PAGE;
    // Linux aligns a mapping for huge pages only if its size is a multiple of theirs.
    let mapped = if huge { bytes.next_multiple_of(HUGE_PAGE) } else { bytes };
    let pages = MmapMut::map_anon(mapped).map_err(|_| Error::OutOfMemory { bytes })?;
    #[cfg(target_os = "linux")]
    if huge {
        // Only a hint. The last part stays in small pages, so that the rounding costs no memory.
        let _ = pages.advise_range(memmap2::Advice::HugePage, 0, bytes / HUGE_PAGE * HUGE_PAGE);
    }
    Ok(pages)
}

/// Row-major `f32` activations, whose memory grows and is never given back.
#[derive(Default)]
pub struct Matrix {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pages: Option<MmapMut>,
}

impl Matrix {
    /// Sets the shape and leaves the values unspecified.
    pub(super) fn reshape(&mut self, rows: usize, cols: usize) -> Result {
        let bytes = rows * cols * size_of::<f32>();
        if self.pages.as_ref().is_none_or(|pages| pages.len() < bytes) {
            *self = Self::default();
            self.pages = Some(allocate(bytes)?);
        }
        (self.rows, self.cols) = (rows, cols);
        Ok(())
    }

    pub(super) fn values(&self) -> &[f32] {
        self.pages.as_ref().map_or(&[], |pages| bytemuck::cast_slice(&pages[..self.rows * self.cols * 4]))
    }

    pub(super) fn values_mut(&mut self) -> &mut [f32] {
        self.pages.as_mut().map_or(&mut [], |pages| bytemuck::cast_slice_mut(&mut pages[..self.rows * self.cols * 4]))
    }

    pub(super) fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.cols..][..self.cols]
    }
}

/// `[layer, keys then values, head, slot, dim]`, so that attention streams through one head.
pub struct KeyValues {
    heads: usize,
    slots: usize,
    dim: usize,
    planes: Matrix,
}

impl KeyValues {
    pub(super) fn new(heads: Heads, layers: usize, slots: usize) -> Result<Self> {
        let mut planes = Matrix::default();
        planes.reshape(layers * 2 * heads.key_value, slots * heads.dim)?;
        Ok(Self { heads: heads.key_value, slots, dim: heads.dim, planes })
    }

    /// The keys and the values of one head, each `[slots, dim]`.
    pub(super) fn head(&self, layer: usize, head: usize, slots: Range<usize>) -> [&[f32]; 2] {
        let values = slots.start * self.dim..slots.end * self.dim;
        [0, 1].map(|kind| &self.planes.row((layer * 2 + kind) * self.heads + head)[values.clone()])
    }

    /// One layer's planes end to end, the length of a plane, and the width of a head.
    pub(super) fn layer_mut(&mut self, layer: usize) -> (&mut [f32], usize, usize) {
        let plane = self.slots * self.dim;
        let size = 2 * self.heads * plane;
        (&mut self.planes.values_mut()[layer * size..][..size], plane, self.dim)
    }
}

/// A matrix that tasks write tiles of at once. Tiles interleave in memory, so slices cannot split it.
pub(super) struct SharedMatrix<'a> {
    values: *mut f32,
    rows: usize,
    cols: usize,
    borrow: PhantomData<&'a mut Matrix>,
}

// SAFETY: the only access is `cells`, whose callers promise not to overlap.
unsafe impl Sync for SharedMatrix<'_> {}

impl<'a> SharedMatrix<'a> {
    pub(super) fn new(matrix: &'a mut Matrix) -> Self {
        Self { values: matrix.values_mut().as_mut_ptr(), rows: matrix.rows, cols: matrix.cols, borrow: PhantomData }
    }

    /// # Safety
    /// No other reference to these cells may be alive.
    #[expect(clippy::mut_from_ref, reason = "tasks own disjoint cells")]
    #[inline(always)]
    pub(super) unsafe fn cells(&self, row: usize, col: usize, len: usize) -> &mut [f32] {
        assert!(row < self.rows && col + len <= self.cols);
        // SAFETY: in bounds by the assertion, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.values.add(row * self.cols + col), len) }
    }
}
