//! Rotary position frequencies, with the scalings that stretch a model's window.

use std::f32::consts::TAU;

use serde::Deserialize;
use serde_json::{Map, Value};

const TRAINED_WINDOW: &str = "original_max_position_embeddings";

/// The rotary settings of a model.
#[derive(Clone, Debug)]
pub(crate) struct Rope {
    /// Radians per position, for each pair of a head's dimensions.
    pub frequencies: Vec<f32>,
    /// YaRN lengthens both queries and keys by this much.
    pub amplitude: f32,
    /// The window that the scaling is meant to reach.
    pub window: usize,
}

#[derive(Deserialize)]
#[serde(tag = "rope_type", rename_all = "lowercase")]
enum Scaling {
    Default,
    Linear { factor: f32 },
    Llama3 { factor: f32, low_freq_factor: f32, high_freq_factor: f32, original_max_position_embeddings: f32 },
    Yarn(Yarn),
}

#[derive(Deserialize)]
struct Yarn {
    factor: f32,
    original_max_position_embeddings: Option<f32>,
    attention_factor: Option<f32>,
    beta_fast: Option<f32>,
    beta_slow: Option<f32>,
    mscale: Option<f32>,
    mscale_all_dim: Option<f32>,
    truncate: Option<bool>,
}

impl Rope {
    /// Reads both spellings: `rope_parameters`, and the older `rope_theta` with `rope_scaling`.
    pub(crate) fn new(config: &Value, head_dim: usize, window: usize) -> Result<Self, String> {
        let given = ["rope_scaling", "rope_parameters"]
            .iter()
            .find_map(|key| config[key].as_object().filter(|given| !given.is_empty()));
        let mut parameters: Map<_, _> = given.cloned().unwrap_or_default();
        if parameters.values().any(Value::is_object) {
            return Err("RoPE settings that differ by layer are not supported".into());
        }
        let number = |key: &str| {
            [parameters.get(key), config["rope_parameters"].get(key), config.get(key)]
                .into_iter()
                .find_map(|value| value?.as_f64())
        };
        if number("partial_rotary_factor").is_some_and(|share| share != 1.0) {
            return Err("partial_rotary_factor is not supported".into());
        }
        let theta = number("rope_theta").unwrap_or(10_000.0) as f32;
        let kind = parameters.get("type").cloned().unwrap_or("default".into());
        parameters.entry("rope_type").or_insert(kind);
        // In transformers the outer setting wins.
        if let Some(trained) = config.get(TRAINED_WINDOW).filter(|trained| trained.is_number()) {
            parameters.insert(TRAINED_WINDOW.into(), trained.clone());
        }
        let scaling =
            Scaling::deserialize(&parameters).map_err(|error| format!("unsupported RoPE scaling: {error}"))?;

        let frequencies = (0..head_dim / 2).map(|pair| theta.powf(2.0 * pair as f32 / head_dim as f32).recip());
        let mut rope = Self { frequencies: frequencies.collect(), amplitude: 1.0, window };
        match scaling {
            Scaling::Default => {}
            Scaling::Linear { factor } => rope.slow_down(factor, |_, _| 1.0),
            Scaling::Llama3 {
                factor,
                low_freq_factor: low,
                high_freq_factor: high,
                original_max_position_embeddings,
            } => {
                rope.slow_down(factor, |_, frequency| {
                    let turns = original_max_position_embeddings * frequency / TAU;
                    (high - turns) / (high - low)
                });
            }
            Scaling::Yarn(yarn) => rope.apply_yarn(&yarn, theta),
        }
        Ok(rope)
    }

    /// Moves each frequency a share of the way to itself divided by `factor`.
    fn slow_down(&mut self, factor: f32, share: impl Fn(f32, f32) -> f32) {
        for (pair, frequency) in self.frequencies.iter_mut().enumerate() {
            let share = share(pair as f32, *frequency).clamp(0.0, 1.0);
            *frequency = *frequency / factor * share + *frequency * (1.0 - share);
        }
    }

    /// YaRN (arXiv 2309.00071) keeps pairs that turn often in the trained window and slows those that hardly turn.
    fn apply_yarn(&mut self, yarn: &Yarn, theta: f32) {
        let trained = yarn.original_max_position_embeddings.unwrap_or(self.window as f32);
        let pairs = self.frequencies.len() as f32;
        let pair_that_turns = |turns: f32| pairs * (trained / (turns * TAU)).ln() / theta.ln();
        let (mut low, mut high) =
            (pair_that_turns(yarn.beta_fast.unwrap_or(32.0)), pair_that_turns(yarn.beta_slow.unwrap_or(1.0)));
        if yarn.truncate.unwrap_or(true) {
            (low, high) = (low.floor(), high.ceil());
        }
        let (low, high) = (low.max(0.0), high.min(2.0 * pairs - 1.0));
        self.slow_down(yarn.factor, |pair, _| (pair - low) / (high - low).max(0.001));

        let amplitude = |weight: f32| 0.1 * weight * yarn.factor.max(1.0).ln() + 1.0;
        self.amplitude = yarn.attention_factor.unwrap_or(match (yarn.mscale, yarn.mscale_all_dim) {
            (Some(above), Some(below)) if above != 0.0 && below != 0.0 => amplitude(above) / amplitude(below),
            _ => amplitude(1.0),
        });
        self.window = self.window.max((trained * yarn.factor) as usize);
    }
}
