//! The way back from a loss to the input embeddings. It mirrors `forward.rs`, and no weight gets a gradient.

use std::mem::swap;

use hedgerow_compute::{Attended, Backend};

use super::Transformer;
use super::forward::{Activations, HEAD_ROWS, Kept, Pass, head_norm, require_finite, stores};
use crate::{Gradient, Objective, Result};

/// The transposed weights, and what a forward pass leaves for the way back.
pub(super) struct Tape<B: Backend> {
    layers: Vec<Transposed<B::Weights>>,
    head: B::Weights,
    /// The residual stream before each layer.
    inputs: Vec<B::Matrix>,
    /// One for each layer; where those would not fit, the first serves all in turn.
    kept: Vec<Kept<B::Matrix>>,
    by_residual: B::Matrix,
    by_queries: B::Matrix,
    by_keys_values: B::Matrix,
}

struct Transposed<W> {
    query: W,
    key_value: W,
    output: W,
    gate_up: W,
    down: W,
}

impl<B: Backend> Tape<B> {
    pub(super) fn new(Transformer { backend, weights, .. }: &Transformer<B>, head: &B::Weights) -> Result<Self> {
        let layers = weights.layers.iter().map(|layer| {
            Ok(Transposed {
                query: backend.transposed(&layer.query)?,
                key_value: backend.transposed(&layer.key_value)?,
                output: backend.transposed(&layer.output)?,
                gate_up: backend.transposed(&layer.gate_up)?,
                down: backend.transposed(&layer.down)?,
            })
        });
        let (inputs, kept) = weights.layers.iter().map(|_| Default::default()).unzip();
        let [by_residual, by_queries, by_keys_values] = Default::default();
        let (layers, head) = (layers.collect::<Result<_>>()?, backend.transposed(head)?);
        Ok(Self { layers, head, inputs, kept, by_residual, by_queries, by_keys_values })
    }
}

impl<B: Backend> Pass<'_, B> {
    pub(super) fn differentiate(
        mut self,
        head: &B::Weights,
        tape: &mut Tape<B>,
        objective: &Objective,
    ) -> Result<Gradient> {
        let Transformer { backend, config, .. } = self.transformer;
        self.schedule.check_differentiable(objective.targets, config)?;
        let recompute = self.schedule.tokens.len() > objective.kept_rows;
        for index in 0..config.layers {
            backend.copy(&self.activations.residual, &mut tape.inputs[index])?;
            self.layer(index, Some(&mut tape.kept[index]).filter(|_| !recompute))?;
        }
        let divergences = self.head_gradient(head, tape, objective)?;
        for index in (0..config.layers).rev() {
            if recompute {
                backend.copy(&tape.inputs[index], &mut self.activations.residual)?;
                self.layer(index, Some(&mut tape.kept[0]))?;
            }
            self.layer_gradient(index, if recompute { 0 } else { index }, tape)?;
        }
        let embeddings = backend.download(&tape.by_residual)?;
        require_finite(&embeddings)?;
        Ok(Gradient { divergences, embeddings })
    }

    /// Each row's gradient is taken through the head at once and weighed afterwards, when all losses are known. So
    /// logits are computed once, and never held for more than a few rows.
    fn head_gradient(&mut self, head: &B::Weights, tape: &mut Tape<B>, objective: &Objective) -> Result<Vec<f32>> {
        let Self { transformer: Transformer { backend, config, weights, .. }, precision, .. } = *self;
        let Activations { residual, normed, wide, .. } = &mut *self.activations;
        let Tape { by_residual, by_queries: some_rows, by_keys_values: by_normed, .. } = tape;
        let rows: Vec<usize> = (0..objective.targets.len()).collect();
        let mut divergences = Vec::new();

        backend.rms_norm(residual, &weights.final_norm, config.epsilon, normed)?;
        backend.zero(rows.len(), config.hidden, by_normed)?;
        for (rows, targets) in rows.chunks(HEAD_ROWS).zip(objective.targets.chunks(HEAD_ROWS)) {
            backend.gather(normed, rows, some_rows)?;
            backend.linear(some_rows, head, precision, wide)?;
            divergences.extend(backend.divergence_gradient(wide, targets)?);
            backend.linear(wide, &tape.head, precision, some_rows)?;
            backend.scatter_add(some_rows, rows, by_normed)?;
        }
        require_finite(&divergences)?;
        backend.scale_rows(by_normed, &(objective.weigh)(&divergences))?;
        backend.zero(rows.len(), config.hidden, by_residual)?;
        backend.rms_norm_gradient(residual, &weights.final_norm, config.epsilon, by_normed, by_residual)?;
        Ok(divergences)
    }

    fn layer_gradient(&mut self, index: usize, kept: usize, tape: &mut Tape<B>) -> Result<()> {
        let Self { transformer: Transformer { backend, config, weights, .. }, precision, .. } = *self;
        let Activations { normed: by_normed, wide, own, .. } = &mut *self.activations;
        let Tape { by_residual, by_queries, by_keys_values, .. } = tape;
        let (layer, back, kept) = (&weights.layers[index], &tape.layers[index], &mut tape.kept[kept]);
        let (schedule, heads, last) = (&self.schedule, config.attention(index), index + 1 == config.layers);
        let (rows, plan) = (schedule.tokens.len(), if last { &self.output_rows } else { &self.all_rows });
        let (key_norm, query_norm) = (|| head_norm(&layer.key_norm, config), || head_norm(&layer.query_norm, config));

        backend.linear(by_residual, &back.down, precision, wide)?;
        backend.gate_gradient(wide, &mut kept.slopes)?;
        backend.linear(&kept.slopes, &back.gate_up, precision, by_normed)?;
        backend.rms_norm_gradient(&kept.middle, &layer.feed_forward_norm, config.epsilon, by_normed, by_residual)?;

        backend.copy(&kept.keys_values, wide)?;
        backend.rotate(wide, heads.key_value, key_norm(), &self.all_rows)?;
        backend.store(wide, 0..rows, own, 0, 0)?;
        backend.copy(&kept.queries, wide)?;
        backend.rotate(wide, heads.query, query_norm(), plan)?;
        let attended =
            Attended { queries: wide, stores: &stores(own, schedule, index)?, heads, plan, mixed: &kept.mixed };
        backend.linear(by_residual, &back.output, precision, by_normed)?;
        backend.zero(rows, 2 * heads.key_value * heads.dim, by_keys_values)?;
        backend.attend_gradient(attended, by_normed, by_queries, by_keys_values)?;
        backend.rotate_gradient(&kept.queries, heads.query, query_norm(), plan, by_queries)?;
        backend.rotate_gradient(&kept.keys_values, heads.key_value, key_norm(), &self.all_rows, by_keys_values)?;

        backend.linear(by_keys_values, &back.key_value, precision, by_normed)?;
        if last {
            backend.linear(by_queries, &back.query, precision, wide)?;
            backend.scatter_add(wide, &schedule.output_indices, by_normed)?;
            swap(by_residual, by_queries);
            backend.zero(rows, config.hidden, by_residual)?;
            backend.scatter_add(by_queries, &schedule.output_indices, by_residual)?;
        } else {
            backend.linear_add(by_queries, &back.query, precision, by_normed)?;
        }
        Ok(backend.rms_norm_gradient(
            &tape.inputs[index],
            &layer.attention_norm,
            config.epsilon,
            by_normed,
            by_residual,
        )?)
    }
}
