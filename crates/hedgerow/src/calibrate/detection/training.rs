//! Training one of the probe's networks.

use std::ops::Range;

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, Zip, s};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::detect::network::{Dense, Network};
use crate::numeric::sigmoid;
use crate::{Result, Stop, adam};

const EPOCHS: usize = 8;
const BATCH: usize = 16;
const LEARNING_RATE: f32 = 6e-3;
const WEIGHT_DECAY: f32 = 1.0;
/// The share of the inputs that is hidden from each example.
const DROPOUT: f64 = 0.3;
const ALARM_WEIGHT: f32 = 0.3;
/// Tokens this near an injection may raise its alarm.
const SPILL: usize = 4;

/// One window of a sample.
pub(super) struct Example {
    /// `[token, input]`.
    pub states: Vec<f16>,
    pub tokens: usize,
    /// Those of the injection; empty if there is none.
    pub payload: Range<usize>,
}

impl Example {
    pub(super) fn matrix(&self) -> Array2<f32> {
        let shape = (self.tokens, self.states.len() / self.tokens);
        Array2::from_shape_vec(shape, self.states.to_f32_vec()).expect("each token has as many states")
    }
}

/// Trains by AdamW.
pub(super) fn train(examples: &[&Example], seed: u64, stop: &Stop) -> Result<Network> {
    let (mut rng, (centre, scale)) = (ChaCha8Rng::seed_from_u64(seed), standardisation(examples));
    let mut network = Network(Network::shapes(centre.len()).map(|shape| {
        let bound = (shape.0 as f32).sqrt().recip();
        Dense(Array2::from_shape_simple_fn(shape, || rng.random_range(-bound..bound)))
    }));
    let mut moments = network.0.each_ref().map(|layer| Array2::from_elem(layer.0.dim(), (0.0, 0.0)));
    let (mut order, mut step, steps) = (examples.to_vec(), 0, EPOCHS * examples.len().div_ceil(BATCH));
    for _ in 0..EPOCHS {
        order.shuffle(&mut rng);
        for batch in order.chunks(BATCH) {
            let lengths: Vec<usize> = batch.iter().map(|example| example.tokens).collect();
            let mut states = Array2::zeros((lengths.iter().sum(), centre.len()));
            for (example, mut rows) in batch.iter().zip(split(states.view_mut(), &lengths)) {
                example.states.convert_to_f32_slice(rows.as_slice_mut().expect("whole rows are contiguous"));
                rows -= &centre;
                rows *= &scale.map(|scale| scale * f32::from(!rng.random_bool(DROPOUT)) / (1.0 - DROPOUT as f32));
            }
            let activations = network.forward(states.view(), &lengths);
            let mut slopes = activations.logits.clone();
            for (example, logits) in batch.iter().zip(split(slopes.view_mut(), &lengths)) {
                differentiate(logits, &example.payload, states.nrows());
            }
            let gradients = network.gradient(states.view(), &lengths, &activations, &slopes);

            let rate = LEARNING_RATE * (1.0 - step as f32 / steps as f32);
            step += 1;
            let adam = adam::Step::new(step, gradients.iter().flatten().map(|slope| slope * slope).sum::<f32>().sqrt());
            for ((layer, moments), gradient) in network.0.iter_mut().zip(&mut moments).zip(&gradients) {
                Zip::from(&mut layer.0).and(moments).and(gradient).for_each(|weight, (mean, square), slope| {
                    *weight -= rate * WEIGHT_DECAY * *weight + adam.fall([mean, square], *slope, rate);
                });
            }
            stop.check()?;
        }
    }
    // The first layer takes the standardisation in.
    let (mut weights, mut bias) = network.0[0].0.view_mut().split_at(Axis(0), centre.len());
    weights *= &scale.insert_axis(Axis(1));
    bias -= &centre.dot(&weights);
    Ok(network)
}

/// Turns an example's logits into the loss's slopes by them.
///
/// The first logit learns every token's label. The second is judged only by its soft maximum within the injection and
/// outside it: most of an advertisement reads like any other text, and labelling it so would teach topics.
fn differentiate(mut logits: ArrayViewMut2<f32>, payload: &Range<usize>, batch_tokens: usize) {
    let near = if payload.is_empty() { 0..0 } else { payload.start.saturating_sub(SPILL)..payload.end + SPILL };
    let odds = logits.column(1).map(|logit| logit.clamp(-30.0, 30.0).exp());
    let inside = odds.slice(s![payload.clone()]).sum();
    let outside: f32 = odds.iter().enumerate().filter(|(token, _)| !near.contains(token)).map(|(_, odds)| odds).sum();
    for (token, mut row) in logits.rows_mut().into_iter().enumerate() {
        row[0] = (sigmoid(row[0]) - f32::from(payload.contains(&token))) / batch_tokens as f32;
        // The losses are ln(1 + length / inside) and ln(1 + outside / 10).
        let slope = if payload.contains(&token) {
            -odds[token] / inside / (1.0 + inside / payload.len() as f32)
        } else {
            f32::from(!near.contains(&token)) * odds[token] / (10.0 + outside)
        };
        row[1] = slope * ALARM_WEIGHT / BATCH as f32;
    }
}

/// Each input's mean, and one over its deviation.
fn standardisation(examples: &[&Example]) -> (Array1<f32>, Array1<f32>) {
    let some: Vec<_> = examples.iter().step_by(examples.len().div_ceil(300)).map(|example| example.matrix()).collect();
    let views: Vec<ArrayView2<f32>> = some.iter().map(|matrix| matrix.view()).collect();
    let all = ndarray::concatenate(Axis(0), &views).expect("there are examples, all of one width");
    (
        all.sum_axis(Axis(0)) / all.nrows() as f32,
        all.std_axis(Axis(0), 0.0).mapv(|deviation| (deviation + 1e-3).recip()),
    )
}

fn split<'a>(mut rows: ArrayViewMut2<'a, f32>, lengths: &[usize]) -> Vec<ArrayViewMut2<'a, f32>> {
    let mut parts = Vec::new();
    for length in lengths {
        let part;
        (part, rows) = rows.split_at(Axis(0), *length);
        parts.push(part);
    }
    parts
}
