//! Choosing the vector instructions at run time.

use std::cell::RefCell;

use rten_simd::ops::BitOps;
use rten_simd::{Isa, SimdOp, isa};

/// The most numbers in a panel's row under any instruction set.
pub(super) const MAX_PANEL: usize = 64;

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy)]
pub struct InstructionSet(Kind);

#[derive(Clone, Copy)]
enum Kind {
    Best,
    /// Forced, so that the narrower kernels can be tested and timed on a processor with AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx2(isa::Avx2Isa),
    Portable,
}

impl InstructionSet {
    /// The widest available.
    pub const BEST: Self = Self(Kind::Best);

    /// Every set that runs here, by name, the best first.
    pub fn available() -> Vec<(&'static str, Self)> {
        let mut sets = vec![("best", Self::BEST)];
        #[cfg(target_arch = "x86_64")]
        sets.extend(isa::Avx2Isa::new().map(|isa| ("avx2", Self(Kind::Avx2(isa)))));
        sets.push(("portable", Self(Kind::Portable)));
        sets
    }

    pub(super) fn run<Op: SimdOp>(self, op: Op) -> Op::Output {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c")]
        fn with_avx2<Op: SimdOp>(isa: isa::Avx2Isa, op: Op) -> Op::Output {
            op.eval(isa)
        }
        match self.0 {
            Kind::Best => op.dispatch(),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: an `Avx2Isa` exists only where the processor has these features.
            Kind::Avx2(isa) => unsafe { with_avx2(isa, op) },
            Kind::Portable => op.eval(isa::GenericIsa::new()),
        }
    }

    /// Whether the processor may use all that it has.
    pub(super) fn is_best(self) -> bool {
        matches!(self.0, Kind::Best)
    }

    /// Numbers per vector.
    pub(super) fn lanes(self) -> usize {
        struct Lanes;
        impl SimdOp for Lanes {
            type Output = usize;
            fn eval<I: Isa>(self, isa: I) -> usize {
                isa.f32().len()
            }
        }
        self.run(Lanes)
    }
}

#[inline(always)]
pub(super) const fn lanes<I: Isa>() -> usize {
    size_of::<I::F32>() / size_of::<f32>()
}

/// Vectors in a panel's row. Six such rows of sums must fit in registers: AVX2 has 16, AVX-512 and Neon have 32.
#[inline(always)]
pub(super) const fn panel_vectors(lanes: usize) -> usize {
    if lanes == 8 { 2 } else { 4 }
}

/// Numbers in a panel's row, and queries in a tile.
#[inline(always)]
pub(super) const fn panel_width(lanes: usize) -> usize {
    lanes * panel_vectors(lanes)
}

/// Working memory for one task, aligned so that no vector straddles a cache line.
#[repr(align(64))]
struct Scratch([f32; 2048 * MAX_PANEL]);

/// Lends the calling thread's scratch, which holds whatever its last task left.
pub(super) fn with_scratch(task: impl FnOnce(&mut [f32])) {
    thread_local! {
        static SCRATCH: RefCell<Box<Scratch>> = RefCell::new(Box::new(Scratch([0.0; _])));
    }
    SCRATCH.with_borrow_mut(|scratch| task(&mut scratch.0));
}
