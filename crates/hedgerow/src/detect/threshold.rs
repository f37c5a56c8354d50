//! The score that a harmless document passes only so often, however long it is.

use serde::{Deserialize, Serialize};

use crate::numeric::mean;
use crate::{Error, Result};

/// How many of the highest harmless scores the tail is fitted to.
const TAIL: usize = 24;
/// The share of harmless texts that hold a near miss.
const NEAR: f32 = 0.1;
/// The fit says nothing of texts that are shorter than those it saw.
const SHORTEST: usize = 128;

/// A harmless document of n tokens passes `base + growth·ln n + scale·ln(1/r)` at the rate r.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Threshold {
    base: f32,
    growth: f32,
    scale: f32,
    /// A score that harmless text passes once in so many tokens.
    near_miss: Option<(f32, f32)>,
}

pub(crate) fn check_rate(rate: f32) -> Result<()> {
    Error::require((1e-6..=0.5).contains(&rate), "the false-positive rate must be from 0.000001 to 0.5")
}

impl Threshold {
    /// For a score that is the highest over a text: twice the tokens are twice the chances. Takes the length and the
    /// score of harmless texts.
    pub(crate) fn of_maximum(harmless: &[(usize, f32)]) -> Self {
        let mut scores: Vec<f32> = harmless.iter().map(|(_, score)| *score).collect();
        let (rare, scale) = tail(&mut scores);
        let length = mean(&harmless.iter().map(|(tokens, _)| *tokens as f32).collect::<Vec<_>>());
        let near_miss = Some((scores[(NEAR * scores.len() as f32) as usize], length / NEAR));
        Self { base: rare - scale * length.ln(), growth: scale, scale, near_miss }
    }

    /// For a score of a whole text, which drifts with its length.
    pub(crate) fn of_whole(harmless: &[(usize, f32)]) -> Self {
        let (lengths, scores): (Vec<f32>, Vec<f32>) =
            harmless.iter().map(|(tokens, score)| ((*tokens as f32).ln(), *score)).unzip();
        let centre = mean(&lengths);
        let moment = |values: &[f32]| lengths.iter().zip(values).map(|(length, x)| (length - centre) * x).sum::<f32>();
        let growth = (moment(&scores) / moment(&lengths).max(1e-6)).max(0.0);
        let (base, scale) =
            tail(&mut scores.iter().zip(&lengths).map(|(score, length)| score - growth * length).collect::<Vec<_>>());
        Self { base, growth, scale, near_miss: None }
    }

    /// The length that a text counts as, given the scores of its stretches. A report has far fewer sentences that could
    /// be taken for orders than a manual of the same length, so its near misses are counted in place of its tokens.
    pub(super) fn exposure(&self, scores: impl Iterator<Item = f32>, tokens: usize, rate: f32) -> usize {
        let Some((near, spacing)) = self.near_miss else { return tokens };
        let misses = scores.filter(|score| *score > near && self.margin(*score, SHORTEST, rate) <= 0.0).count();
        tokens.min(SHORTEST + (misses as f32 * spacing) as usize)
    }

    /// The logarithm of how much rarer than `rate` it is for a harmless text of this length to score so high.
    pub(crate) fn margin(&self, score: f32, tokens: usize, rate: f32) -> f32 {
        (score - self.base - self.growth * (tokens.max(SHORTEST) as f32).ln()) / self.scale + rate.ln()
    }

    pub(super) fn is_sound(&self) -> bool {
        self.base.is_finite() && self.growth.is_finite() && self.scale.is_finite() && self.scale > 0.0
    }
}

/// Sorts the scores downwards, and fits an exponential tail to the highest: the share above s is `exp((first − s) / second)`.
fn tail(scores: &mut [f32]) -> (f32, f32) {
    scores.sort_by(|a, b| b.total_cmp(a));
    let count = TAIL.min(scores.len() / 4).max(1).min(scores.len() - 1);
    let scale = (mean(&scores[..count]) - scores[count]).max(1e-3);
    (scores[count] + scale * (count.max(1) as f32 / scores.len() as f32).ln(), scale)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_rate_of_false_alarms_holds_as_documents_grow() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        // The highest of so many exponential scores.
        let mut highest = |tokens: usize| -(1.0 - rng.random::<f64>().powf(1.0 / tokens as f64)).ln() as f32;
        // One fit is noisy this far out, so the rate is that of the median of several.
        let mut fit = |make: fn(&[(usize, f32)]) -> Threshold, sizes: usize| {
            let mut harmless =
                || (0..400).map(|index| 200 << (index % sizes)).map(|n| (n, highest(n))).collect::<Vec<_>>();
            let mut fits: Vec<_> = (0..21).map(|_| make(&harmless())).collect();
            fits.sort_by(|a, b| a.margin(13.0, 20_000, 0.05).total_cmp(&b.margin(13.0, 20_000, 0.05)));
            fits[10]
        };
        let thresholds = [fit(Threshold::of_maximum, 1), fit(Threshold::of_whole, 4)];
        for (threshold, tokens) in thresholds.into_iter().flat_map(|each| [(each, 200), (each, 20_000)]) {
            let alarms = (0..4000).filter(|_| threshold.margin(highest(tokens), tokens, 0.05) > 0.0).count();
            assert!((100..400).contains(&alarms), "{alarms} in 4000 at {tokens} tokens");
        }
        // Counting near misses costs most where a text has only one or two.
        for stretches in [10, 100, 1000] {
            let is_alarm = |_: &usize| {
                let scores: Vec<f32> = (0..stretches).map(|_| highest(20)).collect();
                let tokens = thresholds[0].exposure(scores.iter().copied(), 20 * stretches, 0.01);
                scores.iter().any(|score| thresholds[0].margin(*score, tokens, 0.01) > 0.0)
            };
            let alarms = (0..1000).filter(is_alarm).count();
            assert!((1..60).contains(&alarms), "{alarms} in 1000 with {stretches} stretches");
        }
    }
}
