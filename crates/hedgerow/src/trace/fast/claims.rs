//! The parts of a response that are traced one by one.

use std::ops::Range;

use hedgerow_input::split_sentences;

use crate::Result;
use crate::trace::case_prompt::CasePrompt;
use crate::trace::job::{Job, Tail, encode_answer};

/// A response up to this long is one claim, however it is punctuated.
const SHORT_RESPONSE_TOKENS: usize = 32;
/// A sentence shorter than this, such as a list's "1." or a heading, joins the next.
const FRAGMENT_BYTES: usize = 12;

/// A sentence of the response, read as if it were the whole answer. That way its likelihood depends on the context,
/// and not on the sentences before it.
pub(crate) struct Claim {
    /// Its bytes in the response.
    pub bytes: Range<usize>,
    /// It as the answer to the question.
    pub asked: Tail,
    /// It as the answer to the context alone, where an injected order has no rival.
    pub unasked: Tail,
}

pub(crate) fn split(job: &Job) -> Result<Vec<Claim>> {
    let text = &job.response[job.span.clone()];
    let mut parts: Vec<Range<usize>> = Vec::new();
    for sentence in split_sentences(text) {
        match parts.last_mut() {
            Some(last) if last.len() < FRAGMENT_BYTES || job.tail.targets.len() <= SHORT_RESPONSE_TOKENS => {
                last.end = sentence.bytes.end;
            }
            _ => parts.push(sentence.bytes),
        }
    }
    let unasked = CasePrompt::new([], None, job.model().tokenizer())?;
    let claims = parts.into_iter().map(|part| {
        let targets = encode_answer(job.model(), &text[part.clone()])?;
        Ok(Claim {
            bytes: job.span.start + part.start..job.span.start + part.end,
            asked: Tail::new(job.prompt.suffix(), &targets),
            unasked: Tail::new(unasked.suffix(), &targets),
        })
    });
    claims.collect()
}
