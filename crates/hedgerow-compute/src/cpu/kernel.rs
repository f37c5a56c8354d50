//! The one inner loop: `sums += left · panel`, for both linear layers and attention.
//!
//! A panel is a narrow matrix whose rows are `V` vectors wide. Each sum adds its terms in order of depth, whatever
//! tile it falls in, so results do not depend on how work is divided.

use half::{bf16, f16};
use rten_simd::ops::{BitOps, Extend, IntOps, NumOps};
use rten_simd::{Isa, Simd};

use super::simd::lanes;

/// Rows of sums held in registers.
pub(super) const TILE_ROWS: usize = 6;

/// A number format that panels hold. Narrow ones are widened in registers, at no cost to memory.
pub(super) trait Element: bytemuck::Pod + Send + Sync {
    /// Where a panel's row keeps its `column`.
    fn place(column: usize, _lanes: usize) -> usize {
        column
    }

    /// # Safety
    /// `row` must point at `V` vectors' worth of numbers. `V` must be even for 16-bit formats.
    unsafe fn load<I: Isa, const V: usize>(isa: I, row: *const Self) -> [I::F32; V];
}

impl Element for f32 {
    #[inline(always)]
    unsafe fn load<I: Isa, const V: usize>(isa: I, row: *const Self) -> [I::F32; V] {
        let mut vectors = [isa.f32().zero(); V];
        for (index, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: within the row, by the caller's promise.
            *vector = unsafe { isa.f32().load_ptr(row.add(index * lanes::<I>())) };
        }
        vectors
    }
}

impl Element for bf16 {
    /// Two vectors share each 32-bit lane, so that a shift yields one and a mask the other.
    fn place(column: usize, lanes: usize) -> usize {
        let within = column % (2 * lanes);
        column - within + within % lanes * 2 + within / lanes
    }

    #[inline(always)]
    unsafe fn load<I: Isa, const V: usize>(isa: I, row: *const Self) -> [I::F32; V] {
        let ints = isa.i32();
        let mut vectors = [isa.f32().zero(); V];
        for (index, pair) in vectors.chunks_exact_mut(2).enumerate() {
            // SAFETY: within the row, by the caller's promise.
            let both = unsafe { ints.load_ptr(row.cast::<i32>().add(index * lanes::<I>())) };
            pair[0] = ints.shift_left::<16>(both).reinterpret_cast();
            pair[1] = ints.and(both, ints.splat(!0xffff)).reinterpret_cast();
        }
        vectors
    }
}

impl Element for f16 {
    #[inline(always)]
    unsafe fn load<I: Isa, const V: usize>(isa: I, row: *const Self) -> [I::F32; V] {
        let halves = isa.f16();
        let mut vectors = [isa.f32().zero(); V];
        for (index, pair) in vectors.chunks_exact_mut(2).enumerate() {
            // SAFETY: within the row, by the caller's promise; both crates' `f16` are the IEEE bits.
            let both = unsafe { halves.load_ptr(row.add(index * 2 * lanes::<I>()).cast()) };
            pair[0] = halves.extend_low(both);
            pair[1] = halves.extend_high(both);
        }
        vectors
    }
}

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
    assert!(left.depth * width <= panel.len() && left.rows * width <= sums.len());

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
        let Left { depth, row_stride, depth_stride, .. } = self.shape;
        let width = V * lanes::<I>();
        let mut sums = [[ops.zero(); V]; ROWS];
        // SAFETY: all offsets lie in the rows that the caller vouches for. A prefetch may name any address.
        unsafe {
            if self.mode == Sums::Continue {
                for (row, sums) in sums.iter_mut().enumerate() {
                    *sums = f32::load(isa, self.sums.add(row * width));
                }
            }
            for step in 0..depth {
                let right = E::load::<I, V>(isa, self.panel.add(step * width));
                if PREFETCH {
                    ops.prefetch(self.ahead.cast());
                    self.ahead = self.ahead.wrapping_add(self.ahead_step);
                }
                for (row, sums) in sums.iter_mut().enumerate() {
                    let left = ops.splat(*self.left.add(row * row_stride + step * depth_stride));
                    for (sum, right) in sums.iter_mut().zip(right) {
                        *sum = ops.mul_add(left, right, *sum);
                    }
                }
            }
            for (index, sum) in sums.as_flattened().iter().enumerate() {
                ops.store_ptr(*sum, self.sums.add(index * lanes::<I>()));
            }
        }
        self.left = self.left.wrapping_add(ROWS * row_stride);
        self.sums = self.sums.wrapping_add(ROWS * width);
    }
}
