//! Text that belongs to no page: metadata, alternative text, scripts and embedded files.

use std::collections::BTreeSet;

use hayro_syntax::Pdf;
use hayro_syntax::object::{Dict, FromBytes, MaybeRef, ObjRef, Object};
use memchr::memmem;

use super::embedded::{self, Files};
use super::strings::{decode, letters, squashed, text_at};
use super::writer::Writer;
use crate::Technique;

/// Keys, in Info and in XMP, whose values software writes about itself. So it does under any that ends in Date or ID.
const HOUSEKEEPING: [&str; 6] = ["Producer", "Creator", "CreatorTool", "softwareAgent", "xmptk", "PTEX.Fullbanner"];
/// This many plain words in a row are prose, under whatever key.
const SENTENCE: usize = 6;

/// Returns the embedded files that it came across.
pub(super) fn read<'a>(pdf: &'a Pdf, writer: &mut Writer) -> Files<'a> {
    for info in info_dictionaries(pdf) {
        for (key, _) in info.entries() {
            property(key.as_str(), &text_at(&info, &key).unwrap_or_default(), writer);
        }
    }
    let known = pdf.metadata();
    for value in [&known.title, &known.author, &known.subject, &known.keywords].into_iter().flatten() {
        property("", &decode(value), writer);
    }
    let catalogue = pdf.xref().get::<Dict>(pdf.xref().root_id()).unwrap_or_default();
    if let Some(packet) = text_at(&catalogue, "Metadata") {
        xmp(&packet, writer);
    }
    if catalogue.get::<Dict>("AcroForm").is_some_and(|form| form.contains_key("XFA")) {
        writer.unread("its XFA form is not read".into());
    }

    // These can hang anywhere, so every object is looked through, with those written inside it.
    let mut files = Files::new();
    for object in pdf.objects() {
        let mut pending = vec![object];
        while let Some(object) = pending.pop() {
            let written_inside = |child| if let MaybeRef::NotRef(child) = child { Some(child) } else { None };
            match object {
                Object::Array(array) => pending.extend(array.raw_iter().filter_map(written_inside)),
                Object::Dict(dict) => {
                    stray_text(&dict, writer);
                    embedded::collect(&dict, &mut files);
                    pending.extend(dict.entries().filter_map(|(_, child)| written_inside(child)));
                }
                _ => {}
            }
        }
    }
    files
}

/// hayro keeps the trailer to itself, and only the standard keys of Info. But a trailer is never compressed.
fn info_dictionaries(pdf: &Pdf) -> Vec<Dict<'_>> {
    let bytes = pdf.data().as_ref();
    let reference = |at: usize| ObjRef::from_bytes(bytes[at + "/Info".len()..].trim_ascii_start());
    let identifiers: BTreeSet<_> = memmem::find_iter(bytes, "/Info").filter_map(reference).map(Into::into).collect();
    identifiers.into_iter().filter_map(|identifier| pdf.xref().get(identifier)).collect()
}

fn property(key: &str, value: &str, writer: &mut Writer) {
    let is_word = |word: &str| letters(word) > 0 && !word.contains(|it: char| it.is_ascii_digit());
    let words: Vec<&str> = value.split_whitespace().collect();
    let has_words = |count: usize| words.split(|word| !is_word(word)).any(|plain| plain.len() >= count);
    let is_prose = if HOUSEKEEPING.contains(&key) || key.ends_with("Date") || key.ends_with("ID") {
        has_words(SENTENCE)
    } else {
        // One short word is a flag or a name, and one with digits is an identifier.
        (words.len() > 1 && letters(value) > 1)
            || (letters(value) > 3 * SENTENCE && (has_words(1) || !value.is_ascii()))
    };
    if is_prose {
        writer.note(value, Technique::Metadata, None);
    }
}

fn xmp(packet: &str, writer: &mut Writer) {
    let Ok(tree) = roxmltree::Document::parse(packet.trim_start_matches('\u{FEFF}').trim()) else {
        return property("", &without_tags(packet), writer);
    };
    for node in tree.descendants() {
        node.attributes().for_each(|attribute| property(attribute.name(), attribute.value(), writer));
        if let Some(text) = node.text().filter(|_| !node.is_element()) {
            property(node.parent().map_or("", |parent| parent.tag_name().name()), text, writer);
        }
    }
}

/// The text of XML that need not be well formed.
pub(super) fn without_tags(xml: &str) -> String {
    let texts = xml.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// The structure tree's alternative text, scripts, and the values of fields that are on no page.
fn stray_text(dict: &Dict, writer: &mut Writer) {
    use Technique::{Annotation, Attribute, Metadata};
    for (key, technique) in [("Alt", Attribute), ("ActualText", Attribute), ("JS", Metadata), ("V", Annotation)] {
        if let Some(text) = text_at(dict, key).filter(|text| squashed(text).chars().nth(1).is_some()) {
            writer.note(&text, technique, None);
        }
    }
}
