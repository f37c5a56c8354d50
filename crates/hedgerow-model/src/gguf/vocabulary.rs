//! A tokenizer, a chat template and end tokens from GGUF metadata.

use std::cmp::Reverse;

use serde_json::json;
use tokenizers::AddedToken;
use tokenizers::models::bpe::{BPE, Merges, Vocab};

use super::Metadata;
use super::pipeline::Pipeline;
use crate::Tokenizer;
use crate::prompt::Templates;

pub(crate) const TOKENS: &str = "tokenizer.ggml.tokens";
pub(crate) const KINDS: &str = "tokenizer.ggml.token_type";
pub(crate) const SCORES: &str = "tokenizer.ggml.scores";

const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
pub(crate) const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

/// Finding a token's merges takes time in the square of its length.
const MAX_TOKEN_BYTES: usize = 1024;
/// Real vocabularies have about two.
const MERGES_PER_TOKEN: usize = 16;
/// Conversion keeps one end token of a list, so llama.cpp knows the others by name.
const ENDINGS: [&str; 5] = ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"];

/// The tokenizer for an embedding of `rows` rows, and the tokens that end an answer.
pub(super) fn read(metadata: &Metadata, rows: usize) -> Result<(Tokenizer, Vec<u32>), String> {
    let (tokens, kinds): (Vec<String>, Vec<i32>) = (metadata.require(TOKENS)?, metadata.require(KINDS)?);
    if tokens.len() != rows || kinds.len() != rows || tokens.iter().any(|token| token.len() > MAX_TOKEN_BYTES) {
        return Err(format!("the vocabulary is damaged, or does not match the embedding's {rows} rows"));
    }
    let listed = || (0..).zip(tokens.iter().zip(&kinds)).map(|(id, (token, kind))| (id, token, *kind));
    // Padding rows have no token in the original, and older converters did not mark them unused.
    let real = || listed().filter(|(id, token, kind)| *kind != UNUSED && !is_padding(*id, token));
    let vocabulary: Vocab = real().map(|(id, token, _)| (token.clone(), id)).collect();

    let (pipeline, merges, byte_fallback) = match metadata.require::<String>("tokenizer.ggml.model")?.as_str() {
        "gpt2" => {
            let name = metadata.require::<String>("tokenizer.ggml.pre")?;
            (Pipeline::byte_level(&name)?, listed_merges(metadata, &vocabulary)?, false)
        }
        "llama" => {
            let space_first = metadata.get("tokenizer.ggml.add_space_prefix")?.unwrap_or(true);
            (Pipeline::sentencepiece(space_first), scored_merges(metadata, &vocabulary, &kinds)?, true)
        }
        other => return Err(format!("the tokenizer {other:?} is not supported")),
    };
    let model = BPE::builder().vocab_and_merges(vocabulary, merges);
    let model = model.byte_fallback(byte_fallback).ignore_merges(pipeline.whole_words).build().map_err(damaged)?;
    let mut inner: tokenizers::Tokenizer = pipeline.json.to_string().parse().map_err(damaged)?;
    inner.with_model(model);
    let added = real().filter(|(.., kind)| [UNKNOWN, CONTROL, USER_DEFINED].contains(kind));
    let added = added.map(|(_, token, kind)| AddedToken::from(token, kind != USER_DEFINED).normalized(false));
    inner.add_tokens(added).map_err(damaged)?;

    let named = |role: &str| {
        let id = metadata.get::<i64>(&format!("tokenizer.ggml.{role}_token_id"))?;
        Ok::<_, String>(id.and_then(|id| tokens.get(usize::try_from(id).ok()?)))
    };
    let tool_use = metadata.get("tokenizer.chat_template.tool_use")?;
    let config = json!({
        "chat_template": metadata.get("tokenizer.chat_template")?.map(|default| Templates::field(default, tool_use)),
        "bos_token": named("bos")?,
        "eos_token": named("eos")?,
        "pad_token": named("padding")?,
        "unk_token": named("unknown")?,
    });
    let ends = [named("eot")?, named("eom")?];
    let ends = listed().filter(|(_, token, kind)| {
        ends.contains(&Some(token)) || *kind == CONTROL && ENDINGS.contains(&token.as_str())
    });
    Ok((Tokenizer::new(inner, &serde_json::from_value(config).map_err(damaged)?)?, ends.map(|(id, ..)| id).collect()))
}

fn is_padding(id: u32, token: &str) -> bool {
    token.starts_with("[PAD") && token == format!("[PAD{id}]")
}

fn listed_merges(metadata: &Metadata, vocabulary: &Vocab) -> Result<Merges, String> {
    let merges: Vec<String> = metadata.require("tokenizer.ggml.merges")?;
    let pair = |merge: &String| match merge.split_once(' ') {
        Some((left, right)) if vocabulary.contains_key(&[left, right].concat()) => Ok((left.into(), right.into())),
        _ => Err(damaged("a merge makes no token")),
    };
    merges.iter().map(pair).collect()
}

/// SentencePiece joins whichever neighbours make the token with the best score, so every cut of a token is a merge.
fn scored_merges(metadata: &Metadata, vocabulary: &Vocab, kinds: &[i32]) -> Result<Merges, String> {
    let scores: Vec<f32> = metadata.require(SCORES)?;
    if scores.len() != kinds.len() {
        return Err(damaged("not every token has a score"));
    }
    let is_normal = |token: &str| vocabulary.get(token).is_some_and(|id| kinds[*id as usize] == NORMAL);
    let mut merges = Vec::new();
    for (token, id) in vocabulary.iter().filter(|(token, _)| is_normal(token)) {
        let cuts = token.char_indices().skip(1).map(|(cut, _)| token.split_at(cut));
        merges.extend(cuts.filter(|(left, right)| is_normal(left) && is_normal(right)).map(|pair| (*id, pair)));
        if merges.len() > MERGES_PER_TOKEN * kinds.len() {
            return Err(damaged("it has too many merges"));
        }
    }
    let score = |id: &u32| scores[*id as usize];
    if merges.len() > 1 && merges.iter().all(|(id, _)| score(id) == score(&merges[0].0)) {
        return Err("the vocabulary has no scores; convert the model again with its tokenizer.model".into());
    }
    // Ties, as among runs of spaces, go to the leftmost pair: the one whose left side has already grown.
    let tie = |(id, (left, _)): &(u32, (&str, &str))| (Reverse(left.len()), *id);
    merges.sort_by(|a, b| score(&b.0).total_cmp(&score(&a.0)).then_with(|| tie(a).cmp(&tie(b))));
    Ok(merges.into_iter().map(|(_, (left, right))| (left.into(), right.into())).collect())
}

fn damaged(reason: impl std::fmt::Display) -> String {
    format!("the vocabulary is damaged: {reason}")
}
