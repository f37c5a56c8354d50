//! Checkpoint tensors, as they lie in host memory.

use half::{bf16, f16};

/// The number format of a stored tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
}

impl Dtype {
    /// Bytes per number.
    pub fn size(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }
}

/// A row-major, little-endian matrix. Its bytes need no alignment, since files promise none.
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    /// The format of each number.
    pub dtype: Dtype,
    /// Numbers per row.
    pub cols: usize,
    /// The rows, end to end.
    pub bytes: &'a [u8],
}

impl<'a> Tensor<'a> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.bytes.len() / (self.cols * self.dtype.size())
    }

    /// Widens one row into `out`.
    pub fn read_row(&self, row: usize, out: &mut [f32]) {
        let bytes = self.row(row);
        match self.dtype {
            Dtype::F32 => widen(bytes, out, f32::from_le_bytes),
            Dtype::F16 => widen(bytes, out, |number| f16::from_le_bytes(number).to_f32()),
            Dtype::Bf16 => widen(bytes, out, |number| bf16::from_le_bytes(number).to_f32()),
        }
    }

    pub(crate) fn row(&self, row: usize) -> &'a [u8] {
        let size = self.cols * self.dtype.size();
        &self.bytes[row * size..][..size]
    }
}

fn widen<const N: usize>(bytes: &[u8], out: &mut [f32], convert: impl Fn([u8; N]) -> f32) {
    for (value, number) in out.iter_mut().zip(bytes.as_chunks().0) {
        *value = convert(*number);
    }
}
