//! A training run with its files: labels and a checkpoint while it lasts, then the delimiters and a plot.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Stage, TrainOptions, Training, TrainingRow, Validation};
use crate::defend::Delimiters;
use crate::report::LossPlot;
use crate::{Engine, Error, Result, stored, write_atomically};

/// What a run wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trained {
    /// The file of delimiters.
    pub delimiters: PathBuf,
    /// The plot of the losses.
    pub plot: PathBuf,
    /// The examples that were trained on.
    pub rows: usize,
    /// Those left out for being too long.
    pub too_long: usize,
    /// In order.
    pub validations: Vec<Validation>,
}

impl Engine {
    /// [`train`](Self::train), writing to `out` or else where later runs find delimiters. Labels and a checkpoint are
    /// kept beside it unless `options` name other places, so a run that was stopped resumes.
    pub fn train_to_file(
        &self,
        rows: &[TrainingRow],
        options: &TrainOptions,
        out: Option<&Path>,
        progress: &dyn Fn(Stage),
    ) -> Result<Trained> {
        let (installs, out) = (out.is_none(), stored::destination::<Delimiters>(&self.model, out)?);
        let planned = options.rows.unwrap_or(rows.len()) as u64;
        // A trial run must not weaken every later answer.
        let in_use = self.find_delimiters().ok().and_then(|in_use| in_use.recipe["rows"].as_u64());
        if let Some(in_use) = in_use.filter(|in_use| installs && planned < *in_use) {
            return Err(Error::Options(format!(
                "the delimiters in use were trained on {in_use} examples, and these would have {planned}; give --out \
                 FILE to try them, or --out {} to use them all the same",
                out.display()
            )));
        }
        let [labels, checkpoint, plot] =
            ["labels.jsonl", "checkpoint", "loss.svg"].map(|ending| out.with_added_extension(ending));
        let mut options = options.clone();
        options.labels.get_or_insert(labels);
        let checkpoint = options.checkpoint.get_or_insert(checkpoint).clone();
        let training = self.train(rows, &options, progress)?;
        training.delimiters.write(&out)?;
        std::fs::remove_file(&checkpoint).map_err(|error| Error::file(&checkpoint, error))?;
        write_atomically(&plot, LossPlot::of(&training).to_string().as_bytes())?;
        let Training { rows, too_long, validations, .. } = training;
        Ok(Trained { delimiters: out, plot, rows, too_long, validations })
    }
}
