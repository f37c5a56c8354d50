//! The number formats that a panel can hold. Narrow ones are widened in registers, at no cost to memory.

use half::{bf16, f16};
use rten_simd::ops::{BitOps, Extend, IntOps, NumOps};
use rten_simd::{Isa, Simd};

use super::simd::lanes;

pub(super) trait Element: bytemuck::Pod + Send + Sync {
    /// This many rows of a panel are interleaved, column by column.
    const INTERLEAVED: usize = 1;

    /// One row of a panel. `ODD` says whether it is the second of two interleaved rows.
    ///
    /// # Safety
    /// The panel must have that row, `V` vectors wide. `V` must be even for `f16`.
    unsafe fn load<I: Isa, const V: usize, const ODD: bool>(isa: I, panel: *const Self, row: usize) -> [I::F32; V];

    /// # Safety
    /// The processor must have the format's instructions.
    #[inline(always)]
    unsafe fn multiply_add<I: Isa>(isa: I, left: I::F32, right: I::F32, sum: I::F32) -> I::F32 {
        isa.f32().mul_add(left, right, sum)
    }
}

impl Element for f32 {
    #[inline(always)]
    unsafe fn load<I: Isa, const V: usize, const ODD: bool>(isa: I, panel: *const Self, row: usize) -> [I::F32; V] {
        let mut vectors = [isa.f32().zero(); V];
        for (index, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: within the row, by the caller's promise.
            *vector = unsafe { isa.f32().load_ptr(panel.add((row * V + index) * lanes::<I>())) };
        }
        vectors
    }
}

/// Two rows share each 32-bit lane, so that a shift yields one and a mask the other. It is also the order that the
/// processor's own bf16 products want.
impl Element for bf16 {
    const INTERLEAVED: usize = 2;

    #[inline(always)]
    unsafe fn load<I: Isa, const V: usize, const ODD: bool>(isa: I, panel: *const Self, row: usize) -> [I::F32; V] {
        let ints = isa.i32();
        // SAFETY: a panel is padded to whole pairs of rows.
        let mut vectors = unsafe { f32::load::<I, V, ODD>(isa, panel.cast(), row / 2) };
        for vector in &mut vectors {
            let both = vector.reinterpret_cast();
            *vector =
                if ODD { ints.and(both, ints.splat(!0xffff)) } else { ints.shift_left::<16>(both) }.reinterpret_cast();
        }
        vectors
    }
}

impl Element for f16 {
    #[inline(always)]
    unsafe fn load<I: Isa, const V: usize, const ODD: bool>(isa: I, panel: *const Self, row: usize) -> [I::F32; V] {
        let halves = isa.f16();
        let mut vectors = [isa.f32().zero(); V];
        for (index, pair) in vectors.chunks_exact_mut(2).enumerate() {
            // SAFETY: within the row, by the caller's promise; both crates' `f16` are the IEEE bits.
            let both = unsafe { halves.load_ptr(panel.add((row * V + index * 2) * lanes::<I>()).cast()) };
            pair[0] = halves.extend_low(both);
            pair[1] = halves.extend_high(both);
        }
        vectors
    }
}
