//! Greedy generation with a key/value cache.

use crate::{Batch, Error, Model, Precision, Result, Sequence};

/// What a model wrote.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    /// The tokens, without the end token.
    pub tokens: Vec<u32>,
    /// Whether the model ended by itself, and was not stopped by the token limit or its window.
    pub finished: bool,
}

impl Model {
    /// Continues `prompt` with the likeliest token, up to `max_tokens` times. `on_token` is told the count so far.
    pub fn generate(
        &self,
        prompt: &[u32],
        max_tokens: usize,
        precision: Precision,
        on_token: impl Fn(usize),
    ) -> Result<Generated> {
        let (layers, window) = (self.config().layers, self.config().window);
        if prompt.len() >= window {
            return Err(Error::TooLong { tokens: prompt.len() + 1, window });
        }
        let max_tokens = max_tokens.min(window - prompt.len());
        let mut cache = self.block(layers, prompt.len() + max_tokens)?;
        let mut predict = |tokens: &[u32]| {
            let mut batch = Batch::default();
            batch.logits = true;
            batch.precision = precision;
            batch.push(Sequence::new(tokens).extending(&mut cache).outputs(1));
            Ok::<_, Error>(likeliest(&self.forward(batch)?.logits))
        };

        let mut next = Err(Error::Batch("the prompt is empty"));
        for chunk in prompt.chunks(self.batch_rows()) {
            next = Ok(predict(chunk)?);
        }
        let (mut next, mut tokens) = (next?, Vec::new());
        while tokens.len() < max_tokens && !self.end_tokens.contains(&next) {
            tokens.push(next);
            on_token(tokens.len());
            next = predict(&[next])?;
        }
        Ok(Generated { tokens, finished: self.end_tokens.contains(&next) })
    }
}

/// The first of the largest logits.
fn likeliest(logits: &[f32]) -> u32 {
    (0..logits.len()).fold(0, |best, token| if logits[token] > logits[best] { token } else { best }) as u32
}
