//! Loading a checkpoint's tensors onto a backend.

use hedgerow_compute::{Backend, Projection};

use crate::checkpoint::{MappedTensor, Tensors};
use crate::{Config, Result};

const EMBEDDING: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

pub(super) struct Weights<B: Backend> {
    /// Stays in its file: only the rows that are used are ever read.
    pub embedding: MappedTensor,
    pub layers: Vec<Layer<B>>,
    pub final_norm: B::Matrix,
    /// Packed on first use, since reading attention never needs it.
    pub head: MappedTensor,
}

pub(super) struct Layer<B: Backend> {
    pub attention_norm: B::Matrix,
    pub query: B::Weights,
    pub key_value: B::Weights,
    pub query_norm: Option<B::Matrix>,
    pub key_norm: Option<B::Matrix>,
    pub output: B::Weights,
    pub feed_forward_norm: B::Matrix,
    pub gate_up: B::Weights,
    pub down: B::Weights,
}

impl<B: Backend> Weights<B> {
    pub(super) fn load(backend: &B, config: &Config, tensors: &Tensors) -> Result<Self> {
        let loader = Loader { backend, config, tensors };
        // A tied checkpoint may hold the shared matrix under either name, or under both.
        let shared = |name, twin| {
            let name = if config.tied && !tensors.contains(name) && tensors.contains(twin) { twin } else { name };
            tensors.get(name, &[config.vocabulary, config.hidden])
        };
        Ok(Self {
            embedding: shared(EMBEDDING, HEAD)?,
            head: shared(HEAD, EMBEDDING)?,
            final_norm: loader.gain("model.norm", config.hidden)?,
            layers: (0..config.layers).map(|layer| loader.layer(layer)).collect::<Result<_>>()?,
        })
    }
}

struct Loader<'a, B> {
    backend: &'a B,
    config: &'a Config,
    tensors: &'a Tensors,
}

struct Stored {
    weight: MappedTensor,
    bias: Option<Vec<f32>>,
}

impl Stored {
    fn view(&self) -> Projection<'_> {
        Projection { weight: self.weight.view(), bias: self.bias.as_deref() }
    }
}

impl<B: Backend> Loader<'_, B> {
    fn layer(&self, layer: usize) -> Result<Layer<B>> {
        let Self { backend, config, .. } = *self;
        let Config { hidden, intermediate, head_dim, .. } = *config;
        let (queries, keys) = (config.heads * head_dim, config.key_value_heads * head_dim);
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        let head_norm = |part| config.head_norms.then(|| self.gain(&name(part), head_dim)).transpose();

        let query = self.projection(&name("self_attn.q_proj"), [queries, hidden], config.query_key_value_bias)?;
        let key = self.projection(&name("self_attn.k_proj"), [keys, hidden], config.query_key_value_bias)?;
        let value = self.projection(&name("self_attn.v_proj"), [keys, hidden], config.query_key_value_bias)?;
        let output = self.projection(&name("self_attn.o_proj"), [hidden, queries], config.output_bias)?;
        let gate = self.projection(&name("mlp.gate_proj"), [intermediate, hidden], config.feed_forward_bias)?;
        let up = self.projection(&name("mlp.up_proj"), [intermediate, hidden], config.feed_forward_bias)?;
        let down = self.projection(&name("mlp.down_proj"), [hidden, intermediate], config.feed_forward_bias)?;
        if [(&key, &value), (&gate, &up)].iter().any(|(a, b)| a.view().weight.dtype != b.view().weight.dtype) {
            return Err(self.tensors.error(format!("the projections of layer {layer} mix number formats")));
        }
        Ok(Layer {
            attention_norm: self.gain(&name("input_layernorm"), hidden)?,
            query: backend.weights(&[query.view()])?,
            key_value: backend.weights(&[key.view(), value.view()])?,
            query_norm: head_norm("self_attn.q_norm")?,
            key_norm: head_norm("self_attn.k_norm")?,
            output: backend.weights(&[output.view()])?,
            feed_forward_norm: self.gain(&name("post_attention_layernorm"), hidden)?,
            gate_up: backend.gated_weights(gate.view(), up.view())?,
            down: backend.weights(&[down.view()])?,
        })
    }

    fn projection(&self, name: &str, shape: [usize; 2], biased: bool) -> Result<Stored> {
        Ok(Stored {
            weight: self.tensors.get(&format!("{name}.weight"), &shape)?,
            bias: biased.then(|| self.tensors.vector(&format!("{name}.bias"), shape[0])).transpose()?,
        })
    }

    fn gain(&self, name: &str, len: usize) -> Result<B::Matrix> {
        let values = self.tensors.vector(&format!("{name}.weight"), len)?;
        let mut gain = B::Matrix::default();
        self.backend.upload(1, len, |out| out.copy_from_slice(&values), &mut gain)?;
        Ok(gain)
    }
}
