//! The embeddings in training, their optimiser, and the checkpoint that holds both.

use std::path::Path;

use rand::Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::Validation;
use crate::numeric::dot;
use crate::{Error, Result, adam, write_atomically};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    /// A hash of all that the run depends on.
    run: String,
    /// The size of the first embeddings, which is also the unit of the learning rate.
    scale: f32,
    pub learned: Vec<f32>,
    moments: [Vec<f32>; 2],
    /// One for each step that was taken.
    pub losses: Vec<f32>,
    pub validations: Vec<Validation>,
}

impl State {
    pub(super) fn new(run: String, len: usize, scale: f32, rng: &mut impl Rng) -> Self {
        let (learned, moments) = (
            rng.sample_iter(StandardNormal).take(len).map(|unit: f32| scale * unit).collect(),
            [vec![0.0; len], vec![0.0; len]],
        );
        Self { format: FORMAT, run, scale, learned, moments, losses: Vec::new(), validations: Vec::new() }
    }

    /// Takes up where the same run was stopped, if `path` exists.
    pub(super) fn resume(&mut self, path: &Path) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        let bytes = std::fs::read(path).map_err(|error| Error::file(path, error))?;
        let whole =
            |saved: &Self| saved.moments.iter().chain([&saved.learned]).all(|part| part.len() == self.learned.len());
        let reason = match serde_json::from_slice::<Self>(&bytes) {
            Ok(saved) if saved.format == FORMAT && saved.run == self.run && whole(&saved) => {
                *self = saved;
                return Ok(());
            }
            Ok(_) => "it is the checkpoint of a run with other data, settings or weights; repeat that run".into(),
            Err(error) => format!("it is not a whole checkpoint ({error}); restore it"),
        };
        Err(Error::file(path, format!("{reason}, or delete it to start afresh")))
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        write_atomically(path, &serde_json::to_vec(self).map_err(|error| Error::file(path, error))?)
    }

    /// One step of AdamW, whose weight decay is zero in the paper.
    pub(super) fn step(&mut self, loss: f32, gradient: &[f32], learning_rate: f32) {
        self.losses.push(loss);
        let step = adam::Step::new(self.losses.len(), dot(gradient, gradient).sqrt());
        let [firsts, seconds] = &mut self.moments;
        for (((value, first), second), slope) in self.learned.iter_mut().zip(firsts).zip(seconds).zip(gradient) {
            *value -= step.fall([first, second], *slope, self.scale * learning_rate);
        }
    }
}
