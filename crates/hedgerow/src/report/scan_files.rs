//! Scans as CSV for a spreadsheet, and as SARIF for a code-scanning service.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::scan_text::label;
use super::text::printable;
use crate::scan::{Finding, Scan, Severity};

const COLUMNS: [&str; 15] = [
    "id",
    "status",
    "score",
    "error",
    "kind",
    "technique",
    "severity",
    "source",
    "page",
    "line",
    "start",
    "end",
    "text",
    "turn",
    "message",
];
/// Spreadsheets hold 32,767 characters in a cell, and spill the rest into new rows.
const CELL_CHARS: usize = 16_000;
const URI_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A row for each finding, or for a scan that has none. No cell can be taken for a formula.
pub fn scans_as_csv(scans: &[Scan]) -> csv::Result<Vec<u8>> {
    // Without the byte order mark, Excel reads UTF-8 as a local code page.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer("\u{feff}".as_bytes().to_vec());
    writer.write_record(COLUMNS)?;
    for scan in scans {
        let own = json!({"id": scan.id, "turn": scan.turn, "status": scan.status, "score": scan.score.to_string(), "error": scan.error});
        let findings = scan.findings.iter().map(|finding| json!(finding));
        for finding in findings.chain(scan.findings.is_empty().then_some(Value::Null)) {
            writer.write_record(COLUMNS.map(|column| cell(own.get(column).unwrap_or(&finding[column]))))?;
        }
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => printable(text),
        other => other.to_string(),
    };
    // A spreadsheet that expects another separator starts a cell there, whatever the quotes say.
    let mut cell = String::new();
    for part in format!("{text:.CELL_CHARS$}").split_inclusive([';', ',']) {
        if part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            cell.push('\'');
        }
        cell.push_str(part);
    }
    if text.chars().count() > CELL_CHARS { cell + " [cut; see --json]" } else { cell }
}

/// A SARIF 2.1.0 log. What could not be read is a notification, and makes the run unsuccessful.
pub fn scans_as_sarif(scans: &[Scan]) -> Value {
    let findings = || scans.iter().flat_map(|scan| scan.findings.iter().map(move |finding| (scan, finding)));
    let rules: BTreeSet<String> = findings().map(|(_, finding)| rule(finding)).collect();
    let results = findings().map(|(scan, finding)| {
        let mut location = location(scan);
        if let Some(line) = finding.line {
            location["physicalLocation"]["region"] = json!({"startLine": line});
        }
        json!({
            "ruleId": rule(finding),
            "level": if finding.severity == Severity::High { "error" } else { "note" },
            "message": message(&format!("{}: {}", label(finding), finding.text)),
            "locations": [location],
            "properties": {
                "page": finding.page, "start": finding.start, "end": finding.end,
                "source": finding.source, "turn": scan.turn, "message": finding.message,
            },
        })
    });
    let unread = scans.iter().filter_map(|scan| {
        Some(json!({"level": "error", "message": message(scan.error.as_ref()?), "locations": [location(scan)]}))
    });
    let unread: Vec<Value> = unread.collect();
    let rules: Vec<Value> = rules.iter().map(|id| json!({"id": id})).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "hedgerow", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": unread.is_empty(), "toolExecutionNotifications": unread}],
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn rule(finding: &Finding) -> String {
    finding.kind.to_string() + &finding.technique.map(|technique| format!("/{technique}")).unwrap_or_default()
}

fn location(scan: &Scan) -> Value {
    let scheme = if scan.id.starts_with('/') { "file://" } else { "" };
    json!({"physicalLocation": {"artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(&scan.id, URI_ESCAPED))}}})
}

/// In a SARIF message, brackets make links and braces are placeholders.
fn message(text: &str) -> Value {
    let text = printable(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}
