//! A training run's losses as an SVG plot.

use askama::Template;

use crate::defend::{Training, Validation};
use crate::numeric::mean;

/// The plot's area, which the template's frame and labels match.
const SIZE: [f32; 2] = [600.0, 300.0];
/// Steps are averaged into this many points, since a single batch's loss is mostly noise.
const POINTS: usize = 50;

/// Displays as an SVG file.
#[derive(Template)]
#[template(path = "loss.svg", escape = "html")]
pub struct LossPlot {
    steps: usize,
    highest: f32,
    /// The name, colour and points of each.
    lines: [(&'static str, &'static str, Vec<[f32; 2]>); 3],
}

impl LossPlot {
    /// Plots the training loss and both validation losses.
    pub fn of(Training { losses, validations, .. }: &Training) -> Self {
        let (steps, stride) = (losses.len(), losses.len().div_ceil(POINTS).max(1));
        let training = losses
            .chunks(stride)
            .enumerate()
            .map(|(index, chunk)| [(index * stride + chunk.len()) as f32, mean(chunk)]);
        let held_out = |loss: fn(&Validation) -> Option<f32>| {
            validations.iter().filter_map(|at| Some([at.step as f32, loss(at)?])).collect()
        };
        let mut lines = [
            ("training", "#777777", training.collect::<Vec<_>>()),
            ("held out, benign", "#0072b2", held_out(|at| at.benign)),
            ("held out, attacked", "#d55e00", held_out(|at| at.attacked)),
        ];
        let highest = lines.iter().flat_map(|(.., points)| points).fold(f32::EPSILON, |most, [_, loss]| loss.max(most));
        for [x, y] in lines.iter_mut().flat_map(|(.., points)| points) {
            (*x, *y) = ((*x / steps as f32 * SIZE[0]).round(), ((1.0 - *y / highest) * SIZE[1]).round());
        }
        Self { steps, highest, lines }
    }
}
