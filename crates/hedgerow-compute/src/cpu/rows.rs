//! Operations on one row at a time: norms and rotation.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

/// `out = rms_norm(x)` for whole rows.
pub(super) struct Normalize<'a> {
    pub x: &'a [f32],
    pub gain: &'a [f32],
    pub epsilon: f32,
    pub out: &'a mut [f32],
}

impl SimdOp for Normalize<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        for (x, out) in self.x.chunks_exact(self.gain.len()).zip(self.out.chunks_exact_mut(self.gain.len())) {
            let scale = inverse_rms(isa, x, self.epsilon);
            for ((out, x), gain) in out.iter_mut().zip(x).zip(self.gain) {
                *out = x * scale * gain;
            }
        }
    }
}

/// Rotates the leading heads of whole rows, each row by its own turn.
pub(super) struct Rotate<'a> {
    pub x: &'a mut [f32],
    pub cols: usize,
    pub heads: usize,
    pub head_dim: usize,
    pub norm: Option<(&'a [f32], f32)>,
    pub turns: &'a [f32],
}

impl SimdOp for Rotate<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        for (row, turn) in self.x.chunks_exact_mut(self.cols).zip(self.turns.chunks_exact(self.head_dim)) {
            let (cosines, sines) = turn.split_at(self.head_dim / 2);
            for head in row.chunks_exact_mut(self.head_dim).take(self.heads) {
                if let Some((gain, epsilon)) = self.norm {
                    let scale = inverse_rms(isa, head, epsilon);
                    for (x, gain) in head.iter_mut().zip(gain) {
                        *x = *x * scale * gain;
                    }
                }
                let (low, high) = head.split_at_mut(self.head_dim / 2);
                for ((low, high), (cosine, sine)) in low.iter_mut().zip(high).zip(cosines.iter().zip(sines)) {
                    (*low, *high) = turn_pair(*low, *high, *cosine, *sine);
                }
            }
        }
    }
}

/// Dimension `i` of a head pairs with dimension `i + half`, as in Hugging Face checkpoints.
#[inline(always)]
pub(super) fn turn_pair(low: f32, high: f32, cosine: f32, sine: f32) -> (f32, f32) {
    (low * cosine - high * sine, high * cosine + low * sine)
}

#[inline(always)]
fn inverse_rms<I: Isa>(isa: I, x: &[f32], epsilon: f32) -> f32 {
    let ops = isa.f32();
    let whole = x.chunks_exact(ops.len());
    let (rest, _) = ops.load_pad(whole.remainder());
    let mut squares = ops.mul(rest, rest);
    for chunk in whole {
        let vector = ops.load(chunk);
        squares = ops.mul_add(vector, vector, squares);
    }
    (ops.sum(squares) / x.len() as f32 + epsilon).sqrt().recip()
}
