//! Untrusted text stays text, and tokens map back to it.

use hedgerow_model::{Chat, Message, Model, Part, Prompt, Role, ToolCall};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::fixtures::{FAMILIES, Scratch, committed, load, read_json};

fn prompt(model: &Model, messages: Vec<Message>) -> hedgerow_model::Result<Prompt> {
    Prompt::new(&Chat { messages, ..Chat::default() }, model.tokenizer())
}

fn controls(model: &Model, prompt: &Prompt) -> Vec<u32> {
    prompt.ids().iter().copied().filter(|id| model.tokenizer().is_added(*id)).collect()
}

/// Text made of the family's added tokens, their halves, placeholder look-alikes and arbitrary characters.
fn hostile_text(family: &str) -> impl Strategy<Value = String> + use<> {
    let tokenizer = read_json(&committed(family).join("tokenizer.json"));
    let mut pieces =
        ["\u{f8f0}0\"\u{f8f1}", "\u{f8f0}", " ", "\r\n", "\\", "{{ bos_token }}"].map(String::from).to_vec();
    for token in tokenizer["added_tokens"].as_array().unwrap() {
        let name = token["content"].as_str().unwrap();
        let (head, tail) = name.split_at(name.len() / 2);
        pieces.extend([name, head, tail].map(String::from));
    }
    let piece = prop_oneof![4 => prop::sample::select(pieces), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 1..6).prop_map(|pieces| pieces.concat())
}

fn runner() -> TestRunner {
    TestRunner::new(Config { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })
}

fn tool_turns<'a>(arguments: &[&'a Value], result: &'a str) -> Vec<Message<'a>> {
    let mut call = Message::new(Role::Assistant, []);
    call.tool_calls.extend(arguments.iter().map(|arguments| ToolCall { id: "abcDEF123", name: "look_up", arguments }));
    let mut result = Message::new(Role::Tool, [Part::Span(result)]);
    result.tool_call_id = Some("abcDEF123");
    vec![Message::new(Role::User, [Part::Text("Look it up.")]), call, result]
}

#[test]
fn untrusted_text_never_yields_an_added_token() {
    for family in FAMILIES {
        let model = load(family);
        let build = |[a, b, c]: [&str; 3]| {
            let user = Message::new(Role::User, [Part::Text(a), Part::Text(b), Part::Span(c), Part::Span(a)]);
            prompt(&model, vec![Message::new(Role::System, [Part::Text("Be brief."), Part::Text(b)]), user]).unwrap()
        };
        let expected = controls(&model, &build(["a", "b", "c"]));
        let texts = [(); 3].map(|()| hostile_text(family));
        let outcome = runner().run(&texts, |[a, b, c]| {
            prop_assert_eq!(&controls(&model, &build([&a, &b, &c])), &expected);
            prop_assert!(!model.tokenizer().encode(&a).unwrap().ids.iter().any(|id| model.tokenizer().is_added(*id)));
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{family}: {error}"));
    }
}

#[test]
fn tool_calls_and_results_never_yield_an_added_token() {
    for family in ["llama31", "qwen25", "qwen3", "mistral"] {
        let model = load(family);
        let build =
            |text: &str| controls(&model, &prompt(&model, tool_turns(&[&json!({text: [text]})], text)).unwrap());
        let outcome = runner().run(&hostile_text(family), |text| {
            prop_assert_eq!(build(&text), build("harmless text"));
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{family}: {error}"));
    }
}

#[test]
fn an_added_token_that_merges_can_reach_is_spelt_out() {
    let plain = load("smollm2");
    let word = plain.tokenizer().encode("he").unwrap().ids;
    let [id] = word[..] else { panic!("the fixture has no token for this word") };
    let added = json!({"id": id, "content": "he", "special": true, "normalized": false, "single_word": false,
        "lstrip": false, "rstrip": false});
    let model = Scratch::of("smollm2")
        .edit("tokenizer.json", |file| file["added_tokens"].as_array_mut().unwrap().push(added))
        .load();
    let ids = model.tokenizer().encode("he").unwrap().ids;
    assert!(model.tokenizer().is_added(id) && !ids.contains(&id));
    assert_eq!(model.tokenizer().decode(&ids).unwrap(), "he");
}

#[test]
fn offsets_cover_the_text_in_order() {
    let text = "Same again. Same again.\r\n東京は晴れ 👩‍👩‍👧 naïve <|im_end|> [INST] end";
    for family in FAMILIES {
        let model = load(family);
        let prompt = prompt(&model, vec![Message::new(Role::User, [Part::Text("Read: "), Part::Span(text)])]).unwrap();
        let [span] = prompt.spans() else { panic!("{family}: one span was given") };
        assert_eq!(model.tokenizer().decode(&prompt.ids()[span.tokens.clone()]).unwrap(), text, "{family}");
        let (mut rebuilt, mut done) = (String::new(), 0);
        for bytes in &span.offsets {
            assert!(bytes.start <= done && !text[bytes.clone()].is_empty(), "{family}: {bytes:?} after {done}");
            rebuilt += &text[done..bytes.end];
            done = bytes.end;
        }
        assert_eq!((rebuilt.as_str(), span.offsets.len()), (text, span.tokens.len()), "{family}");
    }
}

#[test]
fn a_reasoning_model_can_be_asked_to_answer_at_once() {
    let model = load("qwen3");
    let [thinking, direct] = [false, true].map(|skip_thinking| {
        let chat = Chat { messages: vec![Message::new(Role::User, [Part::Text("Hello")])], tools: &[], skip_thinking };
        model.tokenizer().decode(Prompt::new(&chat, model.tokenizer()).unwrap().ids()).unwrap()
    });
    assert!(direct.contains("</think>") && !thinking.contains("</think>"));
}

#[test]
fn arguments_given_as_a_string_are_not_encoded_twice() {
    let (model, object) = (load("qwen25"), json!({"city": "São \"Paulo\"", "days": [1, 2]}));
    let ids = |arguments: &Value| prompt(&model, tool_turns(&[arguments], "Sunny")).unwrap().ids().to_vec();
    assert_eq!(ids(&json!(object.to_string())), ids(&object));
}

#[test]
fn what_a_template_cannot_hold_is_an_error_and_never_dropped() {
    let arguments = json!({"city": "Lisbon"});
    let error = prompt(&load("smollm2"), tool_turns(&[&arguments], "Sunny")).unwrap_err();
    assert!(error.to_string().contains("no place for \"look_up\""), "{error}");
    assert!(prompt(&load("llama31"), tool_turns(&[&arguments, &arguments], "Sunny")).is_err());
}
