//! An exported checkpoint in the Hugging Face layout.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::patch::{Part, Patch};
use super::publish::write_file;
use super::{Exported, ROLES};
use crate::Model;
use crate::checkpoint::{
    CHAT_TEMPLATE, CONFIG, Checkpoint, GENERATION_CONFIG, INDEX, SPECIAL_TOKENS, TOKENIZER, TOKENIZER_CONFIG,
    TOOL_TEMPLATE, read_json,
};

const RECORD: &str = "hedgerow.json";
/// How the names of licences and model cards begin, in lower case.
const PAPERS: [&str; 5] = ["licen", "copying", "notice", "readme", "use_policy"];

type Object = Map<String, Value>;

/// Files such as `vocab.json` and `tokenizer.model` are left out: they would contradict the new `tokenizer.json`.
pub(super) fn write(
    checkpoint: &Checkpoint,
    model: &Model,
    patch: &Patch,
    exported: &Exported,
    out: &Path,
) -> io::Result<()> {
    fs::create_dir(out)?;
    let source = &checkpoint.folder;
    let read =
        |name| checkpoint.optional(name, read_json::<Object>).map(Option::unwrap_or_default).map_err(io::Error::other);

    let mut config = read(CONFIG)?;
    config.insert("vocab_size".into(), patch.vocabulary.into());
    config.insert("tie_word_embeddings".into(), false.into());
    write_json(&out.join(GENERATION_CONFIG), generation_config(read(GENERATION_CONFIG)?, &config, exported))?;
    write_json(&out.join(CONFIG), config)?;

    let old_names = exported.ids.map(|id| model.tokenizer().vocabulary().id_to_token(id));
    for name in [TOKENIZER, TOKENIZER_CONFIG, SPECIAL_TOKENS].into_iter().filter(|name| source.join(name).exists()) {
        let mut json = Value::from(read(name)?);
        for ((id, old), new) in exported.ids.iter().zip(&old_names).zip(&exported.names) {
            match old {
                Some(old) => rename(&mut json, old, new),
                None => add_token(&mut json, *id, new),
            }
        }
        write_json(&out.join(name), json)?;
    }
    // The tokenizers library numbers added tokens itself, whatever ids the file gives them.
    let tokenizer: tokenizers::Tokenizer = read_json(&out.join(TOKENIZER)).map_err(io::Error::other)?;
    if exported.names.each_ref().map(|name| tokenizer.token_to_id(name)) != exported.ids.map(Some) {
        return Err(io::Error::other("the tokenizer's ids have gaps, so tokens cannot be added to it"));
    }

    let tokens = ROLES.iter().zip(exported.ids).zip(&exported.names);
    let record = tokens.map(|((role, id), name)| (role.to_string(), json!({"id": id, "token": name})));
    write_json(&out.join(RECORD), record.collect::<Object>())?;
    copy_unchanged(source, out)?;
    write_weights(patch, out)
}

fn generation_config(mut settings: Object, config: &Object, exported: &Exported) -> Object {
    // With no such file transformers took these from config.json, and now it will not.
    if settings.is_empty() {
        settings.extend(config.clone().into_iter().filter(|(key, _)| key.ends_with("_token_id")));
    }
    let mut suppressed = settings.get("suppress_tokens").and_then(Value::as_array).cloned().unwrap_or_default();
    suppressed.retain(|id| !exported.ids.iter().any(|new| id == new));
    suppressed.extend(exported.ids.map(Value::from));
    settings.insert("suppress_tokens".into(), suppressed.into());
    // This marks a file that transformers may rebuild from config.json.
    settings.remove("_from_model_config");
    settings
}

/// Tokenizer files name a token in several places, as a value or as a key.
fn rename(json: &mut Value, old: &str, new: &str) {
    match json {
        Value::String(text) if text == old => new.clone_into(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, old, new)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|value| rename(value, old, new));
            if let Some(value) = fields.shift_remove(old) {
                fields.insert(new.into(), value);
            }
        }
        _ => {}
    }
}

fn add_token(json: &mut Value, id: u32, name: &str) {
    let mut token = json!({
        "content": name, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false, "special": true,
    });
    if let Some(Value::Object(by_id)) = json.get_mut("added_tokens_decoder") {
        by_id.insert(id.to_string(), token);
    } else if let Some(Value::Array(list)) = json.get_mut("added_tokens") {
        token["id"] = id.into();
        list.push(token);
    }
}

/// The chat templates, licences and model cards.
fn copy_unchanged(source: &Path, out: &Path) -> io::Result<()> {
    let mut names = vec![PathBuf::from(CHAT_TEMPLATE), PathBuf::from(TOOL_TEMPLATE)];
    for entry in fs::read_dir(source)? {
        let name = entry?.file_name();
        if PAPERS.iter().any(|start| name.to_string_lossy().to_lowercase().starts_with(start)) {
            names.push(name.into());
        }
    }
    names.iter().filter(|name| source.join(name).is_file()).try_for_each(|name| {
        let copy = out.join(name);
        fs::create_dir_all(copy.parent().unwrap_or(out))?;
        write_file(&copy, |file| io::copy(&mut File::open(source.join(name))?, file).map(drop))
    })
}

/// Keeps the original's shards. The safetensors library would want each changed tensor whole in memory.
fn write_weights(patch: &Patch, out: &Path) -> io::Result<()> {
    let (parts, mut homes) = (patch.parts(), Object::new());
    for shard in parts.chunk_by(|a, b| a.entry.shard == b.entry.shard) {
        let name = patch.tensors.shards[shard[0].entry.shard].path.file_name().unwrap_or_default();
        homes.extend(shard.iter().map(|part| (part.name.clone(), name.to_string_lossy().into())));
        write_file(&out.join(name), |file| {
            file.write_all(&safetensors_header(shard))?;
            shard.iter().try_for_each(|part| part.write(file))
        })?;
    }
    if patch.tensors.path.join(INDEX).exists() {
        let size: usize = parts.iter().map(|part| part.size).sum();
        write_json(&out.join(INDEX), json!({"metadata": {"total_size": size}, "weight_map": homes}))?;
    }
    Ok(())
}

fn safetensors_header(parts: &[Part]) -> Vec<u8> {
    let (mut header, mut end) = (json!({"__metadata__": {"format": "pt"}}), 0);
    for Part { name, entry, size, .. } in parts {
        let dtype = entry.format.as_ref().map_or_else(String::as_str, |format| format.name);
        header[name] = json!({"dtype": dtype, "shape": entry.shape, "data_offsets": [end, end + size]});
        end += size;
    }
    let mut text = header.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(8), b' ');
    [&(text.len() as u64).to_le_bytes(), &text[..]].concat()
}

fn write_json(path: &Path, json: impl Into<Value>) -> io::Result<()> {
    write_file(path, |file| {
        serde_json::to_writer_pretty(&mut *file, &json.into())?;
        writeln!(file)
    })
}
