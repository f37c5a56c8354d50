//! Packing checkpoint weights into panels, at the width they were stored in.

use half::bf16;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::element::Element;
use super::memory::allocate;
use super::simd::panel_vectors;
use crate::{Dtype, Projection, Result};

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
    pub(super) fn side_by_side(parts: &[Projection], lanes: usize) -> Result<Self> {
        let columns: Vec<Column> =
            parts.iter().flat_map(|part| (0..part.weight.rows()).map(move |row| Some((part, row)))).collect();
        Self::pack(parts, &columns, columns.len(), false, lanes)
    }

    pub(super) fn gated(pair: &[Projection; 2], lanes: usize) -> Result<Self> {
        let outputs = pair[0].weight.rows();
        assert_eq!(outputs, pair[1].weight.rows());
        let half = lanes * panel_vectors(lanes) / 2;
        let mut columns = Vec::new();
        for first in (0..outputs).step_by(half) {
            for part in pair {
                columns.extend((first..first + half).map(|row| (row < outputs).then_some((part, row))));
            }
        }
        Self::pack(pair, &columns, outputs, true, lanes)
    }

    pub(super) fn panels(&self) -> usize {
        self.bias.len() / self.width
    }

    fn pack(parts: &[Projection], columns: &[Column], outputs: usize, gated: bool, lanes: usize) -> Result<Self> {
        let (dtype, inputs) = (parts[0].weight.dtype, parts[0].weight.cols);
        assert!(parts.iter().all(|part| (part.weight.dtype, part.weight.cols) == (dtype, inputs)));
        let width = lanes * panel_vectors(lanes);

        let mut bias: Vec<f32> =
            columns.iter().map(|column| column.and_then(|(part, row)| Some(part.bias?[row])).unwrap_or(0.0)).collect();
        bias.resize(columns.len().next_multiple_of(width), 0.0);

        let depth = if dtype == Dtype::Bf16 { inputs.next_multiple_of(bf16::INTERLEAVED) } else { inputs };
        let mut pages = allocate(bias.len() * depth * dtype.size())?;
        pages.par_chunks_mut(width * depth * dtype.size()).zip(columns.par_chunks(width)).for_each(
            |(panel, columns)| match dtype {
                Dtype::F32 | Dtype::Bf16 => transpose::<4>(columns, panel, width),
                Dtype::F16 => transpose::<2>(columns, panel, width),
            },
        );
        Ok(Self { dtype, inputs, outputs, gated, width, bias, pages })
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
