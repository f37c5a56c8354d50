//! What a device must provide to run the transformer.

use std::ops::Range;

use crate::{Layout, Result, Tensor};

/// A weight matrix as checkpoints store it, `[outputs, inputs]`, with its bias.
#[derive(Clone, Copy)]
pub struct Projection<'a> {
    /// One row per output.
    pub weight: Tensor<'a>,
    /// One number per output.
    pub bias: Option<&'a [f32]>,
}

/// How exact the inputs of a linear layer must stay. Sums are always in `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// As exact as the device computes.
    #[default]
    Full,
    /// They may be rounded to bf16, as on a GPU, where that is faster.
    Half,
}

/// The attention heads of one layer.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    /// Query heads.
    pub query: usize,
    /// Key/value heads, each shared by an equal group of query heads.
    pub key_value: usize,
    /// The width of a head: even, and at most [`MAX_HEAD_DIM`](crate::MAX_HEAD_DIM).
    pub dim: usize,
    /// Multiplies query-key products before the softmax.
    pub scale: f32,
    /// A row sees only this many positions, its own included.
    pub window: Option<usize>,
}

/// An RMS norm over each head, applied before rotation.
pub struct HeadNorm<'a, M> {
    /// `[1, head width]`.
    pub gain: &'a M,
    /// Added to the mean square.
    pub epsilon: f32,
}

/// One head's share in a read-out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tap {
    /// The query head.
    pub head: usize,
    /// The channel that it adds to.
    pub channel: usize,
    /// What its attention weights are multiplied by.
    pub weight: f32,
}

/// A token with its probability.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Choice {
    /// The token.
    pub token: u32,
    /// Its probability.
    pub probability: f32,
}

impl Choice {
    /// The target of an ordinary cross-entropy.
    pub fn certain(token: u32) -> Self {
        Self { token, probability: 1.0 }
    }
}

/// A call of [`Backend::attend`], with its result.
pub struct Attended<'a, B: Backend + ?Sized> {
    /// The rotated queries.
    pub queries: &'a B::Matrix,
    /// The stores, each with its layer.
    pub stores: &'a [(&'a B::KeyValues, usize)],
    /// The heads.
    pub heads: Heads,
    /// The plan.
    pub plan: &'a B::Plan,
    /// What came out.
    pub mixed: &'a B::Matrix,
}

/// A device that can run a transformer, forwards and back to its input. Weights have no gradients.
///
/// Every type is opaque and lives on the device; little data crosses to the host. An operation sizes
/// its own output and reuses that output's memory, so a pass allocates nothing after its first layer. Results must
/// not depend on the number of threads.
pub trait Backend: Send + Sync + 'static {
    /// Frozen weights, in the order and width that the device multiplies fastest.
    type Weights: Send + Sync;
    /// Activations, one row per token. The default is empty.
    type Matrix: Default + Send + Sync;
    /// Rotated keys and values, by layer, head and slot.
    type KeyValues: Send + Sync + 'static;
    /// A [`Layout`] with whatever the device derives from it once for all layers.
    type Plan: Send + Sync;

    /// Runs a series of operations where they are cheapest to issue.
    fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T;

    /// Prepares projections of one input, their outputs side by side.
    fn weights(&self, parts: &[Projection]) -> Result<Self::Weights>;

    /// Prepares a pair whose product is `silu(gate(x)) * up(x)`.
    fn gated_weights(&self, gate: Projection, up: Projection) -> Result<Self::Weights>;

    /// The weights whose product takes a gradient back through `weights`; for a gated pair, from what
    /// [`gate_gradient`](Self::gate_gradient) gives.
    fn transposed(&self, weights: &Self::Weights) -> Result<Self::Weights>;

    /// Allocates a store of `slots` tokens.
    fn key_values(&self, heads: Heads, layers: usize, slots: usize) -> Result<Self::KeyValues>;

    /// Prepares a layout. `frequencies` has one rotary angle per position for each pair of a head's dimensions.
    fn plan(&self, layout: &Layout, frequencies: &[f32]) -> Result<Self::Plan>;

    /// Makes `out` a `[rows, cols]` matrix of the values that `fill` writes.
    fn upload(&self, rows: usize, cols: usize, fill: impl FnOnce(&mut [f32]), out: &mut Self::Matrix) -> Result;

    /// Makes `out` a `[rows, cols]` matrix of zeros.
    fn zero(&self, rows: usize, cols: usize, out: &mut Self::Matrix) -> Result {
        self.upload(rows, cols, |values| values.fill(0.0), out)
    }

    /// Copies a matrix to the host, row by row.
    fn download(&self, matrix: &Self::Matrix) -> Result<Vec<f32>>;

    /// `out = x`.
    fn copy(&self, x: &Self::Matrix, out: &mut Self::Matrix) -> Result;

    /// `out[i] = x[rows[i]]`.
    fn gather(&self, x: &Self::Matrix, rows: &[usize], out: &mut Self::Matrix) -> Result;

    /// `out[rows[i]] += x[i]`, which is the gradient of `gather`.
    fn scatter_add(&self, x: &Self::Matrix, rows: &[usize], out: &mut Self::Matrix) -> Result;

    /// `x[i] *= factors[i]`.
    fn scale_rows(&self, x: &mut Self::Matrix, factors: &[f32]) -> Result;

    /// `out[i][j] = sum(x[i][spans[j]])`.
    fn sum_columns(&self, x: &Self::Matrix, spans: &[Range<usize>], out: &mut Self::Matrix) -> Result;

    /// `out = x / sqrt(mean(x²) + epsilon) * gain`, by row.
    fn rms_norm(&self, x: &Self::Matrix, gain: &Self::Matrix, epsilon: f32, out: &mut Self::Matrix) -> Result;

    /// Adds to `out` the gradient at `x` of `rms_norm`, given the `gradient` at its output.
    fn rms_norm_gradient(
        &self,
        x: &Self::Matrix,
        gain: &Self::Matrix,
        epsilon: f32,
        gradient: &Self::Matrix,
        out: &mut Self::Matrix,
    ) -> Result;

    /// `out = weights(x)`.
    fn linear(&self, x: &Self::Matrix, weights: &Self::Weights, precision: Precision, out: &mut Self::Matrix)
    -> Result;

    /// `out += weights(x)`.
    fn linear_add(
        &self,
        x: &Self::Matrix,
        weights: &Self::Weights,
        precision: Precision,
        out: &mut Self::Matrix,
    ) -> Result;

    /// `out = gated(x)`, keeping in `slopes` what its gradient needs.
    fn linear_with_slopes(
        &self,
        x: &Self::Matrix,
        gated: &Self::Weights,
        precision: Precision,
        out: &mut Self::Matrix,
        slopes: &mut Self::Matrix,
    ) -> Result;

    /// Turns `slopes` into the gradient at both projections of a gated pair, given the `gradient` at their product.
    fn gate_gradient(&self, gradient: &Self::Matrix, slopes: &mut Self::Matrix) -> Result;

    /// Rotates the first `heads` heads of each row to the row's position.
    fn rotate(
        &self,
        x: &mut Self::Matrix,
        heads: usize,
        norm: Option<HeadNorm<Self::Matrix>>,
        plan: &Self::Plan,
    ) -> Result;

    /// Takes `gradient` back through `rotate`, whose input was `x`.
    fn rotate_gradient(
        &self,
        x: &Self::Matrix,
        heads: usize,
        norm: Option<HeadNorm<Self::Matrix>>,
        plan: &Self::Plan,
        gradient: &mut Self::Matrix,
    ) -> Result;

    /// Copies `rows` of a matrix whose rows are keys then values into one layer of a store, from `slot` on.
    fn store(
        &self,
        x: &Self::Matrix,
        rows: Range<usize>,
        out: &mut Self::KeyValues,
        layer: usize,
        slot: usize,
    ) -> Result;

    /// Causal attention of `queries` over `stores`, each given with the layer to read. Never holds a square matrix.
    fn attend(
        &self,
        queries: &Self::Matrix,
        stores: &[(&Self::KeyValues, usize)],
        heads: Heads,
        plan: &Self::Plan,
        out: &mut Self::Matrix,
    ) -> Result;

    /// Takes `gradient` back through `attend`. It is written to `by_queries`, and added to `by_keys_values`, which has
    /// a row for each slot of store zero; other stores are constants. No view may be moved.
    fn attend_gradient(
        &self,
        attended: Attended<Self>,
        gradient: &Self::Matrix,
        by_queries: &mut Self::Matrix,
        by_keys_values: &mut Self::Matrix,
    ) -> Result;

    /// Adds the tapped heads' attention weights, averaged over each run's read rows, to `totals`. That matrix has a
    /// row per channel; its columns are the keys of each run that is read, in the order of the runs and their views.
    fn read_attention(
        &self,
        queries: &Self::Matrix,
        stores: &[(&Self::KeyValues, usize)],
        heads: Heads,
        plan: &Self::Plan,
        taps: &[Tap],
        totals: &mut Self::Matrix,
    ) -> Result;

    /// The log-softmax of each row of `logits`, at that row's target.
    fn log_probabilities(&self, logits: &Self::Matrix, targets: &[u32]) -> Result<Vec<f32>>;

    /// The `count` likeliest tokens of each row of `logits`, best first; of equals, the lowest first.
    fn likeliest(&self, logits: &Self::Matrix, count: usize) -> Result<Vec<Vec<Choice>>>;

    /// The Kullback-Leibler divergence of each row from its target, and in place of `logits` its gradient. Tokens that
    /// a target does not list count as one. For a single certain token this is the cross-entropy.
    fn divergence_gradient(&self, logits: &mut Self::Matrix, targets: &[&[Choice]]) -> Result<Vec<f32>>;
}
