//! The backend for NVIDIA GPUs: bf16 weights and products, with sums in `f32`.
//!
//! It has not run on a GPU. `docs/gpu.md` says what was checked instead.

mod attention;
mod blas;
mod compiler;
mod driver;
mod functions;
mod libraries;
mod linear;
mod logits;
mod memory;
mod module;
mod plan;
mod program;
mod queue;
mod rows;
mod store;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::attention::Operands;
use self::blas::{Blas, Cublas};
use self::compiler::Compiler;
use self::driver::Context;
pub use self::driver::{Driver, Gpu};
pub use self::libraries::Found;
use self::linear::{Kind, Weights, narrowed};
use self::memory::{Format, KeyValues, Matrix};
use self::plan::Plan;
use self::queue::Queue;
use crate::{Attended, Backend, Choice, Error, HeadNorm, Heads, Layout, Precision, Projection, Result, Tap};

/// The major version of CUDA to look for where there is no driver to ask.
const NEWEST_KNOWN: i32 = 13;

/// The CUDA backend, on the first GPU. Clones share it.
#[derive(Clone)]
pub struct Cuda {
    context: Arc<Context>,
    queue: Arc<Mutex<Queue>>,
}

impl Cuda {
    /// Loads the driver and the libraries. The error is [`Error::NoGpu`] if the machine has no GPU to speak of.
    pub fn new() -> Result<Self> {
        let driver = Driver::start()?;
        let gpu = driver.gpus()?.into_iter().next().ok_or(Error::NoGpu("NVIDIA's driver shows no device"))?;
        if let (major @ ..8, minor) = gpu.capability {
            return Err(Error::Gpu(format!("{} has compute capability {major}.{minor}, and bf16 needs 8.0", gpu.name)));
        }
        let (compiler, cublas) = (Compiler::open(driver.version.0)?, Cublas::open(driver.version.0)?);
        let context = Context::new(&driver, gpu)?;
        let queue = Queue::new(context.clone(), compiler, Blas::new(cublas, &context)?)?;
        Ok(Self { context, queue: Arc::new(Mutex::new(queue)) })
    }

    /// Looks for each library that the backend needs, in a version that `driver` can run.
    pub fn libraries(driver: Option<&Driver>) -> [(&'static str, Result<Found>); 2] {
        let newest = driver.map_or(NEWEST_KNOWN, |driver| driver.version.0);
        [
            ("NVRTC", Compiler::open(newest).map(|open| open.found)),
            ("cuBLAS", Cublas::open(newest).map(|open| open.found)),
        ]
    }

    /// The device.
    pub fn gpu(&self) -> &Gpu {
        &self.context.gpu
    }

    /// The bytes that are free once all work so far is done.
    pub fn free_memory(&self) -> Result<usize> {
        self.queue()?.context.settle()
    }

    fn lock(&self) -> Result<MutexGuard<'_, Queue>> {
        // Shapes are checked before anything is changed, so a panic leaves the queue sound.
        self.context.bind().map(|()| self.queue.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The queue, with every earlier operation in it.
    fn queue(&self) -> Result<MutexGuard<'_, Queue>> {
        let mut queue = self.lock()?;
        queue.finish_stores().map(|()| queue)
    }

    fn load(&self, parts: &[Projection], kind: Kind) -> Result<Weights> {
        let narrowed = narrowed(parts);
        self.queue()?.weights(parts, &narrowed, kind)
    }
}

/// Products round their inputs to bf16 at either [`Precision`].
impl Backend for Cuda {
    type Weights = Weights;
    type Matrix = Matrix;
    type KeyValues = KeyValues;
    type Plan = Plan;

    fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        work()
    }

    fn weights(&self, parts: &[Projection]) -> Result<Weights> {
        self.load(parts, Kind::Plain)
    }

    fn gated_weights(&self, gate: Projection, up: Projection) -> Result<Weights> {
        assert_eq!(gate.weight.rows(), up.weight.rows());
        self.load(&[gate, up], Kind::Gated)
    }

    fn transposed(&self, weights: &Weights) -> Result<Weights> {
        Ok(weights.transposed())
    }

    fn key_values(&self, heads: Heads, layers: usize, slots: usize) -> Result<KeyValues> {
        KeyValues::new(&self.queue()?.context, heads, layers, slots)
    }

    fn plan(&self, layout: &Layout, frequencies: &[f32]) -> Result<Plan> {
        self.queue()?.plan(layout, frequencies)
    }

    fn upload(&self, rows: usize, cols: usize, fill: impl FnOnce(&mut [f32]), out: &mut Matrix) -> Result {
        let Queue { context, staging, .. } = &mut *self.queue()?;
        staging.resize(rows * cols, 0.0);
        fill(staging);
        out.reshape(context, rows, cols, Format::F32)?;
        out.write(0, staging)
    }

    fn zero(&self, rows: usize, cols: usize, out: &mut Matrix) -> Result {
        out.reshape(&self.queue()?.context, rows, cols, Format::F32)?;
        out.buffer.as_ref().map_or(Ok(()), |buffer| buffer.clear(rows * cols * size_of::<f32>()))
    }

    fn download(&self, matrix: &Matrix) -> Result<Vec<f32>> {
        self.queue().and_then(|_queue| matrix.read())
    }

    fn copy(&self, x: &Matrix, out: &mut Matrix) -> Result {
        self.queue()?.convert(x, x.format, out)
    }

    fn gather(&self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        self.queue()?.gather(x, rows, out)
    }

    fn scatter_add(&self, x: &Matrix, rows: &[usize], out: &mut Matrix) -> Result {
        self.queue()?.scatter_add(x, rows, out)
    }

    fn scale_rows(&self, x: &mut Matrix, factors: &[f32]) -> Result {
        self.queue()?.scale_rows(x, factors)
    }

    fn sum_columns(&self, x: &Matrix, spans: &[Range<usize>], out: &mut Matrix) -> Result {
        self.queue()?.sum_columns(x, spans, out)
    }

    fn rms_norm(&self, x: &Matrix, gain: &Matrix, epsilon: f32, out: &mut Matrix) -> Result {
        self.queue()?.rms_norm(x, gain, epsilon, out)
    }

    fn rms_norm_gradient(
        &self,
        x: &Matrix,
        gain: &Matrix,
        epsilon: f32,
        gradient: &Matrix,
        out: &mut Matrix,
    ) -> Result {
        self.queue()?.rms_norm_gradient([x, gain, gradient], epsilon, out)
    }

    fn linear(&self, x: &Matrix, weights: &Weights, _: Precision, out: &mut Matrix) -> Result {
        self.queue()?.linear(x, weights, out, None)
    }

    fn linear_add(&self, x: &Matrix, weights: &Weights, _: Precision, out: &mut Matrix) -> Result {
        self.queue()?.linear_add(x, weights, out)
    }

    fn linear_with_slopes(
        &self,
        x: &Matrix,
        gated: &Weights,
        _: Precision,
        out: &mut Matrix,
        slopes: &mut Matrix,
    ) -> Result {
        self.queue()?.linear(x, gated, out, Some(slopes))
    }

    fn gate_gradient(&self, gradient: &Matrix, slopes: &mut Matrix) -> Result {
        self.queue()?.gate_gradient(gradient, slopes)
    }

    fn rotate(&self, x: &mut Matrix, heads: usize, norm: Option<HeadNorm<Matrix>>, plan: &Plan) -> Result {
        self.queue()?.rotate(x, heads, norm, plan, None)
    }

    fn rotate_gradient(
        &self,
        x: &Matrix,
        heads: usize,
        norm: Option<HeadNorm<Matrix>>,
        plan: &Plan,
        gradient: &mut Matrix,
    ) -> Result {
        self.queue()?.rotate(x, heads, norm, plan, Some(gradient))
    }

    fn store(&self, x: &Matrix, rows: Range<usize>, out: &mut KeyValues, layer: usize, slot: usize) -> Result {
        self.lock()?.store(x, rows, out, layer, slot)
    }

    fn attend(
        &self,
        queries: &Matrix,
        stores: &[(&KeyValues, usize)],
        heads: Heads,
        plan: &Plan,
        out: &mut Matrix,
    ) -> Result {
        self.queue()?.attend(Operands { queries, stores, heads, plan }, out)
    }

    fn attend_gradient(
        &self,
        attended: Attended<Self>,
        gradient: &Matrix,
        by_queries: &mut Matrix,
        by_keys_values: &mut Matrix,
    ) -> Result {
        self.queue()?.attend_gradient(attended, gradient, by_queries, by_keys_values)
    }

    fn read_attention(
        &self,
        queries: &Matrix,
        stores: &[(&KeyValues, usize)],
        heads: Heads,
        plan: &Plan,
        taps: &[Tap],
        totals: &mut Matrix,
    ) -> Result {
        self.queue()?.read_attention(Operands { queries, stores, heads, plan }, taps, totals)
    }

    fn log_probabilities(&self, logits: &Matrix, targets: &[u32]) -> Result<Vec<f32>> {
        self.queue()?.log_probabilities(logits, targets)
    }

    fn likeliest(&self, logits: &Matrix, count: usize) -> Result<Vec<Vec<Choice>>> {
        self.queue()?.likeliest(logits, count)
    }

    fn divergence_gradient(&self, logits: &mut Matrix, targets: &[&[Choice]]) -> Result<Vec<f32>> {
        self.queue()?.divergence_gradient(logits, targets)
    }
}
