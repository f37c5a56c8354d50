//! One reply, from its request to its end, however it is then sent.

use std::sync::Arc;

use axum::http::StatusCode;
use hedgerow::defend::{Answer, News};
use hedgerow::{Case, Trace, TraceOptions};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::draft::Draft;
use super::request::{ChatRequest, Plan};
use crate::App;
use crate::error::{Failure, Result};

/// What every reply says of its defence.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Account {
    /// Whether learned delimiters were used.
    defended: bool,
    /// The stretches of the messages that were treated as data. With none, nothing was defended against.
    data_regions: usize,
    /// Their characters.
    data_characters: usize,
    /// The characters that were trusted.
    instruction_characters: usize,
    /// What cleaning cut out of the data.
    removed: Vec<String>,
    /// If it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<Trace>,
    /// Why there is no trace, although it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_error: Option<String>,
}

/// A reply that is under way.
pub(super) struct Reply {
    app: Arc<App>,
    news: UnboundedReceiver<Result<News>>,
    draft: Draft,
    answer: Answer,
    account: Account,
    to_trace: Option<Case>,
}

pub(super) struct Ending {
    pub content: String,
    pub calls: Vec<Value>,
    pub reason: &'static str,
    pub usage: Value,
    pub account: Value,
}

impl Reply {
    pub(super) async fn start(app: Arc<App>, request: ChatRequest) -> Result<Self> {
        request.model.as_deref().map(|name| app.require_model(name)).transpose()?;
        let extras = request.hedgerow.unwrap_or_default();
        let batcher = match (&app.defended, extras.defended.unwrap_or(!app.options.undefended)) {
            (Ok(defended), true) => defended,
            // A request may opt out of a defence. It cannot open a chat that the server refuses.
            (defended, false) if defended.is_ok() || app.options.undefended => &app.undefended,
            (defended, _) => return Err(Failure::invalid(defended.as_ref().err().map_or("", String::as_str))),
        };
        let asker = batcher.asker.clone();
        let (asked, draft) = app
            .work(extras.clean, move |engine| {
                let Plan { conversation, options, draft } = request.plan()?;
                Ok((asker.on(engine).prepare(&conversation, &options)?, draft))
            })
            .await?;

        let blocks = |trusted| asked.conversation.blocks().filter(move |block| block.trusted == trusted);
        let [data_characters, instruction_characters] =
            [false, true].map(|trusted| blocks(trusted).map(|block| block.text.chars().count()).sum());
        let answer = asked.answer.clone();
        let account = Account {
            defended: answer.defended,
            data_regions: blocks(false).count(),
            data_characters,
            instruction_characters,
            removed: answer.removed.clone(),
            trace: None,
            trace_error: None,
        };
        app.metrics.prompt_tokens.inc_by(answer.prompt_tokens as u64);
        let to_trace = extras.trace.then(|| asked.conversation.to_case());
        Ok(Self { news: batcher.submit(asked), app, draft, answer, account, to_trace })
    }

    pub(super) fn data_characters(&self) -> usize {
        self.account.data_characters
    }

    /// Tells `on_text` of the content as it is written.
    pub(super) async fn finish(self, on_text: impl Fn(&str)) -> Result<Ending> {
        let Self { app, mut news, mut draft, mut answer, mut account, to_trace } = self;
        let tell = |text: &str| (!text.is_empty()).then(|| on_text(text));
        loop {
            match news.recv().await.ok_or_else(Failure::crashed)?? {
                News::Done(done) => break answer = done?,
                News::Text(text) => {
                    app.metrics.completion_tokens.inc();
                    answer.tokens += 1;
                    if draft.push(&text) {
                        break answer.finished = true;
                    }
                    tell(draft.release());
                }
            }
        }
        drop(news);
        let (response, calls) = (Some(draft.text.clone()), draft.take_calls());
        if draft.is_forced && answer.finished && calls.is_empty() {
            return Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, "the model did not write a valid tool call"));
        }
        tell(&draft.text[draft.sent..]);
        if let Some(case) = to_trace {
            match app
                .work(true, move |engine| Ok(engine.trace(&Case { response, ..case }, &TraceOptions::default())?))
                .await
            {
                Ok(trace) => account.trace = Some(trace),
                Err(failure) => account.trace_error = Some(failure.message),
            }
        }
        let Answer { prompt_tokens, tokens, finished, .. } = answer;
        Ok(Ending {
            reason: if !finished {
                "length"
            } else if calls.is_empty() {
                "stop"
            } else {
                "tool_calls"
            },
            usage: json!({"prompt_tokens": prompt_tokens, "completion_tokens": tokens, "total_tokens": prompt_tokens + tokens}),
            // Through text, where a score is not widened to the nearest `f64`.
            account: serde_json::to_string(&account)
                .and_then(|text| serde_json::from_str(&text))
                .map_err(|_| Failure::crashed())?,
            content: draft.text,
            calls,
        })
    }
}
