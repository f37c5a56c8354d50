//! Reading cases and conversations from files, and cutting contexts into segments. This crate knows nothing of models.

mod case;
mod case_file;
mod case_row;
mod chunks;
mod conversation;
mod document;
mod json;
mod log;
mod prose;
mod python;
mod rows;
mod segment;
mod structure;
mod table;
mod text;
mod words;

pub use case::{Case, MAX_CASE_BYTES, Passage};
pub use case_file::{only_turn, parse_cases, parse_contexts, texts_of_log};
pub use chunks::parse_chunks;
pub use conversation::{Block, Call, Conversation, Speaker, Turn};
pub use document::{Document, Hidden, Place, Technique, draw_page, read_document};
pub use prose::unescaped;
pub use rows::{BadCase, Fields, parse_rows};
pub use segment::{Segment, Segmentation, Unit, split_sentences};
pub use text::{MAX_FILE_BYTES, read_bytes, read_text};

/// Input that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system could not read it.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The bytes are not text.
    #[error("not text in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8")]
    Encoding,
    /// It is past a stated limit.
    #[error("{what} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge {
        /// The file or the case.
        what: &'static str,
        /// The limit, in bytes.
        limit: usize,
    },
    /// It holds more of something than a stated limit.
    #[error("it has more than the limit of {limit} {what}")]
    TooMany {
        /// What was counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
    /// It is encrypted, and no password was given.
    #[error("the PDF is encrypted; give its password with --password")]
    PasswordNeeded,
    /// It is encrypted with another password.
    #[error("the password given with --password does not open the PDF")]
    WrongPassword,
    /// It is a scan, or some other PDF of pictures alone.
    #[error("the PDF has images but no text, and text in images is not read; run OCR on it first")]
    ImagesOnly,
    /// It is not well formed, or lacks a field.
    #[error("{0}")]
    Invalid(String),
}
