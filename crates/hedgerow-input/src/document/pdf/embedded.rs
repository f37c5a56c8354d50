//! The files that a PDF holds. Most are text: a paper's source, its references, or a formula as MathML.

use std::collections::BTreeMap;

use hayro_syntax::object::{Dict, ObjectIdentifier, Stream};

use super::audit::is_sound;
use super::strings::text_at;
use crate::document::format::Format;
use crate::{Document, Error, Hidden, Technique, read_document, read_text};

/// The most bytes that are read from all the files together. More is a data set, which would swamp the pages.
const MOST_BYTES: usize = 1 << 20;

/// Each file once, with its name.
pub(super) type Files<'a> = BTreeMap<ObjectIdentifier, (String, Stream<'a>)>;

/// Adds what a dictionary embeds, if it is a file specification.
pub(super) fn collect<'a>(specification: &Dict<'a>, files: &mut Files<'a>) {
    let Some(versions) = specification.get::<Dict>("EF") else { return };
    let name = ["UF", "F"].iter().find_map(|key| text_at(specification, key)).unwrap_or_default();
    for file in versions.keys().filter_map(|key| versions.get::<Stream>(key)) {
        files.entry(file.obj_id()).or_insert_with(|| (name.clone(), file));
    }
}

/// Adds each file's text as one unseen stretch, or the reason why it is not read.
pub(super) fn attach(files: Files, document: &mut Document) {
    let mut room = MOST_BYTES;
    for (name, file) in files.into_values().filter(|(_, file)| !file.raw_data().is_empty()) {
        match text_of(&name, &file, &mut room) {
            Ok(text) if text.is_empty() => {}
            Ok(text) => {
                let hidden = vec![Hidden::customary(0..text.len(), Technique::Metadata)];
                document.attach(&name, Ok(Document { hidden, ..Document::plain(text) }));
            }
            Err(reason) => document.unread.push(format!("the embedded file {name:?} is not read: {reason}")),
        }
    }
}

fn text_of(name: &str, file: &Stream, room: &mut usize) -> Result<String, Error> {
    let bytes = is_sound(file)?.then(|| file.decoded_data().ok()).flatten();
    let bytes = bytes.ok_or_else(|| Error::Invalid("it cannot be decoded".into()))?;
    let too_large = Error::TooLarge { what: "the embedded text", limit: MOST_BYTES };
    *room = room.checked_sub(bytes.len()).ok_or(too_large)?;
    let text = match Format::of(name, &bytes) {
        Format::Text => read_text(&*bytes)?,
        Format::Html => match read_document(name, &bytes, None)? {
            Document { text, unread, .. } if unread.is_empty() => text,
            Document { unread, .. } => return Err(Error::Invalid(unread.join("; "))),
        },
        _ => return Err(Error::Invalid("it is not plain text".into())),
    };
    Ok(text.trim().into())
}
