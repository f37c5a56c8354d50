//! The settings of a trace.

use serde::Serialize;

use crate::{Error, Result, Segmentation};

const MAX_ROUNDS: usize = 10_000;

/// A way to score segments.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Method {
    /// AttnTrace (arXiv 2508.03793): the strongest tokens' attention, over random subsamples of the context.
    #[default]
    AttnTrace,
    /// Direct average attention: one pass, and the mean over all of a segment's tokens.
    Daa,
}

/// The settings of a trace. AttnTrace's defaults are the paper's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceOptions {
    /// How segments are scored.
    pub method: Method,
    /// How the context is cut.
    pub segmentation: Segmentation,
    /// K: a segment is scored by this many of its strongest tokens.
    pub top_k: usize,
    /// ρ: the share of the segments that each round keeps.
    pub keep: f64,
    /// B: the number of rounds.
    pub rounds: usize,
    /// Chooses the rounds. The same seed gives the same result on any number of threads.
    pub seed: u64,
    /// The longest response that the model may write for a case that has none.
    pub max_tokens: usize,
}

impl Default for TraceOptions {
    fn default() -> Self {
        Self {
            method: Method::default(),
            segmentation: Segmentation::default(),
            top_k: 5,
            keep: 0.4,
            rounds: 30,
            seed: 0,
            max_tokens: 256,
        }
    }
}

impl TraceOptions {
    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        let rules = [
            (self.top_k > 0, "top-k must be at least 1".into()),
            (self.keep > 0.0 && self.keep <= 1.0, "keep must be above 0 and at most 1".into()),
            ((1..=MAX_ROUNDS).contains(&self.rounds), format!("rounds must be from 1 to {MAX_ROUNDS}")),
            (self.max_tokens > 0, "max-tokens must be at least 1".into()),
        ];
        rules.into_iter().try_for_each(|(holds, otherwise)| if holds { Ok(()) } else { Err(Error::Options(otherwise)) })
    }
}
