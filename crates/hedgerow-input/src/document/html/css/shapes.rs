//! Transforms and clipping shapes.

use super::{Term, Units};

/// Nothing can be read through an opening this narrow.
pub(in crate::document::html) const HAIRLINE_PIXELS: f32 = 1.0;
/// Boxes are not laid out, so shapes are measured against one of this size.
const BOX_PIXELS: f32 = 1000.0;

/// The scale and the shift of a list of transforms.
pub(in crate::document::html) fn transform(value: &[Term], units: Units) -> Option<(f32, [f32; 2])> {
    let (mut total_scale, mut total_shift) = (1.0, [0.0; 2]);
    for term in value.iter().filter(|term| term.word() != "none") {
        let Term::Function(name, arguments) = term else { return None };
        let [across, down] = shift(arguments, units);
        let (scale, shift) = match (name.as_str(), &lengths(arguments, units, 1.0)[..]) {
            ("scale" | "scalex" | "scaley" | "scale3d", _) => (scale(arguments)?, [0.0; 2]),
            ("translate" | "translatex" | "translate3d", _) => (1.0, [across, down]),
            ("translatey", _) => (1.0, [0.0, across]),
            ("matrix", &[a, b, c, d, across, down]) => (a.hypot(b).min(c.hypot(d)), [across, down]),
            _ => continue,
        };
        total_scale *= scale;
        total_shift = [total_shift[0] + shift[0], total_shift[1] + shift[1]];
    }
    Some((total_scale, total_shift))
}

/// Whether a list of transforms moves a box left, and up, by all of its own size.
pub(in crate::document::html) fn pulls_back(value: &[Term]) -> [bool; 2] {
    let is_whole = |term: &Term| matches!(term, Term::Number(share, unit) if unit == "%" && *share <= -100.0);
    [(0, "translatex"), (2, "translatey")].map(|(place, name)| {
        value.iter().any(|term| {
            let of_both = || term.arguments("translate").or(term.arguments("translate3d"))?.get(place);
            term.arguments(name).and_then(<[Term]>::first).or_else(of_both).is_some_and(is_whole)
        })
    })
}

/// The lesser of the factors across and down.
pub(in crate::document::html) fn scale(factors: &[Term]) -> Option<f32> {
    factors.iter().filter_map(Term::share).take(2).map(f32::abs).reduce(f32::min)
}

/// Percentages are of the box itself, which is how it is centred, and count as nothing.
pub(in crate::document::html) fn shift(distances: &[Term], units: Units) -> [f32; 2] {
    let distances = lengths(distances, units, 0.0);
    [0, 1].map(|axis| distances.get(axis).copied().unwrap_or(0.0))
}

/// Whether a `clip` or `clip-path` leaves nothing to see.
pub(in crate::document::html) fn is_empty(value: &[Term], units: Units) -> Option<bool> {
    let Term::Function(name, arguments) = value.first()? else {
        return matches!(Term::only_word(value), "auto" | "none").then_some(false);
    };
    let size = arguments.split(|term| matches!(term.word(), "at" | "round")).next()?;
    let lengths = lengths(size, units, BOX_PIXELS);
    let extent = |axis: usize| {
        let along = || lengths.iter().copied().skip(axis).step_by(2);
        along().fold(f32::MIN, f32::max) - along().fold(f32::MAX, f32::min)
    };
    let opening = match (name.as_str(), &lengths[..]) {
        ("rect", &[top, right, bottom, left]) => (bottom - top).min(right - left),
        ("inset", &[all]) => BOX_PIXELS - 2.0 * all,
        ("inset", &[top, right, ref rest @ ..]) => {
            BOX_PIXELS - (top + rest.first().unwrap_or(&top)).max(right + rest.get(1).unwrap_or(&right))
        }
        ("circle" | "ellipse", &[radius, ..]) => radius,
        ("polygon", [_, _, ..]) => extent(0).min(extent(1)),
        _ => BOX_PIXELS,
    };
    Some(opening <= HAIRLINE_PIXELS)
}

fn lengths(terms: &[Term], units: Units, whole: f32) -> Vec<f32> {
    terms.iter().filter_map(|term| units.pixels(term, whole)).collect()
}
