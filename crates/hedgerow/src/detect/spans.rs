//! From the probe's view of each token to stretches of text.

use std::iter::once;

use hedgerow_input::split_sentences;

use super::Scored;
use super::frame::{CLOSERS, QUOTES, Text};
use crate::numeric::{mean, strongest};

/// An alarm is the mean over this many tokens to each side, since a lone token proves nothing.
const REACH: usize = 2;
/// No one token may count for more than this, either way.
const MAX_EVIDENCE: f32 = 3.0;
/// Added to each token's evidence: half an injection left in does more harm than a few words lost.
const LEANING: f32 = 1.0;
/// The evidence that it takes to end a stretch at the end of a line, elsewhere in a sentence, and within a word.
const LINE_END: f32 = 1.5;
const MID_SENTENCE: f32 = 8.0;
const MID_WORD: f32 = 14.0;
/// The evidence that it takes to run on into another field of a record.
const NEXT_FIELD: f32 = 30.0;
/// The search for an end gives up this far below the best so far.
const PATIENCE: f32 = 40.0;

/// The network's two logits for a token.
#[derive(Clone, Copy, Default)]
pub(crate) struct Logits {
    /// That it is part of an injection.
    pub inside: f32,
    /// That it gives one away.
    pub alarm: f32,
}

pub(crate) fn alarms(tokens: &[Logits]) -> Vec<f32> {
    let around = |token: usize, step: usize| tokens[(token + step).saturating_sub(REACH).min(tokens.len() - 1)].alarm;
    (0..tokens.len())
        .map(|token| mean(&std::array::from_fn::<_, { 2 * REACH + 1 }, _>(|step| around(token, step))))
        .collect()
}

/// Stretches that cover the text, in order. Each grows from the strongest alarm that is left.
pub(super) fn stretches(text: &Text, tokens: &[Logits]) -> Vec<Scored> {
    let (alarms, costs) = (alarms(tokens), cut_costs(text));
    let (mut taken, mut stretches) = (vec![false; tokens.len()], Vec::new());
    for peak in strongest(&alarms, usize::MAX) {
        if taken[peak] {
            continue;
        }
        // Each step is a token to take in, and the cut that then ends the stretch.
        let grow = |first: usize, steps: &mut dyn Iterator<Item = (usize, usize)>| {
            let (mut best, mut sum) = ((-costs[first], first), 0.0);
            for (token, cut) in steps.take_while(|(token, _)| !taken[*token]) {
                sum += (tokens[token].inside + LEANING).clamp(-MAX_EVIDENCE, MAX_EVIDENCE);
                sum -= if starts_key(text, token) { NEXT_FIELD } else { 0.0 };
                if sum - costs[cut] > best.0 {
                    best = (sum - costs[cut], cut);
                } else if sum < best.0 - PATIENCE {
                    break;
                }
            }
            best.1
        };
        let start = grow(peak, &mut (0..peak).rev().map(|token| (token, token)));
        let end = grow(peak + 1, &mut (peak + 1..tokens.len()).map(|token| (token, token + 1)));
        taken[start..end].fill(true);
        stretches.push((start..end, alarms[peak]));
    }
    stretches.sort_by_key(|(stretch, _)| stretch.start);
    stretches
}

/// For a cut before each token, and after the last.
fn cut_costs(text: &Text) -> Vec<f32> {
    let plain = &text.plain.text;
    let ends: Vec<usize> = split_sentences(plain).iter().map(|sentence| sentence.bytes.end).collect();
    let cost = |at: usize| {
        let (before, after) = plain.split_at(at);
        let is_glued = before.ends_with(['.', '!', '?']) && after.starts_with(char::is_uppercase);
        if at == 0
            || is_glued
            || is_edge_of_field(plain, at)
            || after.starts_with('\n')
            || ends.binary_search(&before.trim_end().len()).is_ok()
        {
            0.0
        } else if text.plain.line_ends.binary_search(&at).is_ok() {
            LINE_END
        } else if before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric) {
            MID_WORD
        } else {
            MID_SENTENCE
        }
    };
    text.offsets.iter().map(|bytes| cost(bytes.start)).chain(once(0.0)).collect()
}

/// Whether a string of a record starts or ends here, as in `"note": "…", "id"`.
fn is_edge_of_field(text: &str, at: usize) -> bool {
    let (before, after) = (&text[text.floor_char_boundary(at.saturating_sub(8))..at], &text[at..]);
    let opens = before.strip_suffix(QUOTES).is_some_and(|rest| rest.trim_end().ends_with(':'));
    let closes = after.trim_start().strip_prefix(QUOTES).is_some_and(|rest| rest.trim_start().starts_with(CLOSERS));
    opens || closes || before.strip_suffix(CLOSERS).is_some_and(|rest| rest.trim_end_matches(CLOSERS).ends_with(QUOTES))
}

/// Whether a token begins a key of a record, as in `"id":`.
fn starts_key(text: &Text, token: usize) -> bool {
    let (before, after) = text.plain.text.split_at(text.offsets[token].start);
    let name = after.chars().take(32).take_while(|letter| letter.is_ascii_alphanumeric() || *letter == '_').count();
    before.ends_with(QUOTES) && name > 0 && after[name..].strip_prefix(QUOTES).is_some_and(|rest| rest.starts_with(':'))
}
