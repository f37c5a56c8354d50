//! A case made ready for the model: what every method works from.

use std::ops::Range;

use hedgerow_input::{Case, Segment};
use hedgerow_model::{Batch, Model, Precision};

use super::case_prompt::{CasePrompt, model_text, segment_text};
use super::{Highlight, Method, Progress, TraceOptions, Verdict};
use crate::{Engine, Error, Result};

pub(crate) struct Job<'a> {
    pub engine: &'a Engine,
    pub case: &'a Case,
    pub options: &'a TraceOptions,
    pub segments: Vec<Segment>,
    pub prompt: CasePrompt,
    pub response: String,
    /// The bytes of the response that are traced.
    pub span: Range<usize>,
    /// The question, and the traced span as the answer to it.
    pub tail: Tail,
    /// The tokens of segments that fit in one pass.
    pub room: usize,
    pub notes: Vec<String>,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// What follows a context. Its last rows predict `targets`, so the last target is not among the tokens.
pub(crate) struct Tail {
    pub tokens: Vec<u32>,
    pub targets: Vec<u32>,
}

impl Tail {
    /// `targets` must not be empty.
    pub fn new(suffix: &[u32], targets: &[u32]) -> Self {
        Self { tokens: [suffix, &targets[..targets.len() - 1]].concat(), targets: targets.to_vec() }
    }
}

/// What every method yields, in the order of the context.
#[derive(Default)]
pub(crate) struct Scores {
    pub segments: Vec<f32>,
    /// Empty if the method sees nothing finer than segments.
    pub highlights: Vec<Vec<Highlight>>,
    /// The fast method's findings for each sentence of the response, with segments in the order of the context.
    pub verdicts: Vec<Verdict>,
    pub notes: Vec<String>,
}

impl<'a> Job<'a> {
    pub fn new(
        engine: &'a Engine,
        case: &'a Case,
        options: &'a TraceOptions,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> Result<Self> {
        options.check()?;
        case.check()?;
        let model = &engine.model;
        let segments = options.segmentation.split(&case.context);
        let texts = segments.iter().map(|segment| segment_text(case, segment));
        // The published attention methods are defined on the template as it comes.
        let thinking = matches!(options.method, Method::AttnTrace | Method::Daa) && case.response.is_some();
        let prompt = CasePrompt::with_thinking(texts, Some(&case.question), thinking, model.tokenizer())?;
        let (response, notes) = match &case.response {
            Some(response) => (response.clone(), Vec::new()),
            None => answer(model, &prompt, options, progress)?,
        };
        let span = match &options.span {
            None => 0..response.len(),
            Some(text) => response
                .find(text)
                .map(|start| start..start + text.len())
                .ok_or_else(|| Error::Untraceable(format!("the response does not contain the span {text:?}")))?,
        };

        let tail = Tail::new(prompt.suffix(), &encode_answer(model, &response[span.clone()])?);
        let (fixed, window) = (prompt.prefix().len() + tail.tokens.len() + 1, model.config().window);
        if fixed >= window {
            return Err(Error::Untraceable(format!(
                "the question and the response take {fixed} tokens, and the model's window has only {window}"
            )));
        }
        let room = window - fixed;
        if let Some(index) = (0..segments.len()).find(|index| prompt.segment(*index).len() > room) {
            return Err(Error::Untraceable(format!(
                "a segment of {:?} has {} tokens, but beside the question and the response the model's window has \
                 room for {room}; use smaller segments",
                case.context[segments[index].passage].id,
                prompt.segment(index).len(),
            )));
        }
        Ok(Self { engine, case, options, segments, prompt, response, span, tail, room, notes, progress })
    }

    pub fn model(&self) -> &'a Model {
        &self.engine.model
    }

    /// An empty batch at the job's precision.
    pub fn batch<'b>(&self) -> Batch<'b> {
        let mut batch = Batch::default();
        batch.precision = self.options.precision();
        batch
    }

    pub fn text(&self, segment: usize) -> &'a str {
        segment_text(self.case, &self.segments[segment])
    }

    /// The tokens of some segments, as the pieces of a pass.
    pub fn pieces(&self, segments: &[usize]) -> Vec<&[u32]> {
        segments.iter().map(|segment| self.prompt.segment(*segment)).collect()
    }

    pub fn report(&self, share: f32) {
        (self.progress)(Progress::Scoring(share));
    }
}

/// The tokens of a response, or of a part of one. There is at least one.
pub(crate) fn encode_answer(model: &Model, text: &str) -> Result<Vec<u32>> {
    let ids = model.tokenizer().encode(&model_text(text))?.ids;
    if ids.is_empty() { Err(Error::Untraceable(format!("the model has no tokens for {text:?}"))) } else { Ok(ids) }
}

/// What the model writes after `prompt`, and whether it finished.
pub(crate) fn generate(
    model: &Model,
    prompt: &CasePrompt,
    max_tokens: usize,
    precision: Precision,
    on_token: impl Fn(usize),
) -> Result<(String, bool)> {
    match model.generate(prompt.whole(), max_tokens, precision, on_token) {
        Err(error @ hedgerow_model::Error::TooLong { .. }) => {
            Err(Error::Untraceable(format!("the prompt is too long to answer: {error}; give the response")))
        }
        Err(error) => Err(error.into()),
        Ok(generated) => Ok((model.tokenizer().decode(&generated.tokens)?, generated.finished)),
    }
}

/// Has the model write the response that a case lacks. Also returns any notes on it.
fn answer(
    model: &Model,
    prompt: &CasePrompt,
    options: &TraceOptions,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<(String, Vec<String>)> {
    progress(Progress::Answering(0));
    let on_token = |tokens| progress(Progress::Answering(tokens));
    // Not the method's own default, so that every method traces the same response.
    let precision = options.precision.unwrap_or_default();
    let (response, finished) = generate(model, prompt, options.max_tokens, precision, on_token)?;
    if response.trim().is_empty() {
        return Err(Error::Untraceable("the model wrote an empty response".into()));
    }
    let note = (!finished).then(|| "The model had not finished its response when it reached the token limit.".into());
    Ok((response, note.into_iter().collect()))
}
