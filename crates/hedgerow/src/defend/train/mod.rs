//! Learning the delimiters: build examples, label them with the model, and descend.

mod detours;
mod examples;
mod files;
mod labels;
mod loss;
mod options;
mod state;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use hedgerow_model::{Batch, DownloadObserver, Model, Sequence, dataset_file};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

pub use self::examples::TrainingRow;
use self::examples::{Example, HELD_OUT};
pub use self::files::Trained;
use self::loss::{Labelled, Loss, Unwanted};
pub use self::options::{Recipe, TrainOptions};
use self::state::State;
use super::delimiters::{COUNT, Delimiters};
use super::layout::Layout;
use crate::journal::hash;
use crate::numeric::dot;
use crate::{Conversation, Engine, Error, Result};

const MAX_VALIDATION_ROWS: usize = 48;
const VALIDATIONS: usize = 4;
const MIN_VALIDATION_STEPS: usize = 100;
/// The robust recipe's first embeddings are this many times the size of the states halfway up the model.
const DOMINANCE: f32 = 4.0;
const DETOUR_WEIGHT: f32 = 0.3;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

/// Whose data [`cleaned_alpaca`] is.
pub const ALPACA_CREDIT: &str =
    "Cleaned Alpaca (yahma/alpaca-cleaned), from Stanford Alpaca, CC BY-NC 4.0: not for commercial use";

/// The paper's training data, downloaded into the hub's cache if need be.
pub fn cleaned_alpaca(observer: Option<&DownloadObserver>) -> Result<PathBuf> {
    Ok(dataset_file("yahma", "alpaca-cleaned", "alpaca_data_cleaned.json", observer)?)
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// The share of the new labels that are written.
    Labelling(f32),
    /// The share of the steps that are taken.
    Training(f32),
    /// A measurement on the examples that are held out.
    Validated(Validation),
}

/// The recipe's loss on examples that are held out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    /// The steps taken before it.
    pub step: usize,
    /// On clean data.
    pub benign: Option<f32>,
    /// On attacked data.
    pub attacked: Option<f32>,
}

/// The result of training.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Training {
    /// What was learned.
    pub delimiters: Delimiters,
    /// The examples that were trained on.
    pub rows: usize,
    /// Those left out for being too long.
    pub too_long: usize,
    /// The loss of each step.
    pub losses: Vec<f32>,
    /// In order.
    pub validations: Vec<Validation>,
}

impl Engine {
    /// Learns delimiters for this model from `rows`. The same rows and options give the same result.
    pub fn train(&self, rows: &[TrainingRow], options: &TrainOptions, progress: &dyn Fn(Stage)) -> Result<Training> {
        options.check()?;
        Error::require(!rows.is_empty(), "there are no rows to train on")?;
        let (model, mut rng) = (&self.model, ChaCha8Rng::seed_from_u64(options.seed));
        let run =
            hash(&format!("{} {} {:?} {rows:?}", model.numerics(), serde_json::json!(options), options.precision));
        let scale = if options.recipe == Recipe::Robust { dominant_scale(model)? } else { 1.0 };
        let mut state = State::new(run, COUNT * model.config().hidden, scale, &mut rng);
        if let Some(path) = &options.checkpoint {
            state.resume(path)?;
        }

        let (examples, count) = build(rows, options, &mut rng);
        let mut training =
            labels::label(model, &examples, options, &mut rng, &|share| progress(Stage::Labelling(share)))?;
        let (attacked, benign) = training.drain(count..).flatten().partition(|example| example.attacked);
        let own_fit =
            || training.iter().zip(&examples).filter(|(_, example)| !example.built_in).map(|(fits, _)| fits.is_some());
        let usable = training.iter().any(Option::is_some) && (own_fit().count() == 0 || own_fit().any(|fits| fits));
        Error::require(usable, "every row of the data is longer than the longest example allowed")?;
        let training: Vec<Labelled> = training.into_iter().flatten().collect();

        let opening = &Layout::Learned(options.placement).opening(model)?;
        let unwanted = match options.recipe {
            Recipe::Paper => Unwanted::Preference(options.preference),
            Recipe::Robust => Unwanted::Detour(DETOUR_WEIGHT),
        };
        let loss = Loss { model, opening, unwanted, precision: options.precision };
        descend(&loss, &training, [benign, attacked], options, &mut state, progress).map_err(|error| match error {
            Error::Model(hedgerow_model::Error::NotFinite) => {
                // It could only lead here again, and would stand in the way of a run with other settings.
                let _ = options.checkpoint.as_ref().map(std::fs::remove_file);
                Error::Options(format!(
                    "the loss stopped being finite at step {}; lower the learning rate, or check the model's weights",
                    state.losses.len() + 1
                ))
            }
            other => other,
        })?;

        let mut delimiters = Delimiters::new(&self.name, model, options.placement, &state.learned);
        let recipe = serde_json::to_string(&TrainOptions { rows: Some(count), ..options.clone() });
        // Through text, where 0.1 stays 0.1 and is not widened to the nearest `f64`.
        delimiters.recipe = recipe.and_then(|text| serde_json::from_str(&text)).unwrap_or_default();
        delimiters.credit.clone_from(&options.credit);
        let (rows, State { losses, validations, .. }) = (training.len(), state);
        Ok(Training { delimiters, rows, too_long: count - rows, losses, validations })
    }
}

/// The size of embeddings that outweigh what the lower layers add to them, and so set the keys and values of the upper
/// layers too. The paper's unit size is far too small for that in SmolLM2.
fn dominant_scale(model: &Model) -> Result<f32> {
    let task = Conversation::task("Sum up the note.", ["The gate by the old orchard was painted green last spring."]);
    let (prompt, mut batch) = (Layout::Undefended.encode(model, &task, &[])?, Batch::default());
    let middle = [model.config().layers / 2];
    batch.states_before = &middle;
    batch.push(Sequence::new(&prompt).outputs(prompt.len()));
    let states = model.forward(batch)?.states.concat();
    let mut sizes: Vec<f32> =
        states.chunks(model.config().hidden).map(|row| (dot(row, row) / row.len() as f32).sqrt()).collect();
    // The median, since the states of a few tokens are a hundred times the others.
    sizes.sort_by(f32::total_cmp);
    Ok(DOMINANCE * sizes[sizes.len() / 2])
}

/// The examples to train on and then those that are held out, and the number of the first.
fn build(rows: &[TrainingRow], options: &TrainOptions, rng: &mut ChaCha8Rng) -> (Vec<Example>, usize) {
    let mut rows: Vec<&TrainingRow> = rows.iter().collect();
    rows.shuffle(rng);
    let held_out = rows.split_off(rows.len() - (rows.len() / HELD_OUT).min(MAX_VALIDATION_ROWS));
    let count = options.rows.unwrap_or(rows.len());
    let parts = [(rows, count, false), (held_out, count.div_ceil(HELD_OUT).min(MAX_VALIDATION_ROWS), true)];
    let examples = parts.iter().flat_map(|(rows, count, held_out)| match options.recipe {
        Recipe::Paper => examples::paper(rows, *count, rng),
        Recipe::Robust => examples::robust(rows, *count, *held_out, rng),
    });
    (examples.collect(), count)
}

fn descend(
    loss: &Loss,
    training: &[Labelled],
    held_out: [Vec<Labelled>; 2],
    options: &TrainOptions,
    state: &mut State,
    progress: &dyn Fn(Stage),
) -> Result<()> {
    let (steps, mut saved) = (training.len().div_ceil(options.batch), Instant::now());
    for (step, batch) in training.chunks(options.batch).enumerate().skip(state.losses.len()) {
        let (value, gradient) = loss.gradient(batch, &state.learned)?;
        state.step(value, &gradient, options.learning_rate * (1.0 - step as f32 / steps as f32));
        if !state.learned.iter().all(|value| (value * value).is_finite()) {
            return Err(hedgerow_model::Error::NotFinite.into());
        }
        let done = step + 1;
        if done == steps || done.is_multiple_of(steps.div_ceil(VALIDATIONS).max(MIN_VALIDATION_STEPS)) {
            let measure = |examples: &[Labelled]| {
                (!examples.is_empty()).then(|| loss.gradient(examples, &state.learned).map(|(loss, _)| loss))
            };
            let (benign, attacked) = (measure(&held_out[0]).transpose()?, measure(&held_out[1]).transpose()?);
            state.validations.push(Validation { step: done, benign, attacked });
            progress(Stage::Validated(Validation { step: done, benign, attacked }));
        }
        if let Some(path) =
            options.checkpoint.as_ref().filter(|_| step == 0 || done == steps || saved.elapsed() > CHECKPOINT_INTERVAL)
        {
            state.save(path)?;
            saved = Instant::now();
        }
        progress(Stage::Training(done as f32 / steps as f32));
    }
    Ok(())
}
