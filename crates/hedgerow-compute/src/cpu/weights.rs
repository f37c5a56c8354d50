//! Packing checkpoint weights into panels, at the width they were stored in.

use half::{bf16, f16};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::element::Element;
use super::memory::allocate;
use crate::tensor::Q8_BLOCK_BYTES;
use crate::{Dtype, Projection, Q8_BLOCK, Result, Tensor};

/// `[panel, input, column]`. A gated panel holds gate columns, then the matching up columns.
pub struct Weights {
    pub(super) dtype: Dtype,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    pub(super) gated: bool,
    /// Columns in a panel.
    pub(super) width: usize,
    /// `[panel, column]`, zero where there is none.
    pub(super) bias: Vec<f32>,
    pub(super) pages: MmapMut,
}

/// The row of a projection that a panel's column holds, or nothing for padding.
type Column<'a> = Option<(&'a Projection<'a>, usize)>;

impl Weights {
    pub(super) fn side_by_side(parts: &[Projection], width: usize) -> Result<Self> {
        let columns: Vec<Column> =
            parts.iter().flat_map(|part| (0..part.weight.rows()).map(move |row| Some((part, row)))).collect();
        Self::pack(parts, &columns, columns.len(), false, width)
    }

    pub(super) fn gated(pair: &[Projection; 2], width: usize) -> Result<Self> {
        let outputs = pair[0].weight.rows();
        assert_eq!(outputs, pair[1].weight.rows());
        let half = width / 2;
        let mut columns = Vec::new();
        for first in (0..outputs).step_by(half) {
            for part in pair {
                columns.extend((first..first + half).map(|row| (row < outputs).then_some((part, row))));
            }
        }
        Self::pack(pair, &columns, outputs, true, width)
    }

    pub(super) fn panels(&self) -> usize {
        self.bias.len() / self.width
    }

    fn pack(parts: &[Projection], columns: &[Column], outputs: usize, gated: bool, width: usize) -> Result<Self> {
        let (dtype, inputs) = (parts[0].weight.dtype, parts[0].weight.cols);
        assert!(parts.iter().all(|part| (part.weight.dtype, part.weight.cols) == (dtype, inputs)));

        let mut bias: Vec<f32> =
            columns.iter().map(|column| column.and_then(|(part, row)| Some(part.bias?[row])).unwrap_or(0.0)).collect();
        bias.resize(columns.len().next_multiple_of(width), 0.0);

        let panel_bytes = panel_bytes(dtype, inputs, width);
        let mut pages = allocate(bias.len() / width * panel_bytes)?;
        pages.par_chunks_mut(panel_bytes).zip(columns.par_chunks(width)).for_each(|(panel, columns)| match dtype {
            Dtype::F32 | Dtype::Bf16 => transpose::<4>(columns, panel, width),
            Dtype::F16 => transpose::<2>(columns, panel, width),
            Dtype::Q8 => transpose_blocks(columns, panel, width),
        });
        Ok(Self { dtype, inputs, outputs, gated, width, bias, pages })
    }

    /// The same numbers with inputs and columns exchanged, and no bias. Eight-bit blocks run along the inputs and
    /// cannot be turned, so they are widened.
    pub(super) fn transposed(&self) -> Result<Self> {
        let cols = if self.gated { self.bias.len() } else { self.outputs };
        let dtype = if self.dtype == Dtype::Q8 { Dtype::F16 } else { self.dtype };
        let mut bytes = vec![0; self.inputs * dtype.row_bytes(cols)];
        bytes.par_chunks_mut(dtype.row_bytes(cols)).enumerate().for_each(|(input, out)| {
            let mut row = vec![0.0; self.bias.len()];
            self.read_input(input, &mut row);
            dtype.write_row(&row, out);
        });
        Self::side_by_side(&[Projection { weight: Tensor { dtype, cols, bytes: &bytes }, bias: None }], self.width)
    }

    /// One input's weight in every column.
    fn read_input(&self, input: usize, out: &mut [f32]) {
        let (dtype, width) = (self.dtype, self.width);
        for (panel, out) in self.pages.chunks(panel_bytes(dtype, self.inputs, width)).zip(out.chunks_exact_mut(width)) {
            match dtype {
                Dtype::F32 | Dtype::F16 => Tensor { dtype, cols: width, bytes: panel }.read_row(input, out),
                Dtype::Bf16 => {
                    let pairs = &bytemuck::cast_slice::<u8, [bf16; 2]>(panel)[input / 2 * width..];
                    out.iter_mut().zip(pairs).for_each(|(out, pair)| *out = pair[input % 2].to_f32());
                }
                Dtype::Q8 => {
                    let block = &panel[input / Q8_BLOCK * Q8_BLOCK_BYTES * width..];
                    Tensor { dtype: Dtype::F16, cols: width, bytes: block }.read_row(0, out);
                    let bytes = &block[(size_of::<f16>() + input % Q8_BLOCK) * width..];
                    out.iter_mut().zip(bytes).for_each(|(out, byte)| *out *= f32::from(*byte as i8));
                }
            }
        }
    }
}

fn panel_bytes(dtype: Dtype, inputs: usize, width: usize) -> usize {
    width * dtype.row_bytes(if dtype == Dtype::Bf16 { inputs.next_multiple_of(bf16::INTERLEAVED) } else { inputs })
}

/// An eight-bit panel is blocks of a row of scales and then the rows of bytes that they scale.
fn transpose_blocks(columns: &[Column], panel: &mut [u8], width: usize) {
    for (index, block) in panel.chunks_exact_mut(Q8_BLOCK_BYTES * width).enumerate() {
        let (scales, rows) = block.split_at_mut(size_of::<f16>() * width);
        for (column, source) in columns.iter().enumerate() {
            let Some((part, row)) = source else { continue };
            let (scale, bytes) = part.weight.row(*row)[index * Q8_BLOCK_BYTES..].split_at(size_of::<f16>());
            scales[column * scale.len()..][..scale.len()].copy_from_slice(scale);
            rows.chunks_exact_mut(width).zip(bytes).for_each(|(row, byte)| row[column] = *byte);
        }
    }
}

/// Moves `SIZE` bytes at a time: the numbers of one column that lie side by side in the panel.
fn transpose<const SIZE: usize>(columns: &[Column], panel: &mut [u8], width: usize) {
    /// Rows written at a time, so that they stay in the first cache.
    const STRIP: usize = 64;
    for (strip, rows) in panel.as_chunks_mut::<SIZE>().0.chunks_mut(STRIP * width).enumerate() {
        for (column, source) in columns.iter().enumerate() {
            let Some((part, row)) = source else { continue };
            let (whole, odd_one) = part.weight.row(*row)[strip * STRIP * SIZE..].as_chunks::<SIZE>();
            for (row, cell) in rows.chunks_exact_mut(width).zip(whole) {
                row[column] = *cell;
            }
            if let Some(cell) = rows.get_mut(whole.len() * width + column) {
                cell[..odd_one.len()].copy_from_slice(odd_one);
            }
        }
    }
}
