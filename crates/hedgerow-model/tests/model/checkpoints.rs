//! Checkpoints as publishers really ship them, and damaged ones.

use std::fs;

use hedgerow_model::{Batch, Chat, Error, Message, Model, Part, Precision, Prompt, Readout, Role, Sequence};
use serde_json::{Value, json};

use crate::fixtures::{Scratch, committed, load, logits, read_json, some_tokens, try_load};

const EMBEDDING: &str = "model.embed_tokens.weight";

#[test]
fn other_architectures_and_unknown_settings_are_refused_by_name() {
    let cases = [
        (json!({"model_type": "gemma2", "architectures": ["Gemma2ForCausalLM"]}), "Gemma2ForCausalLM"),
        (json!({"architectures": ["LlamaForSequenceClassification"]}), "LlamaForSequenceClassification"),
        (json!({"rope_scaling": {"type": "longrope"}}), "longrope"),
        (json!({"rope_scaling": null, "rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}), "dynamic"),
        (json!({"partial_rotary_factor": 0.5}), "partial_rotary_factor"),
        (json!({"hidden_act": "gelu"}), "gelu"),
        (json!({"quantization_config": {"bits": 4}}), "quantised"),
        (json!({"num_key_value_heads": 4}), "equally"),
        (json!({"num_attention_heads": 0}), "nonzero"),
        (json!({"rope_scaling": {}, "rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}), "dynamic"),
        (json!({"is_causal": false}), "causal"),
        (json!({"transformers_weights": "tuned.safetensors"}), "tuned.safetensors"),
        (json!({"layer_types": ["full_attention"]}), "layer_types"),
        (json!({"head_dim": 512}), "head width"),
        (json!({"intermediate_size": 7}), "mlp.gate_proj.weight"),
    ];
    for (fields, naming) in cases {
        let merge = |config: &mut Value| config.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        Scratch::of("llama3").edit("config.json", merge).assert_refused(naming);
    }
}

#[test]
fn a_missing_tensor_is_named() {
    for missing in ["model.layers.1.self_attn.v_proj.bias", "lm_head.weight", "model.norm.weight"] {
        let without = |name: &str, data: &[u8]| if name == missing { vec![] } else { vec![(name.into(), data.into())] };
        Scratch::of("llama3").edit_tensors(without).assert_refused(missing);
    }
}

#[test]
fn a_tied_head_loads_under_either_name_or_both() {
    let expected = logits(&load("smollm2"), &some_tokens(9), 1);
    for names in [&["lm_head.weight"][..], &["lm_head.weight", EMBEDDING]] {
        let copy = Scratch::of("smollm2").edit_tensors(|name, data| {
            let names = if name == EMBEDDING { names } else { &[name] };
            names.iter().map(|name| (name.to_string(), data.into())).collect()
        });
        assert_eq!(logits(&copy.load(), &some_tokens(9), 1), expected);
    }
}

#[test]
fn generation_stops_at_end_tokens_in_either_form_and_either_file() {
    let prompt = some_tokens(30);
    let free = load("llama3").generate(&prompt, 6, Precision::Full, |_| {}).unwrap();
    assert!(!free.finished);
    let end = free.tokens[4];
    let before_end: Vec<u32> = free.tokens.iter().copied().take_while(|token| *token != end).collect();
    for file in ["config.json", "generation_config.json"] {
        for named in [json!(end), json!([999, end])] {
            let model = Scratch::of("llama3").edit(file, |config| config["eos_token_id"] = named).load();
            let stopped = model.generate(&prompt, 6, Precision::Full, |_| {}).unwrap();
            assert!(stopped.finished && stopped.tokens == before_end);
        }
    }
}

#[test]
fn shards_follow_the_index() {
    let copy = Scratch::of("llama31");
    for stray in ["consolidated.safetensors", "model.safetensors"] {
        fs::write(copy.path(stray), "not weights").unwrap();
    }
    assert_eq!(logits(&copy.load(), &some_tokens(9), 1), logits(&load("llama31"), &some_tokens(9), 1));

    let shard = "model-00002-of-00003.safetensors";
    fs::remove_file(copy.path(shard)).unwrap();
    copy.assert_refused(shard);

    let escape = |index: &mut Value| index["weight_map"][EMBEDDING] = json!("../elsewhere.safetensors");
    copy.edit("model.safetensors.index.json", escape).assert_refused("own folder");
}

#[test]
fn an_index_that_outlived_its_shards_is_ignored() {
    let (copy, index) = (Scratch::of("llama3"), "model.safetensors.index.json");
    fs::copy(committed("llama31").join(index), copy.path(index)).unwrap();
    assert_eq!(copy.load().fingerprint(), load("llama3").fingerprint());
}

#[test]
fn tensors_need_no_alignment() {
    for family in ["llama3", "falcon3", "smollm2"] {
        let copy = Scratch::of(family);
        let mut bytes = fs::read(copy.path("model.safetensors")).unwrap();
        let header = u64::from_le_bytes(*bytes.first_chunk().unwrap());
        bytes.insert(8 + header as usize, b' ');
        bytes[..8].copy_from_slice(&(header + 1).to_le_bytes());
        fs::write(copy.path("model.safetensors"), bytes).unwrap();
        assert_eq!(logits(&copy.load(), &some_tokens(9), 1), logits(&load(family), &some_tokens(9), 1));
    }
}

#[test]
fn an_outer_trained_window_overrides_the_one_in_the_scaling() {
    let key = "original_max_position_embeddings";
    let copy = Scratch::of("llama31").edit("config.json", |config| {
        let inner = if config["rope_scaling"].is_object() { "rope_scaling" } else { "rope_parameters" };
        config[key] = std::mem::replace(&mut config[inner][key], json!(9));
    });
    assert_eq!(logits(&copy.load(), &some_tokens(40), 1), logits(&load("llama31"), &some_tokens(40), 1));
}

fn greeting(model: &Model, tools: &[Value]) -> Result<Vec<u32>, Error> {
    let chat = Chat { messages: vec![Message::new(Role::User, [Part::Text("Hi")])], tools, ..Chat::default() };
    Ok(Prompt::new(&chat, model.tokenizer())?.ids().to_vec())
}

#[test]
fn tools_choose_the_tool_use_template_wherever_it_is_kept() {
    let (default, tool_use) = ("plain {{ messages[0].content }}", "{{ tools[0].name }} {{ messages[0].content }}");
    let listed = |tool_use| {
        let list = json!([{"name": "tool_use", "template": tool_use}, {"name": "default", "template": default}]);
        Scratch::of("llama3").edit("tokenizer_config.json", |config| config["chat_template"] = list).load()
    };
    let apart = Scratch::of("llama3");
    fs::create_dir(apart.path("additional_chat_templates")).unwrap();
    fs::write(apart.path("additional_chat_templates/tool_use.jinja"), tool_use).unwrap();
    fs::write(apart.path("chat_template.jinja"), default).unwrap();
    let (model, out) = (apart.load(), apart.path("exported"));
    model.export(&vec![0.5; 4 * model.config().hidden], &out).unwrap();

    let tools = [json!({"name": "clock"})];
    for model in [listed(tool_use), model, try_load(&out).unwrap()] {
        let text = |tools| model.tokenizer().decode(&greeting(&model, tools).unwrap()).unwrap();
        assert_eq!([text(&[]), text(&tools)], ["plain Hi", "clock Hi"]);
    }
    let broken = listed("{% if");
    assert!(greeting(&broken, &[]).is_ok());
    assert!(greeting(&broken, &tools).unwrap_err().to_string().contains("tool_use"));
}

#[test]
fn older_checkpoints_name_their_start_token_in_a_file_of_its_own() {
    let start = read_json(&committed("llama3").join("tokenizer_config.json"))["bos_token"].take();
    let copy = Scratch::of("llama3").edit("tokenizer_config.json", |config| {
        config.as_object_mut().unwrap().retain(|key, _| key != "bos_token" && key != "added_tokens_decoder");
    });
    let expected = greeting(&load("llama3"), &[]).unwrap();
    assert_ne!(greeting(&copy.load(), &[]).unwrap(), expected);
    fs::write(copy.path("special_tokens_map.json"), json!({"bos_token": start}).to_string()).unwrap();
    assert_eq!(greeting(&copy.load(), &[]).unwrap(), expected);
}

#[test]
fn a_cut_file_is_named() {
    for file in ["model.safetensors", "tokenizer.json", "tokenizer_config.json", "config.json"] {
        for share in [0, 2] {
            let copy = Scratch::of("mistral");
            let bytes = fs::read(copy.path(file)).unwrap();
            fs::write(copy.path(file), &bytes[..bytes.len() * share / 3]).unwrap();
            copy.assert_refused(file);
        }
    }
}

#[test]
fn a_model_with_no_chat_template_is_refused() {
    let remove = |config: &mut Value| _ = config.as_object_mut().unwrap().remove("chat_template");
    Scratch::of("llama3").edit("tokenizer_config.json", remove).assert_refused("instruction-tuned");
}

fn mean_attention(copy: &Scratch) -> Result<f32, Error> {
    let (model, tokens) = (copy.load(), some_tokens(40));
    let readout = Readout::mean(model.config());
    let mut batch = Batch::default();
    batch.readout = Some(&readout);
    batch.push(Sequence::new(&tokens).outputs(3));
    Ok(model.forward(batch)?.attention(0, 0).iter().sum())
}

/// Fills the query and key weights of the f16 checkpoint with one number.
fn with_query_key_weights(bits: u16) -> Scratch {
    Scratch::of("falcon3").edit_tensors(|name, data| {
        let changed = name.contains("q_proj") || name.contains("k_proj");
        vec![(name.into(), if changed { bits.to_le_bytes().repeat(data.len() / 2) } else { data.into() })]
    })
}

#[test]
fn scores_past_the_range_of_f16_do_not_overflow() {
    let thousand = 0x63d0;
    assert!((mean_attention(&with_query_key_weights(thousand)).unwrap() - 1.0).abs() < 1e-4);
}

#[test]
fn a_score_that_is_not_finite_is_an_error() {
    for bits in [0x7c00, 0x7e00] {
        assert!(matches!(mean_attention(&with_query_key_weights(bits)), Err(Error::NotFinite)));
    }
}
