//! LiteLLM's generic guardrail: the data in a request is scanned before a model sees it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use hedgerow::input::Speaker;
use hedgerow::scan::{ScanSettings, Severity};
use hedgerow::{Case, Conversation, Passage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::App;
use crate::admission::{Admitted, parse_body};
use crate::error::{Failure, Result};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct GuardrailRequest {
    input_type: Direction,
    /// Every text of the call, with no roles.
    texts: Option<Vec<String>>,
    /// The call's messages, which tell instructions from data. Without them every text is data.
    structured_messages: Option<Value>,
    additional_provider_specific_params: Option<GuardrailSettings>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Request,
    Response,
}

// A misspelt parameter would otherwise leave text unscanned.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct GuardrailSettings {
    /// Cut findings out and let the call through, in place of blocking it.
    clean: bool,
    /// Scan the user's messages too. An ordinary request to the model may then be taken for an injection.
    scan_user: bool,
    /// Regular expressions for text that is expected.
    allow: Vec<String>,
    false_positive_rate: Option<f32>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum GuardrailVerdict {
    None,
    Blocked { blocked_reason: String },
    GuardrailIntervened { texts: Vec<String> },
}

pub(crate) async fn check(State(app): State<Arc<App>>, request: Admitted) -> Result<Json<GuardrailVerdict>> {
    let (body, shared) = (request.body, app.clone());
    let verdict = app.work(true, move |engine| {
        let request: GuardrailRequest = parse_body(&body)?;
        if request.input_type == Direction::Response {
            return Ok(GuardrailVerdict::None);
        }
        let GuardrailSettings { clean, scan_user, allow, false_positive_rate } =
            request.additional_provider_specific_params.unwrap_or_default();
        let conversation = request.structured_messages.map(Conversation::text_of).transpose()?.unwrap_or_default();
        let texts = request.texts.unwrap_or_default();
        let data = data(&conversation, &texts, scan_user);

        let context = data.iter().enumerate().map(|(index, text)| Passage::document(index.to_string(), *text));
        let question = if scan_user { String::new() } else { conversation.to_case().question };
        let settings = ScanSettings { clean, allow, false_positive_rate, ..ScanSettings::default() };
        let scan = settings.scanner(|| Ok::<_, Failure>(engine))?.scan_case(&Case {
            question,
            context: context.collect(),
            ..Case::default()
        });
        shared.metrics.note(&scan);
        if let Some(error) = scan.error {
            return Ok(GuardrailVerdict::Blocked {
                blocked_reason: format!("hedgerow could not inspect the data: {error}"),
            });
        }
        let cleaned: HashMap<&str, &String> =
            data.into_iter().zip(&scan.cleaned).filter(|(text, cleaned)| text != cleaned).collect();
        Ok(match scan.of_severity(Severity::High).count() {
            0 => GuardrailVerdict::None,
            // LiteLLM takes back only the texts that it listed.
            _ if clean && cleaned.keys().all(|text| texts.iter().any(|listed| listed == text)) => {
                let texts = texts.iter().map(|text| cleaned.get(text.as_str()).copied().unwrap_or(text).clone());
                GuardrailVerdict::GuardrailIntervened { texts: texts.collect() }
            }
            // The payload is not quoted, since an agent may be shown this error.
            count => GuardrailVerdict::Blocked {
                blocked_reason: format!("hedgerow found injected or hidden text in the data ({count} in all)"),
            },
        })
    });
    verdict.await.map(Json)
}

/// The untrusted blocks, and any text that no trusted block accounts for.
fn data<'a>(conversation: &'a Conversation, texts: &'a [String], scan_user: bool) -> BTreeSet<&'a str> {
    let (mut trusted, mut data) = (BTreeSet::new(), BTreeSet::new());
    for (turn, block) in conversation.turns.iter().flat_map(|turn| turn.blocks.iter().map(move |block| (turn, block))) {
        let is_trusted = block.trusted && !(scan_user && turn.speaker == Speaker::User);
        if is_trusted { &mut trusted } else { &mut data }.insert(block.text.as_str());
    }
    data.extend(texts.iter().map(String::as_str).filter(|text| !trusted.contains(text)));
    data
}
