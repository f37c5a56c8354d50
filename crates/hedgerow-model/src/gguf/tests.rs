//! The parts of reading that no whole fixture reaches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Metadata, config, header, vocabulary};
use crate::checkpoint::{Checkpoint, Entry, Tensors};
use crate::rope::Rope;

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(path)
}

fn open(name: &str) -> (Vec<u8>, Metadata, BTreeMap<String, Entry>) {
    let file = std::fs::read(fixture(&format!("gguf/{name}.gguf"))).unwrap();
    let (metadata, tensors) = header::read(&file).unwrap();
    (file, metadata, tensors)
}

#[test]
fn blocks_decode_as_in_the_gguf_package() {
    let (file, _, tensors) = open("blocks");
    let values = |entry: &Entry| {
        let mut values = vec![0.0; entry.shape[1]];
        entry.format.clone().unwrap().decode_row(&file[entry.bytes.clone()], &mut values);
        values
    };
    for format in crate::checkpoint::Format::ALL.iter().filter(|format| format.name.contains('Q')) {
        let expected = values(&tensors[&format!("{}.values", format.name)]);
        assert_eq!(values(&tensors[format.name]), expected, "{}", format.name);
    }
}

#[test]
fn linear_and_yarn_scaling_survive_conversion() {
    for (family, prefix) in [("falcon3", "llama.rope"), ("qwen25-yarn", "qwen2.rope")] {
        let expected = Checkpoint { folder: fixture("goldens").join(family) }.config().unwrap();
        let json = serde_json::json!({"rope_parameters": config::rope(&open(family).1, prefix).unwrap()});
        let rope = Rope::new(&json, expected.head_dim, expected.window).unwrap();
        assert_eq!((rope.frequencies, rope.amplitude), (expected.rope.frequencies, expected.rope.amplitude));
    }
}

#[test]
fn settings_and_tensors_that_would_be_ignored_are_refused() {
    let (_, metadata, tensors) = open("llama32");
    for name in ["blk.1.attn_output.bias", "blk.1.ffn_down.bias", "blk.0.attn_q_norm.weight", "blk.9.attn_q.weight"] {
        let mut more = tensors.clone();
        more.insert(name.into(), tensors["output_norm.weight"].clone());
        assert!(config::read(&metadata, &more).unwrap_err().contains(name));
    }
    let (mut scaled, mut two_way) = (metadata.clone(), metadata);
    scaled.set("llama.rope.scaling.attn_factor", &1.5_f32);
    assert!(config::read(&scaled, &tensors).unwrap_err().contains("attn_factor"));
    two_way.0.insert("llama.attention.causal".into(), vec![7, 0, 0, 0, 0]);
    assert!(config::read(&two_way, &tensors).unwrap_err().contains("causal"));
}

#[test]
fn the_template_for_tools_is_read() {
    let mut metadata = open("llama32").1;
    metadata.set("tokenizer.chat_template.tool_use", &"for tools".to_owned());
    let rows = metadata.require::<Vec<String>>(vocabulary::TOKENS).unwrap().len();
    let templates = vocabulary::read(&metadata, rows).unwrap().0.templates;
    assert!(templates.mention("for tools") && !templates.default_source().contains("for tools"));
}

#[test]
fn every_pre_tokenizer_splits_as_its_tokenizer_json_does() {
    let text = include_str!("../../../../tools/goldens/texts.py").to_owned() + " cafe\u{301}   1250, WE'VE\r\n\r\n½";
    let families = ["falcon3", "llama32", "qwen3", "mistral"].map(|family| (family, family));
    for (file, family) in families.into_iter().chain([("quantised", "smollm2")]) {
        let metadata = open(file).1;
        let rows = metadata.require::<Vec<String>>(vocabulary::TOKENS).unwrap().len();
        let actual = vocabulary::read(&metadata, rows).unwrap().0;
        let folder = fixture("goldens").join(family);
        let tensors = Tensors::open(&folder).unwrap();
        let expected = Checkpoint { folder }.describe(&tensors).unwrap().tokenizer;
        let ids = expected.encode(&text).unwrap().ids;
        assert_eq!(actual.encode(&text).unwrap().ids, ids, "{family}");
        assert_eq!(actual.decode(&ids).unwrap(), expected.decode(&ids).unwrap(), "{family}");
    }
}
