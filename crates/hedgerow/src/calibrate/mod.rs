//! Fitting a profile: plant known culprits and injections, and learn what in the model gives them away.

mod corpus;
mod detection;
mod tracing;

use std::path::Path;

use serde::Serialize;

use crate::detect::Detectors;
use crate::detect::threshold::check_rate;
use crate::profile::Head;
use crate::stored::Stored;
use crate::{Case, Engine, Error, Profile, Result, files, stored};

const CASE_LIMITS: std::ops::RangeInclusive<usize> = 26..=2000;
const MIN_DOCUMENTS: usize = 16;
const NO_PROFILE: &str = "the model has no profile yet, so fit both halves";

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
    /// Fit only this half, and keep the other.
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

/// The halves that were asked for.
struct Fitted {
    /// With the share of held-out cases in which a culprit came first.
    tracing: Option<(Profile, f32)>,
    detectors: Option<Detectors>,
}

impl Engine {
    /// Fits a profile for this model, calling `progress` with the share that is done.
    pub fn calibrate(&self, options: &CalibrateOptions, progress: &dyn Fn(f32)) -> Result<Calibration> {
        let earlier = self.profile.as_deref().cloned();
        Fitted::new(self, options, earlier.is_some(), progress)?.laid_over(earlier, self)
    }

    /// [`calibrate`](Self::calibrate), writing to `path`. What is kept comes from the profile that is there by then,
    /// unless one was chosen with [`set_profile`](Self::set_profile), so the halves can be fitted side by side.
    pub fn calibrate_to_file(
        &self,
        options: &CalibrateOptions,
        path: &Path,
        progress: &dyn Fn(f32),
    ) -> Result<Calibration> {
        let earlier = || {
            let written = Profile::read(path).ok().filter(|profile| profile.check(&self.model).is_ok());
            written.filter(|_| !self.profile_was_chosen).or_else(|| self.profile.as_deref().cloned())
        };
        let fitted = Fitted::new(self, options, earlier().is_some(), progress)?;
        let _turn = files::lock_folder_of(path);
        let calibration = fitted.laid_over(earlier(), self)?;
        calibration.profile.write(path)?;
        Ok(calibration)
    }

    /// Uses the profile that was fitted, without making it a chosen one.
    pub fn adopt(&mut self, calibration: Calibration) -> Result<()> {
        self.use_profile(calibration.profile)
    }
}

impl Fitted {
    fn new(engine: &Engine, options: &CalibrateOptions, has_profile: bool, progress: &dyn Fn(f32)) -> Result<Self> {
        let limits = format!("cases must be from {} to {}", CASE_LIMITS.start(), CASE_LIMITS.end());
        Error::require(CASE_LIMITS.contains(&options.cases), &limits)?;
        let enough = options.documents.is_none_or(|count| count >= MIN_DOCUMENTS);
        Error::require(enough, &format!("documents must be at least {MIN_DOCUMENTS}"))?;
        check_rate(options.false_positive_rate)?;
        let wanted = |part| options.only.is_none_or(|only| only == part);
        Error::require(has_profile || wanted(Part::Trace), NO_PROFILE)?;

        let first = options.only.map_or(0.3, |only| f32::from(only == Part::Trace));
        let tracing = || tracing::fit(engine, options, &|share| progress(first * share));
        let detectors = || detection::fit(engine, options, &|share| progress(first + (1.0 - first) * share));
        Ok(Self {
            tracing: wanted(Part::Trace).then(tracing).transpose()?,
            detectors: wanted(Part::Detect).then(detectors).transpose()?,
        })
    }

    fn laid_over(self, earlier: Option<Profile>, engine: &Engine) -> Result<Calibration> {
        let ((traced, culprit_first), fitted) = (self.tracing.unzip(), self.detectors);
        let injections_missed = fitted.as_ref().map(|detectors| detectors.missed);
        let mut detectors = earlier.as_ref().and_then(|earlier| earlier.detectors.clone());
        let mut kept_detectors = false;
        if let Some(fitted) = fitted {
            // A trial on a few texts must not leave `scan` without the detectors that it had.
            let in_use = detectors.or_else(|| stored::find::<Profile>(&engine.model).ok()??.detectors);
            let better = in_use.filter(|in_use| in_use.are_of_use() && !fitted.are_of_use());
            kept_detectors = better.is_some();
            detectors = better.or(Some(fitted));
        }
        let mut profile = traced.or(earlier).ok_or_else(|| Error::Options(NO_PROFILE.into()))?;
        profile.detectors = detectors;
        let (heads, layers) = (profile.ranker.heads.len(), Head::depth(&profile.ranker.heads));
        Ok(Calibration { profile, heads, layers, culprit_first, injections_missed, kept_detectors })
    }
}
