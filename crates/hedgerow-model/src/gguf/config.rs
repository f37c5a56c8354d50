//! A model's shape from GGUF metadata, by way of the `config.json` that it was converted from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Metadata, names};
use crate::Config;
use crate::checkpoint::Entry;

/// The architecture, if it is one that runs here.
pub(super) fn architecture(metadata: &Metadata) -> Result<String, String> {
    match metadata.require::<String>("general.architecture")? {
        name if ["llama", "qwen2", "qwen3"].contains(&name.as_str()) => Ok(name),
        name => Err(format!("the architecture {name:?} is not supported; hedgerow runs llama, qwen2 and qwen3")),
    }
}

pub(super) fn read(metadata: &Metadata, tensors: &BTreeMap<String, Entry>) -> Result<Config, String> {
    let architecture = architecture(metadata)?;
    let key = |name: &str| format!("{architecture}.{name}");
    let count = |name| metadata.require::<u32>(&key(name));
    let optional = |name| metadata.get::<u32>(&key(name));
    let (hidden, heads) = (count("embedding_length")?, count("attention.head_count")?);
    let embedding = tensors.get("token_embd.weight").ok_or("the tensor token_embd.weight is missing")?;
    let config = Config::parse(&json!({
        "model_type": architecture,
        "num_hidden_layers": count("block_count")?,
        "num_attention_heads": heads,
        "num_key_value_heads": optional("attention.head_count_kv")?,
        "head_dim": optional("attention.key_length")?.or(hidden.checked_div(heads)),
        "hidden_size": hidden,
        "intermediate_size": count("feed_forward_length")?,
        "vocab_size": embedding.shape[0],
        "max_position_embeddings": count("context_length")?,
        "rms_norm_eps": metadata.require::<f32>(&key("attention.layer_norm_rms_epsilon"))?,
        "is_causal": metadata.get::<bool>(&key("attention.causal"))?,
        "rope_parameters": rope(metadata, &key("rope"))?,
        "attention_bias": tensors.contains_key("blk.0.attn_q.bias"),
        "mlp_bias": tensors.contains_key("blk.0.ffn_up.bias"),
        "tie_word_embeddings": !tensors.contains_key("output.weight"),
    }))?;
    if optional("rope.dimension_count")?.is_some_and(|rotated| rotated as usize != config.head_dim) {
        return Err("RoPE on part of a head is not supported".into());
    }
    if let Some(name) = tensors.keys().find(|name| !names::is_used(name, &config)) {
        return Err(format!("the tensor {name:?} is not supported"));
    }
    Ok(config)
}

pub(super) fn rope(metadata: &Metadata, prefix: &str) -> Result<Value, String> {
    let key = |name: &str| format!("{prefix}.{name}");
    let number = |name| metadata.get::<f32>(&key(name));
    let factor = number("scaling.factor")?.or(number("scale_linear")?).filter(|factor| *factor != 0.0);
    if number("scaling.attn_factor")?.is_some_and(|factor| factor != 1.0) {
        return Err(format!("{} is not supported", key("scaling.attn_factor")));
    }
    let kind = metadata.get::<String>(&key("scaling.type"))?;
    Ok(json!({
        "rope_type": match kind.as_deref() {
            Some("none") => "default",
            kind => kind.unwrap_or("linear"),
        },
        "rope_theta": number("freq_base")?,
        "factor": factor.unwrap_or(1.0),
        "original_max_position_embeddings": number("scaling.original_context_length")?,
        "attention_factor": number("scaling.yarn_attn_factor")?,
        "beta_fast": number("scaling.yarn_beta_fast")?,
        "beta_slow": number("scaling.yarn_beta_slow")?,
        "truncate": metadata.get::<bool>(&key("scaling.yarn_truncate"))?,
    }))
}
