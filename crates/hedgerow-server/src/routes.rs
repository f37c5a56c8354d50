//! Which path does what, and the paths that need no model run.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::error::{Failure, Result};
use crate::{App, chat, guard, guardrail, jobs, metrics, openapi};

pub(crate) const GUARDRAIL: &str = "/beta/litellm_basic_guardrail_api";

pub(crate) fn all(app: Arc<App>) -> Router {
    let file = |kind: &'static str, content: &'static str| -> MethodRouter<Arc<App>> {
        get(move || async move { ([(CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], content) })
    };
    let unknown = |status| {
        move |method: Method, uri: Uri| async move {
            Failure::new(status, format!("there is no {method} {}; see /openapi.json", uri.path()))
        }
    };
    Router::new()
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model))
        .route("/v1/trace", post(jobs::trace))
        .route("/v1/scan", post(jobs::scan))
        .route(GUARDRAIL, post(guardrail::check))
        .route("/metrics", get(metrics::show))
        .route_layer(from_fn_with_state(app.clone(), guard::require_key))
        .route("/health", get(health))
        .route("/openapi.json", get(|| async { Json(openapi::document()) }))
        .route("/", file("html", include_str!("../web/index.html")))
        .route("/page.js", file("javascript", include_str!("../web/page.js")))
        .route("/page.css", file("css", include_str!("../web/page.css")))
        .route("/report.css", file("css", hedgerow::report::STYLE))
        .fallback(unknown(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED))
        .layer(DefaultBodyLimit::max(app.options.body_bytes))
        .layer(from_fn_with_state(app.clone(), guard::require_own_site))
        .layer(from_fn_with_state(app.clone(), metrics::count))
        .with_state(app)
}

async fn models(State(app): State<Arc<App>>) -> Json<Value> {
    Json(json!({"object": "list", "data": [describe(&app)]}))
}

async fn model(
    State(app): State<Arc<App>>,
    name: std::result::Result<Path<String>, PathRejection>,
) -> Result<Json<Value>> {
    app.require_model(&name?).map(|()| Json(describe(&app)))
}

fn describe(app: &App) -> Value {
    json!({"id": app.engine.name(), "object": "model", "created": 0, "owned_by": "hedgerow"})
}

async fn health(State(app): State<Arc<App>>) -> Result<Json<Value>> {
    match app.defended.iter().chain([&app.undefended]).all(|batcher| batcher.is_running()) {
        true => Ok(Json(json!({"status": "ok"}))),
        false => Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "decoding has crashed; restart the server")),
    }
}

impl App {
    /// A name only has to match. Nothing is ever loaded by it.
    pub(crate) fn require_model(&self, name: &str) -> Result<()> {
        if name == self.engine.name() || name == "hedgerow" {
            return Ok(());
        }
        let message =
            format!("this server has one model, {:?}, which also answers to \"hedgerow\"", self.engine.name());
        Err(Failure { code: Some("model_not_found"), ..Failure::new(StatusCode::NOT_FOUND, message) })
    }
}
