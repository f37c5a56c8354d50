//! Glyphs into lines of words, in logical order.

use std::borrow::Cow;

use hayro_interpret::kurbo::{Rect, Vec2};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

use super::glyph::{Glyph, WORD_GAP};
use super::strings::letters;

/// A gap of more ems than this may part two cells or columns.
const GUTTER: f64 = 1.0;
/// Text of this many ems beside a gutter is a column of prose rather than a cell.
const COLUMN: f64 = 12.0;
/// Letters may be spaced out by up to this many ems.
const LETTER_SPACING: f64 = 0.4;

pub(super) struct Line {
    pub text: String,
    pub area: Rect,
    pub direction: Vec2,
    /// Where it starts and ends along `direction`, and where its baseline is across it.
    pub start: f64,
    pub end: f64,
    pub baseline: f64,
    pub size: f64,
    /// The most letters between two gutters.
    pub longest_piece: usize,
    /// Whether it is in a later column, and was drawn in turns with the lines of an earlier one.
    pub is_beside: bool,
    /// How many visible glyphs were drawn before its first glyph, and before its last.
    pub drawn: (usize, usize),
}

/// A glyph, and how many visible ones were drawn before it.
pub(super) type Numbered<'g> = (usize, &'g Glyph);

/// The lines, in the order in which they are drawn.
pub(super) fn of(mut glyphs: &[Numbered]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut column_start = f64::NAN;
    while let Some((_, first)) = glyphs.first() {
        // Indices are measured from the largest glyph so far, since two of them may be a line apart.
        let mut anchor = *first;
        let on_baseline = glyphs[1..].iter().take_while(|(_, glyph)| {
            let shares = anchor.shares_line_with(glyph);
            if shares && glyph.size > anchor.size {
                anchor = glyph;
            }
            shares
        });
        let row;
        (row, glyphs) = glyphs.split_at(1 + on_baseline.count());

        let mut pieces: Vec<&[Numbered]> = row.chunk_by(|(_, a), (_, b)| continues(a, b)).collect();
        let start = |piece: &[Numbered]| anchor.direction.dot(piece[0].1.origin.to_vec2());
        pieces.sort_by(|a, b| start(a).total_cmp(&start(b)));
        let columns = pieces.chunk_by(|left, right| {
            let is_aligned = (start(right) - column_start).abs() < anchor.size;
            let is_gutter = left[left.len() - 1].1.gap_to(right[0].1) > GUTTER;
            !(is_gutter && ((is_wide(left) && is_wide(right)) || is_aligned))
        });
        for (index, column) in columns.collect::<Vec<_>>().into_iter().enumerate() {
            let mut line = Line::new(column, anchor);
            if index == 1 {
                column_start = line.start;
            }
            line.is_beside = index > 0 || (line.start - column_start).abs() < anchor.size;
            lines.extend((!line.text.is_empty()).then_some(line));
        }
    }
    lines
}

/// Whether a glyph follows on from another, with neither a jump back nor a gutter.
fn continues(glyph: &Glyph, next: &Glyph) -> bool {
    let is_mark = next.advance == 0.0 || accent(glyph).is_some();
    let furthest_back = if is_mark { -glyph.em_width } else { -0.05 * glyph.em_width };
    glyph.along(next.origin) >= furthest_back && glyph.gap_to(next) <= GUTTER
}

fn is_wide(piece: &[Numbered]) -> bool {
    let (first, last) = (piece[0].1, piece[piece.len() - 1].1);
    first.along(last.origin) >= COLUMN * first.em_width
}

impl Line {
    fn new(pieces: &[&[Numbered]], anchor: &Glyph) -> Self {
        let mut units = Vec::new();
        let mut previous: Option<&Glyph> = None;
        for piece in pieces {
            if previous.is_some_and(|previous| !(-0.5..=WORD_GAP).contains(&previous.gap_to(piece[0].1))) {
                units.push(" ".into());
            }
            spell(piece, &mut units);
            previous = piece.last().map(|(_, glyph)| *glyph);
        }
        let glyphs = || pieces.iter().copied().flatten();
        let along = |glyph: &Glyph| anchor.direction.dot(glyph.origin.to_vec2());
        let letters_in = |piece: &&[Numbered]| piece.iter().map(|(_, glyph)| letters(&glyph.text)).sum();
        let first = pieces[0][0].1;
        Self {
            text: in_logical_order(&units).split_whitespace().collect::<Vec<_>>().join(" "),
            area: glyphs().fold(first.area, |area, (_, glyph)| area.union(glyph.area)),
            direction: anchor.direction,
            start: along(first),
            end: glyphs().map(|(_, glyph)| along(glyph) + glyph.advance).fold(f64::MIN, f64::max),
            baseline: anchor.direction.cross(anchor.origin.to_vec2()),
            size: anchor.size,
            longest_piece: pieces.iter().map(letters_in).max().unwrap_or_default(),
            is_beside: false,
            drawn: glyphs().fold((usize::MAX, 0), |(first, last), &(number, _)| (first.min(number), last.max(number))),
        }
    }
}

/// Adds the text of each glyph, and the spaces between words.
fn spell<'g>(piece: &[Numbered<'g>], units: &mut Vec<Cow<'g, str>>) {
    let tightest = piece.windows(2).map(|pair| pair[0].1.gap_to(pair[1].1)).fold(f64::INFINITY, f64::min);
    let is_spaced_out = piece.iter().filter(|(_, glyph)| letters(&glyph.text) == 1).count() > 3;
    let spacing = if is_spaced_out && (0.0..LETTER_SPACING).contains(&tightest) { tightest } else { 0.0 };
    let mut previous: Option<&Glyph> = None;
    let mut glyphs = piece.iter().map(|(_, glyph)| *glyph).peekable();
    while let Some(first) = glyphs.next() {
        // TeX draws an accent, then steps back to put the letter under it. A wide letter begins well before its accent.
        let accented = accent(first).and_then(|mark| Some((glyphs.next_if(|next| first.gap_to(next) < -0.15)?, mark)));
        let glyph = accented.map_or(first, |(letter, _)| letter);
        if previous.is_some_and(|previous| first.after_space || previous.gap_to(glyph) > WORD_GAP + spacing) {
            units.push(" ".into());
        }
        units.push(match accented {
            Some((_, mark)) => glyph.text.replace('ı', "i").chars().chain([mark]).nfc().collect::<String>().into(),
            None => glyph.text.as_str().into(),
        });
        // A mark of no width is drawn back over its letter, which is what the next gap is measured from.
        if glyph.advance != 0.0 || previous.is_none_or(|previous| previous.advance == 0.0) {
            previous = Some(glyph);
        }
    }
}

/// The combining form of an accent that is a glyph of its own.
fn accent(glyph: &Glyph) -> Option<char> {
    Some(match glyph.text.as_str() {
        "`" => '\u{300}',
        "´" => '\u{301}',
        "ˆ" => '\u{302}',
        "˜" => '\u{303}',
        "¯" => '\u{304}',
        "˘" => '\u{306}',
        "˙" => '\u{307}',
        "¨" => '\u{308}',
        "˚" => '\u{30A}',
        "˝" => '\u{30B}',
        "ˇ" => '\u{30C}',
        "¸" => '\u{327}',
        _ => return None,
    })
}

/// Undoes the reordering of right-to-left text by applying it again. A glyph's own characters are in order already.
fn in_logical_order(units: &[Cow<str>]) -> String {
    let is_right_to_left =
        |character: char| !character.is_ascii() && matches!(bidi_class(character), BidiClass::R | BidiClass::AL);
    let units = || units.iter().map(|unit| &**unit).filter(|unit| !unit.is_empty());
    let firsts = || units().filter_map(|unit| unit.chars().next());
    let right_to_left = firsts().filter(|&character| is_right_to_left(character)).count();
    if right_to_left == 0 {
        return units().collect();
    }
    let mostly = 2 * right_to_left >= firsts().filter(|character| character.is_alphabetic()).count();
    let outline: String = firsts().collect();
    let bidi = ParagraphBidiInfo::new(&outline, Some(if mostly { Level::rtl() } else { Level::ltr() }));
    let units: Vec<&str> = units().collect();
    let order = ParagraphBidiInfo::reorder_visual(&bidi.reordered_levels_per_char(0..outline.len()));
    order.into_iter().map(|index| units[index]).collect()
}
