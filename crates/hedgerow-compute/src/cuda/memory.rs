//! The GPU's matrices and key/value stores.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::NoUninit;
use half::bf16;

use super::driver::{Buffer, Context};
use super::program::Tiling;
use crate::{Heads, Result};

/// A size or an index, as kernels take it.
pub(super) fn int(number: usize) -> i32 {
    i32::try_from(number).expect("sizes fit in 31 bits")
}

/// Where each of some lists starts when they are laid end to end, and then where the last ends.
pub(super) fn starts(lengths: impl Iterator<Item = usize>) -> Vec<i32> {
    let ends = lengths.scan(0, |end, len| {
        *end += len;
        Some(int(*end))
    });
    [0].into_iter().chain(ends).collect()
}

/// The format of a matrix's numbers. What only a product will read is kept narrow; sums stay wide.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    F32,
    Bf16,
}

/// Row-major activations, whose memory grows and is not given back.
#[derive(Default)]
pub struct Matrix {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) format: Format,
    pub(super) buffer: Option<Arc<Buffer>>,
}

/// The kernels' `Matrix`.
#[derive(Clone, Copy, Default, PartialEq, NoUninit)]
#[repr(C)]
pub(super) struct Cells {
    pub address: u64,
    pub rows: i32,
    pub cols: i32,
    pub narrow: i32,
    padding: i32,
}

impl Cells {
    pub(super) fn slice(self, rows: Range<usize>) -> Self {
        assert!(int(rows.end) <= self.rows);
        let row_bytes = self.cols as u64 * if self.narrow == 1 { 2 } else { 4 };
        Self { address: self.address + rows.start as u64 * row_bytes, rows: int(rows.len()), ..self }
    }
}

impl Matrix {
    /// Sets the shape and leaves the values unspecified.
    pub(super) fn reshape(&mut self, context: &Arc<Context>, rows: usize, cols: usize, format: Format) -> Result {
        let bytes = rows * cols * if format == Format::Bf16 { 2 } else { 4 };
        if self.buffer.as_ref().is_none_or(|buffer| buffer.bytes < bytes) {
            *self = Self::default();
            self.buffer = Some(Arc::new(Buffer::new(context, bytes)?));
        }
        (self.rows, self.cols, self.format) = (rows, cols, format);
        Ok(())
    }

    pub(super) fn shape(&self) -> (usize, usize) {
        (self.rows, self.cols)
    }

    pub(super) fn cells(&self) -> Cells {
        let (address, narrow) = (self.buffer.as_ref().map_or(0, |b| b.address), (self.format == Format::Bf16).into());
        Cells { address, rows: int(self.rows), cols: int(self.cols), narrow, padding: 0 }
    }

    pub(super) fn write<T: NoUninit>(&self, offset: usize, values: &[T]) -> Result {
        self.buffer.as_ref().map_or(Ok(()), |buffer| buffer.write(offset, values))
    }

    pub(super) fn read(&self) -> Result<Vec<f32>> {
        match (&self.buffer, self.format) {
            (None, _) => Ok(Vec::new()),
            (Some(buffer), Format::F32) => buffer.read(self.rows * self.cols),
            (Some(buffer), Format::Bf16) => {
                Ok(buffer.read(self.rows * self.cols)?.into_iter().map(bf16::to_f32).collect())
            }
        }
    }
}

/// `[layer, keys then values, head, slot, padded width]` in bf16, so that attention streams through one head.
pub struct KeyValues {
    pub(super) buffer: Arc<Buffer>,
    pub(super) heads: usize,
    pub(super) dim: usize,
    pub(super) slots: usize,
    layers: usize,
}

impl KeyValues {
    pub(super) fn new(context: &Arc<Context>, heads: Heads, layers: usize, slots: usize) -> Result<Self> {
        let numbers = layers * 2 * heads.key_value * Tiling::of(heads.dim).width;
        let buffer = Arc::new(Buffer::new(context, slots.saturating_mul(numbers * size_of::<bf16>()))?);
        Ok(Self { buffer, heads: heads.key_value, dim: heads.dim, slots, layers })
    }

    /// Where a slot of a layer's first head lies.
    pub(super) fn address(&self, layer: usize, slot: usize) -> u64 {
        assert!(layer < self.layers);
        let numbers = (layer * 2 * self.heads * self.slots + slot) * Tiling::of(self.dim).width;
        self.buffer.address + (numbers * size_of::<bf16>()) as u64
    }
}
