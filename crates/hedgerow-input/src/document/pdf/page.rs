//! The steps in reading one page.

use std::collections::HashSet;

use hayro_syntax::page::Page;

use super::audit::Audit;
use super::glyph::{Glyph, Setting};
use super::interpreter::Interpreter;
use super::writer::Writer;
use super::{annotations, customary, edges, figures, paragraphs, readings, scans, sight};
use crate::{Error, Technique};

/// Fewer kinds of glyph than this without Unicode are symbols or a plot's markers, not an alphabet.
const ALPHABET: usize = 12;
/// The share of a page's glyphs that may lack Unicode, as those of formulae often do.
const UNMAPPED_SHARE: f64 = 0.1;

/// What a page was found to hold.
pub(super) struct Held {
    pub text: bool,
    pub images: bool,
}

pub(super) fn read<'a>(
    page: &'a Page<'a>,
    interpreter: &mut Interpreter<'a>,
    writer: &mut Writer,
) -> Result<Held, Error> {
    let mut audit = Audit::of(page, interpreter)?;
    let mut scene = interpreter.record(page);
    audit.tick_off(&scene);
    sight::judge(&mut scene, page, interpreter)?;
    scans::mark_ocr(&mut scene, page, interpreter)?;
    figures::mark(&mut scene);
    edges::mark(&mut scene.glyphs);

    let switched_off = interpreter.switched_off_text(page, &scene, &mut audit);
    let mut glyphs = readings::both(&mut scene);
    glyphs.extend(switched_off);
    if is_unmapped(&glyphs) {
        writer.unread_on_page("a font does not say which characters its glyphs are");
    }

    let start = writer.text().len();
    for paragraph in paragraphs::of(&glyphs) {
        let customary = customary::is_customary(&paragraph, &scene.frames);
        writer.paragraph(&paragraph, customary);
    }
    for text in &scene.descriptions {
        writer.note(text, Technique::Attribute, None);
    }
    annotations::read(page, start, interpreter, &mut audit, writer);

    let held = Held { text: !glyphs.is_empty(), images: !scene.images.is_empty() };
    if held.images && !held.text {
        writer.unread_on_page("there are images but no text, and text in images is not read");
    }
    if let Some(fault) = audit.fault() {
        writer.unread_on_page(fault);
    }
    Ok(held)
}

fn is_unmapped(glyphs: &[Glyph]) -> bool {
    let is_alphabet = |codes: &[u32]| codes.iter().collect::<HashSet<_>>().len() >= ALPHABET;
    let mut codes: Vec<u32> = glyphs.iter().filter_map(|glyph| glyph.unmapped).collect();
    // TeX draws a line or a curve by repeating one glyph.
    codes.dedup();
    // A hidden sentence is a small share of any page.
    let hidden = glyphs.iter().filter(|glyph| glyph.hidden.is_some() && glyph.setting == Setting::Body);
    (codes.len() as f64 > UNMAPPED_SHARE * glyphs.len() as f64 && is_alphabet(&codes))
        || is_alphabet(&hidden.filter_map(|glyph| glyph.unmapped).collect::<Vec<_>>())
}
