//! Prompts: the model's own chat template around text that can never become a control token.

mod chat;
mod slots;
mod template;
mod tokenizer;

use std::ops::Range;

pub use self::chat::{Chat, Message, Part, Role, ToolCall};
use self::slots::{Piece, Slots};
pub(crate) use self::template::Templates;
pub use self::tokenizer::{TextStream, Tokenizer, Tokens};
use crate::{FIRST_LEARNED, Result};

/// The token ids of a conversation, up to the start of the assistant's answer.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    ids: Vec<u32>,
    spans: Vec<Span>,
}

/// Where a [`Part::Span`] lies in a prompt.
#[derive(Clone, Debug)]
pub struct Span {
    /// Its indices among the prompt's ids.
    pub tokens: Range<usize>,
    /// For each token, its bytes in the part's text (in its JSON form, where the template writes it as JSON).
    pub offsets: Vec<Range<usize>>,
}

impl Prompt {
    /// Renders and encodes `chat`. Only the template's own text can yield added tokens.
    pub fn new(chat: &Chat, tokenizer: &Tokenizer) -> Result<Self> {
        let (input, slots) = Slots::hide(chat, tokenizer);
        let rendered = tokenizer.templates.render(&input)?;
        let mut writer = Writer { tokenizer, prompt: Self::default(), pending: String::new(), after_control: false };
        for piece in slots.reveal(&rendered)? {
            match piece {
                Piece::Template(text) => writer.template(text)?,
                Piece::Text(text) => writer.pending.push_str(&text),
                Piece::Span(text) => writer.span(&text)?,
                Piece::Learned(row) => writer.control(FIRST_LEARNED + u32::from(row))?,
            }
        }
        writer.flush()?;
        Ok(writer.prompt)
    }

    /// The ids.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The spans, in the order that the template wrote them.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }
}

/// Gathers text until a control token or a span ends the run, so that tokens can merge across pieces.
struct Writer<'a> {
    tokenizer: &'a Tokenizer,
    prompt: Prompt,
    pending: String,
    after_control: bool,
}

impl Writer<'_> {
    fn template(&mut self, text: &str) -> Result<()> {
        let mut done = 0;
        for (id, bytes) in self.tokenizer.added_tokens(text) {
            // White space here may be the edge of a message.
            if !text[bytes.clone()].trim().is_empty() {
                self.pending.push_str(&text[done..bytes.start]);
                self.control(id)?;
                done = bytes.end;
            }
        }
        self.pending.push_str(&text[done..]);
        Ok(())
    }

    fn control(&mut self, id: u32) -> Result<()> {
        self.flush()?;
        self.prompt.ids.push(id);
        self.after_control = true;
        Ok(())
    }

    fn span(&mut self, text: &str) -> Result<()> {
        self.flush()?;
        let Tokens { ids, offsets } = self.tokenizer.encode(text)?;
        let first = self.prompt.ids.len();
        self.prompt.spans.push(Span { tokens: first..first + ids.len(), offsets });
        self.prompt.ids.extend(ids);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.prompt.ids.extend(self.tokenizer.encode_run(&self.pending, self.after_control)?.ids);
        self.pending.clear();
        self.after_control = false;
        Ok(())
    }
}
