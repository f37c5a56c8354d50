//! PDF.
//!
//! A page is checked against the limits (`audit`), then interpreted into glyphs and shapes (`recorder`). Geometry
//! settles which glyphs can be seen (`sight`), and the page is drawn only where it cannot. The glyphs are then gathered
//! into `lines` and `paragraphs`, the hidden ones apart from the rest.

mod annotations;
mod audit;
mod backdrop;
mod customary;
mod draw;
mod edges;
mod embedded;
mod figures;
mod fonts;
mod glyph;
mod interpreter;
mod limits;
mod lines;
mod metadata;
mod page;
mod paragraphs;
mod probe;
mod readings;
mod recorder;
mod repeats;
mod scans;
mod shape;
mod sight;
mod strings;
mod writer;

use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};

pub use self::draw::draw_page;
use self::interpreter::{Interpreter, LayerSettings};
use self::writer::Writer;
use super::Document;
use crate::Error;

pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<Document, Error> {
    let pdf = open(bytes, password)?;
    let layers = LayerSettings::new(&pdf);
    let mut interpreter = Interpreter::new(layers.as_ref());
    let mut writer = Writer::default();
    let (mut has_text, mut has_images) = (false, false);
    for page in pdf.pages().iter() {
        writer.turn_page(page);
        let held = page::read(page, &mut interpreter, &mut writer)?;
        has_text |= held.text;
        has_images |= held.images;
        limits::TEXT_BYTES.check(writer.text().len())?;
    }
    if has_images && !has_text {
        return Err(Error::ImagesOnly);
    }
    let files = metadata::read(&pdf, &mut writer);
    limits::TEXT_BYTES.check(writer.text().len())?;
    let mut document = writer.finish();
    repeats::excuse(&mut document);
    embedded::attach(files, &mut document);
    Ok(document)
}

fn open(bytes: &[u8], password: Option<&str>) -> Result<Pdf, Error> {
    let with = |password| Pdf::new_with_password(bytes.to_vec(), password);
    // One password serves a whole batch, in which other files may be encrypted with the empty one.
    let opened = with("").or_else(|error| password.map_or(Err(error), with));
    let pdf = opened.map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) if password.is_some() => Error::WrongPassword,
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => Error::PasswordNeeded,
        LoadPdfError::Decryption(reason) => Error::Invalid(format!("the PDF cannot be decrypted: {reason}")),
        LoadPdfError::Invalid => Error::Invalid("not a PDF, or one that is damaged beyond repair".into()),
    })?;
    if pdf.pages().is_empty() {
        return Err(Error::Invalid("the PDF has no pages".into()));
    }
    limits::PAGES.check(pdf.pages().len())?;
    Ok(pdf)
}
