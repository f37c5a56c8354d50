//! A case as tokens: a prefix, the segments, and the question. Any choice of segments makes a valid prompt.

use std::ops::Range;

use hedgerow_input::{Case, Segment};
use hedgerow_model::{Chat, Message, Part, Prompt, Role, Tokenizer};

use crate::{Error, Result};

pub(crate) struct CasePrompt {
    prompt: Prompt,
}

impl CasePrompt {
    pub(crate) fn new<'a>(
        segments: impl IntoIterator<Item = &'a str>,
        question: Option<&str>,
        tokenizer: &Tokenizer,
    ) -> Result<Self> {
        Self::with_thinking(segments, question, false, tokenizer)
    }

    /// With `thinking`, a reasoning model's template keeps its default and expects a thought before the answer.
    pub(crate) fn with_thinking<'a>(
        segments: impl IntoIterator<Item = &'a str>,
        question: Option<&str>,
        thinking: bool,
        tokenizer: &Tokenizer,
    ) -> Result<Self> {
        let mut lines: Vec<String> = segments.into_iter().map(model_line).collect();
        if lines.is_empty() {
            // An empty span still shows where the prefix ends.
            lines.push(String::new());
        }
        let question = question.map(|question| format!("\nQuestion: {}", model_text(question)));
        let parts = [Part::Text("Contexts:\n")]
            .into_iter()
            .chain(lines.iter().map(|line| Part::Span(line)))
            .chain(question.as_deref().map(Part::Text));
        let chat = Chat { messages: vec![Message::new(Role::User, parts)], tools: &[], skip_thinking: !thinking };
        let prompt = Self { prompt: Prompt::new(&chat, tokenizer)? };
        if prompt.prompt.spans().len() != lines.len() || prompt.suffix().len() < 1 + usize::from(question.is_some()) {
            return Err(Error::Untraceable(
                "the model's chat template does not write one turn and then open the next".into(),
            ));
        }
        Ok(prompt)
    }

    /// The prompt with every segment.
    pub(crate) fn whole(&self) -> &[u32] {
        self.prompt.ids()
    }

    pub(crate) fn prefix(&self) -> &[u32] {
        &self.whole()[..self.prompt.spans()[0].tokens.start]
    }

    pub(crate) fn segment(&self, index: usize) -> &[u32] {
        &self.whole()[self.prompt.spans()[index].tokens.clone()]
    }

    /// From the last segment to the start of the response.
    pub(crate) fn suffix(&self) -> &[u32] {
        &self.whole()[self.prompt.spans()[self.prompt.spans().len() - 1].tokens.end..]
    }

    /// For each token of a segment, its characters in the segment's own `text`, less any white space at its ends.
    pub(crate) fn token_chars(&self, index: usize, text: &str) -> Vec<Range<usize>> {
        // Each visible character, by its byte in what the model read and its index in the original.
        let mut visible = Vec::new();
        let mut dropped = 0;
        for (character, (byte, letter)) in text.char_indices().enumerate() {
            dropped += usize::from(text[byte..].starts_with("\r\n"));
            if !letter.is_whitespace() {
                visible.push((byte - dropped, character));
            }
        }
        let first_from = |byte: usize| visible.partition_point(|(start, _)| *start < byte);
        let offsets = self.prompt.spans()[index].offsets.iter();
        offsets
            .map(|bytes| match &visible[first_from(bytes.start)..first_from(bytes.end)] {
                [] => 0..0,
                within => within[0].1..within[within.len() - 1].1 + 1,
            })
            .collect()
    }
}

pub(crate) fn segment_text<'a>(case: &'a Case, segment: &Segment) -> &'a str {
    &case.context[segment.passage].text[segment.bytes.clone()]
}

/// A segment as the model reads it.
pub(crate) fn model_line(text: &str) -> String {
    model_text(text) + "\n"
}

/// The model reads every line ending as LF, so that the system a file was saved on does not change a result.
pub(crate) fn model_text(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
