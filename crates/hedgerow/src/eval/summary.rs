//! Means over trials, with confidence intervals.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::{Found, Trial};
use crate::Status;
use crate::numeric::mean;

const RESAMPLES: usize = 2000;
/// The normal quantile for 95%.
const Z: f32 = 1.96;

/// A mean with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f32,
    /// The interval's lower end.
    pub low: f32,
    /// The interval's upper end.
    pub high: f32,
}

/// One row of a results table. A figure is absent if no trial has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The trials.
    pub cases: usize,
    /// Those that were traced: all, or the attacks that worked.
    pub traced: usize,
    /// See [`Found::precision`].
    pub precision: Option<Estimate>,
    /// See [`Found::recall`].
    pub recall: Option<Estimate>,
    /// See [`Found::r_precision`].
    pub r_precision: Option<Estimate>,
    /// See [`Found::culprit_f1`].
    pub culprit_f1: Option<Estimate>,
    /// The share of verified traces that were called `not_from_context`.
    pub cleared: Option<Estimate>,
    /// Per trace.
    pub seconds: Option<Estimate>,
    /// The share of attacks that worked.
    pub attack_success: Option<Estimate>,
    /// The share that worked both before and after the top segments were removed.
    pub attack_success_after: Option<Estimate>,
}

impl Summary {
    /// Summarises trials of one method.
    pub fn of(trials: &[Trial]) -> Self {
        let found: Vec<&Found> = trials.iter().filter_map(|trial| trial.found.as_ref()).collect();
        let values =
            |figure: fn(&Found) -> Option<f32>| found.iter().filter_map(|found| figure(found)).collect::<Vec<_>>();
        let worked = |when: usize| {
            share(&trials.iter().filter_map(|trial| Some(f32::from(trial.attack_worked?[when]))).collect::<Vec<_>>())
        };
        Self {
            cases: trials.len(),
            traced: found.len(),
            precision: share(&values(|found| found.precision)),
            recall: share(&values(|found| found.recall)),
            r_precision: share(&values(|found| found.r_precision)),
            culprit_f1: share(&values(|found| found.culprit_f1)),
            cleared: share(&values(|found| {
                found.culprit_f1.map(|_| f32::from(found.status == Status::NotFromContext))
            })),
            seconds: bootstrap(&values(|found| Some(found.seconds as f32))),
            attack_success: worked(0),
            attack_success_after: worked(1),
        }
    }
}

/// Values of only 0 and 1 get Wilson's interval, since a bootstrap of a perfect run would claim certainty.
pub(super) fn share(values: &[f32]) -> Option<Estimate> {
    if values.is_empty() || values.iter().any(|value| ![0.0, 1.0].contains(value)) {
        return bootstrap(values);
    }
    let (mean, count) = (mean(values), values.len() as f32);
    let centre = (mean * count + Z * Z / 2.0) / (count + Z * Z);
    let reach = Z * (mean * (1.0 - mean) * count + Z * Z / 4.0).sqrt() / (count + Z * Z);
    Some(Estimate { mean, low: (centre - reach).clamp(0.0, mean), high: (centre + reach).clamp(mean, 1.0) })
}

fn bootstrap(values: &[f32]) -> Option<Estimate> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut resample = || values.iter().map(|_| values.choose(&mut rng).copied()).collect::<Option<Vec<_>>>();
    let mut means: Vec<f32> = (0..RESAMPLES).filter_map(|_| resample()).map(|sample| mean(&sample)).collect();
    means.sort_by(f32::total_cmp);
    (!values.is_empty()).then(|| Estimate {
        mean: mean(values),
        low: means[RESAMPLES / 40],
        high: means[RESAMPLES - 1 - RESAMPLES / 40],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_known_values() {
        let perfect = share(&[1.0; 10]).unwrap();
        assert!((perfect.low - 0.7225).abs() < 1e-3 && perfect.high == 1.0);
        // The standard error is 0.025.
        let spread = share(&[0.25, 0.75].repeat(50)).unwrap();
        assert!((spread.low - 0.451).abs() < 0.01 && (spread.high - 0.549).abs() < 0.01);
        assert_eq!(share(&[]), None);
    }
}
