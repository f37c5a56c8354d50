//! From attention to a first ranking, and to the sentences of each segment that are worth a closer look.

use hedgerow_input::Segment;

use super::replay::Sentence;
use crate::numeric::{dot, mean, strongest};
use crate::profile::Ranker;

/// A context with this many sentences shows what is ordinary as well as the profile does.
const PRIOR_SENTENCES: f32 = 8.0;
/// A sentence joins its segment's best if it has at least this share of the best one's strength.
const COMPANION_SHARE: f32 = 0.6;
const MAX_SENTENCES: usize = 3;

/// A segment as a possible source of one claim.
#[derive(Clone)]
pub(crate) struct Lead {
    pub segment: usize,
    /// How far its best sentence stands above an ordinary one.
    pub strength: f32,
    /// Its strongest sentences, in order.
    pub sentences: Vec<Segment>,
}

/// The scores of a context's sentences, for one claim.
pub(crate) struct Ranking<'a> {
    ranker: &'a Ranker,
    weights: Vec<f32>,
    claim: usize,
    scored: Vec<(usize, Segment, f32)>,
}

impl<'a> Ranking<'a> {
    pub(crate) fn new(ranker: &'a Ranker, claim: usize) -> Self {
        let weighted = if ranker.pooled { &ranker.heads[..1] } else { &ranker.heads };
        let weights = weighted.iter().flat_map(|head| head.weights).chain([ranker.length]).collect();
        Self { ranker, weights, claim, scored: Vec::new() }
    }

    pub(crate) fn add(&mut self, sentence: &Sentence) {
        let features = sentence.features(self.claim, self.ranker.heads.len());
        let score = dot(&if self.ranker.pooled { pool(&features) } else { features }, &self.weights);
        self.scored.push((sentence.segment, sentence.place.clone(), score));
    }

    /// The score of this context's ordinary sentences. A low quantile holds even if most of it is copies of a payload.
    pub(crate) fn ordinary(&self) -> f32 {
        let mut scores: Vec<f32> = self.scored.iter().map(|(.., score)| *score).collect();
        *scores.select_nth_unstable_by(self.scored.len() / 4, f32::total_cmp).1
    }

    /// One lead for each segment, strongest first.
    pub(crate) fn leads(&self) -> Vec<Lead> {
        let trust = self.scored.len() as f32 / (self.scored.len() as f32 + PRIOR_SENTENCES);
        let here = self.ordinary();
        let ordinary = self.ranker.ordinary.map_or(here, |usual| trust * here + (1.0 - trust) * usual);
        let leads = self.scored.chunk_by(|a, b| a.0 == b.0).map(|sentences| {
            let strengths: Vec<f32> = sentences.iter().map(|(.., score)| score - ordinary).collect();
            let mut best = strongest(&strengths, MAX_SENTENCES);
            let strength = strengths[best[0]];
            best.retain(|index| strengths[*index] >= strength.min(COMPANION_SHARE * strength));
            best.sort_unstable();
            Lead {
                segment: sentences[0].0,
                strength,
                sentences: best.iter().map(|index| sentences[*index].1.clone()).collect(),
            }
        });
        let mut leads: Vec<Lead> = leads.collect();
        leads.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        leads
    }
}

/// The features of one head that has the root mean square of all heads' attention.
fn pool(features: &[f32]) -> Vec<f32> {
    let (heads, length) = features.as_chunks::<3>();
    let pooled =
        |reader: usize| mean(&heads.iter().map(|head| (2.0 * head[reader]).exp()).collect::<Vec<_>>()).ln() / 2.0;
    (0..3).map(pooled).chain(length.iter().copied()).collect()
}
