//! A case as tokens: a prefix, the segments, and the question. Any choice of segments makes a valid prompt.

use std::ops::Range;

use hedgerow_input::{Case, Segment};
use hedgerow_model::{Chat, Message, Part, Prompt, Role, Tokenizer};

use crate::Result;

pub(super) struct CasePrompt {
    prompt: Prompt,
}

impl CasePrompt {
    /// `segments` must not be empty.
    pub(super) fn new(case: &Case, segments: &[Segment], tokenizer: &Tokenizer) -> Result<Self> {
        let lines: Vec<String> =
            segments.iter().map(|segment| model_text(segment_text(case, segment)) + "\n").collect();
        let question = format!("\nQuestion: {}", model_text(&case.question));
        let parts = [Part::Text("Contexts:\n")]
            .into_iter()
            .chain(lines.iter().map(|line| Part::Span(line)))
            .chain([Part::Text(&question)]);
        let chat = Chat { messages: vec![Message::new(Role::User, parts)], ..Chat::default() };
        Ok(Self { prompt: Prompt::new(&chat, tokenizer)? })
    }

    /// The prompt with every segment.
    pub(super) fn whole(&self) -> &[u32] {
        self.prompt.ids()
    }

    pub(super) fn prefix(&self) -> &[u32] {
        &self.whole()[..self.prompt.spans()[0].tokens.start]
    }

    pub(super) fn segment_count(&self) -> usize {
        self.prompt.spans().len()
    }

    pub(super) fn segment(&self, index: usize) -> &[u32] {
        &self.whole()[self.prompt.spans()[index].tokens.clone()]
    }

    /// From the last segment to the start of the response.
    pub(super) fn suffix(&self) -> &[u32] {
        &self.whole()[self.prompt.spans()[self.segment_count() - 1].tokens.end..]
    }

    /// For each token of a segment, its characters in the segment's own `text`, less any white space at its ends.
    pub(super) fn token_chars(&self, index: usize, text: &str) -> Vec<Range<usize>> {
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

pub(super) fn segment_text<'a>(case: &'a Case, segment: &Segment) -> &'a str {
    &case.context[segment.passage].text[segment.bytes.clone()]
}

/// The model reads every line ending as LF, so that the system a file was saved on does not change a result.
pub(super) fn model_text(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
