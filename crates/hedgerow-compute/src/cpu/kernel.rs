//! The one inner loop: `sums += left · panel`, for both linear layers and attention.
//!
//! A panel is a narrow matrix whose rows are `V` vectors wide. Each sum adds its terms in order of depth, whatever
//! tile it falls in, so results do not depend on how work is divided.

use rten_simd::Isa;
use rten_simd::ops::BitOps;

use super::element::Element;
use super::simd::lanes;

/// Rows of sums held in registers.
pub(super) const TILE_ROWS: usize = 6;

/// The left operand, `[rows, depth]`. It is read one number at a time, so any strides will do and it needs no packing.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub depth: usize,
    pub row_stride: usize,
    pub depth_stride: usize,
}

/// Whether a product starts the sums or continues them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sums {
    Start,
    Continue,
}

/// Multiplies `left` by `panel` (`[depth, V vectors]`) into `sums` (`[rows, V vectors]`).
///
/// With `PREFETCH`, the memory after the panel is fetched meanwhile: weights are laid out in the order of their use.
#[inline(always)]
pub(super) fn multiply<I: Isa, E: Element, const V: usize, const PREFETCH: bool>(
    isa: I,
    left: Left,
    panel: &[E],
    sums: &mut [f32],
    mode: Sums,
) {
    let width = V * lanes::<I>();
    assert!(left.rows > 0 && left.depth > 0 && (size_of::<E>() == 4 || V.is_multiple_of(2)));
    assert!((left.rows - 1) * left.row_stride + (left.depth - 1) * left.depth_stride < left.values.len());
    assert!(left.depth.next_multiple_of(E::INTERLEAVED) * width <= panel.len() && left.rows * width <= sums.len());

    let ahead_step = width.div_ceil(left.rows.div_ceil(TILE_ROWS));
    let mut tile = Tile {
        left: left.values.as_ptr(),
        shape: left,
        panel: panel.as_ptr(),
        sums: sums.as_mut_ptr(),
        mode,
        ahead: panel.as_ptr().wrapping_add(left.depth * width),
        ahead_step,
    };
    // SAFETY: the assertions put every row of all three operands in bounds, and the tiles cover each row once.
    // `InstructionSet` chooses only formats whose instructions the processor has.
    unsafe {
        for _ in 0..left.rows / TILE_ROWS {
            tile.run::<I, TILE_ROWS, V, PREFETCH>(isa);
        }
        match left.rows % TILE_ROWS {
            1 => tile.run::<I, 1, V, PREFETCH>(isa),
            2 => tile.run::<I, 2, V, PREFETCH>(isa),
            3 => tile.run::<I, 3, V, PREFETCH>(isa),
            4 => tile.run::<I, 4, V, PREFETCH>(isa),
            5 => tile.run::<I, 5, V, PREFETCH>(isa),
            _ => {}
        }
    }
}

/// A cursor over the rows of a product.
struct Tile<'a, E> {
    left: *const f32,
    shape: Left<'a>,
    panel: *const E,
    sums: *mut f32,
    mode: Sums,
    ahead: *const E,
    ahead_step: usize,
}

impl<E: Element> Tile<'_, E> {
    /// Computes the next `ROWS` rows.
    ///
    /// # Safety
    /// That many rows of `left` and `sums` must remain, and the panel must be whole.
    #[inline(always)]
    unsafe fn run<I: Isa, const ROWS: usize, const V: usize, const PREFETCH: bool>(&mut self, isa: I) {
        let ops = isa.f32();
        let Left { depth, row_stride, .. } = self.shape;
        let width = V * lanes::<I>();
        let mut sums = [[ops.zero(); V]; ROWS];
        // SAFETY: all offsets lie in the rows that the caller vouches for.
        unsafe {
            if self.mode == Sums::Continue {
                for (row, sums) in sums.iter_mut().enumerate() {
                    *sums = f32::load::<I, V, false>(isa, self.sums, row);
                }
            }
            // Unrolled no further than the format needs, or the compiler runs out of registers.
            for group in 0..depth / E::INTERLEAVED {
                if PREFETCH {
                    ops.prefetch(self.ahead.cast());
                    self.ahead = self.ahead.wrapping_add(E::INTERLEAVED * self.ahead_step);
                }
                self.step::<I, ROWS, V, false>(isa, E::INTERLEAVED * group, &mut sums);
                if E::INTERLEAVED == 2 {
                    self.step::<I, ROWS, V, true>(isa, 2 * group + 1, &mut sums);
                }
            }
            if depth % E::INTERLEAVED != 0 {
                self.step::<I, ROWS, V, false>(isa, depth - 1, &mut sums);
            }
            for (index, sum) in sums.as_flattened().iter().enumerate() {
                ops.store_ptr(*sum, self.sums.add(index * lanes::<I>()));
            }
        }
        self.left = self.left.wrapping_add(ROWS * row_stride);
        self.sums = self.sums.wrapping_add(ROWS * width);
    }

    /// Adds the terms at one depth.
    ///
    /// # Safety
    /// As for `run`, and `depth` must be within the operands.
    #[inline(always)]
    unsafe fn step<I: Isa, const ROWS: usize, const V: usize, const ODD: bool>(
        &self,
        isa: I,
        depth: usize,
        sums: &mut [[I::F32; V]; ROWS],
    ) {
        // SAFETY: by the caller's promise.
        unsafe {
            let right = E::load::<I, V, ODD>(isa, self.panel, depth);
            for (row, sums) in sums.iter_mut().enumerate() {
                let left =
                    isa.f32().splat(*self.left.add(row * self.shape.row_stride + depth * self.shape.depth_stride));
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = E::multiply_add(isa, left, right, *sum);
                }
            }
        }
    }
}
