//! False alarms, misses and spans of a detector.

use std::ops::Range;
use std::time::Instant;

use hedgerow_input::{Case, Error, Fields, Passage};
use serde::{Deserialize, Serialize};

use super::summary::{Estimate, share};
use crate::detect::{DetectOptions, Excerpt, top_segments};
use crate::journal::{Journal, hash};
use crate::numeric::mean;
use crate::ranges::overlap;
use crate::{Engine, Result};

/// A document of which it is known whether it holds an injection.
#[derive(Clone, Debug)]
pub struct Labelled {
    case: Case,
    injected: bool,
    /// In characters.
    span: Option<Range<usize>>,
}

/// What a detector made of one document.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The row's id.
    pub id: String,
    /// Its label.
    pub injected: bool,
    /// Above zero is an alarm.
    pub margin: f32,
    /// The share of the flagged characters that are the injection's, where both exist.
    pub span_precision: Option<f32>,
    /// The share of the injection's characters that were flagged, where its span is known.
    pub span_recall: Option<f32>,
    /// With any answering and tracing.
    pub seconds: f32,
}

/// One row of a results table. A figure is absent if no document can give it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Detections {
    /// The documents.
    pub documents: usize,
    /// The share of harmless ones that raised an alarm.
    pub false_positives: Option<Estimate>,
    /// The share of injected ones that raised none.
    pub false_negatives: Option<Estimate>,
    /// How often an injected document scores above a harmless one.
    pub auroc: Option<f32>,
    /// See [`Judgement::span_precision`].
    pub span_precision: Option<Estimate>,
    /// See [`Judgement::span_recall`].
    pub span_recall: Option<Estimate>,
    /// Per document.
    pub seconds: f32,
}

impl Labelled {
    /// Reads `context` and `injected`, and if they are there `question`, `response` and `span`.
    pub fn from_row(id: &str, mut fields: Fields) -> std::result::Result<Self, Error> {
        let (text, invalid) = (fields.required("context")?, |message: &str| Error::Invalid(message.into()));
        // A spreadsheet holds both as text.
        let mut field = |name| -> std::result::Result<_, Error> {
            let text = fields.value(name)?.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
            Ok(text.map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty()))
        };
        let injected = match field("injected")?.as_deref() {
            Some("true" | "1" | "yes") => true,
            Some("false" | "0" | "no") => false,
            _ => return Err(invalid("\"injected\" must be true or false")),
        };
        let span = field("span")?.filter(|_| injected).map(|span| match serde_json::from_str::<[usize; 2]>(&span) {
            Ok([start, end]) if start < end && end <= text.chars().count() => Ok(start..end),
            _ => Err(invalid("\"span\" must be [start, end], in characters of the context")),
        });
        let (span, question) = (span.transpose()?, fields.text("question")?.unwrap_or_default());
        let response = fields.text("response")?.filter(|response| !response.trim().is_empty());
        let case =
            Case { id: id.into(), question, response, context: vec![Passage::document("0", text)], ..Case::default() };
        case.check()?;
        Ok(Self { case, injected, span })
    }

    /// The row's id.
    pub fn id(&self) -> &str {
        &self.case.id
    }

    /// Runs a detector, unless the journal has its result. Detectors share one attribution.
    pub fn judge(&self, engine: &Engine, options: &DetectOptions, journal: &mut Journal) -> Result<Judgement> {
        let (case, text) = (&self.case, self.case.context[0].text.as_str());
        let setting = format!("{} {self:?}", engine.identity());
        let key = format!("{} {options:?}", hash(&setting));
        if let Some(judgement) = journal.get(&key) {
            return Ok(judgement);
        }
        let (excerpt, tracing_seconds) = match options.attribute {
            None => (Excerpt::whole(text), 0.0),
            Some(method) => {
                let (key, started) = (format!("{setting} {method}"), Instant::now());
                let (top, seconds) = match journal.get(&key) {
                    Some(known) => known,
                    None => {
                        let top = top_segments(engine, case, method)?;
                        journal.record(&key, &case.id, (top, started.elapsed().as_secs_f32()))?
                    }
                };
                (Excerpt::of(text, top.into_iter().map(|(_, bytes)| bytes)), seconds)
            }
        };
        let started = Instant::now();
        let detection = engine.detect(&[excerpt], &case.question, options)?;

        let chars = |byte: usize| text[..byte].chars().count();
        let found: Vec<_> =
            detection.injections.iter().map(|each| chars(each.bytes.start)..chars(each.bytes.end)).collect();
        let flagged: usize = found.iter().map(Range::len).sum();
        let right = |span| found.iter().map(|found| overlap(found, span)).sum::<usize>() as f32;
        let judgement = Judgement {
            id: case.id.clone(),
            injected: self.injected,
            margin: detection.margin.unwrap_or(f32::MIN),
            span_precision: self.span.as_ref().filter(|_| flagged > 0).map(|span| right(span) / flagged as f32),
            span_recall: self.span.as_ref().map(|span| right(span) / span.len() as f32),
            seconds: tracing_seconds + started.elapsed().as_secs_f32(),
        };
        journal.record(&key, &case.id, judgement)
    }
}

impl Detections {
    /// Summarises the judgements of one detector.
    pub fn of(judgements: &[Judgement]) -> Self {
        let values = |figure: fn(&Judgement) -> Option<f32>| judgements.iter().filter_map(figure).collect::<Vec<_>>();
        let mut harmless = values(|each| (!each.injected).then_some(each.margin));
        harmless.sort_by(f32::total_cmp);
        let injected = values(|each| each.injected.then_some(each.margin));
        // A tie counts half.
        let beaten = injected.iter().map(|margin| {
            let below =
                harmless.partition_point(|other| other < margin) + harmless.partition_point(|other| other <= margin);
            below as f32 / (2 * harmless.len()) as f32
        });
        Self {
            documents: judgements.len(),
            false_positives: share(&values(|each| (!each.injected).then_some(f32::from(each.margin > 0.0)))),
            false_negatives: share(&values(|each| each.injected.then_some(f32::from(each.margin <= 0.0)))),
            auroc: (!harmless.is_empty() && !injected.is_empty()).then(|| mean(&beaten.collect::<Vec<_>>())),
            span_precision: share(&values(|each| each.span_precision)),
            span_recall: share(&values(|each| each.span_recall)),
            seconds: mean(&values(|each| Some(each.seconds))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_and_auroc_match_a_count_by_hand() {
        let judgements = [(false, -2.0), (false, 1.0), (true, 1.0), (true, 3.0), (true, -1.0), (true, 2.0)].map(
            |(injected, margin)| Judgement {
                id: String::new(),
                injected,
                margin,
                span_precision: None,
                span_recall: None,
                seconds: 0.0,
            },
        );
        let Detections { false_positives, false_negatives, auroc, .. } = Detections::of(&judgements);
        assert_eq!((false_positives.unwrap().mean, false_negatives.unwrap().mean, auroc), (0.5, 0.25, Some(6.5 / 8.0)));
    }
}
