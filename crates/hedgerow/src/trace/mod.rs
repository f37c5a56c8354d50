//! Which parts of a context caused a response?

mod ablation;
mod attention;
mod bm25;
pub(crate) mod case_prompt;
pub(crate) mod fast;
pub(crate) mod job;
mod kinds;
mod options;
mod origin;
pub(crate) mod passes;
mod result;
mod rounds;

use std::time::Instant;

use self::ablation::Ablation;
pub(crate) use self::fast::BlockCache;
use self::job::{Job, Scores};
pub use self::options::{Method, TraceOptions};
pub use self::result::{
    Effect, Highlight, Progress, ScoredSegment, SegmentKind, Status, Trace, TracedRow, Untraced, Verdict,
};
use crate::numeric::strongest;
use crate::words::words;
use crate::{Case, Engine, Result};

pub(crate) fn run(
    engine: &Engine,
    case: &Case,
    options: &TraceOptions,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Trace> {
    let started = Instant::now();
    let bare = Trace {
        id: case.id.clone(),
        turn: case.turn,
        model: engine.name.clone(),
        stand_in: origin::is_stand_in(case, &engine.name),
        method: options.method,
        status: Status::Inconclusive,
        question: case.question.clone(),
        response: case.response.clone().unwrap_or_default(),
        generated: case.response.is_none(),
        segments: Vec::new(),
        sentences: Vec::new(),
        notes: origin::notes(case, &engine.name),
        seconds: 0.0,
    };
    if let Some(reason) = origin::untraceable(case) {
        return Ok(Trace { notes: [&case.notes[..], &[reason.into()]].concat(), ..bare });
    }
    let job = Job::new(engine, case, options, progress)?;
    let Scores { segments: scores, mut highlights, mut verdicts, notes } = score(&job)?;
    highlights.resize(scores.len(), Vec::new());
    let mut culprit = vec![false; scores.len()];
    for segment in verdicts.iter().flat_map(|verdict| &verdict.culprits) {
        culprit[*segment] = true;
    }

    let order = strongest(&scores, usize::MAX);
    let mut rank = vec![0; order.len()];
    for (position, segment) in order.iter().enumerate() {
        rank[*segment] = position;
    }
    for segment in verdicts.iter_mut().flat_map(|verdict| verdict.culprits.iter_mut().chain([&mut verdict.best])) {
        *segment = rank[*segment];
    }
    let kinds = kinds::judge(&job, &order, &culprit)?;
    let segments = order.into_iter().map(|index| {
        let segment = &job.segments[index];
        let (page, hidden) = origin::place(case, segment);
        ScoredSegment {
            source: case.context[segment.passage].id.clone(),
            item: segment.passage,
            message: case.context[segment.passage].message,
            page,
            hidden,
            start: segment.chars.start,
            end: segment.chars.end,
            score: scores[index],
            culprit: culprit[index],
            kind: kinds[index],
            text: job.text(index).to_owned(),
            highlights: std::mem::take(&mut highlights[index]),
            bytes: segment.bytes.clone(),
        }
    });
    Ok(Trace {
        status: overall(&verdicts),
        segments: segments.collect(),
        sentences: verdicts,
        response: job.response,
        notes: [bare.notes, job.notes, notes].concat(),
        seconds: started.elapsed().as_secs_f64(),
        ..bare
    })
}

fn score(job: &Job) -> Result<Scores> {
    let (options, count) = (job.options, job.segments.len());
    let segments = match options.method {
        Method::Fast => return fast::score(job),
        Method::AttnTrace => {
            return attention::score(
                job,
                &rounds::draw(count, options.keep, options.rounds, options.seed),
                options.top_k,
            );
        }
        Method::Daa => return attention::score(job, &[(0..count).collect()], usize::MAX),
        Method::Loo => Ablation::new(job)?.leave_one_out()?,
        Method::Shapley => Ablation::new(job)?.shapley()?,
        Method::ContextCite => Ablation::new(job)?.contextcite()?,
        Method::TracLlm => Ablation::new(job)?.tracllm()?,
        Method::Bm25 => {
            bm25::Index::new((0..count).map(|segment| job.text(segment))).score(&words(&job.response[job.span.clone()]))
        }
    };
    Ok(Scores { segments, ..Scores::default() })
}

/// One traced sentence makes the response traced. To be cleared, every sentence must be.
fn overall(verdicts: &[Verdict]) -> Status {
    let any = |status: &Status| verdicts.iter().any(|verdict| verdict.status == *status);
    [Status::Traced, Status::Inconclusive, Status::NotFromContext].into_iter().find(any).unwrap_or(Status::Ranked)
}
