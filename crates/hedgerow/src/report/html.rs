//! Traces as one self-contained page. It has no script and loads nothing; the template escapes all text.

use askama::Template;

use super::incident;
use super::text::{finding, heat, printable, role, source, stretches, title};
use crate::{ScoredSegment, Trace, TracedRow};

/// Displays as an HTML page: for each trace the response, the evidence, and the context as a heat map.
#[derive(Default, Template)]
#[template(path = "trace.html")]
pub struct Page {
    /// The traces.
    pub traces: Vec<Trace>,
    /// What could not be traced, so that the page does not pass for complete.
    pub errors: Vec<String>,
}

impl Page {
    /// The page of one row.
    pub fn of(row: TracedRow) -> Self {
        match row {
            TracedRow::Traced(trace) => Self { traces: vec![trace], errors: Vec::new() },
            TracedRow::Untraced(untraced) => Self { traces: Vec::new(), errors: vec![untraced.error] },
        }
    }
}

/// Segments with their ranks, in the order of the context.
fn in_context_order(trace: &Trace) -> Vec<(usize, &ScoredSegment)> {
    let mut segments: Vec<_> = (1..).zip(&trace.segments).collect();
    segments.sort_by_key(|(_, segment)| (segment.item, segment.start));
    segments
}

/// The culprits and injections, and the top of the ranking where there is no culprit.
fn evidence(trace: &Trace) -> Vec<(usize, &ScoredSegment)> {
    let none = trace.culprits().next().is_none();
    (1..).zip(&trace.segments).filter(|(rank, segment)| !role(segment).is_empty() || none && *rank <= 3).collect()
}
