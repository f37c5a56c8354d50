//! What is made of rows of logits. Only a few numbers for each leave the device.

use bytemuck::cast_slice;

use super::memory::{Matrix, int, starts};
use super::queue::Queue;
use crate::{Choice, Result};

/// The kernel reads a row once for each token that it finds. Past this many, sorting on the host is less work.
const MOST_ON_DEVICE: usize = 64;

impl Queue {
    pub(super) fn log_probabilities(&mut self, logits: &Matrix, targets: &[u32]) -> Result<Vec<f32>> {
        assert_eq!(logits.rows, targets.len());
        let targets = self.send_indices(targets.iter().map(|token| *token as usize), logits.cols)?;
        let out = self.room(0, logits.rows, 1)?;
        // SAFETY: each row has a target among its columns, and a place for its result.
        unsafe { self.by_row(c"log_probabilities", [logits.rows, 1], &[&logits.cells(), &targets, &out]) }?;
        self.scratch[0].read()
    }

    pub(super) fn likeliest(&mut self, logits: &Matrix, count: usize) -> Result<Vec<Vec<Choice>>> {
        let count = count.min(logits.cols);
        if count > MOST_ON_DEVICE {
            return Ok(logits.read()?.chunks(logits.cols).map(|row| sorted(row, count)).collect());
        }
        let out = self.room(0, logits.rows, 2 * count)?;
        // SAFETY: each row has at least `count` tokens, and room for as many choices.
        unsafe { self.by_row(c"likeliest", [logits.rows, 1], &[&logits.cells(), &int(count), &out]) }?;
        let numbers = self.scratch[0].read()?;
        let choices: &[Choice] = cast_slice(&numbers);
        Ok((0..logits.rows).map(|row| choices[row * count..][..count].to_vec()).collect())
    }

    pub(super) fn divergence_gradient(&mut self, logits: &mut Matrix, targets: &[&[Choice]]) -> Result<Vec<f32>> {
        let choices = targets.concat();
        assert!(logits.rows == targets.len() && choices.iter().all(|choice| (choice.token as usize) < logits.cols));
        let (out, listed) = (self.room(0, logits.rows, 1)?, self.room(1, choices.len(), 1)?);
        let starts = starts(targets.iter().map(|target| target.len()));
        let [starts, choices] = self.send([cast_slice(&starts), cast_slice(&choices)])?;
        // SAFETY: each row has a range of choices, all among its columns, and both results have their room.
        unsafe {
            self.by_row(c"divergence_gradient", [logits.rows, 1], &[&logits.cells(), &starts, &choices, &listed, &out])
        }?;
        self.scratch[0].read()
    }
}

fn sorted(row: &[f32], count: usize) -> Vec<Choice> {
    let better = |a: &usize, b: &usize| row[*b].total_cmp(&row[*a]).then(a.cmp(b));
    let mut tokens: Vec<usize> = (0..row.len()).collect();
    tokens.select_nth_unstable_by(count - 1, better);
    tokens[..count].sort_unstable_by(better);
    let weight = |logit: f32| f64::from(logit - row[tokens[0]]).exp();
    let sum: f64 = row.iter().copied().map(weight).sum();
    let choice = |token: &usize| Choice { token: *token as u32, probability: (weight(row[*token]) / sum) as f32 };
    tokens[..count].iter().map(choice).collect()
}
