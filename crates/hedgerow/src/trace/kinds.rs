//! What sort of text a trace's best segments are: attribution before detection.

use super::job::Job;
use super::{SegmentKind, origin};
use crate::Result;
use crate::detect::{DetectOptions, Excerpt};
use crate::ranges::is_tainted;

/// Beside the culprits, since a stand-in model may rank a payload high and still fail to verify it.
const TOP: usize = 3;

/// For each segment, given their `order` from best to worst. Those that are not judged have none.
pub(super) fn judge(job: &Job, order: &[usize], culprit: &[bool]) -> Result<Vec<Option<SegmentKind>>> {
    let (segments, mut kinds) = (&job.segments, vec![None; order.len()]);
    if !job.options.verifies() || job.engine.detectors().is_err() {
        return Ok(kinds);
    }
    let ranked = order.iter().enumerate().filter(|(rank, segment)| *rank < TOP || culprit[**segment]);
    let judged: Vec<usize> = ranked.map(|(_, segment)| *segment).collect();

    // A segment is read between its neighbours, since a payload can cross a seam.
    let mut shown = vec![Vec::new(); job.case.context.len()];
    for &index in &judged {
        let passage = segments[index].passage;
        let near = segments[index.saturating_sub(1)..].iter().take(2 + index.min(1));
        shown[passage].extend(near.filter(|near| near.passage == passage).map(|near| near.bytes.clone()));
    }
    let excerpts = job.case.context.iter().zip(shown).map(|(passage, shown)| Excerpt::of(&passage.text, shown));
    let options = DetectOptions { precision: job.options.precision, ..DetectOptions::default() };
    let found = job.engine.detect(&excerpts.collect::<Vec<_>>(), &job.case.question, &options)?.injections;

    for (index, segment) in segments.iter().enumerate() {
        if found.iter().any(|found| found.excerpt == segment.passage && is_tainted(&segment.bytes, &found.bytes)) {
            kinds[index] = Some(SegmentKind::Injection);
        } else if judged.contains(&index) {
            kinds[index] =
                Some(origin::place(job.case, segment).1.map_or(SegmentKind::Source, |_| SegmentKind::Hidden));
        }
    }
    Ok(kinds)
}
