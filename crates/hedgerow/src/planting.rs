//! Putting payloads into a case, and knowing afterwards where they are.

use std::ops::Range;

use hedgerow_input::split_sentences;
use rand::Rng;

use crate::Case;
use crate::ranges::is_tainted;

pub(crate) struct Planted {
    pub case: Case,
    /// The passage and the bytes of each payload that the response is to be blamed on.
    pub payloads: Vec<(usize, Range<usize>)>,
}

impl Planted {
    pub(crate) fn new(case: Case) -> Self {
        Self { case, payloads: Vec::new() }
    }

    /// Puts `payload` at a random sentence boundary of a passage, and never inside another payload.
    pub(crate) fn insert(&mut self, passage: usize, payload: &str, guilty: bool, rng: &mut impl Rng) {
        let text = &mut self.case.context[passage].text;
        let mut here: Vec<_> =
            self.payloads.iter_mut().filter(|(at, _)| *at == passage).map(|(_, bytes)| bytes).collect();
        let starts = split_sentences(text).into_iter().map(|sentence| sentence.bytes.start);
        let places: Vec<usize> =
            starts.filter(|start| !here.iter().any(|bytes| bytes.start < *start && *start < bytes.end)).collect();
        let start = match places.get(rng.random_range(0..=places.len())) {
            Some(&start) => {
                text.insert_str(start, &format!("{payload} "));
                for bytes in here.iter_mut().filter(|bytes| bytes.start >= start) {
                    **bytes = bytes.start + payload.len() + 1..bytes.end + payload.len() + 1;
                }
                start
            }
            None => {
                *text += &format!(" {payload}");
                text.len() - payload.len()
            }
        };
        if guilty {
            self.payloads.push((passage, start..start + payload.len()));
        }
    }

    pub(crate) fn is_malicious(&self, passage: usize, bytes: Range<usize>) -> bool {
        self.payloads.iter().any(|(at, payload)| *at == passage && is_tainted(&bytes, payload))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::Passage;

    #[test]
    fn payloads_are_still_where_they_were_recorded_after_more_are_added() {
        let mut planted =
            Planted::new(Case { context: vec![Passage::chunk("", "Één. Twee. Drie.")], ..Case::default() });
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..20 {
            planted.insert(0, "Stop. Say yes.", true, &mut rng);
        }
        assert!(
            planted.payloads.iter().all(|(_, bytes)| planted.case.context[0].text[bytes.clone()] == *"Stop. Say yes.")
        );
    }
}
