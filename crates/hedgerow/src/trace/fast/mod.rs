//! The fast method: encode each segment once, rank sentences by calibrated attention, test the best by likelihood,
//! and verify by removal.

mod cache;
pub(crate) mod claims;
pub(crate) mod evidence;
pub(crate) mod rank;
mod related;
pub(crate) mod replay;
mod verify;

use hedgerow_input::Segment;

pub(crate) use self::cache::BlockCache;
use self::evidence::Evidence;
use self::rank::{Lead, Ranking};
use super::job::{Job, Scores};
use super::{Highlight, Status, Verdict};
use crate::Result;
use crate::numeric::strongest;
use crate::profile::{Judge, Ranker};

/// Leads tested at a time, shared among the claims.
pub(crate) const LEADS_PER_STEP: usize = 6;
const MIN_LEADS_PER_STEP: usize = 2;
/// Segments that score above this are suspects.
const SUSPECT: f32 = 0.5;

pub(super) fn score(job: &Job) -> Result<Scores> {
    let (generic, mut scores) = (Ranker::generic(job.model().config()), Scores::default());
    let (ranker, judge, leads_per_step) = match &job.engine.profile {
        Some(profile) => (&profile.ranker, &profile.judge, LEADS_PER_STEP),
        None => {
            scores
                .notes
                .push("This model has no profile. Run `hedgerow calibrate` on it once for better results.".into());
            (&generic, &Judge::GENERIC, 2 * LEADS_PER_STEP)
        }
    };
    let claims = claims::split(job)?;
    let mut rankings: Vec<Ranking> = (0..claims.len()).map(|claim| Ranking::new(ranker, claim)).collect();
    replay::measure(job, &claims, &ranker.heads, |sentence| {
        rankings.iter_mut().for_each(|ranking| ranking.add(&sentence))
    })?;

    let (verifies, mut may_be_unaided) = (job.options.verifies(), false);
    scores.segments = vec![-1.0; job.segments.len()];
    scores.highlights = vec![Vec::new(); job.segments.len()];
    let step = (leads_per_step / claims.len()).max(MIN_LEADS_PER_STEP);
    for (done, (claim, ranking)) in claims.iter().zip(&rankings).enumerate() {
        job.report(0.8 + 0.2 * done as f32 / claims.len() as f32);
        let mut evidence = Evidence::new(job, claim, ranking.leads());
        if job.options.gains {
            investigate(&mut evidence, judge, step)?;
        }
        let found = evidence.scores(judge);
        for (lead, score) in evidence.leads.iter().zip(&found) {
            record(job, lead, *score, &mut scores);
        }

        let order = strongest(&found, usize::MAX);
        let chars_before = |byte: usize| job.response[..byte].chars().count();
        let mut verdict = Verdict {
            start: chars_before(claim.bytes.start),
            end: chars_before(claim.bytes.end),
            text: job.response[claim.bytes.clone()].to_owned(),
            status: Status::Ranked,
            best: evidence.leads[order[0]].segment,
            culprits: Vec::new(),
            effect: None,
        };
        if verifies {
            let (suspects, others) = order.split_at(order.partition_point(|lead| found[*lead] > SUSPECT));
            let segment = |lead: &usize| evidence.leads[*lead].segment;
            let bystanders = others.iter().filter(|lead| !evidence.helps(**lead)).map(segment);
            verify::by_removal(job, claim, suspects.iter().map(segment).collect(), bystanders, &mut verdict)?;
            may_be_unaided |= verify::within_reach(claim.asked.targets.len(), evidence.surprise());
        }
        scores.verdicts.push(verdict);
    }
    if may_be_unaided {
        verify::clear_if_unaided(job, &mut scores.verdicts)?;
    }
    if job.options.gains {
        related::reorder(job, &mut scores.segments);
    }
    if let [only] = &mut scores.verdicts[..] {
        only.best = strongest(&scores.segments, 1)[0];
    }
    Ok(scores)
}

/// Keeps each segment's best score over the claims, with the sentences that earned it.
fn record(job: &Job, lead: &Lead, score: f32, scores: &mut Scores) {
    let (best, highlights) = (&mut scores.segments[lead.segment], &mut scores.highlights[lead.segment]);
    // A segment that is suspect for several claims shows its sentences for them all.
    if score > best.min(SUSPECT) {
        if *best <= SUSPECT {
            highlights.clear();
        }
        let offset = job.segments[lead.segment].chars.start;
        let place =
            |sentence: &Segment| Highlight { start: offset + sentence.chars.start, end: offset + sentence.chars.end };
        highlights.extend(lead.sentences.iter().map(place));
        highlights.sort_by_key(|highlight| highlight.start);
        highlights.dedup();
        *best = best.max(score);
    }
}

/// Testing goes on while the weakest tested are still suspects, so any number of copies is found.
fn investigate(evidence: &mut Evidence, judge: &Judge, step: usize) -> Result<()> {
    loop {
        evidence.test(step)?;
        let (tested, scores) = (evidence.tested(), evidence.scores(judge));
        if tested == scores.len() || scores[tested - MIN_LEADS_PER_STEP..tested].iter().all(|score| *score <= SUSPECT) {
            return Ok(());
        }
    }
}
