//! `/v1/trace` and `/v1/scan`. They take what the commands take, and answer with the lines of `--json`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hedgerow::input::{BadCase, only_turn, parse_cases, parse_contexts, read_text};
use hedgerow::report::{Page, ScanPage};
use hedgerow::scan::ScanSettings;
use hedgerow::{Case, Passage, TraceOptions, TracedRow};
use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::App;
use crate::admission::Admitted;
use crate::error::{Failure, Result};

/// All results of a request are held until the last is done.
const MAX_CASES: usize = 1000;

/// What the body is, and what is wanted of it.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Source {
    /// The body is a document of this name, and not cases or a log. The name is a label, and is never opened.
    name: Option<String>,
    /// The question about a document.
    question: Option<String>,
    /// The response to trace in a document; by default the model writes one.
    response: Option<String>,
    /// Of a log, only the assistant's message with this index.
    turn: Option<usize>,
    /// Add each result's report as `html`.
    #[serde(default)]
    html: bool,
}

pub(crate) async fn trace(State(app): State<Arc<App>>, uri: Uri, request: Admitted) -> Result<Response> {
    let (body, reader) = (request.body, app.options.reader.clone());
    let rows = app.work(true, move |engine| {
        let (source, text) = Source::read(&uri, &body)?;
        let options: TraceOptions = settings(&uri, &text)?;
        options.check()?;
        let cases = match &source.name {
            None if source.question.is_some() || source.response.is_some() => {
                return Err(Failure::invalid(
                    "a question or a response in the query is for a document, which needs a name",
                ));
            }
            None => source.choose(parse_cases(&text))?,
            Some(name) => {
                let question =
                    source.question.clone().ok_or_else(|| Failure::invalid("a document needs a question"))?;
                let document = reader.read_bytes(Path::new(name), &body).map_err(Failure::invalid)?;
                let (context, response) = (vec![Passage::file(name, document)], source.response.clone());
                vec![Ok(Case { id: "0".into(), question, context, response, ..Case::default() })]
            }
        };
        let is_alone = cases.len() == 1;
        let rows = cases.into_iter().map(|case| {
            let row = match case {
                // Its error is the request's.
                Ok(case) if is_alone => TracedRow::Traced(engine.trace(&case, &options)?),
                case => engine.trace_row(case, &options)?,
            };
            Ok(source.line(&row, || Page::of(row.clone())))
        });
        rows.collect()
    });
    Ok(lines(rows.await?))
}

pub(crate) async fn scan(State(app): State<Arc<App>>, uri: Uri, request: Admitted) -> Result<Response> {
    let (body, shared) = (request.body, app.clone());
    let rows = app.work(true, move |engine| {
        let (source, text) = Source::read(&uri, &body)?;
        let settings: ScanSettings = settings(&uri, &text)?;
        let scanner = settings.scanner(|| Ok::<_, Failure>(engine))?;
        let scans = match &source.name {
            Some(name) => vec![scanner.scan_read(name, shared.options.reader.read_bytes(Path::new(name), &body))],
            None => source.choose(parse_contexts(&text))?.iter().map(|row| scanner.scan_row(row)).collect(),
        };
        let rows = scans.into_iter().map(|scan| {
            shared.metrics.note(&scan);
            source.line(&scan, || ScanPage::of(scan.clone()))
        });
        Ok(rows.collect())
    });
    Ok(lines(rows.await?))
}

/// Settings are in the query, or beside the fields of a lone case. The query wins.
fn settings<T: DeserializeOwned + JsonSchema>(uri: &Uri, text: &str) -> Result<T> {
    let (own, of_source) = (schema_for!(T), schema_for!(Source));
    let [is_own, is_of_source] =
        [&own, &of_source].map(|schema| |name: &str| schema.as_value()["properties"].get(name).is_some());
    // Raw, so that the context is only skipped over.
    let row = serde_json::from_str::<HashMap<String, &RawValue>>(text).ok().filter(|row| row.contains_key("context"));
    let beside = row.into_iter().flatten().filter(|(name, _)| is_own(name));
    let mut fields: Map<_, _> =
        beside.filter_map(|(name, raw)| Some((name, serde_json::from_str(raw.get()).ok()?))).collect();
    // A row may have fields of its own by these names.
    fields.retain(|name, value| match name.as_str() {
        "text" => value.is_boolean(),
        "span" | "question" => value.is_string(),
        _ => !value.is_null(),
    });
    for (name, text) in Query::<Vec<(String, String)>>::try_from_uri(uri)?.0 {
        let value = match name.as_str() {
            name if !is_own(name) && !is_of_source(name) => {
                return Err(Failure::invalid(format!("there is no setting {name:?}; see /openapi.json")));
            }
            "question" | "span" => text.into(),
            "allow" => fields
                .get(&name)
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .cloned()
                .chain([text.into()])
                .collect(),
            _ => serde_json::from_str(&text).unwrap_or(text.into()),
        };
        fields.insert(name, value);
    }
    T::deserialize(&fields).map_err(|error| {
        // serde does not say which field it was.
        let bad = fields.iter().find(|(name, value)| T::deserialize(json!({*name: value})).is_err());
        Failure::invalid(format!("the setting {:?} is not valid: {error}", bad.map_or("", |(name, _)| name)))
    })
}

impl Source {
    /// With the body's text, which is empty if the body is a document.
    fn read(uri: &Uri, body: &[u8]) -> Result<(Self, String)> {
        let Query(source) = Query::<Self>::try_from_uri(uri)?;
        let text = if source.name.is_some() { Ok(String::new()) } else { read_text(body) };
        Ok((source, text.map_err(|error| Failure::invalid(format!("{error}; a document needs a name in the query")))?))
    }

    /// The cases that are wanted. A lone row that is unusable fails the request.
    fn choose(
        &self,
        cases: impl Iterator<Item = std::result::Result<Case, BadCase>>,
    ) -> Result<Vec<std::result::Result<Case, BadCase>>> {
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        for case in only_turn(cases, self.turn).map_err(Failure::invalid)? {
            // Each turn of a log repeats the context of the last.
            bytes += case.iter().flat_map(|case| &case.context).map(|passage| passage.text.len()).sum::<usize>();
            if chosen.len() == MAX_CASES || bytes > 4 * hedgerow::input::MAX_CASE_BYTES {
                return Err(Failure::invalid(format!(
                    "a request may hold {MAX_CASES} cases or turns, with 64 MiB of context"
                )));
            }
            chosen.push(case);
        }
        match &chosen[..] {
            [] => Err(Failure::invalid("the body holds no case")),
            [Err(bad)] => Err(Failure::invalid(bad)),
            _ => Ok(chosen),
        }
    }

    fn line<T: ToString>(&self, result: &impl Serialize, report: impl FnOnce() -> T) -> String {
        #[derive(Serialize)]
        struct Line<R> {
            #[serde(flatten)]
            result: R,
            #[serde(skip_serializing_if = "Option::is_none")]
            html: Option<String>,
        }
        let line = Line { result, html: self.html.then(|| report().to_string()) };
        serde_json::to_string(&line).expect("results are plain data") + "\n"
    }
}

fn lines(rows: Vec<String>) -> Response {
    let kind = if rows.len() == 1 { "application/json" } else { "application/x-ndjson" };
    ([(CONTENT_TYPE, kind)], rows.concat()).into_response()
}
