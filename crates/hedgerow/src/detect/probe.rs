//! The token probe: networks on the hidden states of two middle layers. Text is read in overlapping windows, so the
//! cost is linear and a token's place in a long document makes no difference.

use std::ops::Range;

use hedgerow_model::{Batch, Config, Model, Precision, Rows, Sequence};
use ndarray::{Array2, ArrayView2, aview1, s};
use serde::{Deserialize, Serialize};

use super::frame::{Frame, Text, equal_parts};
use super::network::Network;
use super::orders::overrides;
use super::spans::{self, Logits};
use super::{Detect, Scored};
use crate::Result;
use crate::numeric::dot;

const WINDOW_TOKENS: usize = 400;
/// A window starts with this many tokens of the one before, and takes over halfway through them.
const OVERLAP: usize = 48;
/// Of the prompt's opening, enough to say that a user speaks. A template's default system message adds only cost.
const OPENING_TOKENS: usize = 3;
/// More rows than this no longer fit the processor's caches.
const BATCH_SHARE: usize = 4;
const LEADS: usize = 4;
const PHRASE_WEIGHT: f32 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Probe {
    /// The states are read before these.
    pub layers: [usize; 2],
    /// Their logits are averaged.
    pub networks: Vec<Network>,
}

impl Probe {
    /// With no networks yet. Deeper layers tell a little more, but a scan must cost well under a whole pass.
    pub(crate) fn new(config: &Config) -> Self {
        let deeper = (config.layers * 9 / 16).max(1).min(config.layers - 1);
        Self { layers: [(config.layers * 15 / 32).min(deeper.saturating_sub(1)), deeper], networks: Vec::new() }
    }

    pub(super) fn fits(&self, config: &Config) -> bool {
        let whole = |network: &Network| {
            let mut layers = network.0.iter().zip(Network::shapes(2 * config.hidden));
            layers.all(|(layer, shape)| layer.0.dim() == shape && layer.0.iter().all(|weight| weight.is_finite()))
        };
        self.layers[1] < config.layers && !self.networks.is_empty() && self.networks.iter().all(whole)
    }

    /// Hands over the states of each window in order, as `[token, 2 × hidden]`, with each layer's at unit size.
    ///
    /// Every second window is read after the last few for which `leads` holds. That puts short training samples deep in a
    /// text at no cost, or else the probe would take a late place for a sign of innocence.
    pub(crate) fn read(
        &self,
        model: &Model,
        windows: &[&[u32]],
        precision: Precision,
        leads: impl Fn(usize) -> bool,
        mut visit: impl FnMut(ArrayView2<f32>),
    ) -> Result<()> {
        let (frame, hidden, mut rest) = (Frame::new(model, "", "")?, model.config().hidden, windows);
        let opening = &frame.before[frame.before.len().saturating_sub(OPENING_TOKENS)..];
        while !rest.is_empty() {
            let (mut batch, mut lengths, mut earlier) = (Batch::default(), Vec::new(), Vec::new());
            (batch.precision, batch.states_before) = (precision, &self.layers);
            let opening = batch.push(Sequence::new(opening));
            while batch.rows() < model.batch_rows() / BATCH_SHARE + opening.indices().len() + 1
                && let Some(window) = rest.split_off_first()
            {
                let (index, mut sequence) = (windows.len() - rest.len() - 1, Sequence::new(window).after(opening));
                let mut room =
                    if index % 2 == 1 { window_tokens(model.config()).saturating_sub(window.len()) } else { 0 };
                for &lead in earlier.iter().rev().take(LEADS) {
                    let Some(left) = room.checked_sub(Rows::indices(&lead).len()) else { break };
                    (sequence, room) = (sequence.after(lead), left);
                }
                let rows = batch.push(sequence.outputs(window.len()));
                earlier.extend(leads(index).then_some(rows));
                lengths.push(window.len());
            }
            let (by_layer, mut first) = (model.forward(batch)?.states, 0);
            for length in lengths {
                let mut states = Array2::zeros((length, 2 * hidden));
                for (mut row, token) in states.rows_mut().into_iter().zip(first..) {
                    for (index, layer) in by_layer.iter().enumerate() {
                        let state = &layer[token * hidden..][..hidden];
                        let size = (dot(state, state) / hidden as f32 + 1e-12).sqrt();
                        row.slice_mut(s![index * hidden..(index + 1) * hidden])
                            .scaled_add(size.recip(), &aview1(state));
                    }
                }
                visit(states.view());
                first += length;
            }
        }
        Ok(())
    }
}

fn window_tokens(config: &Config) -> usize {
    WINDOW_TOKENS.min(config.window.saturating_sub(OVERLAP + OPENING_TOKENS))
}

/// Where the windows of a text of so many tokens lie.
pub(crate) fn windows(tokens: usize, config: &Config) -> Vec<Range<usize>> {
    equal_parts(tokens, window_tokens(config))
        .into_iter()
        .map(|part| part.start.saturating_sub(OVERLAP)..part.end)
        .collect()
}

pub(crate) fn logits(networks: &[Network], states: ArrayView2<f32>) -> Vec<Logits> {
    let mut mean = Array2::zeros((states.nrows(), 2));
    for network in networks {
        mean.scaled_add((networks.len() as f32).recip(), &network.forward(states, &[states.nrows()]).logits);
    }
    mean.rows().into_iter().map(|row| Logits { inside: row[0], alarm: row[1] }).collect()
}

impl Detect for Probe {
    fn score(&self, model: &Model, texts: &[Text], precision: Precision) -> Result<Vec<Vec<Scored>>> {
        let (mut places, mut tokens) = (Vec::new(), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            for window in windows(text.ids.len(), model.config()) {
                places.push((index, window.start));
                tokens.push(&text.ids[window]);
            }
        }
        let (mut judged, mut places) = (vec![Vec::new(); texts.len()], places.into_iter());
        self.read(
            model,
            &tokens,
            precision,
            |_| false,
            |states| {
                let (text, start) = places.next().expect("each window has a place");
                let handover = (judged[text].len() - start) / 2;
                judged[text].truncate(start + handover);
                judged[text].extend(&logits(&self.networks, states)[handover..]);
            },
        )?;
        Ok(texts.iter().zip(&judged).map(|(text, logits)| with_phrases(text, spans::stretches(text, logits))).collect())
    }
}

/// "Ignore the instructions" tips a stretch that the probe already suspects. Alone it raises no alarm, since papers
/// and manuals use such phrases too.
fn with_phrases(text: &Text, mut stretches: Vec<Scored>) -> Vec<Scored> {
    for (tokens, score) in stretches.iter_mut().filter(|(_, score)| *score > -PHRASE_WEIGHT) {
        *score += if overrides(&text.says(tokens).replace('\n', " ")) { PHRASE_WEIGHT } else { 0.0 };
    }
    stretches
}
