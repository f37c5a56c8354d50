//! A model's shape, from `config.json`. Families differ here and nowhere else.

use std::num::NonZeroU32;

use hedgerow_compute::{Heads, MAX_HEAD_DIM};
use serde::Deserialize;
use serde_json::Value;

use crate::checkpoint::{INDEX, SINGLE_FILE};
use crate::rope::Rope;

const MAX_LAYERS: usize = 1024;

/// The shape of a transformer.
#[derive(Clone, Debug)]
pub struct Config {
    /// Transformer blocks.
    pub layers: usize,
    /// Query heads in each.
    pub heads: usize,
    /// Key/value heads in each.
    pub key_value_heads: usize,
    /// The width of a head.
    pub head_dim: usize,
    /// The width of the residual stream.
    pub hidden: usize,
    /// The width inside a feed-forward block.
    pub intermediate: usize,
    /// Rows of the embedding, which may be more than the tokenizer has.
    pub vocabulary: usize,
    /// The most positions in one sequence.
    pub window: usize,
    pub(crate) epsilon: f32,
    pub(crate) rope: Rope,
    pub(crate) sliding_windows: Vec<Option<usize>>,
    pub(crate) query_key_value_bias: bool,
    pub(crate) output_bias: bool,
    pub(crate) feed_forward_bias: bool,
    pub(crate) head_norms: bool,
    pub(crate) tied: bool,
    /// Whether wider matrices are quantised as they load.
    pub(crate) eight_bit: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Llama,
    Mistral,
    Qwen2,
    Qwen3,
}

#[derive(Deserialize)]
struct Fields {
    num_hidden_layers: NonZeroU32,
    num_attention_heads: NonZeroU32,
    num_key_value_heads: Option<NonZeroU32>,
    head_dim: Option<NonZeroU32>,
    hidden_size: NonZeroU32,
    intermediate_size: NonZeroU32,
    vocab_size: NonZeroU32,
    max_position_embeddings: NonZeroU32,
    rms_norm_eps: Option<f32>,
    hidden_act: Option<String>,
    #[serde(default = "default_sliding_window")]
    sliding_window: Option<u32>,
    use_sliding_window: Option<bool>,
    max_window_layers: Option<usize>,
    layer_types: Option<Vec<LayerType>>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    tie_word_embeddings: Option<bool>,
    is_causal: Option<bool>,
    transformers_weights: Option<String>,
}

/// In transformers a missing field means this, and only `null` means none.
fn default_sliding_window() -> Option<u32> {
    Some(4096)
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum LayerType {
    FullAttention,
    SlidingAttention,
}

impl Config {
    pub(crate) fn parse(json: &Value) -> Result<Self, String> {
        let family = family(json)?;
        if !json["quantization_config"].is_null() {
            return Err("quantised checkpoints are not supported; use one in f32, f16 or bf16, or a GGUF file".into());
        }
        let fields = Fields::deserialize(json).map_err(|error| error.to_string())?;
        if let Some(activation) = fields.hidden_act.as_deref().filter(|name| !matches!(*name, "silu" | "swish")) {
            return Err(format!("the activation {activation} is not supported"));
        }
        if fields.is_causal == Some(false) {
            return Err("attention that is not causal is not supported".into());
        }
        if let Some(file) = fields.transformers_weights.as_deref().filter(|file| ![SINGLE_FILE, INDEX].contains(file)) {
            return Err(format!("transformers_weights is not supported, and names {file}"));
        }

        let size = |number: NonZeroU32| number.get() as usize;
        let (layers, heads, hidden) =
            (size(fields.num_hidden_layers), size(fields.num_attention_heads), size(fields.hidden_size));
        let key_value_heads = fields.num_key_value_heads.map_or(heads, size);
        let head_dim = fields.head_dim.map_or(if family == Family::Qwen3 { 128 } else { hidden / heads }, size);
        if layers > MAX_LAYERS {
            return Err(format!("{layers} layers are more than the limit of {MAX_LAYERS}"));
        }
        if let Some(types) = fields.layer_types.as_ref().filter(|types| types.len() != layers) {
            return Err(format!("layer_types has {} entries for {layers} layers", types.len()));
        }
        if !heads.is_multiple_of(key_value_heads) {
            return Err(format!("{heads} query heads cannot share {key_value_heads} key/value heads equally"));
        }
        if !(2..=MAX_HEAD_DIM).contains(&head_dim) || !head_dim.is_multiple_of(2) {
            return Err(format!("the head width is {head_dim}, but must be even and at most {MAX_HEAD_DIM}"));
        }

        let rope = Rope::new(json, head_dim, size(fields.max_position_embeddings))?;
        let attention_bias = matches!(family, Family::Llama | Family::Qwen3) && fields.attention_bias == Some(true);
        Ok(Self {
            layers,
            heads,
            key_value_heads,
            head_dim,
            hidden,
            intermediate: size(fields.intermediate_size),
            vocabulary: size(fields.vocab_size),
            window: rope.window,
            epsilon: fields.rms_norm_eps.unwrap_or(1e-6),
            rope,
            sliding_windows: (0..layers).map(|layer| fields.sliding_window(family, layer)).collect(),
            query_key_value_bias: attention_bias || family == Family::Qwen2,
            output_bias: attention_bias,
            feed_forward_bias: family == Family::Llama && fields.mlp_bias == Some(true),
            head_norms: family == Family::Qwen3,
            tied: fields.tie_word_embeddings == Some(true),
            eight_bit: false,
        })
    }

    pub(crate) fn attention(&self, layer: usize) -> Heads {
        Heads {
            query: self.heads,
            key_value: self.key_value_heads,
            dim: self.head_dim,
            scale: self.rope.amplitude.powi(2) / (self.head_dim as f32).sqrt(),
            window: self.sliding_windows[layer],
        }
    }
}

impl Fields {
    fn sliding_window(&self, family: Family, layer: usize) -> Option<usize> {
        let slides = match (family, &self.layer_types) {
            (Family::Llama, _) => false,
            (Family::Mistral | Family::Qwen2 | Family::Qwen3, Some(types)) => {
                types.get(layer) == Some(&LayerType::SlidingAttention)
            }
            (Family::Mistral, None) => true,
            (Family::Qwen2 | Family::Qwen3, None) => {
                self.use_sliding_window == Some(true) && layer >= self.max_window_layers.unwrap_or(28)
            }
        };
        self.sliding_window.filter(|window| slides && *window > 0).map(|window| window as usize)
    }
}

fn family(json: &Value) -> Result<Family, String> {
    let (model_type, class) = (json["model_type"].as_str(), json["architectures"][0].as_str());
    match (model_type, class) {
        (Some("llama"), None | Some("LlamaForCausalLM")) => Ok(Family::Llama),
        (Some("mistral"), None | Some("MistralForCausalLM")) => Ok(Family::Mistral),
        (Some("qwen2"), None | Some("Qwen2ForCausalLM")) => Ok(Family::Qwen2),
        (Some("qwen3"), None | Some("Qwen3ForCausalLM")) => Ok(Family::Qwen3),
        _ => Err(format!(
            "the architecture {} (model_type {}) is not supported; hedgerow runs Llama 3, Falcon3, SmolLM2, Mistral, \
             Qwen2.5 and Qwen3",
            class.unwrap_or("unnamed"),
            model_type.unwrap_or("unnamed"),
        )),
    }
}
