//! Attribution before detection: the detector sees only what the answer was traced to.

use std::ops::Range;

use crate::{Case, Engine, Error, Method, Precision, Result, TraceOptions};

/// As in the AttnTrace paper.
const TOP: usize = 3;
const ANSWER_TOKENS: usize = 128;

/// The item and the bytes of each of the top segments. Without a response in the case, the model writes one.
pub(crate) fn top_segments(engine: &Engine, case: &Case, method: Method) -> Result<Vec<(usize, Range<usize>)>> {
    Error::require(!case.question.trim().is_empty(), "attribution needs the question")?;
    let precision = Some(Precision::Half);
    let options =
        TraceOptions { method, precision, verify: false, max_tokens: ANSWER_TOKENS, ..TraceOptions::default() };
    let segments = options.segmentation.split(&case.context);
    let ranked = if segments.len() > TOP { engine.trace(case, &options)?.segments } else { Vec::new() };
    // A turn of a log that says nothing has no ranking, and then all is judged.
    Ok(match ranked.is_empty() {
        true => segments.into_iter().map(|segment| (segment.passage, segment.bytes)).collect(),
        false => ranked.into_iter().take(TOP).map(|segment| (segment.item, segment.bytes)).collect(),
    })
}
