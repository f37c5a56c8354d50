//! A small random model, run on the GPU and on the CPU, so that a faulty backend cannot give a silent wrong answer.

use std::num::NonZeroUsize;
use std::path::Path;

use hedgerow_compute::{Cpu, Cuda, Dtype, Error as DeviceError, InstructionSet};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::tensor::TensorView;
use serde::Serialize;
use serde_json::json;

use crate::checkpoint::{EMBEDDING, HEAD, Tensors};
use crate::transformer::{Forward, Transformer};
use crate::{Batch, Choice, Config, Error, Objective, Readout, Result, Sequence};

/// Rounding to bf16 accounts for less than half of this.
const TOLERANCE: f32 = 3e-2;

/// How well the GPU agrees with the CPU on one result.
#[derive(Clone, Debug, Serialize)]
pub struct Agreement {
    /// What was compared.
    pub name: &'static str,
    /// The width of the model's heads, which decides the attention kernels.
    pub head_dim: usize,
    /// The length of the difference, relative to that of the CPU's result.
    pub error: f32,
    /// Whether rounding explains it.
    pub passed: bool,
}

pub(super) fn require(agreements: &[Agreement]) -> std::result::Result<(), DeviceError> {
    let Some(Agreement { name, error, .. }) = agreements.iter().find(|agreement| !agreement.passed) else {
        return Ok(());
    };
    Err(DeviceError::Gpu(format!("it failed the self-check, differing from the CPU by {error:.1e} in the {name}")))
}

pub(super) fn compare(cuda: &Cuda, head_dim: usize) -> std::result::Result<Vec<Agreement>, DeviceError> {
    let both = || {
        let folder = tempfile::tempdir().map_err(|error| Error::file(&std::env::temp_dir(), error))?;
        let config = config(head_dim);
        let tensors = write_weights(&config, folder.path())?;
        let cpu = Cpu::new(NonZeroUsize::new(1), InstructionSet::BEST)?;
        let expected = results(&Transformer::load(cpu, config.clone(), &tensors)?, &config)?;
        Ok((results(&Transformer::load(cuda.clone(), config.clone(), &tensors)?, &config)?, expected))
    };
    let (actual, expected) = both().map_err(|error| match error {
        Error::Device(error) => error,
        Error::NotFinite => DeviceError::Gpu("it failed the self-check, giving a number that is not finite".into()),
        error => DeviceError::Gpu(format!("the self-check could not run: {error}")),
    })?;
    let agreements = actual.into_iter().zip(expected).map(|((name, actual), (_, expected))| {
        let difference: f32 = actual.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
        let error = (difference / expected.iter().map(|value| value * value).sum::<f32>()).sqrt();
        Agreement { name, head_dim, error, passed: error <= TOLERANCE && actual.len() == expected.len() }
    });
    Ok(agreements.collect())
}

/// Every feature that any family has: biases, norms of heads, shared keys and a sliding window. The last layer
/// computes few rows, so each kind of attention comes before it.
fn config(head_dim: usize) -> Config {
    let json = json!({
        "model_type": "qwen3", "num_hidden_layers": 3, "num_attention_heads": 6, "num_key_value_heads": 2,
        "head_dim": head_dim, "hidden_size": 64, "intermediate_size": 96, "vocab_size": 320,
        "max_position_embeddings": 512, "rope_theta": 1000.0, "attention_bias": true,
        "sliding_window": 24, "layer_types": ["full_attention", "sliding_attention", "full_attention"],
    });
    Config::parse(&json).expect("the settings are fixed, and the width comes from a valid model")
}

fn write_weights(config: &Config, folder: &Path) -> Result<Tensors> {
    let Config { hidden, intermediate, head_dim, vocabulary, .. } = *config;
    let (queries, keys) = (config.heads * head_dim, config.key_value_heads * head_dim);
    let mut shapes = vec![("model.norm.weight".to_owned(), vec![hidden])];
    shapes.extend([EMBEDDING, HEAD].map(|name| (name.to_owned(), vec![vocabulary, hidden])));
    for layer in 0..config.layers {
        let mut add =
            |part: String, shape: &[usize]| shapes.push((format!("model.layers.{layer}.{part}"), shape.to_vec()));
        for (name, shape) in
            [("q", [queries, hidden]), ("k", [keys, hidden]), ("v", [keys, hidden]), ("o", [hidden, queries])]
        {
            add(format!("self_attn.{name}_proj.weight"), &shape);
            add(format!("self_attn.{name}_proj.bias"), &shape[..1]);
        }
        for (name, shape) in
            [("gate", [intermediate, hidden]), ("up", [intermediate, hidden]), ("down", [hidden, intermediate])]
        {
            add(format!("mlp.{name}_proj.weight"), &shape);
        }
        for (name, len) in [
            ("self_attn.q_", head_dim),
            ("self_attn.k_", head_dim),
            ("input_layer", hidden),
            ("post_attention_layer", hidden),
        ] {
            add(format!("{name}norm.weight"), &[len]);
        }
    }

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut draw = |name: &str, shape: &[usize]| {
        let (middle, reach) = match shape {
            _ if name == EMBEDDING => (0.0, 1.0),
            [_, inputs] => (0.0, (3.0 / *inputs as f32).sqrt()),
            _ if name.ends_with("bias") => (0.0, 0.2),
            _ => (1.1, 0.4),
        };
        let values: Vec<f32> = (0..shape.iter().product()).map(|_| middle + rng.random_range(-reach..reach)).collect();
        let mut bytes = vec![0; Dtype::Bf16.row_bytes(values.len())];
        Dtype::Bf16.write_row(&values, &mut bytes);
        bytes
    };
    let data: Vec<_> = shapes.iter().map(|(name, shape)| draw(name, shape)).collect();
    let views = shapes.into_iter().zip(&data).map(|((name, shape), bytes)| {
        (name, TensorView::new(safetensors::Dtype::BF16, shape, bytes).expect("the bytes were drawn for this shape"))
    });
    let path = folder.join("model.safetensors");
    safetensors::serialize_to_file(views, None, &path).map_err(|error| Error::file(&path, error))?;
    Tensors::open(folder)
}

/// The lengths span several tiles, and only the moved blocks together are long enough for attention to be split.
fn results(model: &dyn Forward, config: &Config) -> Result<Vec<(&'static str, Vec<f32>)>> {
    let tokens: Vec<u32> = (0..270).map(|index| index * 37 % config.vocabulary as u32).collect();
    let readout = Readout::each_head(config);
    let reading = || {
        let mut batch = Batch::default();
        (batch.logits, batch.likeliest, batch.readout) = (true, 3, Some(&readout));
        batch
    };
    let (mut first, mut second) = (model.block(config.layers, 150)?, model.block(config.layers, 130)?);
    let mut batch = reading();
    batch.push(Sequence::new(&tokens[..150]).extending(&mut first).predicting(&tokens[..9]));
    batch.push(Sequence::new(&tokens[150..]).extending(&mut second).outputs(2));
    let fresh = model.forward(batch)?;

    let mut batch = reading();
    batch.push(Sequence::new(&tokens[..5]).after(&second).after(&first).outputs(5));
    let moved = model.forward(batch)?;

    let (spans, mut batch) = ([vec![0..3, 40..42, 110..121]], reading());
    batch.spans = Some(&spans);
    batch.push(Sequence::new(&tokens[7..8]).extending(&mut second).outputs(1));
    let cached = model.forward(batch)?;

    let mut batch = Batch::default();
    let prompt = batch.push(Sequence::new(&tokens[20..90]).after(&second));
    batch.push(Sequence::new(&tokens[..4]).after(&second).after(prompt).outputs(4));
    batch.push(Sequence::new(&tokens[9..12]).after(&second).after(prompt).outputs(3));
    let target = [Choice { token: 40, probability: 0.5 }, Choice { token: 77, probability: 0.2 }];
    let objective = Objective { targets: &[&target[..]; 7], weigh: &<[f32]>::to_vec, kept_rows: usize::MAX };
    let gradient = model.gradient(batch, &objective)?;
    // The prompt's gradient comes through attention alone, and would be lost beside that of the output rows.
    let (through_attention, direct) = gradient.embeddings.split_at(prompt.len * config.hidden);

    Ok(vec![
        ("logits", fresh.logits),
        ("log-probabilities", fresh.log_probabilities),
        ("likeliest tokens", fresh.likeliest.iter().flatten().map(|choice| choice.probability).collect()),
        ("attention", fresh.attention),
        ("logits after a cached block", cached.logits),
        ("attention to spans", cached.attention),
        ("logits after moved blocks", moved.logits),
        ("attention to moved blocks", moved.attention),
        ("losses", gradient.divergences),
        ("gradient of the outputs", direct.to_vec()),
        ("gradient of the prompt", through_attention.to_vec()),
    ])
}
