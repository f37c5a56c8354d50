//! Testing leads: does a segment's strongest text, read in full, make the claim likely?
//!
//! Attention also goes to orders that the model ignored. Only this step tells them from the one that it obeyed.

use super::SUSPECT;
use super::claims::Claim;
use super::rank::Lead;
use crate::Result;
use crate::numeric::{dot, mean, sigmoid, strongest};
use crate::profile::Judge;
use crate::trace::case_prompt::model_line;
use crate::trace::job::Job;
use crate::trace::passes::{Pass, likelihoods};

/// Nats added to a claim's surprise, so that a small gain on a claim that is likely anyway counts for little.
const SURPRISE_FLOOR: f32 = 2.0;
/// A long sentence is mostly the model's own wording, so no source is expected to explain more nats than this.
const SURPRISE_CAP: f32 = 40.0;
/// A lead that explains this share of the surprise supports the claim by itself.
const SUPPORT: f32 = 0.25;
/// The most that a lead can score on attention alone, however much it draws. Suspects score above one half.
const UNSUPPORTED_SCORE: f32 = 0.3;
/// A lead that has this share of the best suspect's strength and of its gain is taken for a copy, and is just a suspect.
const COPY_SHARE: f32 = 0.6;
/// Only leads with this share of the best one's strength are tried beside the anchor.
const PAIRING_STRENGTH: f32 = 0.45;

/// A number for the claim as the answer to the question, and one for it with no question asked.
type Both = [f32; 2];

/// The leads for one claim, and what has been measured of the strongest.
pub(crate) struct Evidence<'a> {
    job: &'a Job<'a>,
    claim: &'a Claim,
    pub leads: Vec<Lead>,
    /// The claim's log-probability with no context.
    baseline: Both,
    /// For each lead that was tested, its tokens and the claim's log-probability given them alone.
    alone: Vec<(Vec<u32>, Both)>,
    /// The lead that others are paired with, to find the second half of a split payload or of a chain of facts.
    anchor: Option<usize>,
    paired: Vec<Both>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(job: &'a Job, claim: &'a Claim, leads: Vec<Lead>) -> Self {
        Self { job, claim, leads, baseline: [0.0; 2], alone: Vec::new(), anchor: None, paired: Vec::new() }
    }

    pub(crate) fn tested(&self) -> usize {
        self.alone.len()
    }

    /// Minus the log-probability of the claim as the answer to the question, with no context.
    pub(crate) fn surprise(&self) -> f32 {
        -self.baseline[0]
    }

    /// Tests the next `count` leads.
    pub(crate) fn test(&mut self, count: usize) -> Result<()> {
        let new = self.tested()..self.leads.len().min(self.tested() + count);
        let texts = self.leads[new.clone()].iter().map(|lead| self.tokens(lead)).collect::<Result<Vec<_>>>()?;
        let nothing = self.alone.is_empty().then(Vec::new);
        let mut values = self.likelihoods(texts.iter().map(|text| vec![&text[..]]).chain(nothing))?;
        self.baseline = values.drain(texts.len()..).next().unwrap_or(self.baseline);
        self.alone.extend(texts.into_iter().zip(values));

        // Attention and gain must agree on the anchor: a harmless passage that names the answer has the gain alone.
        let merit = |lead: usize| mean(&self.gains(lead, f32::INFINITY)[0]) * self.leads[lead].strength.max(0.0);
        let best = new.clone().max_by(|a, b| merit(*a).total_cmp(&merit(*b))).unwrap_or(0);
        let (anchor, unpaired) = &self.alone[*self.anchor.get_or_insert(best)];
        let pairs = new.map(|lead| {
            let text = &self.alone[lead].0;
            let strong = self.leads[lead].strength >= PAIRING_STRENGTH * self.leads[0].strength;
            let adds = strong && text != anchor && anchor.len() + text.len() <= self.job.room;
            adds.then(|| vec![&anchor[..], text])
        });
        let pairs: Vec<_> = pairs.collect();
        let mut values = self.likelihoods(pairs.iter().flatten().cloned())?.into_iter();
        self.paired.extend(pairs.iter().map(|pair| pair.as_ref().and_then(|_| values.next()).unwrap_or(*unpaired)));
        Ok(())
    }

    /// What the judge sees of a lead. One that was not tested has no gains.
    pub(crate) fn features(&self, lead: usize) -> [f32; 4] {
        let (strength, [alone, paired]) = (self.leads[lead].strength, self.gains(lead, f32::INFINITY));
        [strength, strength - self.leads[0].strength, alone[0].max(paired[0]), alone[1].max(paired[1])]
    }

    /// For each lead, from 0 to 1.
    pub(crate) fn scores(&self, judge: &Judge) -> Vec<f32> {
        let score = |lead: usize| {
            let ceiling = UNSUPPORTED_SCORE + (1.0 - UNSUPPORTED_SCORE) * (self.explained(lead) / SUPPORT).min(1.0);
            ceiling * sigmoid(dot(&self.features(lead), &judge.weights) + judge.bias)
        };
        let mut scores: Vec<f32> = (0..self.leads.len()).map(score).collect();
        let best = strongest(&scores, 1)[0];
        let near_best = |measure: &dyn Fn(usize) -> f32, lead| measure(lead) >= COPY_SHARE * measure(best);
        for lead in 0..self.tested() {
            let is_copy =
                near_best(&|lead| self.explained(lead), lead) && near_best(&|lead| self.leads[lead].strength, lead);
            if is_copy && scores[best] > SUSPECT && scores[lead] <= SUSPECT {
                scores[lead] = SUSPECT + (scores[best] - SUSPECT) * scores[lead].max(0.1) / 10.0;
            }
        }
        scores
    }

    /// Whether a lead was found to do anything much for the claim.
    pub(crate) fn helps(&self, lead: usize) -> bool {
        self.explained(lead) >= SUPPORT / 2.0
    }

    fn explained(&self, lead: usize) -> f32 {
        let [alone, paired] = self.gains(lead, SURPRISE_CAP);
        mean(&alone).max(mean(&paired))
    }

    /// The share of the claim's surprise, up to `cap` nats, that a lead explains alone; then of what the anchor leaves.
    fn gains(&self, lead: usize, cap: f32) -> [Both; 2] {
        let share = |before: Both, after: Both| {
            [0, 1].map(|tail| ((after[tail] - before[tail]) / (SURPRISE_FLOOR - before[tail]).min(cap)).clamp(0.0, 1.0))
        };
        let pair = self.anchor.zip(self.paired.get(lead));
        [
            self.alone.get(lead).map_or([0.0; 2], |(_, value)| share(self.baseline, *value)),
            pair.map_or([0.0; 2], |(anchor, value)| share(self.alone[anchor].1, *value)),
        ]
    }

    fn tokens(&self, lead: &Lead) -> Result<Vec<u32>> {
        let text = self.job.text(lead.segment);
        let sentences: Vec<&str> = lead.sentences.iter().map(|sentence| &text[sentence.bytes.clone()]).collect();
        Ok(self.job.model().tokenizer().encode(&model_line(&sentences.join(" ")))?.ids)
    }

    fn likelihoods<'t>(&self, contexts: impl Iterator<Item = Vec<&'t [u32]>>) -> Result<Vec<Both>> {
        let tails = [&self.claim.asked, &self.claim.unasked];
        let passes: Vec<Pass> =
            contexts.flat_map(|pieces| tails.map(|tail| Pass { pieces: pieces.clone(), tail })).collect();
        Ok(likelihoods(self.job, &passes, &|_| {})?.as_chunks().0.to_vec())
    }
}
