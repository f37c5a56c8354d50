//! AttnTrace and direct average attention: run rounds in full, and read what the response attends to.

use hedgerow_model::Readout;

use super::Highlight;
use super::job::{Job, Scores};
use super::passes::{self, Pass};
use super::rounds::{self, Round};
use crate::Result;
use crate::numeric::{mean, mean_of_strongest, strongest};

/// Scores each segment by the mean of its `top_k` largest token weights, averaged over the rounds that hold it.
pub(super) fn score(job: &Job, drawn: &[Round], top_k: usize) -> Result<Scores> {
    let tokens = |segment: usize| job.prompt.segment(segment).len();
    let rounds: Vec<Round> = drawn.iter().flat_map(|round| rounds::fit(round, tokens, job.room)).collect();
    let passes: Vec<Pass> = rounds.iter().map(|round| Pass { pieces: job.pieces(round), tail: &job.tail }).collect();
    let weights = passes::attention(job, &passes, &Readout::mean(job.model().config()), &|share| job.report(share))?;

    let mut draws = vec![Vec::new(); job.segments.len()];
    let mut totals: Vec<Vec<f32>> = (0..job.segments.len()).map(|segment| vec![0.0; tokens(segment)]).collect();
    for (round, weights) in rounds.iter().zip(&weights) {
        let mut rest = &weights[..];
        for &segment in round {
            let weights;
            (weights, rest) = rest.split_at(tokens(segment));
            draws[segment].push(mean_of_strongest(weights, top_k));
            totals[segment].iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
        }
    }

    let note = (rounds.len() > drawn.len()).then(|| {
        format!(
            "The context is too long for the model's window of {} tokens, so it was run in {} passes and not {}. \
             Every segment was scored.",
            job.model().config().window,
            rounds.len(),
            drawn.len(),
        )
    });
    Ok(Scores {
        segments: draws.iter().map(|draws| mean(draws)).collect(),
        highlights: totals.iter().enumerate().map(|(segment, totals)| strongest_tokens(job, segment, totals)).collect(),
        notes: note.into_iter().collect(),
        ..Scores::default()
    })
}

/// In order, with neighbours joined.
fn strongest_tokens(job: &Job, segment: usize, weights: &[f32]) -> Vec<Highlight> {
    let (chars, offset) = (job.prompt.token_chars(segment, job.text(segment)), job.segments[segment].chars.start);
    let mut tokens = strongest(weights, job.options.top_k);
    tokens.sort_unstable();
    let mut highlights: Vec<Highlight> = Vec::new();
    for token in tokens.into_iter().filter(|token| !chars[*token].is_empty()) {
        let (start, end) = (offset + chars[token].start, offset + chars[token].end);
        match highlights.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end),
            _ => highlights.push(Highlight { start, end }),
        }
    }
    highlights
}
