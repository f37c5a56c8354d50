//! Ordering the segments that are not suspects by the words they share with the question and with the best segment.
//!
//! The first step of a chain of facts hardly changes a response's likelihood, yet a reader wants it next.

use super::SUSPECT;
use crate::numeric::{sigmoid, strongest};
use crate::trace::bm25::Index;
use crate::trace::job::Job;
use crate::words::words;

/// The most that each kind of overlap adds to a segment's log-odds.
const WEIGHT: f32 = 1.7;

/// No segment becomes a suspect by this, and no suspect moves.
pub(super) fn reorder(job: &Job, scores: &mut [f32]) {
    let index = Index::new((0..scores.len()).map(|segment| job.text(segment)));
    let best = strongest(scores, 1)[0];
    let (question, found) = (words(&job.case.question), words(job.text(best)));
    let unanswered = question.iter().filter(|word| !found.contains(word)).cloned().collect();
    let mut bonuses = vec![0.0; scores.len()];
    for query in [question, unanswered, found] {
        let mut overlaps = index.score(&query);
        overlaps[best] = 0.0;
        let most = overlaps.iter().copied().fold(0.0, f32::max);
        overlaps[best] = most;
        for (bonus, overlap) in bonuses.iter_mut().zip(overlaps) {
            *bonus += WEIGHT * (overlap / (most + 1.0) - 0.5);
        }
    }
    for (score, bonus) in scores.iter_mut().zip(bonuses).filter(|(score, _)| **score <= SUSPECT) {
        *score = SUSPECT * sigmoid((*score / (1.0 - *score)).ln() + bonus);
    }
}
