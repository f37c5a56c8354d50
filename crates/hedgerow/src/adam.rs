//! Adam's update, with the Hugging Face Trainer's defaults, which the LTBD paper uses.

const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const MAX_GRADIENT_NORM: f32 = 1.0;

/// What all weights share in one step.
pub(crate) struct Step {
    clip: f32,
    biases: [f32; 2],
}

impl Step {
    /// Steps are counted from 1. The gradient is clipped by its norm over all weights.
    pub(crate) fn new(step: usize, gradient_norm: f32) -> Self {
        let clip = (MAX_GRADIENT_NORM / (gradient_norm + 1e-6)).min(1.0);
        Self { clip, biases: BETAS.map(|beta| 1.0 - beta.powi(step as i32)) }
    }

    /// Updates one weight's moments, and returns how far it is to fall.
    pub(crate) fn fall(&self, [first, second]: [&mut f32; 2], slope: f32, rate: f32) -> f32 {
        *first += (1.0 - BETAS[0]) * (self.clip * slope - *first);
        *second += (1.0 - BETAS[1]) * ((self.clip * slope).powi(2) - *second);
        rate * (*first / self.biases[0]) / ((*second / self.biases[1]).sqrt() + EPSILON)
    }
}
