//! llama.cpp's names for the tensors that transformers knows by others.

use crate::Config;

/// Llama 3's RoPE scaling, as a divisor for each frequency.
pub(super) const ROPE_DIVISORS: &str = "rope_freqs.weight";

const WHOLE_MODEL: [(&str, &str); 3] = [
    ("model.embed_tokens.weight", "token_embd.weight"),
    ("model.norm.weight", "output_norm.weight"),
    ("lm_head.weight", "output.weight"),
];

const IN_A_LAYER: [(&str, &str); 11] = [
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

pub(crate) fn translate(name: &str) -> Option<String> {
    let find = |table: &[(&str, &'static str)], name| table.iter().find(|(ours, _)| *ours == name).map(|pair| pair.1);
    let Some(rest) = name.strip_prefix("model.layers.") else { return find(&WHOLE_MODEL, name).map(String::from) };
    let (layer, rest) = rest.split_once('.')?;
    let (part, kind) = rest.rsplit_once('.')?;
    Some(format!("blk.{layer}.{}.{kind}", find(&IN_A_LAYER, part)?))
}

/// Whether the transformer has a use for a stored tensor. To skip any other would be to run a different model.
pub(super) fn is_used(stored: &str, config: &Config) -> bool {
    match stored.split('.').collect::<Vec<_>>()[..] {
        ["blk", layer, ..] if !layer.parse().is_ok_and(|layer: usize| layer < config.layers) => false,
        ["blk", _, "attn_q_norm" | "attn_k_norm", "weight"] => config.head_norms,
        ["blk", _, part, "weight"] => IN_A_LAYER.iter().any(|(_, theirs)| *theirs == part),
        ["blk", _, "attn_q" | "attn_k" | "attn_v", "bias"] => config.query_key_value_bias,
        ["blk", _, "attn_output", "bias"] => config.output_bias,
        ["blk", _, "ffn_gate" | "ffn_up" | "ffn_down", "bias"] => config.feed_forward_bias,
        _ => stored == ROPE_DIVISORS || WHOLE_MODEL.iter().any(|(_, theirs)| *theirs == stored),
    }
}

/// Whether a stored tensor yields queries or keys.
pub(crate) fn is_rotated(stored: &str) -> bool {
    stored.contains(".attn_q.") || stored.contains(".attn_k.")
}
