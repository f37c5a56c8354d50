//! The most that this processor can multiply, in GFLOP/s.

use std::hint::black_box;
use std::time::Instant;

use half::bf16;
use hedgerow_compute::{Backend, Cpu, Dtype, InstructionSet, Precision, Projection, Tensor};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB};
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use serde_json::{Value, json};

/// Rows, inputs and outputs: large enough for any library to reach its peak.
const SHAPE: [usize; 3] = [2048, 1024, 2048];

pub fn measure(instructions: InstructionSet) -> crate::Result<Value> {
    let [rows, inputs, outputs] = SHAPE;
    let flops = 2 * rows * inputs * outputs;
    let number = |index: usize| ((index * 7919 % 1009) as f32 - 504.0) / 504.0;

    let cpu = Cpu::new(None, instructions)?;
    let stored: Vec<bf16> = (0..inputs * outputs).map(|index| bf16::from_f32(number(index))).collect();
    let weight = Tensor { dtype: Dtype::Bf16, cols: inputs, bytes: bytemuck::cast_slice(&stored) };
    let weights = cpu.weights(&[Projection { weight, bias: None }])?;
    let (mut x, mut out) = Default::default();
    cpu.upload(rows, inputs, |x| x.iter_mut().enumerate().for_each(|(index, x)| *x = number(index)), &mut x)?;
    let [full, half] = [Precision::Full, Precision::Half].map(|precision| {
        cpu.enter(|| rate(flops, || cpu.linear(&x, &weights, precision, &mut out).expect("the shapes agree")))
    });

    let gemm = GemmExecutor::<f32>::new();
    let left = NdTensor::from_fn([rows, inputs], |[row, col]| number(row * inputs + col));
    let right = gemm.prepack_b(NdTensor::from_fn([inputs, outputs], |[row, col]| number(col * inputs + row)).view());
    let mut out = vec![0.0; rows * outputs];
    let library = rate(flops, || {
        gemm.gemm(&mut out, GemmInputA::Unpacked(left.view()), GemmInputB::Packed(&right), Default::default())
            .expect("the shapes agree");
    });

    let registers = rate(MultiplyAdds.dispatch() * rayon::current_num_threads(), || {
        rayon::broadcast(|_| MultiplyAdds.dispatch());
    });
    Ok(json!({"hedgerow": full, "hedgerow, bf16": half, "rten-gemm": library, "registers": registers}))
}

/// The mean over a second, after a warm-up: a burst is faster than what the processor can keep up.
fn rate(flops: usize, mut work: impl FnMut()) -> f64 {
    work();
    let (started, mut count) = (Instant::now(), 0);
    while started.elapsed().as_secs() < 1 {
        work();
        count += 1;
    }
    (flops * count) as f64 / started.elapsed().as_secs_f64() / 1e9
}

/// Independent multiply-adds that never touch memory. Yields their count of operations.
struct MultiplyAdds;

impl SimdOp for MultiplyAdds {
    type Output = usize;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> usize {
        const STEPS: usize = 10_000_000;
        let ops = isa.f32();
        let factor = black_box(ops.splat(1e-3));
        let mut sums = black_box([ops.one(); 12]);
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = ops.mul_add(factor, factor, *sum);
            }
        }
        2 * STEPS * black_box(sums).len() * ops.len()
    }
}
