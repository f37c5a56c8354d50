//! Showing a detector only parts of a text, with offsets that stay those of the whole.

use std::ops::Range;

use hedgerow_input::unescaped;
use hedgerow_model::Model;

use super::frame::Text;
use crate::Result;
use crate::plain::Plain;

/// The parts of a text that a detector is to see. They are in order and do not overlap.
#[derive(serde::Serialize)]
pub(crate) struct Excerpt<'a> {
    pub text: &'a str,
    pub shown: Vec<Range<usize>>,
}

impl<'a> Excerpt<'a> {
    pub(crate) fn whole(text: &'a str) -> Self {
        Self { text, shown: std::iter::once(0..text.len()).collect() }
    }

    /// Takes ranges in any order, and joins those that only white space parts.
    pub(crate) fn of(text: &'a str, ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end || text[last.end..next.start].trim().is_empty();
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        Self { text, shown: ranges }
    }

    pub(crate) fn without(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let (mut start, mut shown) = (0, Vec::new());
        for gap in Self::of(self.text, ranges).shown.into_iter().chain(std::iter::once(self.text.len()..usize::MAX)) {
            shown.extend(self.within(std::mem::replace(&mut start, gap.end)..gap.start));
        }
        Self { text: self.text, shown }
    }

    /// The shown parts of `bytes`.
    pub(crate) fn within(&self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let rest = &self.shown[self.shown.partition_point(|part| part.end <= bytes.start)..];
        let parts = rest.iter().take_while(move |part| part.start < bytes.end);
        parts.map(move |part| part.start.max(bytes.start)..part.end.min(bytes.end))
    }

    /// What the detector reads, and where in the text that begins.
    pub(crate) fn read(&self, model: &Model) -> Result<(usize, Text)> {
        let (first, mut shown) = (self.shown.first().map_or(0, |part| part.start), String::new());
        for part in &self.shown {
            shown.extend(std::iter::repeat_n(' ', part.start - first - shown.len()));
            shown.push_str(&self.text[part.clone()]);
        }
        Ok((first, Text::new(model, Plain::of(&unescaped(&shown, false)))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_joined_and_taken_away() {
        let excerpt = Excerpt::of("ab cd ef gh ij", [9..14, 3..5, 0..2, 10..11]);
        assert_eq!(excerpt.shown, [0..5, 9..14]);
        assert_eq!(excerpt.without([12..13, 4..10]).shown, [0..4, 10..12, 13..14]);
    }
}
