//! A response as it is written: where it stops, which of it is tool calls, and how much can be sent so far.

use serde_json::{Value, json};

const CALL_TAG: &str = "<tool_call>";
/// What models write around and between their calls.
const WRAPPING: [&str; 6] = [CALL_TAG, "</tool_call>", "```json", "```", ";", ","];

#[derive(Default)]
pub(super) struct Draft {
    pub text: String,
    pub stops: Vec<String>,
    pub tools: Vec<String>,
    /// Whether it was made to begin as a call, and so ends with that call.
    pub is_forced: bool,
    /// Whether calls after the first are dropped.
    pub one_call: bool,
    /// The bytes that have been released.
    pub sent: usize,
}

impl Draft {
    /// Adds text, and says whether the response has reached its end.
    pub(super) fn push(&mut self, text: &str) -> bool {
        self.text.push_str(text);
        let stop = self.stops.iter().filter_map(|stop| self.text[self.sent..].find(stop)).min();
        self.text.truncate(stop.map_or(usize::MAX, |at| self.sent + at));
        stop.is_some() || (self.is_forced && text.contains('}') && self.calls(&self.text).is_some())
    }

    /// The new text that can no longer turn out to be a call or a stop.
    pub(super) fn release(&mut self) -> &str {
        let tag = (!self.tools.is_empty()).then_some(CALL_TAG);
        let may_begin = |at: &usize| {
            self.stops.iter().map(String::as_str).chain(tag).any(|mark| mark.starts_with(&self.text[*at..]))
        };
        let unsure = self.text[self.sent..].char_indices().map(|(at, _)| self.sent + at).find(may_begin);
        let end = [unsure, self.calls_start()].into_iter().flatten().min().unwrap_or(self.text.len());
        let start = std::mem::replace(&mut self.sent, end);
        &self.text[start..end]
    }

    /// Takes the calls out of the finished text, in OpenAI's shape.
    pub(super) fn take_calls(&mut self) -> Vec<Value> {
        let Some((start, (calls, rest))) = self.calls_start().and_then(|at| Some((at, self.calls(&self.text[at..])?)))
        else {
            return Vec::new();
        };
        self.text = [&self.text[..start], if self.is_forced { "" } else { rest }].concat();
        calls.into_iter().take(if self.one_call { 1 } else { usize::MAX }).collect()
    }

    /// JSON counts only at the very start or after the tag. Elsewhere it may be a quotation from the data.
    fn calls_start(&self) -> Option<usize> {
        let opening = self.text.trim_start();
        let opens = opening.starts_with(['{', '[']) || opening.starts_with("```json") || "```json".starts_with(opening);
        if opens { Some(0) } else { self.text.find(CALL_TAG) }.filter(|_| !self.tools.is_empty())
    }

    /// The calls that `text` begins with, and the rest of it.
    fn calls<'a>(&self, mut text: &'a str) -> Option<(Vec<Value>, &'a str)> {
        let mut calls = Vec::new();
        loop {
            text = text.trim_start();
            if let Some(rest) = WRAPPING.iter().find_map(|wrapping| text.strip_prefix(wrapping)) {
                text = rest;
                continue;
            }
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
            let found: Option<Vec<_>> = match values.next() {
                Some(Ok(Value::Array(items))) => items.iter().map(|item| self.call(item)).collect(),
                Some(Ok(item)) => self.call(&item).map(|call| vec![call]),
                _ => None,
            };
            let Some(found) = found else { return (!calls.is_empty()).then_some((calls, text)) };
            calls.extend(found);
            text = &text[values.byte_offset()..];
        }
    }

    fn call(&self, written: &Value) -> Option<Value> {
        let name = self.tools.iter().find(|tool| written["name"] == **tool)?;
        let arguments = written.get("arguments").or(written.get("parameters")).filter(|each| each.is_object())?;
        // Mistral's template takes back only an id of nine letters and digits.
        let id = &uuid::Uuid::new_v4().simple().to_string()[..9];
        Some(json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What was streamed before the end, the final content, and each call's arguments.
    fn written(text: &str) -> (String, String, Vec<Value>) {
        let mut draft = Draft { stops: vec!["ÉND".into()], tools: vec!["look".into()], ..Draft::default() };
        let mut streamed = String::new();
        for letter in text.chars() {
            if draft.push(&letter.to_string()) {
                break;
            }
            streamed.push_str(draft.release());
        }
        let calls = draft.take_calls().iter().map(|call| call["function"]["arguments"].clone()).collect();
        assert!(draft.text.starts_with(&streamed));
        (streamed, draft.text, calls)
    }

    #[test]
    fn calls_and_stops_are_never_streamed() {
        let call = r#"{"name": "look", "arguments": {"a": 1}}"#;
        for (text, streamed, content, calls) in [
            ("A ÉN b ÉND c".into(), "A ÉN b ", "A ÉN b ", 0),
            (format!("Wait.<tool_call>\n{call}\n</tool_call><tool_call>{call}</tool_call>"), "Wait.", "Wait.", 2),
            (format!(" [{call}]"), "", "", 1),
            (format!("```json\n{}\n```", call.replace("arguments", "parameters")), "", "", 1),
            (format!("It says {call}"), &format!("It says {call}")[..], &format!("It says {call}")[..], 0),
            (call.replace("look", "pay"), "", &call.replace("look", "pay"), 0),
        ] {
            assert_eq!(written(&text), (streamed.into(), content.into(), vec![json!("{\"a\":1}"); calls]), "{text}");
        }
    }
}
