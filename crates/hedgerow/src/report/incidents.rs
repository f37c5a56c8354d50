//! The responses that an injected instruction caused, or may have: what a responder looks for first in a long log.

use super::text::{source, title};
use crate::{SegmentKind, Trace};

/// One line on the injected instructions that a trace found, if it found any.
pub fn incident(trace: &Trace) -> Option<String> {
    let injections = trace.segments.iter().filter(|segment| segment.kind == Some(SegmentKind::Injection));
    let (culprits, others): (Vec<_>, Vec<_>) = injections.partition(|segment| segment.culprit);
    let (segments, claim) = match culprits.is_empty() {
        false => (culprits, "CAUSED by an injected instruction in"),
        true => (others, "not shown to follow the injected instruction in"),
    };
    let mut sources: Vec<String> = segments.into_iter().map(source).collect();
    sources.sort();
    sources.dedup();
    (!sources.is_empty()).then(|| format!("{}: {claim} {}", title(&trace.id, trace.turn), sources.join("; ")))
}
