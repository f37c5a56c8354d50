//! The API's description. Its schemas come from the types that requests and results are made of.

use hedgerow::scan::{Scan, ScanSettings};
use hedgerow::{Trace, TraceOptions};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::chat::{Account, ChatRequest};
use crate::guardrail::{GuardrailRequest, GuardrailVerdict};
use crate::jobs::Source;
use crate::routes::GUARDRAIL;

pub(crate) fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut reads, mut writes) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
    let as_json = |schema: Value| json!({"application/json": {"schema": schema}});
    let error = as_json(
        json!({"type": "object", "required": ["error"], "properties": {"error": {"type": "object", "required": ["message", "type"]}}}),
    );
    let operation = |summary: &str, content: Value| {
        let responses = json!({"200": {"description": "Done", "content": content}, "default": {"description": "Refused or failed", "content": error}});
        json!({"summary": summary, "responses": responses})
    };
    let post = |summary: &str, body: Value, content: Value| {
        let mut operation = operation(summary, content);
        operation["requestBody"] = json!({"required": true, "content": body});
        json!({"post": operation})
    };
    let job = |summary: &str, settings: [Schema; 2], result: Schema| {
        let body = json!({"application/json": {"schema": {"description": "A case, a list of cases, or a log"}}, "application/octet-stream": {}});
        let mut path = post(summary, body, json!({"application/json": {"schema": result}, "application/x-ndjson": {}}));
        let fields: serde_json::Map<_, _> =
            settings.iter().filter_map(|schema| schema.get("properties")?.as_object()).flat_map(Clone::clone).collect();
        path["parameters"] =
            fields.iter().map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})).collect();
        path
    };
    let completion = json!({"type": "object", "required": ["choices", "usage", "hedgerow"], "properties": {"hedgerow": writes.subschema_for::<Account>()}});
    let mut health = operation("Whether the server works", as_json(json!({"type": "object"})));
    health["security"] = json!([]);

    let paths = json!({
        "/v1/chat/completions": post(
            "OpenAI's chat completions, defended",
            as_json(reads.subschema_for::<ChatRequest>().into()),
            json!({"application/json": {"schema": completion}, "text/event-stream": {}}),
        ),
        "/v1/models": {"get": operation("The one model", as_json(json!({"type": "object"})))},
        "/v1/trace": job(
            "Which parts of the context caused the response? One line for each case or turn",
            [Source::json_schema(&mut reads), TraceOptions::json_schema(&mut reads)],
            writes.subschema_for::<Trace>(),
        ),
        "/v1/scan": job(
            "Is there injected or hidden text? One line for each document or case",
            [Source::json_schema(&mut reads), ScanSettings::json_schema(&mut reads)],
            writes.subschema_for::<Scan>(),
        ),
        GUARDRAIL: post(
            "LiteLLM's generic guardrail",
            as_json(reads.subschema_for::<GuardrailRequest>().into()),
            as_json(writes.subschema_for::<GuardrailVerdict>().into()),
        ),
        "/metrics": {"get": operation("Metrics for Prometheus", json!({"application/openmetrics-text": {}}))},
        "/health": {"get": health},
    });
    let schemas = Value::from_iter(reads.take_definitions(true).into_iter().chain(writes.take_definitions(true)));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "hedgerow", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "security": [{}, {"key": []}],
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    })
}
