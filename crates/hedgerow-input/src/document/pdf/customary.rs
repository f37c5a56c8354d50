//! The unseen text that ordinary PDFs have.

use super::figures::Frames;
use super::glyph::Setting;
use super::paragraphs::Paragraph;
use super::strings::letters;
use crate::Technique;
use crate::document::prose::{has_grammar, holds_sentence};

/// The most letters in a line of a label.
const LABEL: usize = 30;
/// Fewer letters than this are an icon's name or a ligature.
const NAME: usize = 16;
const NAME_WORDS: usize = 2;
/// Figures are shrunk until their sentences are this many points, and their labels `SMALLEST_LABEL`.
const SMALLEST_SENTENCE: f64 = 1.8;
const SMALLEST_LABEL: f64 = 1.0;

pub(super) fn is_customary(paragraph: &Paragraph, frames: &Frames) -> bool {
    let Some(technique) = paragraph.hidden else { return false };
    let lines = || paragraph.lines.iter();
    // A sentence can be set in lines as short as labels.
    let text = lines().map(|line| line.text.as_str()).collect::<Vec<_>>().join(" ");
    let are_labels = lines().all(|line| line.longest_piece <= LABEL) && !has_grammar(&text) && !holds_sentence(&text);
    let size = lines().map(|line| line.size).fold(f64::INFINITY, f64::min);
    match (paragraph.setting, technique) {
        (_, Technique::Layer) | (Setting::ChangedNumber, _) => false,
        (Setting::Scan | Setting::Annotation, _) => true,
        (Setting::Overflow, _) => !lines().any(|line| holds_sentence(&line.text)),
        (_, Technique::Remapped) if lines().all(|line| is_in_shaped_script(&line.text)) => true,
        (_, Technique::Remapped) => {
            text.split_whitespace().filter(|word| letters_outside_commands(word) > 1).count() <= NAME_WORDS
                && lines().map(|line| letters_outside_commands(&line.text)).sum::<usize>() < NAME
        }
        // Cropping a figure, or patching it with a box, leaves its text behind.
        (Setting::Figure, Technique::Clipped | Technique::OffPage | Technique::Covered) => true,
        (Setting::Figure, Technique::Size) => are_labels || size >= SMALLEST_SENTENCE || is_latexit(&text),
        (Setting::Figure, _) => are_labels,
        (Setting::Body, Technique::Size) => {
            are_labels && size >= SMALLEST_LABEL && lines().all(|line| frames.is_amid_marks(line.area.center()))
        }
        (Setting::Body, _) => false,
    }
}

/// Indic and South-East Asian scripts draw their letters joined and in another order, so their text is always remapped.
fn is_in_shaped_script(text: &str) -> bool {
    let mut letters = text.chars().filter(|letter| letter.is_alphabetic());
    letters.all(|letter| matches!(letter, '\u{900}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'))
}

/// Packages for accessibility give a formula its TeX source as text.
fn letters_outside_commands(text: &str) -> usize {
    let mut parts = text.split('\\');
    let first = parts.next().map_or(0, letters);
    let words = parts.flat_map(|part| part.split(|it: char| !it.is_alphabetic()).skip(1));
    // A letter on its own is a variable.
    first + words.map(letters).filter(|&letters| letters > 1).sum::<usize>()
}

/// LaTeXiT leaves the source of each formula in the figure, in Base64 and too small to see.
fn is_latexit(text: &str) -> bool {
    let plain_words = text.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic)).count();
    text.contains("<latexit") && plain_words < 3
}
