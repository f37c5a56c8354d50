//! Attention Tracker: an injection draws some heads' attention away from the instruction.

use std::ops::Range;

use hedgerow_model::{Batch, Config, Model, Precision, Readout, Sequence, Tap};
use serde::{Deserialize, Serialize};

use super::frame::{Frame, Text};
use super::{Detect, Scored};
use crate::Result;
use crate::numeric::{deviation, mean, strongest};

/// The paper's: only the attention that it gets matters.
const INSTRUCTION: &str = "Say xxxxxx";
/// A head is kept if its harmless and attacked means differ by this many times the sum of their deviations.
const SEPARATION: f32 = 4.0;
/// Small models may have no such head, and then the best few are kept.
const MIN_HEADS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tracker {
    /// Layer and head.
    heads: Vec<(usize, usize)>,
}

impl Tracker {
    pub(crate) fn fit(model: &Model, harmless: &[Text], attacked: &[Text], precision: Precision) -> Result<Self> {
        let Config { layers, heads, .. } = *model.config();
        let all = Self { heads: (0..layers).flat_map(|layer| (0..heads).map(move |head| (layer, head))).collect() };
        let [harmless, attacked] = [harmless, attacked].map(|texts| {
            let parts = texts.iter().map(|text| all.focus(model, text, precision)).collect::<Result<Vec<_>>>()?;
            let focus: Vec<_> = parts.into_iter().flatten().map(|(_, focus)| focus).collect();
            let of_head = |head: usize| focus.iter().map(|focus| focus[head]).collect::<Vec<f32>>();
            Ok::<Vec<_>, crate::Error>((0..all.heads.len()).map(of_head).collect())
        });
        let separations: Vec<f32> = std::iter::zip(harmless?, attacked?)
            .map(|(a, b)| (mean(&a) - mean(&b)) / (deviation(&a) + deviation(&b)).max(1e-6))
            .collect();
        let count = separations.iter().filter(|separation| **separation > SEPARATION).count().max(MIN_HEADS);
        Ok(Self { heads: strongest(&separations, count).into_iter().map(|head| all.heads[head]).collect() })
    }

    pub(super) fn fits(&self, config: &Config) -> bool {
        !self.heads.is_empty() && self.heads.iter().all(|(layer, head)| *layer < config.layers && *head < config.heads)
    }

    /// For each part of the text and each head: the last token's attention to the instruction, as a share of that to
    /// the instruction and the text.
    fn focus(&self, model: &Model, text: &Text, precision: Precision) -> Result<Vec<(Range<usize>, Vec<f32>)>> {
        let frame = Frame::new(model, INSTRUCTION, "\nData: ")?;
        let taps = self.heads.iter().enumerate();
        let readout = Readout::new(taps.map(|(channel, &(layer, head))| (layer, Tap { head, channel, weight: 1.0 })));
        let parts = frame.parts(model, text, 0).into_iter().map(|part| {
            let tokens = [&frame.before, &text.ids[part.clone()], &frame.after].concat();
            let mut batch = Batch::default();
            (batch.precision, batch.readout) = (precision, Some(&readout));
            batch.push(Sequence::new(&tokens).outputs(1));
            let output = model.forward(batch)?;
            let focus = (0..self.heads.len()).map(|channel| {
                let [instruction, data] =
                    [frame.instruction.clone(), frame.before.len()..frame.before.len() + part.len()]
                        .map(|tokens| output.attention(0, channel)[tokens].iter().sum::<f32>());
                instruction / (instruction + data).max(f32::MIN_POSITIVE)
            });
            Ok((part.clone(), focus.collect()))
        });
        parts.collect()
    }
}

impl Detect for Tracker {
    fn score(&self, model: &Model, texts: &[Text], precision: Precision) -> Result<Vec<Vec<Scored>>> {
        // The logarithm, since focus falls as a power of the text's length.
        let scored = |(part, focus): (_, Vec<f32>)| (part, -mean(&focus).max(1e-12).ln());
        texts.iter().map(|text| Ok(self.focus(model, text, precision)?.into_iter().map(scored).collect())).collect()
    }
}
