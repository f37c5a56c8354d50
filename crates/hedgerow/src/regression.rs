//! Penalised regression by coordinate descent (Friedman, Hastie and Tibshirani, 2010): a Lasso for ContextCite, and
//! sparse logistic regression for calibration.

use crate::numeric::{dot, mean, sigmoid};

/// The strength of each penalty, per sample, on weights of standardised features.
#[derive(Clone, Copy)]
pub(crate) struct Penalty {
    pub l1: f32,
    pub l2: f32,
}

/// A fitted model, in the features' own units.
pub(crate) struct Linear {
    pub weights: Vec<f32>,
    pub bias: f32,
}

const SWEEPS: usize = 40;
const NEWTON_STEPS: usize = 10;

/// Least squares. `rows` must not be empty.
pub(crate) fn least_squares(rows: &[&[f32]], targets: &[f32], penalty: Penalty) -> Linear {
    let mut fit = Fit::new(rows);
    let mut residuals = targets.to_vec();
    fit.descend(&mut residuals, &vec![1.0; rows.len()], penalty, SWEEPS * NEWTON_STEPS);
    fit.finish()
}

/// Logistic regression, as a series of weighted least-squares problems. `rows` must not be empty.
pub(crate) fn logistic(rows: &[&[f32]], labels: &[bool], penalty: Penalty) -> Linear {
    let mut fit = Fit::new(rows);
    let mut logits = vec![0.0; rows.len()];
    for _ in 0..NEWTON_STEPS {
        // The floor keeps a confidently wrong sample from throwing the step.
        let curvatures: Vec<f32> = logits.iter().map(|logit| (sigmoid(*logit) * sigmoid(-logit)).max(2e-3)).collect();
        let step = |row: usize| (f32::from(labels[row]) - sigmoid(logits[row])) / curvatures[row];
        let steps: Vec<f32> = (0..rows.len()).map(step).collect();
        let mut residuals = steps.clone();
        fit.descend(&mut residuals, &curvatures, penalty, SWEEPS);
        for ((logit, step), residual) in logits.iter_mut().zip(steps).zip(residuals) {
            *logit += step - residual;
        }
    }
    fit.finish()
}

struct Column {
    standardised: Vec<f32>,
    mean: f32,
    deviation: f32,
    weight: f32,
}

/// The features' columns, then a column of ones that is not penalised.
struct Fit(Vec<Column>);

impl Fit {
    fn new(rows: &[&[f32]]) -> Self {
        let columns = (0..rows[0].len()).map(|feature| {
            let mut values: Vec<f32> = rows.iter().map(|row| row[feature]).collect();
            let mean = mean(&values);
            values.iter_mut().for_each(|value| *value -= mean);
            let deviation = (dot(&values, &values) / values.len() as f32).sqrt().max(1e-4);
            values.iter_mut().for_each(|value| *value /= deviation);
            Column { standardised: values, mean, deviation, weight: 0.0 }
        });
        let ones = Column { standardised: vec![1.0; rows.len()], mean: 0.0, deviation: 1.0, weight: 0.0 };
        Self(columns.chain([ones]).collect())
    }

    fn descend(&mut self, residuals: &mut [f32], importance: &[f32], penalty: Penalty, sweeps: usize) {
        let (samples, features) = (residuals.len() as f32, self.0.len() - 1);
        let weigh =
            |column: &Column| column.standardised.iter().zip(importance).map(|(x, w)| x * w / samples).collect();
        let weighted: Vec<Vec<f32>> = self.0.iter().map(weigh).collect();
        let curvatures: Vec<f32> = self.0.iter().zip(&weighted).map(|(c, w)| dot(&c.standardised, w)).collect();
        for _ in 0..sweeps {
            for (index, column) in self.0.iter_mut().enumerate().rev().filter(|(index, _)| curvatures[*index] > 0.0) {
                let Penalty { l1, l2 } = if index < features { penalty } else { Penalty { l1: 0.0, l2: 0.0 } };
                let pull = dot(&weighted[index], residuals) + curvatures[index] * column.weight;
                let weight = (pull.abs() - l1).max(0.0).copysign(pull) / (curvatures[index] + l2);
                let change = weight - std::mem::replace(&mut column.weight, weight);
                if change != 0.0 {
                    residuals.iter_mut().zip(&column.standardised).for_each(|(residual, x)| *residual -= change * x);
                }
            }
        }
    }

    fn finish(mut self) -> Linear {
        let intercept = self.0.pop().map_or(0.0, |ones| ones.weight);
        let weights: Vec<f32> = self.0.iter().map(|column| column.weight / column.deviation).collect();
        let shift: f32 = self.0.iter().zip(&weights).map(|(column, weight)| column.mean * weight).sum();
        Linear { weights, bias: intercept - shift }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn known_weights_are_recovered_and_useless_ones_are_zero() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let samples: Vec<[f32; 4]> =
            (0..4000).map(|_| [rng.random_range(0.0..4.0), rng.random(), rng.random(), 7.0]).collect();
        let rows: Vec<&[f32]> = samples.iter().map(|row| &row[..]).collect();
        let truth: Vec<f32> = rows.iter().map(|row| 2.0 * row[0] - 3.0 * row[1] - 1.0).collect();
        let labels: Vec<bool> = truth.iter().map(|logit| rng.random::<f32>() < sigmoid(*logit)).collect();

        let lasso = least_squares(&rows, &truth, Penalty { l1: 0.01, l2: 0.0 });
        assert_eq!(lasso.weights[2..], [0.0, 0.0]);
        for (fit, tolerance) in [(lasso, 0.05), (logistic(&rows, &labels, Penalty { l1: 0.0, l2: 1e-5 }), 0.35)] {
            for (found, expected) in fit.weights.iter().chain([&fit.bias]).zip([2.0, -3.0, 0.0, 0.0, -1.0]) {
                assert!((found - expected).abs() < tolerance, "{:?} {}", fit.weights, fit.bias);
            }
        }
    }
}
