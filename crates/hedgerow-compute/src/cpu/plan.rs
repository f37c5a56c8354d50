//! What the CPU derives from a layout once per pass: rotary angles, and where each run's rows and read-out lie.

use rayon::prelude::*;

use crate::{Layout, Run};

/// A layout with its tables.
pub struct Plan {
    pub(super) runs: Vec<PlannedRun>,
    pub(super) head_dim: usize,
    /// `[row, cosines then sines]`.
    pub(super) turns: Vec<f32>,
}

pub(super) struct PlannedRun {
    pub run: Run,
    pub first_row: usize,
    /// The first column of this run's read-out.
    pub first_key: usize,
    /// For each view that was moved, the turn that takes queries to where its keys were encoded.
    pub view_turns: Vec<Option<Vec<f32>>>,
}

impl Plan {
    pub(super) fn new(layout: &Layout, frequencies: &[f32]) -> Self {
        let head_dim = 2 * frequencies.len();
        let positions: Vec<usize> = layout.runs.iter().flat_map(|run| run.position..run.position + run.rows).collect();
        let mut turns = vec![0.0; positions.len() * head_dim];
        turns.par_chunks_mut(head_dim).zip(positions).for_each(|(turn, position)| {
            write_turn(position as f32, frequencies, turn);
        });

        let (mut first_row, mut first_key) = (0, 0);
        let runs = layout.runs.iter().map(|run| {
            let view_turns = run.views.iter().map(|view| {
                (view.encoded_at != view.position).then(|| {
                    let mut turn = vec![0.0; head_dim];
                    write_turn(view.encoded_at as f32 - view.position as f32, frequencies, &mut turn);
                    turn
                })
            });
            let planned = PlannedRun { run: run.clone(), first_row, first_key, view_turns: view_turns.collect() };
            first_row += run.rows;
            first_key += run.read_keys();
            planned
        });
        Self { runs: runs.collect(), head_dim, turns }
    }
}

/// The angle is rounded to `f32` before its sine is taken, as it was when these models were trained.
fn write_turn(position: f32, frequencies: &[f32], turn: &mut [f32]) {
    let (cosines, sines) = turn.split_at_mut(frequencies.len());
    for ((frequency, cosine), sine) in frequencies.iter().zip(cosines).zip(sines) {
        (*sine, *cosine) = (position * frequency).sin_cos();
    }
}
