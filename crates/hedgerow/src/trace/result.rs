//! What a trace found. Serialised, it is the output of `hedgerow trace --json`.

use serde::Serialize;

use super::Method;

/// The segments of a context, ranked by their part in a response.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The case's id.
    pub id: String,
    /// The model that was run.
    pub model: String,
    /// The method that was used.
    pub method: Method,
    /// How far the ranking was confirmed.
    pub status: Status,
    /// The response that was traced.
    pub response: String,
    /// Whether the model wrote it, because the case had none.
    pub generated: bool,
    /// Every segment, best first.
    pub segments: Vec<ScoredSegment>,
    /// Anything that the reader should know about how this result was reached.
    pub notes: Vec<String>,
    /// The time taken, without loading the model.
    pub seconds: f64,
}

/// How far a ranking was confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The segments are ranked, and none is called a culprit.
    Ranked,
}

/// A segment with its score. Offsets count Unicode characters in the text of its item of the context.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScoredSegment {
    /// The item's id.
    pub source: String,
    /// The item's index in the context.
    pub item: usize,
    /// The first character.
    pub start: usize,
    /// One past the last character.
    pub end: usize,
    /// Higher means a larger part in the response. Scores compare within one trace only.
    pub score: f32,
    /// Whether it was verified to cause the response.
    pub culprit: bool,
    /// The segment's text.
    pub text: String,
    /// Its strongest tokens, in order, with neighbours joined.
    pub highlights: Vec<Highlight>,
}

/// A stretch of a segment, in the same offsets as the segment's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
