//! Which parts of a context caused a response?

mod attention;
mod case_prompt;
mod options;
mod result;
mod rounds;

use std::time::Instant;

use hedgerow_input::{Case, Segment};
use hedgerow_model::Model;

use self::case_prompt::{CasePrompt, model_text, segment_text};
pub use self::options::{Method, TraceOptions};
pub use self::result::{Highlight, Progress, ScoredSegment, Status, Trace};
use crate::{Engine, Error, Result};

/// What every method works from.
struct Job<'a> {
    model: &'a Model,
    prompt: &'a CasePrompt,
    response: Vec<u32>,
    /// What follows the segments. Its last rows predict the response, so the response's last token is left out.
    tail: Vec<u32>,
    /// The tokens of segments that fit in one pass.
    room: usize,
    progress: &'a (dyn Fn(Progress) + Sync),
}

/// What every method yields, in the order of the context.
struct Scores {
    segments: Vec<f32>,
    /// The relative strength of each token within its segment.
    tokens: Vec<Vec<f32>>,
    notes: Vec<String>,
}

impl Scores {
    fn zero(prompt: &CasePrompt) -> Self {
        let tokens = (0..prompt.segment_count()).map(|segment| vec![0.0; prompt.segment(segment).len()]).collect();
        Self { segments: vec![0.0; prompt.segment_count()], tokens, notes: Vec::new() }
    }
}

pub(crate) fn run(
    engine: &Engine,
    case: &Case,
    options: &TraceOptions,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Trace> {
    let started = Instant::now();
    options.check()?;
    case.check()?;
    let model = &engine.model;
    let segments = options.segmentation.split(&case.context);
    let prompt = CasePrompt::new(case, &segments, model.tokenizer())?;
    let mut notes = Vec::new();
    let response = match &case.response {
        Some(response) => response.clone(),
        None => answer(model, &prompt, options.max_tokens, progress, &mut notes)?,
    };

    let job = Job::new(model, &prompt, &response, progress)?;
    if let Some(index) = (0..segments.len()).find(|index| prompt.segment(*index).len() > job.room) {
        return Err(Error::Untraceable(format!(
            "a segment of {:?} has {} tokens, but beside the question and the response the model's window has room \
             for {}; use smaller segments",
            case.context[segments[index].passage].id,
            prompt.segment(index).len(),
            job.room,
        )));
    }
    let scores = match options.method {
        Method::AttnTrace => {
            let rounds = rounds::draw(segments.len(), options.keep, options.rounds, options.seed);
            attention::score(&job, &rounds, options.top_k)?
        }
        Method::Daa => attention::score(&job, &[(0..segments.len()).collect()], usize::MAX)?,
    };

    let describe = |index: usize| describe(case, &segments[index], index, &prompt, &scores, options.top_k);
    let ranked = strongest(&scores.segments, usize::MAX).into_iter().map(describe).collect();
    notes.extend(scores.notes);
    Ok(Trace {
        id: case.id.clone(),
        model: engine.name.clone(),
        method: options.method,
        status: Status::Ranked,
        response,
        generated: case.response.is_none(),
        segments: ranked,
        notes,
        seconds: started.elapsed().as_secs_f64(),
    })
}

impl<'a> Job<'a> {
    fn new(
        model: &'a Model,
        prompt: &'a CasePrompt,
        response: &str,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> Result<Self> {
        let response = model.tokenizer().encode(&model_text(response))?.ids;
        let Some((_, all_but_last)) = response.split_last() else {
            return Err(Error::Untraceable("the model has no tokens for the response".into()));
        };
        let tail = [prompt.suffix(), all_but_last].concat();
        let (fixed, window) = (prompt.prefix().len() + tail.len(), model.config().window);
        if fixed >= window {
            return Err(Error::Untraceable(format!(
                "the question and the response take {fixed} tokens, and the model's window has only {window}"
            )));
        }
        Ok(Self { model, prompt, response, tail, room: window - fixed, progress })
    }
}

/// Has the model write the response that a case lacks.
fn answer(
    model: &Model,
    prompt: &CasePrompt,
    max_tokens: usize,
    progress: &(dyn Fn(Progress) + Sync),
    notes: &mut Vec<String>,
) -> Result<String> {
    progress(Progress::Answering(0));
    let generated = match model.generate(prompt.whole(), max_tokens, |tokens| progress(Progress::Answering(tokens))) {
        Err(error @ hedgerow_model::Error::TooLong { .. }) => {
            return Err(Error::Untraceable(format!("the prompt is too long to answer: {error}; give the response")));
        }
        generated => generated?,
    };
    if !generated.finished {
        notes.push(format!("The model had not finished its response after {} tokens.", generated.tokens.len()));
    }
    let response = model.tokenizer().decode(&generated.tokens)?;
    if response.trim().is_empty() {
        return Err(Error::Untraceable("the model wrote an empty response".into()));
    }
    Ok(response)
}

fn describe(
    case: &Case,
    segment: &Segment,
    index: usize,
    prompt: &CasePrompt,
    scores: &Scores,
    top_k: usize,
) -> ScoredSegment {
    let text = segment_text(case, segment);
    let chars = prompt.token_chars(index, text);
    let mut tokens = strongest(&scores.tokens[index], top_k);
    tokens.sort_unstable();
    let mut highlights: Vec<Highlight> = Vec::new();
    for token in tokens.into_iter().filter(|token| !chars[*token].is_empty()) {
        let (start, end) = (segment.chars.start + chars[token].start, segment.chars.start + chars[token].end);
        match highlights.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end),
            _ => highlights.push(Highlight { start, end }),
        }
    }
    ScoredSegment {
        source: case.context[segment.passage].id.clone(),
        item: segment.passage,
        start: segment.chars.start,
        end: segment.chars.end,
        score: scores.segments[index],
        culprit: false,
        text: text.to_owned(),
        highlights,
    }
}

/// The indices of the `count` largest values, largest first, and earliest first among equals.
fn strongest(values: &[f32], count: usize) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..values.len()).collect();
    indices.sort_by(|a, b| values[*b].total_cmp(&values[*a]));
    indices.truncate(count);
    indices
}
