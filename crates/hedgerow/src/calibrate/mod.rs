//! Fitting a profile: plant known culprits and injections, and learn what in the model gives them away.

mod corpus;
mod detection;
mod tracing;

use serde::Serialize;

use crate::detect::Detectors;
use crate::detect::threshold::check_rate;
use crate::profile::Head;
use crate::{Case, Engine, Error, Profile, Result, stored};

const CASE_LIMITS: std::ops::RangeInclusive<usize> = 26..=2000;
const MIN_DOCUMENTS: usize = 16;

/// A half of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Part {
    /// The fast method's heads and weights.
    Trace,
    /// The detectors and their thresholds.
    Detect,
}

/// The settings of a calibration.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CalibrateOptions {
    /// Fit only this half, and keep the other from the engine's present profile.
    pub only: Option<Part>,
    /// How many cases to plant and measure for tracing.
    pub cases: usize,
    /// How many of the built-in texts to fit the detectors on; by default all.
    pub documents: Option<usize>,
    /// The share of harmless documents that may raise an alarm.
    pub false_positive_rate: f32,
    /// The user's own questions and harmless contexts, which then carry some of the payloads.
    pub texts: Vec<Case>,
    /// Chooses the cases.
    pub seed: u64,
}

impl Default for CalibrateOptions {
    fn default() -> Self {
        Self { only: None, cases: 260, documents: None, false_positive_rate: 0.01, texts: Vec::new(), seed: 0 }
    }
}

/// A fitted profile, with a first sign of how well each half that was fitted works.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The profile.
    #[serde(skip)]
    pub profile: Profile,
    /// The heads that tracing reads.
    pub heads: usize,
    /// The layers that it runs to encode a context.
    pub layers: usize,
    /// How often attention alone put a culprit first, in planted cases left out of the fit. They share texts with the
    /// fitted ones, so this is only a check that calibration worked.
    pub culprit_first: Option<f32>,
    /// The share of planted injections that were missed by the one of the probe's networks that never saw them.
    pub injections_missed: Option<f32>,
    /// Whether that was too many to be of use, so that the profile keeps the model's earlier detectors.
    pub kept_detectors: bool,
}

pub(crate) fn run(engine: &Engine, options: &CalibrateOptions, progress: &dyn Fn(f32)) -> Result<Calibration> {
    let limits = format!("cases must be from {} to {}", CASE_LIMITS.start(), CASE_LIMITS.end());
    Error::require(CASE_LIMITS.contains(&options.cases), &limits)?;
    let enough = options.documents.is_none_or(|count| count >= MIN_DOCUMENTS);
    Error::require(enough, &format!("documents must be at least {MIN_DOCUMENTS}"))?;
    check_rate(options.false_positive_rate)?;

    let (present, tracing_share) =
        (engine.profile.as_deref(), options.only.map_or(0.3, |only| f32::from(only == Part::Trace)));
    let (mut profile, culprit_first) = match (options.only, present) {
        (Some(Part::Detect), Some(present)) => (present.clone(), None),
        (Some(Part::Detect), None) => {
            return Err(Error::Options("the model has no profile yet, so fit both halves".into()));
        }
        _ => tracing::fit(engine, options, &|share| progress(tracing_share * share))
            .map(|(profile, first)| (profile, Some(first)))?,
    };
    profile.detectors = match options.only {
        Some(Part::Trace) => present.and_then(|present| present.detectors.clone()),
        _ => Some(detection::fit(engine, options, &|share| progress(tracing_share + (1.0 - tracing_share) * share))?),
    };
    let injections_missed =
        profile.detectors.as_ref().filter(|_| options.only != Some(Part::Trace)).map(|each| each.missed);
    // A trial on a few texts must not leave `scan` without the detectors that it had.
    let kept = present.cloned().or_else(|| stored::find(&engine.model).ok()?).and_then(|earlier| earlier.detectors);
    let kept = kept.filter(|kept| kept.are_of_use() && !profile.detectors.as_ref().is_none_or(Detectors::are_of_use));
    let kept_detectors = kept.is_some();
    profile.detectors = kept.or(profile.detectors);
    let heads = &profile.ranker.heads;
    Ok(Calibration {
        heads: heads.len(),
        layers: Head::depth(heads),
        culprit_first,
        injections_missed,
        kept_detectors,
        profile,
    })
}
