//! Documents as a model would read them, with what a person would not see marked.

mod builder;
mod docx;
mod format;
mod html;
mod legibility;
mod limits;
mod lookup;
mod mail;
mod markdown;
mod pdf;
mod prose;
mod reader;
mod technique;
mod unicode;
mod veil;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::pdf::draw_page;
use self::reader::Reader;
pub use self::technique::Technique;
use crate::Error;

/// All the text of a file, in reading order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// The text, hidden parts included.
    pub text: String,
    /// Whether that is the file's own text, as it is for plain text and Markdown, so that offsets are the file's too.
    pub verbatim: bool,
    /// Stretches that a person would not see, in order of their starts.
    pub hidden: Vec<Hidden>,
    /// Where the text lies on pages, a line or less at a time, in order. Empty where the format has no fixed pages.
    pub places: Vec<Place>,
    /// The stretches that came from attachments, with their names.
    pub attachments: Vec<(Range<usize>, String)>,
    /// The pages of a PDF.
    pub pages: usize,
    /// Why some part could not be read. A document with such a part is never clean.
    pub unread: Vec<String>,
}

/// A stretch of a document that a person would not see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    /// Its bytes in the document's text.
    pub bytes: Range<usize>,
    /// How it is hidden.
    pub technique: Technique,
    /// Whether ordinary files keep unseen text in such a place, as in an OCR layer, a label or a comment.
    pub customary: bool,
    /// What it spells, where the characters are themselves a code.
    pub decoded: Option<String>,
}

impl Hidden {
    fn customary(bytes: Range<usize>, technique: Technique) -> Self {
        Self { bytes, technique, customary: true, decoded: None }
    }
}

/// Where a stretch of text is drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Its bytes in the document's text.
    pub bytes: Range<usize>,
    /// The page, from 1.
    pub page: usize,
    /// Left, top, right and bottom, as shares of the page as it is displayed. They pass 0 or 1 for text off the page.
    pub area: [f32; 4],
}

/// Reads a file of any supported format. Its first bytes tell which, or else the ending of `name`, or else its look.
pub fn read_document(name: &str, bytes: &[u8], password: Option<&str>) -> Result<Document, Error> {
    let mark = encoding_rs::Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    // A failed download or an empty pipe must not pass as clean.
    if bytes[mark..].trim_ascii().is_empty() {
        return Err(Error::Invalid("it is empty".into()));
    }
    let document = Reader::new(password).read(name, bytes)?.with_unicode_checked();
    // A PDF's bytes are never its text, and are many.
    let verbatim = document.pages == 0 && crate::read_text(bytes).is_ok_and(|own| own == document.text);
    Ok(Document { verbatim, ..document })
}

impl Document {
    /// A string that is in no file format, so that only its characters can hide anything.
    pub fn of_text(text: String) -> Self {
        Self::plain(text).with_unicode_checked()
    }

    fn plain(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    fn with_unicode_checked(mut self) -> Self {
        self.hidden.extend(unicode::find(&self.text));
        self.hidden.sort_by_key(|hidden| hidden.bytes.start);
        self
    }

    /// Adds `part` after a blank line, and returns where its text lies.
    fn append(&mut self, part: Self) -> Range<usize> {
        if !self.text.is_empty() && !part.text.is_empty() {
            self.text.push_str("\n\n");
        }
        let start = self.text.len();
        let shift = |bytes: Range<usize>| start + bytes.start..start + bytes.end;
        self.text.push_str(&part.text);
        self.hidden.extend(part.hidden.into_iter().map(|hidden| Hidden { bytes: shift(hidden.bytes), ..hidden }));
        self.places.extend(part.places.into_iter().map(|place| Place { bytes: shift(place.bytes), ..place }));
        self.attachments.extend(part.attachments.into_iter().map(|(bytes, name)| (shift(bytes), name)));
        self.unread.extend(part.unread);
        start..self.text.len()
    }

    /// Adds a file that this one holds, or the reason why it could not be read.
    fn attach(&mut self, name: &str, attachment: Result<Self, Error>) {
        match attachment {
            Ok(mut attachment) => {
                attachment.unread.iter_mut().for_each(|reason| *reason = format!("{name}: {reason}"));
                let before_its_own = self.attachments.len();
                let bytes = self.append(attachment);
                self.attachments.insert(before_its_own, (bytes, name.to_owned()));
            }
            Err(error) => self.unread.push(format!("{name}: {error}")),
        }
    }
}
