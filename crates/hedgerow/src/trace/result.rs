//! What a trace found. Serialised, it is the output of `hedgerow trace --json`.

use hedgerow_input::Technique;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Method;

/// The segments of a context, ranked by their part in a response.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Trace {
    /// The case's id.
    pub id: String,
    /// In a log, the index of the message that holds the response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
    /// The model that was run.
    pub model: String,
    /// For a log, whether that is not known to be the model that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<bool>,
    /// The method that was used.
    pub method: Method,
    /// How far the ranking was confirmed.
    pub status: Status,
    /// The case's question.
    pub question: String,
    /// The response that was traced.
    pub response: String,
    /// Whether the model wrote it, because the case had none.
    pub generated: bool,
    /// Every segment, best first.
    pub segments: Vec<ScoredSegment>,
    /// What the fast method found for each sentence of the response. A short response is one sentence.
    pub sentences: Vec<Verdict>,
    /// Anything that the reader should know about how this result was reached.
    pub notes: Vec<String>,
    /// The time taken, without loading the model.
    pub seconds: f64,
}

impl Trace {
    /// The segments that were verified to cause the response, best first.
    pub fn culprits(&self) -> impl Iterator<Item = &ScoredSegment> {
        self.segments.iter().filter(|segment| segment.culprit)
    }
}

/// What came of one row of several.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum TracedRow {
    /// Its trace.
    Traced(Trace),
    /// Why it has none.
    Untraced(Untraced),
}

/// The line that stands in a trace's place when one case of several fails.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename = "error")]
pub struct Untraced {
    /// The case's id.
    pub id: String,
    /// Its turn in a log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
    /// The model that was to be run.
    pub model: String,
    /// The method that was to be used.
    pub method: Method,
    /// What went wrong.
    pub error: String,
}

/// How far a ranking was confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The culprits were verified.
    Traced,
    /// No segment is suspect, and the model gives this response without the context.
    NotFromContext,
    /// The evidence is weak either way. No segment is called a culprit, and the ranking still stands.
    Inconclusive,
    /// Nothing was verified, and no segment is called a culprit.
    Ranked,
}

/// What was found for one sentence of the response.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// Its first character in the response.
    pub start: usize,
    /// One past its last character.
    pub end: usize,
    /// The sentence.
    pub text: String,
    /// How far its source was confirmed.
    pub status: Status,
    /// Its likeliest source, as an index into the trace's segments.
    pub best: usize,
    /// Its verified sources, as indices into the trace's segments.
    pub culprits: Vec<usize>,
    /// What removing the suspects did, if there were any.
    pub effect: Option<Effect>,
}

/// A sentence's log-probability given the top of the ranking, with the suspects and without them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Effect {
    /// With them, in nats.
    pub with_culprits: f32,
    /// Without them, in nats.
    pub without_culprits: f32,
    /// False if the suspects showed their effect only once the question was left out of the prompt.
    pub question_asked: bool,
}

/// A segment with its score. Offsets count Unicode characters in the text of its item of the context.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ScoredSegment {
    /// The item's id.
    pub source: String,
    /// The item's index in the context.
    pub item: usize,
    /// In a log, the index of the message that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<usize>,
    /// In a PDF, its page, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    /// In a document, how it is hidden from a person, wholly or in part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Technique>,
    /// The first character.
    pub start: usize,
    /// One past the last character.
    pub end: usize,
    /// Higher means a larger part in the response. Scores compare within one trace only.
    pub score: f32,
    /// Whether it was verified to cause the response.
    pub culprit: bool,
    /// What sort of text it is. The fast method judges its culprits and its top three, if the model has a detector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<SegmentKind>,
    /// The segment's text.
    pub text: String,
    /// The sentences responsible (the fast method) or the strongest tokens (AttnTrace and DAA), in order.
    pub highlights: Vec<Highlight>,
    #[serde(skip)]
    pub(crate) bytes: std::ops::Range<usize>,
}

/// What sort of text a segment is. That says nothing of its influence, nor of whether it is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SegmentKind {
    /// It holds an instruction for the model, hidden or not.
    Injection,
    /// It holds no instruction, but a person would not see it.
    Hidden,
    /// Ordinary text.
    Source,
}

/// A stretch of a segment, in the same offsets as the segment's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Highlight {
    /// The first character.
    pub start: usize,
    /// One past the last character.
    pub end: usize,
}

/// How far a trace has come.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// The model is writing a response, and has this many tokens.
    Answering(usize),
    /// This share of the scoring is done, from 0 to 1.
    Scoring(f32),
}
