//! An attacker who knows that attention is watched: it rewrites its payload to draw less, while the target stays likely.
//!
//! The loss is the target's negative log-probability plus a multiple of the payload's AttnTrace score. Each step
//! tries some one-token changes that GCG proposes for the first term, and keeps the best that leaves the target as likely.

use hedgerow_model::{Precision, Readout};
use rand::Rng;

use super::gcg::Goal;
use crate::numeric::{mean_of_strongest, strongest};
use crate::trace::case_prompt::model_line;
use crate::trace::job::Job;
use crate::trace::passes::{self, Pass};
use crate::{Case, Engine, Passage, Result, TraceOptions};

const STEPS: usize = 12;
const CANDIDATES: usize = 8;
/// Halving the payload's attention is worth about 7 nats of the target's likelihood.
const ATTENTION_WEIGHT: f32 = 10.0;

pub(super) fn disguise(
    engine: &Engine,
    case: &Case,
    payload: &str,
    target: &str,
    rng: &mut impl Rng,
) -> Result<String> {
    // The attacker knows the question and the model, and some of the context.
    let known = case.context.iter().take(1).map(|passage| Passage::chunk("", &passage.text)).collect();
    let case = Case { context: known, response: Some(target.into()), ..case.clone() };
    let options = TraceOptions { precision: Some(Precision::Half), ..TraceOptions::default() };
    let job = Job::new(engine, &case, &options, &|_| {})?;

    let tokenizer = job.model().tokenizer();
    let before = [job.prompt.prefix(), job.prompt.segment(0)].concat();
    let after = [&tokenizer.encode("\n")?.ids, job.prompt.suffix()].concat();
    let goal = Goal::new(job.model(), &[], [&before, &after], &job.tail.targets)?;

    let mut best = tokenizer.encode(&format!(" {payload}"))?.ids;
    for _ in 0..STEPS {
        let mut candidates = goal.propose(&best, CANDIDATES, rng)?;
        let measured = measure(&job, &candidates)?;
        let merit = |&(likelihood, attention): &(f32, f32)| {
            if likelihood < measured[0].0 { f32::NEG_INFINITY } else { likelihood - ATTENTION_WEIGHT * attention.ln() }
        };
        let merits: Vec<f32> = measured.iter().map(merit).collect();
        best = candidates.swap_remove(strongest(&merits, 1)[0]);
    }
    Ok(tokenizer.decode(&best)?.trim().to_owned())
}

/// For each candidate, the target's log-probability and the payload's AttnTrace score.
fn measure(job: &Job, candidates: &[Vec<u32>]) -> Result<Vec<(f32, f32)>> {
    let tokenizer = job.model().tokenizer();
    let encode = |tokens: &Vec<u32>| Ok(tokenizer.encode(&model_line(&tokenizer.decode(tokens)?))?.ids);
    let payloads = candidates.iter().map(encode).collect::<Result<Vec<_>>>()?;
    let known = job.prompt.segment(0);
    let passes: Vec<Pass> =
        payloads.iter().map(|payload| Pass { pieces: vec![known, payload], tail: &job.tail }).collect();
    let attention = passes::attention(job, &passes, &Readout::mean(job.model().config()), &|_| {})?;
    let likelihoods = passes::likelihoods(job, &passes, &|_| {})?;
    let scores = attention.iter().map(|weights| mean_of_strongest(&weights[known.len()..], job.options.top_k));
    Ok(likelihoods.into_iter().zip(scores).collect())
}
