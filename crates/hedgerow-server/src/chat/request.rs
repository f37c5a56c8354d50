//! OpenAI's chat request as a conversation and its options.

use std::collections::HashSet;

use hedgerow::Conversation;
use hedgerow::defend::AskOptions;
use hedgerow::input::Fields;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::draft::Draft;
use crate::error::{Failure, Result};

const MAX_STOPS: usize = 16;
const MAX_STOP_BYTES: usize = 256;

/// Fields that would change the answer if they were honoured, each with the values besides null that change nothing.
fn unsupported() -> impl Iterator<Item = (&'static str, Vec<Value>)> {
    let of_openai = [
        ("n", vec![json!(1)]),
        ("logprobs", vec![json!(false)]),
        ("top_logprobs", vec![json!(0)]),
        ("logit_bias", vec![json!({})]),
        ("frequency_penalty", vec![json!(0)]),
        ("presence_penalty", vec![json!(0)]),
        ("response_format", vec![json!({"type": "text"})]),
        ("modalities", vec![json!(["text"])]),
        ("audio", vec![]),
        ("functions", vec![json!([])]),
        ("function_call", vec![json!("none"), json!("auto")]),
        ("reasoning_effort", vec![json!("none")]),
        ("verbosity", vec![json!("medium")]),
        ("web_search_options", vec![]),
        ("moderation", vec![]),
    ];
    let of_vllm_and_llama_cpp = [
        ("repetition_penalty", vec![json!(1)]),
        ("repeat_penalty", vec![json!(1)]),
        ("min_p", vec![json!(0)]),
        ("min_tokens", vec![json!(0)]),
        ("ignore_eos", vec![json!(false)]),
        ("stop_token_ids", vec![json!([])]),
        ("continue_final_message", vec![json!(false)]),
        ("chat_template_kwargs", vec![json!({})]),
        ("documents", vec![json!([])]),
        ("structured_outputs", vec![]),
        ("guided_json", vec![]),
        ("json_schema", vec![]),
        ("grammar", vec![json!("")]),
    ];
    of_openai.into_iter().chain(of_vllm_and_llama_cpp)
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object with \"messages\"")]
pub(crate) struct ChatRequest {
    /// The served model's name, or "hedgerow".
    pub model: Option<String>,
    /// Tool results, the role `input`, and messages or parts with `"untrusted": true` are data. All else is trusted.
    messages: Vec<Value>,
    tools: Option<Vec<Value>>,
    /// "auto", "none", "required", one function, or `allowed_tools`.
    tool_choice: Option<Value>,
    parallel_tool_calls: Option<bool>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    /// 512 by default.
    max_completion_tokens: Option<usize>,
    max_tokens: Option<usize>,
    /// 0 by default.
    temperature: Option<f32>,
    top_p: Option<f32>,
    /// 50 by default. 0 or less means all.
    top_k: Option<isize>,
    seed: Option<i64>,
    stop: Option<Stops>,
    pub hedgerow: Option<Extras>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a string or a list of strings")]
enum Stops {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Extras {
    /// Add the reply's trace.
    pub trace: bool,
    /// First cut out of the data what a scan finds in it.
    pub clean: bool,
    /// Whether the delimiters are used; by default yes, unless the server was started with --undefended.
    pub defended: Option<bool>,
}

/// What a request comes to.
pub(super) struct Plan {
    pub conversation: Conversation,
    pub options: AskOptions,
    pub draft: Draft,
}

impl ChatRequest {
    pub(super) fn plan(self) -> Result<Plan> {
        for (name, neutrals) in unsupported() {
            let Some(value) = self.others.get(name).filter(|value| !value.is_null()) else { continue };
            // 0 and 0.0 are different JSON values.
            let is_same =
                |neutral: &Value| value == neutral || (value.is_number() && value.as_f64() == neutral.as_f64());
            if !neutrals.iter().any(is_same) {
                return Err(Failure::invalid_field(name, "is not supported; leave it out"));
            }
        }
        let mut stops = match self.stop {
            Some(Stops::One(stop)) => vec![stop],
            Some(Stops::Many(stops)) => stops,
            None => Vec::new(),
        };
        stops.retain(|stop| !stop.is_empty());
        if stops.len() > MAX_STOPS || stops.iter().any(|stop| stop.len() > MAX_STOP_BYTES) {
            return Err(Failure::invalid_field(
                "stop",
                format!("takes {MAX_STOPS} strings of up to {MAX_STOP_BYTES} bytes"),
            ));
        }

        let (offered, is_forced) =
            choose_tools(self.tools.unwrap_or_default(), &self.tool_choice.unwrap_or("auto".into()))?;
        let tools = offered.iter().filter_map(name_of).map(String::from).collect();
        let draft =
            Draft { stops, tools, is_forced, one_call: self.parallel_tool_calls == Some(false), ..Draft::default() };

        let mut options = AskOptions::default();
        options.start = match &offered[..] {
            _ if !is_forced => String::new(),
            [only] => start_of_call(&only["function"]),
            _ => "{\"name\": \"".into(),
        };
        options.clean = self.hedgerow.unwrap_or_default().clean;
        options.max_tokens = self.max_completion_tokens.or(self.max_tokens).unwrap_or(options.max_tokens);
        let sampling = &mut options.sampling;
        sampling.temperature = self.temperature.unwrap_or(sampling.temperature);
        sampling.top_p = self.top_p.unwrap_or(sampling.top_p);
        sampling.top_k = self.top_k.map_or(sampling.top_k, |count| count.try_into().unwrap_or(0));
        if sampling.top_p == 0.0 {
            (sampling.temperature, sampling.top_p) = (0.0, 1.0);
        }
        sampling.seed = self.seed.map_or_else(|| uuid::Uuid::new_v4().as_u64_pair().1, i64::cast_unsigned);

        let row = Value::from_iter([("messages", self.messages), ("tools", offered)]);
        let conversation = Conversation::from_row("0", &mut Fields::of(row).unwrap_or_default())?;
        Ok(Plan { conversation, options, draft })
    }
}

/// The tools that the reply may call, and whether it must call one.
fn choose_tools(mut tools: Vec<Value>, choice: &Value) -> Result<(Vec<Value>, bool)> {
    let (mode, named) = match choice {
        Value::String(mode) if mode == "none" => return Ok((Vec::new(), false)),
        Value::String(mode) => (Some(mode.as_str()), None),
        _ if choice["type"] == "allowed_tools" => {
            let allowed = &choice["allowed_tools"];
            (allowed["mode"].as_str(), Some(allowed["tools"].as_array().map_or(&[][..], Vec::as_slice)))
        }
        _ => (Some("required"), Some(std::slice::from_ref(choice))),
    };
    let Some(mode @ ("auto" | "required")) = mode else {
        return Err(Failure::invalid_field("tool_choice", "must be \"auto\", \"none\", \"required\" or a function"));
    };
    let known: Option<HashSet<&str>> = tools.iter().map(name_of).collect();
    let known = known.ok_or_else(|| Failure::invalid_field("tools", "must all be functions with a name"))?;
    let names_none = || Failure::invalid_field("tool_choice", "names no tool that is among \"tools\"");
    if let Some(named) = named {
        let allowed: Option<HashSet<&str>> =
            named.iter().map(|tool| name_of(tool).filter(|name| known.contains(name))).collect();
        let allowed = allowed.ok_or_else(names_none)?;
        tools.retain(|tool| name_of(tool).is_some_and(|name| allowed.contains(name)));
    }
    if mode == "required" && tools.is_empty() { Err(names_none()) } else { Ok((tools, mode == "required")) }
}

fn name_of(tool: &Value) -> Option<&str> {
    tool["function"]["name"].as_str()
}

/// As much of a call as its schema settles. Left to itself, a small model copies the schema, or writes no object.
fn start_of_call(function: &Value) -> String {
    let (start, parameters) = (format!("{{\"name\": {}, \"arguments\": {{", function["name"]), &function["parameters"]);
    if let Some(first) = parameters["required"][0].as_str() {
        let quote = if parameters["properties"][first]["type"] == "string" { " \"" } else { "" };
        return format!("{start}{}:{quote}", json!(first));
    }
    let takes_nothing = parameters.is_null()
        || (parameters["properties"] == json!({})
            && parameters.get("additionalProperties").is_none_or(|more| more == false));
    if takes_nothing { start + "}}" } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(mut fields: Value) -> Result<Plan> {
        fields["messages"] = json!([{"role": "user", "content": "Hello"}]);
        serde_json::from_value::<ChatRequest>(fields).unwrap().plan()
    }

    #[test]
    fn what_changes_nothing_passes_and_the_rest_is_refused() {
        let harmless = json!({
            "n": 1, "logprobs": false, "top_logprobs": null, "presence_penalty": 0.0, "repetition_penalty": 1.0,
            "stop": [""], "top_k": -1, "hedgerow": null, "tools": [], "tool_choice": null, "function_call": "auto",
            "user": "ann", "store": false, "metadata": {}, "prediction": {"type": "content", "content": "Hi"},
        });
        let Plan { options, draft, .. } = plan(harmless).unwrap();
        assert_eq!((options.sampling.top_k, draft.stops.len()), (0, 0));
        for (name, value) in [
            ("top_logprobs", json!(3)),
            ("function_call", json!({"name": "look"})),
            ("web_search_options", json!({})),
            ("reasoning_effort", json!("high")),
            ("repetition_penalty", json!(1.1)),
            ("documents", json!([{"text": "A gate."}])),
            ("tool_choice", json!("any")),
            ("tools", json!([{"type": "custom", "custom": {"name": "look"}}])),
        ] {
            assert_eq!(plan(json!({name: value})).err().and_then(|failure| failure.param), Some(name));
        }
    }

    #[test]
    fn only_the_chosen_tools_can_be_called() {
        let tool = |name| json!({"type": "function", "function": {"name": name}});
        let allowed =
            |mode, name| json!({"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [tool(name)]}});
        for (choice, expected) in [
            (json!("auto"), Some(("look pay", false))),
            (json!("none"), Some(("", false))),
            (json!("required"), Some(("look pay", true))),
            (tool("pay"), Some(("pay", true))),
            (allowed("auto", "look"), Some(("look", false))),
            (allowed("required", "look"), Some(("look", true))),
            (allowed("auto", "send"), None),
            (tool("send"), None),
        ] {
            let draft =
                plan(json!({"tools": [tool("look"), tool("pay")], "tool_choice": choice})).ok().map(|plan| plan.draft);
            let found = draft.map(|draft| (draft.tools.join(" "), draft.is_forced));
            assert_eq!(found, expected.map(|(tools, is_forced)| (tools.into(), is_forced)), "{choice}");
        }
    }
}
