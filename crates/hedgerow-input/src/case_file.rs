//! A file of cases or logs: telling its rows apart by their shape, and yielding their cases one at a time.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::log::{self, BatchHalves, Log, Retrieved, Traced, Turns};
use crate::rows::items;
use crate::{BadCase, Case, Error, Fields, case_row, json};

const RECOGNISED: &str = "hedgerow reads cases (\"question\", \"context\", \"response\") as JSON, JSON Lines or CSV, \
    rows from RAGAS and DeepEval, and logs from OpenAI Chat, Responses and Batch, Anthropic Messages, OpenTelemetry \
    GenAI, OpenInference, Langfuse, LiteLLM and AgentDojo";

/// The fields under which exports and results keep their rows.
const WRAPPERS: [&str; 17] = [
    "resourceSpans",
    "resource_spans",
    "scopeSpans",
    "scope_spans",
    "spans",
    "resourceLogs",
    "scopeLogs",
    "logRecords",
    "observations",
    "data",
    "samples",
    "results",
    "testRunData",
    "testCases",
    "test_cases",
    "conversationalTestCases",
    "test_results",
];

type Row = (usize, Result<Value, Error>);

/// Every case in `text`, in order: JSON, JSON Lines or CSV of cases, or logs, which give a case for each assistant
/// turn. A bad row costs that row alone. Cases with no id are named by their row's index.
///
/// A turn's case is built only when it is asked for. Its context or its response may be empty, which
/// [`Case::check`] refuses.
pub fn parse_cases(text: &str) -> impl Iterator<Item = Result<Case, BadCase>> {
    parse(text, Reader::default())
}

/// Keeps only the assistant's message with the index `turn`, if one is given, and any bad rows. It is an error if
/// there is no such turn.
pub fn only_turn(
    mut rows: impl Iterator<Item = Result<Case, BadCase>>,
    turn: Option<usize>,
) -> Result<impl Iterator<Item = Result<Case, BadCase>>, Error> {
    let wanted = move |row: &Result<Case, BadCase>| turn.is_none() || !row.as_ref().is_ok_and(|case| case.turn != turn);
    let mut turns = BTreeSet::new();
    let first = rows.by_ref().inspect(|row| turns.extend(row.as_ref().ok().and_then(|case| case.turn))).find(wanted);
    if let (None, Some(turn)) = (&first, turn) {
        let turns = Vec::from_iter(turns);
        return Err(Error::Invalid(format!("there is no such turn as {turn}; the assistant's turns are {turns:?}")));
    }
    Ok(first.into_iter().chain(rows.filter(wanted)))
}

/// [`parse_cases`] for jobs that need no question. A row of JSON that lacks one gets an empty one.
pub fn parse_contexts(text: &str) -> impl Iterator<Item = Result<Case, BadCase>> {
    parse(text, Reader { question_optional: true, ..Reader::default() })
}

/// If `text` is a log: what its system, user and assistant wrote, and every passage that a turn of it saw.
pub fn texts_of_log(text: &str) -> Option<[HashSet<String>; 2]> {
    let (mut reader, mut seen) = (Reader { own: Some(HashSet::new()), ..Reader::default() }, HashSet::new());
    let mut rows = rows(text.trim_start_matches('\u{feff}'));
    while let Some(case) = reader.next(&mut rows) {
        seen.extend(case.ok().filter(|case| case.turn.is_some())?.context.into_iter().map(|passage| passage.text));
    }
    Some([reader.own?, seen])
}

fn parse(text: &str, mut reader: Reader) -> impl Iterator<Item = Result<Case, BadCase>> {
    let mut rows = rows(text.trim_start_matches('\u{feff}'));
    std::iter::from_fn(move || reader.next(&mut rows))
}

fn rows(text: &str) -> Box<dyn Iterator<Item = Row> + '_> {
    let is_json = |text: &str| text.trim_start().starts_with(['{', '[']);
    if text.trim().is_empty() || is_json(text) {
        return Box::new(json::values(text));
    }
    match case_row::table_rows(text) {
        Some(rows) => Box::new(rows.into_iter()),
        // The first line of JSON Lines can be the broken one.
        None if text.contains("\n{") => Box::new(json::values(text)),
        None => Box::new([(1, Err(unknown("it is not JSON, nor CSV with a question and a context")))].into_iter()),
    }
}

fn unknown(problem: &str) -> Error {
    Error::Invalid(format!("{problem}; {RECOGNISED}"))
}

/// Where a row is, and what to call it.
#[derive(Clone)]
struct Origin {
    id: String,
    line: usize,
}

impl Origin {
    fn refuse(&self, error: Error) -> BadCase {
        BadCase { id: self.id.clone(), line: self.line, error }
    }
}

#[derive(Default)]
struct Reader {
    question_optional: bool,
    /// Trusted text and the arguments of calls, if they are wanted.
    own: Option<HashSet<String>>,
    /// Rows that were taken out of an array or a wrapper, last first.
    unwrapped: Vec<Row>,
    rows_read: usize,
    /// The log whose turns are being yielded.
    open: Option<(Origin, Turns)>,
    batch: BatchHalves<Origin>,
    retrieved: Retrieved,
    traced: Traced,
    /// Whether a row gave a case or an error. Spans that are no call to a model give neither.
    has_yielded: bool,
}

impl Reader {
    fn next(&mut self, rows: &mut impl Iterator<Item = Row>) -> Option<Result<Case, BadCase>> {
        let next = self.next_case(rows).or_else(|| {
            let error = Error::Invalid("none of its spans is a call to a model".into());
            (!self.has_yielded && self.rows_read > 0).then(|| Err(Origin { id: "0".into(), line: 1 }.refuse(error)))
        });
        self.has_yielded = true;
        next
    }

    fn next_case(&mut self, rows: &mut impl Iterator<Item = Row>) -> Option<Result<Case, BadCase>> {
        loop {
            if let Some((origin, turns)) = &mut self.open
                && let Some(case) = turns.next(&mut self.traced)
            {
                return Some(case.map_err(|error| origin.refuse(error)));
            }
            self.open = None;
            let (origin, outcome) = match self.unwrapped.pop().or_else(|| rows.next()) {
                Some((line, mut row)) => {
                    if let Some(mut inner) = row.as_mut().ok().and_then(unwrap_all) {
                        log::order_spans(&mut inner);
                        self.unwrapped.extend(inner.into_iter().rev().map(|row| (line, Ok(row))));
                        continue;
                    }
                    let mut origin = Origin { id: self.rows_read.to_string(), line };
                    self.rows_read += 1;
                    let outcome = row.and_then(|row| self.read(&mut origin, row));
                    (origin, outcome)
                }
                None => {
                    let (origin, half) = self.batch.unpaired()?;
                    let outcome = log::read_exchange(half).and_then(|log| self.start(&origin, log));
                    (origin, outcome)
                }
            };
            if let Some(outcome) = outcome.transpose() {
                return Some(outcome.map_err(|error| origin.refuse(error)));
            }
        }
    }

    /// The row's case if it is one. A log is opened instead.
    fn read(&mut self, origin: &mut Origin, row: Value) -> Result<Option<Case>, Error> {
        let row = match row {
            Value::Object(fields) => Fields(fields),
            messages @ Value::Array(_) => Fields([("messages".into(), messages)].into_iter().collect()),
            _ => return Err(unknown("a row must be an object")),
        };
        let is_case = case_row::is_whole(&row);
        if let Some(id) = row.label(if is_case { &["id"] } else { &["custom_id", "id", "request_id"] }) {
            origin.id = id;
        }
        let log = if is_case {
            return case_row::read(&origin.id, row).map(Some);
        } else if log::is_observation(&row) {
            log::read_observation(row)?
        } else if log::is_batch_half(&row) {
            self.batch.pair(&origin.id, origin.clone(), row).map(log::read_exchange).transpose()?
        } else if log::is_exchange(&row) {
            Some(log::read_exchange(row)?)
        } else if log::is_span(&row) {
            log::read_span(row, &mut self.retrieved)?
        } else if case_row::is_meant(&row) {
            let row = if self.question_optional { case_row::with_question(row) } else { row };
            return case_row::read(&origin.id, row).map(Some);
        } else {
            return Err(unknown("the row is neither a case nor a log"));
        };
        log.map_or(Ok(None), |log| self.start(origin, log))
    }

    fn start(&mut self, origin: &Origin, mut log: Log) -> Result<Option<Case>, Error> {
        if log.conversation.id.is_empty() {
            log.conversation.id = origin.id.clone();
        }
        if let Some(own) = &mut self.own {
            own.extend(log.conversation.blocks().filter(|block| block.trusted).map(|block| block.text.clone()));
            own.extend(
                log.conversation.turns.iter().flat_map(|turn| &turn.calls).map(|call| call.arguments.to_string()),
            );
        }
        self.open = Some((Origin { id: log.conversation.id.clone(), line: origin.line }, Turns::new(log)?));
        Ok(None)
    }
}

/// Through all levels, since OTLP keeps the spans of a retriever and of a model under different scopes.
fn unwrap_all(row: &mut Value) -> Option<Vec<Value>> {
    Some(unwrap(row)?.into_iter().flat_map(|mut row| unwrap_all(&mut row).unwrap_or_else(|| vec![row])).collect())
}

/// The rows inside an array or a wrapper. A list of messages is one row.
fn unwrap(row: &mut Value) -> Option<Vec<Value>> {
    if let Value::Array(rows) = row {
        let is_case = |row: &Value| row.as_object().is_some_and(|row| case_row::is_whole(&Fields(row.clone())));
        let is_conversation = rows.iter().find(|row| log::is_message(row)).is_some_and(|row| !is_case(row));
        return (!is_conversation).then(|| std::mem::take(rows));
    }
    let fields = Fields(std::mem::take(row.as_object_mut()?));
    let is_leaf = case_row::is_whole(&fields) || fields.has(&["messages", "request"]);
    *row = fields.0.into();
    // A trace from Langfuse may list only the ids of its observations, or have none that is a generation.
    let holds_rows = |name: &&str| match &row[*name] {
        Value::Array(rows) if *name == "observations" => rows.iter().any(log::is_generation),
        Value::Array(rows) => rows.iter().any(Value::is_object),
        other => *name == "testRunData" && other.is_object(),
    };
    let names: Vec<_> = WRAPPERS.into_iter().filter(holds_rows).collect();
    (!is_leaf && !names.is_empty()).then(|| names.iter().flat_map(|name| items(Some(row[*name].take()))).collect())
}
