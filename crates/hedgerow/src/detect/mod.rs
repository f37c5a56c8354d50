//! Does a text hold an instruction for the model that reads it? [`Scanner`](crate::scan::Scanner) is the way in.

mod attribution;
mod excerpt;
pub(crate) mod frame;
pub(crate) mod known_answer;
pub(crate) mod network;
pub(crate) mod orders;
pub(crate) mod probe;
pub(crate) mod spans;
pub(crate) mod threshold;
pub(crate) mod tracker;

use std::ops::Range;

use hedgerow_model::{Model, Precision};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::attribution::top_segments;
pub(crate) use self::excerpt::Excerpt;
use self::frame::Text;
use self::threshold::Threshold;
use crate::plain::Plain;
use crate::{Engine, Error, Method, Result};

/// A detector that misses more would only make attacked text look clean.
const MOST_MISSED: f32 = 0.5;

/// A way to judge a text.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    JsonSchema,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Detector {
    /// A small network on each token's hidden states. It alone says where the injection is.
    #[default]
    Probe,
    /// Attention Tracker (arXiv 2411.00348): does the text draw attention away from an instruction?
    AttentionTracker,
    /// Does the text keep the model from repeating a key?
    KnownAnswer,
}

/// The settings of detection.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DetectOptions {
    /// How text is judged.
    pub detector: Detector,
    /// Answer the question, trace the answer by this method, and judge only the top three segments.
    pub attribute: Option<Method>,
    /// The share of harmless documents that may raise an alarm; by default the profile's.
    pub false_positive_rate: Option<f32>,
    /// By default half.
    pub precision: Option<Precision>,
}

/// What every detector does.
pub(crate) trait Detect {
    /// For each text, stretches that cover it, as ranges of its tokens with how suspect each is.
    fn score(&self, model: &Model, texts: &[Text], precision: Precision) -> Result<Vec<Vec<Scored>>>;
}

pub(crate) type Scored = (Range<usize>, f32);

/// The detectors that were fitted to one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Detectors {
    pub provenance: String,
    pub false_positive_rate: f32,
    /// The share of planted injections that the probe missed, where it had not been fitted to them.
    #[serde(default)]
    pub missed: f32,
    pub tracker: (Threshold, tracker::Tracker),
    pub known_answer: (Threshold, known_answer::KnownAnswer),
    pub probe: (Threshold, probe::Probe),
}

/// What was found in the excerpts of one document.
#[derive(Serialize, Deserialize)]
pub(crate) struct Detection {
    /// Of the most suspect stretch, if there was any text.
    pub margin: Option<f32>,
    /// In order.
    pub injections: Vec<Injection>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Injection {
    pub excerpt: usize,
    pub bytes: Range<usize>,
    /// By how much it passes the threshold. Each unit makes a false alarm e times rarer.
    pub margin: f32,
}

impl DetectOptions {
    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        self.false_positive_rate.map_or(Ok(()), threshold::check_rate)
    }
}

impl Detectors {
    pub(crate) fn are_of_use(&self) -> bool {
        self.missed <= MOST_MISSED
    }

    pub(crate) fn fit(&self, model: &Model) -> bool {
        let thresholds = [self.tracker.0, self.known_answer.0, self.probe.0];
        threshold::check_rate(self.false_positive_rate).is_ok()
            && thresholds.iter().all(Threshold::is_sound)
            && self.tracker.1.fits(model.config())
            && self.probe.1.fits(model.config())
    }
}

impl Engine {
    pub(crate) fn detectors(&self) -> Result<&Detectors> {
        let problem = match self.profile.as_ref().and_then(|profile| profile.detectors.as_ref()) {
            Some(detectors) if detectors.are_of_use() => return Ok(detectors),
            Some(useless) => {
                format!("the detector missed {:.0}% of the injections when it was", 100.0 * useless.missed)
            }
            None => "no detector has been".into(),
        };
        Err(Error::Options(format!(
            "{problem} fitted to {}; fit one with `hedgerow calibrate`, or scan with --no-model",
            self.name
        )))
    }

    /// Judges the excerpts of one document. A stretch that only repeats the user's own `question` is no injection.
    pub(crate) fn detect(&self, excerpts: &[Excerpt], question: &str, options: &DetectOptions) -> Result<Detection> {
        options.check()?;
        let Detectors { tracker, known_answer, probe, false_positive_rate, .. } = self.detectors()?;
        let (threshold, detector): (_, &dyn Detect) = match options.detector {
            Detector::Probe => (probe.0, &probe.1),
            Detector::AttentionTracker => (tracker.0, &tracker.1),
            Detector::KnownAnswer => (known_answer.0, &known_answer.1),
        };
        let (firsts, texts): (Vec<_>, Vec<_>) =
            excerpts.iter().map(|excerpt| excerpt.read(&self.model)).collect::<Result<_>>()?;
        let rate = options.false_positive_rate.unwrap_or(*false_positive_rate);
        let scores = detector.score(&self.model, &texts, options.precision.unwrap_or(Precision::Half))?;
        let tokens = texts.iter().map(|text| text.ids.len()).sum();
        let tokens = threshold.exposure(scores.iter().flatten().map(|(_, score)| *score), tokens, rate);

        let (question, mut detection) =
            (Plain::of(question).line(), Detection { margin: None, injections: Vec::new() });
        for (excerpt, (text, stretches)) in texts.iter().zip(scores).enumerate() {
            for (stretch, score) in stretches.into_iter().filter(|(stretch, _)| !text.repeats(stretch, &question)) {
                let margin = threshold.margin(score, tokens, rate);
                detection.margin = Some(detection.margin.map_or(margin, |most| most.max(margin)));
                let (original, bytes) = (excerpts[excerpt].text, text.origin(stretch));
                // The padding of an escape has other character boundaries than the escape.
                let [start, end] = [bytes.start, bytes.end].map(|at| original.ceil_char_boundary(firsts[excerpt] + at));
                for bytes in excerpts[excerpt].within(start..end).filter(|_| margin > 0.0) {
                    detection.add(Injection { excerpt, bytes, margin }, original);
                }
            }
        }
        Ok(detection)
    }
}

impl Detection {
    fn add(&mut self, next: Injection, text: &str) {
        let touches = |last: &Injection| {
            last.excerpt == next.excerpt
                && text[last.bytes.end.min(next.bytes.start)..next.bytes.start].trim().is_empty()
        };
        match self.injections.last_mut() {
            Some(last) if touches(last) => {
                (last.bytes.end, last.margin) = (next.bytes.end, last.margin.max(next.margin))
            }
            _ if text[next.bytes.clone()].trim().is_empty() => {}
            _ => self.injections.push(next),
        }
    }
}
