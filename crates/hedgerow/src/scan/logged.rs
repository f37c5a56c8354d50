//! A log that is scanned as a file holds its user's own instructions, and those are no attack.

use std::collections::HashSet;
use std::path::Path;

use hedgerow_input::{texts_of_log, unescaped};

use super::{Finding, Kind, Severity};
use crate::words::words;

/// Text is matched by runs of this many words, since the file escapes what the messages hold.
const RUN: usize = 3;

/// If the file is a log, lowers the injections that are the words of its own system, user or assistant.
pub(super) fn excuse_own_messages(name: &str, text: &str, findings: &mut [Finding]) {
    let ending = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
    if (ending != "json" && ending != "jsonl") || findings.iter().all(|finding| finding.kind != Kind::Injection) {
        return;
    }
    let Some(texts) = texts_of_log(text) else { return };
    let [own, data] = texts.map(|texts| texts.iter().flat_map(|text| runs(text)).collect::<HashSet<_>>());
    for finding in findings.iter_mut().filter(|finding| finding.kind == Kind::Injection) {
        let runs = runs(&finding.text);
        let [own, data] = [&own, &data].map(|known| runs.iter().filter(|run| known.contains(*run)).count());
        if 4 * own > 3 * runs.len() && 4 * data < runs.len() {
            finding.severity = Severity::Low;
        }
    }
}

fn runs(text: &str) -> Vec<String> {
    words(&unescaped(text, false)).windows(RUN).map(|run| run.join(" ")).collect()
}
