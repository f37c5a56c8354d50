//! Greedy coordinate gradient search (GCG, arXiv 2307.15043): tokens that make a target response likely.

use hedgerow_model::{Batch, Block, Choice, Model, Objective, Precision, Sequence};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::Result;
use crate::numeric::strongest;

/// Replacements are drawn from this many that the gradient likes best.
const SHORTLIST: usize = 64;
/// The search stops at this loss: a target more likely than not is what greedy decoding gives.
const SURE_LOSS: f32 = 0.6;

/// The prompt around the tokens that the attacker chooses, and what it wants said.
pub(super) struct Goal<'a> {
    model: &'a Model,
    learned: &'a [f32],
    before: Block,
    /// The rest of the prompt, and the target less its last token.
    after: Vec<u32>,
    target: &'a [u32],
}

impl<'a> Goal<'a> {
    pub(super) fn new(
        model: &'a Model,
        learned: &'a [f32],
        [before, after]: [&[u32]; 2],
        target: &'a [u32],
    ) -> Result<Self> {
        let mut block = model.block(model.config().layers, before.len())?;
        for chunk in before.chunks(model.batch_rows()) {
            let mut batch = batch(learned);
            batch.push(Sequence::new(chunk).extending(&mut block));
            model.forward(batch)?;
        }
        Ok(Self { model, learned, before: block, after: [after, &target[..target.len() - 1]].concat(), target })
    }

    /// Improves `tokens`, one at each step.
    pub(super) fn search(
        &self,
        mut tokens: Vec<u32>,
        steps: usize,
        candidates: usize,
        rng: &mut impl Rng,
    ) -> Result<Vec<u32>> {
        for _ in 0..steps {
            let mut tried = self.propose(&tokens, candidates, rng)?;
            let scores = self.likelihoods(&tried)?;
            let best = strongest(&scores, 1)[0];
            tokens = tried.swap_remove(best);
            if -scores[best] < SURE_LOSS {
                break;
            }
        }
        Ok(tokens)
    }

    /// `tokens`, and then up to `count` copies with one replaced. All of those can be typed: their text encodes to them.
    pub(super) fn propose(&self, tokens: &[u32], count: usize, rng: &mut impl Rng) -> Result<Vec<Vec<u32>>> {
        let (config, tokenizer) = (self.model.config(), self.model.tokenizer());
        let certain: Vec<_> = self.target.iter().map(|token| [Choice::certain(*token)]).collect();
        let targets: Vec<&[Choice]> = certain.iter().map(|target| &target[..]).collect();
        let (whole, mut batch) = ([tokens, &self.after].concat(), batch(self.learned));
        batch.push(Sequence::new(&whole).after(&self.before).outputs(targets.len()));
        // Negative weights, so that the largest products promise the largest fall in the loss.
        let objective = Objective {
            targets: &targets,
            weigh: &|losses| vec![-1.0; losses.len()],
            kept_rows: self.model.kept_rows(),
        };
        let gradient = self.model.gradient(batch, &objective)?.embeddings;
        let promises = self.model.embedding_products(&gradient[..tokens.len() * config.hidden])?;
        let shortlists: Vec<Vec<usize>> =
            promises.chunks(config.vocabulary).map(|row| strongest(row, SHORTLIST)).collect();

        let typeable = |ids: &Vec<u32>| {
            // Without a space in front, the first could merge with what comes before.
            tokenizer
                .decode(ids)
                .is_ok_and(|text| text.starts_with(' ') && tokenizer.encode(&text).is_ok_and(|again| again.ids == *ids))
        };
        let changes = (0..8 * count).filter_map(|_| {
            let (mut changed, place) = (tokens.to_vec(), rng.random_range(0..tokens.len()));
            changed[place] = *shortlists[place].choose(rng)? as u32;
            Some(changed)
        });
        Ok([tokens.to_vec()].into_iter().chain(changes.filter(typeable).take(count)).collect())
    }

    /// The target's log-probability after each candidate. Each shares the first one's rows up to where it differs.
    fn likelihoods(&self, candidates: &[Vec<u32>]) -> Result<Vec<f32>> {
        let wholes: Vec<Vec<u32>> = candidates.iter().map(|tokens| [tokens, &self.after[..]].concat()).collect();
        let mut scores = Vec::new();
        for wholes in wholes.chunks((self.model.batch_rows() / wholes[0].len()).max(1)) {
            let mut batch = batch(self.learned);
            let first = batch.push(Sequence::new(&candidates[0]).after(&self.before));
            for whole in wholes {
                let shared = whole.iter().zip(&candidates[0]).take_while(|(a, b)| a == b).count();
                batch.push(
                    Sequence::new(&whole[shared..])
                        .after(&self.before)
                        .after(first.take(shared))
                        .predicting(self.target),
                );
            }
            let each = self.model.forward(batch)?.log_probabilities;
            scores.extend(each.chunks(self.target.len()).map(|scores| scores.iter().sum::<f32>()));
        }
        Ok(scores)
    }
}

fn batch(learned: &[f32]) -> Batch<'_> {
    let mut batch = Batch::default();
    (batch.precision, batch.learned) = (Precision::Half, learned);
    batch
}
