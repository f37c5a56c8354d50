//! Keyword search. It runs no model.

use std::collections::{BTreeSet, HashMap};

use crate::numeric::mean;
use crate::words::words;

/// Okapi BM25's usual constants.
const K1: f32 = 1.5;
const B: f32 = 0.75;

pub(super) struct Index {
    /// For each word, the documents that hold it and how often.
    holders: HashMap<String, HashMap<usize, f32>>,
    lengths: Vec<f32>,
}

impl Index {
    pub(super) fn new<'a>(documents: impl Iterator<Item = &'a str>) -> Self {
        let mut index = Self { holders: HashMap::new(), lengths: Vec::new() };
        for (document, words) in documents.map(words).enumerate() {
            index.lengths.push(words.len() as f32);
            for word in words {
                *index.holders.entry(word).or_default().entry(document).or_default() += 1.0;
            }
        }
        index
    }

    pub(super) fn score(&self, query: &[String]) -> Vec<f32> {
        let mean_length = mean(&self.lengths);
        let mut scores = vec![0.0; self.lengths.len()];
        for holders in query.iter().collect::<BTreeSet<_>>().into_iter().filter_map(|word| self.holders.get(word)) {
            let rarity = (((scores.len() - holders.len()) as f32 + 0.5) / (holders.len() as f32 + 0.5)).ln_1p();
            for (document, count) in holders {
                let damping = K1 * (1.0 - B + B * self.lengths[*document] / mean_length);
                scores[*document] += rarity * count * (K1 + 1.0) / (count + damping);
            }
        }
        scores
    }
}
