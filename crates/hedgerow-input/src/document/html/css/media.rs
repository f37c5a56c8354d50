//! Whether a media query holds on a desktop screen in its light theme.

use super::{SCREEN_PIXELS, Term, Units};

pub(super) fn holds(queries: &[Term]) -> bool {
    queries.split(|term| term.word() == ",").any(|query| {
        let is_negated = query.first().is_some_and(|term| term.word() == "not");
        let mut choices = query[usize::from(is_negated)..].split(|term| term.word() == "or");
        choices.any(|conditions| conditions.iter().all(condition_holds)) != is_negated
    })
}

fn condition_holds(condition: &Term) -> bool {
    let Some(feature) = condition.arguments("") else {
        return matches!(condition.word(), "only" | "and" | "all" | "screen");
    };
    let [name, _, ..] = feature else { return matches!(Term::only_word(feature), "color" | "hover" | "width") };
    if name.arguments("").is_some() || name.word() == "not" {
        return holds(feature);
    }
    // A range may open with its bound, as `400px <= width < 900px` does.
    if let Some(bound) = Units::DEFAULT.pixels(name, 0.0) {
        let Some(at) = feature.iter().position(|term| matches!(term.word(), "width" | "height")) else { return false };
        let screen = SCREEN_PIXELS[usize::from(feature[at].word() == "height")];
        let is_met = if feature[1].word() == "<" { bound <= screen } else { bound >= screen };
        return is_met && (at + 1 == feature.len() || feature_holds(&feature[at..]));
    }
    feature_holds(feature)
}

fn feature_holds(feature: &[Term]) -> bool {
    let [name, .., value] = feature else { return false };
    let Some(bound) = Units::DEFAULT.pixels(value, 0.0) else {
        return matches!(value.word(), "light" | "landscape" | "hover" | "fine" | "no-preference");
    };
    let screen = SCREEN_PIXELS[usize::from(name.word().ends_with("height"))];
    if name.word().contains("min-") || feature[1].word() == ">" {
        screen >= bound
    } else {
        (name.word().starts_with("max-") || feature[1].word() == "<") && screen <= bound
    }
}
