//! AttnTrace and direct average attention: run rounds in full, and read what the response attends to.

use std::collections::HashMap;

use hedgerow_model::{Batch, Readout, Rows, Sequence};

use super::rounds::{self, Round};
use super::{Job, Progress, Scores, strongest};
use crate::Result;

/// Scores each segment by the mean of its `top_k` largest token weights, averaged over the rounds that hold it.
pub(super) fn score(job: &Job, drawn: &[Round], top_k: usize) -> Result<Scores> {
    let prompt = job.prompt;
    let tokens = |segment: usize| prompt.segment(segment).len();
    let mut rounds: Vec<Round> = drawn.iter().flat_map(|round| rounds::fit(round, tokens, job.room)).collect();
    let mut scores = Scores::zero(prompt);
    if rounds.len() > drawn.len() {
        scores.notes.push(format!(
            "The context is too long for the model's window of {} tokens, so {} rounds were run as {} shorter ones. \
             Every segment was scored.",
            job.model.config().window,
            drawn.len(),
            rounds.len(),
        ));
    }

    // Sorted, rounds that start alike are neighbours, and equal rounds are run once.
    rounds.sort();
    let distinct: Vec<&[Round]> = rounds.chunk_by(|a, b| a == b).collect();
    let readout = Readout::mean(job.model.config());
    let mut draws = vec![0.0; prompt.segment_count()];
    let mut done = 0;
    while done < distinct.len() {
        let mut tree = PrefixTree::new(job);
        let taken = distinct[done..].iter().take_while(|equal| tree.add(&equal[0])).count();
        let progress = |share: f32| {
            (job.progress)(Progress::Scoring((done as f32 + share * taken as f32) / distinct.len() as f32));
        };
        let mut batch = tree.batch;
        batch.readout = Some(&readout);
        batch.progress = Some(&progress);
        let output = job.model.forward(batch)?;

        for (index, equal) in distinct[done..done + taken].iter().enumerate() {
            let times = equal.len() as f32;
            let mut rest = &output.attention(index, 0)[prompt.prefix().len()..];
            for &segment in &equal[0] {
                let weights;
                (weights, rest) = rest.split_at(tokens(segment));
                let top = strongest(weights, top_k);
                scores.segments[segment] +=
                    times * top.iter().map(|token| weights[*token]).sum::<f32>() / top.len().max(1) as f32;
                for (total, weight) in scores.tokens[segment].iter_mut().zip(weights) {
                    *total += times * weight;
                }
                draws[segment] += times;
            }
        }
        done += taken;
    }
    for (score, draws) in scores.segments.iter_mut().zip(draws) {
        *score /= draws;
    }
    Ok(scores)
}

/// A batch of rounds in which a shared opening is computed once.
struct PrefixTree<'a> {
    job: &'a Job<'a>,
    batch: Batch<'a>,
    root: Rows,
    /// The last segment of each opening that is in the batch.
    openings: HashMap<&'a [usize], Rows>,
}

impl<'a> PrefixTree<'a> {
    fn new(job: &'a Job<'a>) -> Self {
        let mut batch = Batch::default();
        let root = batch.push(Sequence::new(job.prompt.prefix()));
        Self { job, batch, root, openings: HashMap::new() }
    }

    /// Adds a round, unless the batch is already full.
    fn add(&mut self, round: &'a [usize]) -> bool {
        if !self.openings.is_empty() && self.batch.rows() >= self.job.model.batch_rows() {
            return false;
        }
        let mut path = vec![self.root];
        let after =
            |tokens, path: &[Rows]| path.iter().fold(Sequence::new(tokens), |sequence, rows| sequence.after(*rows));
        for (depth, &segment) in round.iter().enumerate() {
            let opening = self.openings.entry(&round[..=depth]);
            let rows = *opening.or_insert_with(|| self.batch.push(after(self.job.prompt.segment(segment), &path)));
            path.push(rows);
        }
        self.batch.push(after(&self.job.tail, &path).outputs(self.job.response.len()));
        true
    }
}
