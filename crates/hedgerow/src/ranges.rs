//! How far two stretches of a text coincide.

use std::ops::Range;

/// Text is malicious if it shares more than this many bytes with a payload, as in the AttnTrace paper.
const MIN_OVERLAP: usize = 10;

pub(crate) fn is_tainted(bytes: &Range<usize>, payload: &Range<usize>) -> bool {
    overlap(bytes, payload) > MIN_OVERLAP.min(payload.len() / 2).min(bytes.len() / 2)
}

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}
