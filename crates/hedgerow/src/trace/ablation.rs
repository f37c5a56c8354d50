//! The baselines that remove segments and watch v(S), the response's log-probability given the segments S.

use std::ops::Range;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::job::Job;
use super::passes::{self, Pass};
use crate::numeric::{mean, mean_of_strongest, strongest};
use crate::regression::{Penalty, least_squares};
use crate::{Error, Result};

const SHAPLEY_ORDERS: usize = 20;
const CONTEXTCITE_MASKS: usize = 64;
const CONTEXTCITE_PENALTY: Penalty = Penalty { l1: 0.01, l2: 0.0 };
/// The groups that TracLLM keeps at each step: the N of its paper.
const TRACLLM_KEPT: usize = 5;

/// Neighbouring segments that are kept or removed together.
type Group = Range<usize>;

pub(super) struct Ablation<'a> {
    job: &'a Job<'a>,
    rng: ChaCha8Rng,
}

impl<'a> Ablation<'a> {
    pub(super) fn new(job: &'a Job) -> Result<Self> {
        let tokens: usize = (0..job.segments.len()).map(|segment| job.prompt.segment(segment).len()).sum();
        if tokens > job.room {
            return Err(Error::Untraceable(format!(
                "{} needs the whole context in the model's window, which has room for {} of its {tokens} tokens; the \
                 fast method has no such limit",
                job.options.method, job.room,
            )));
        }
        Ok(Self { job, rng: ChaCha8Rng::seed_from_u64(job.options.seed) })
    }

    pub(super) fn leave_one_out(&mut self) -> Result<Vec<f32>> {
        self.losses(&self.singles())
    }

    pub(super) fn shapley(&mut self) -> Result<Vec<f32>> {
        Ok(self.marginal_gains(&self.singles())?.iter().map(|gains| mean(gains)).collect())
    }

    /// ContextCite (arXiv 2409.00729): a Lasso from random masks to the response's logit per token.
    pub(super) fn contextcite(&mut self) -> Result<Vec<f32>> {
        let groups = self.singles();
        let mut mask = || groups.iter().map(|_| self.rng.random()).collect();
        let masks: Vec<Vec<bool>> = (0..CONTEXTCITE_MASKS).map(|_| mask()).collect();
        let logit = |value: f32| value - (-value.min(-1e-6).exp_m1()).ln();
        let tokens = self.job.tail.targets.len() as f32;
        let targets: Vec<f32> = self.values(&groups, &masks)?.into_iter().map(|value| logit(value) / tokens).collect();
        let rows: Vec<Vec<f32>> = masks.iter().map(|mask| mask.iter().map(|kept| f32::from(*kept)).collect()).collect();
        Ok(least_squares(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>(), &targets, CONTEXTCITE_PENALTY).weights)
    }

    /// TracLLM (arXiv 2506.04202): three searches, and each segment's largest score. Segments that no search keeps
    /// share the lowest score.
    pub(super) fn tracllm(&mut self) -> Result<Vec<f32>> {
        let found = [
            self.search(|this, groups| this.gains_alone(groups))?,
            self.search(|this, groups| Ok(this.losses(groups)?.iter().map(|loss| 2.0 * loss).collect()))?,
            self.search(|this, groups| {
                let best_fifth = |gains: &Vec<f32>| mean_of_strongest(gains, SHAPLEY_ORDERS / 5);
                Ok(this.marginal_gains(groups)?.iter().map(best_fifth).collect())
            })?,
        ]
        .concat();
        let lowest = found.iter().map(|(_, score)| score - 1.0).fold(0.0, f32::min);
        let mut scores = vec![lowest; self.job.segments.len()];
        for (segment, score) in found {
            scores[segment] = scores[segment].max(score);
        }
        Ok(scores)
    }

    /// Halves every group and keeps the best, until all are single segments.
    fn search(&mut self, score: impl Fn(&mut Self, &[Group]) -> Result<Vec<f32>>) -> Result<Vec<(usize, f32)>> {
        let mut groups: Vec<Group> = std::iter::once(0..self.job.segments.len()).collect();
        loop {
            let halves = |group: &Group| {
                let middle = group.start.midpoint(group.end);
                [group.start..middle, middle..group.end]
            };
            groups = groups.iter().flat_map(halves).filter(|half| !half.is_empty()).collect();
            let single = |group: &Group| group.len() == 1;
            if groups.len() <= TRACLLM_KEPT && !groups.iter().all(single) {
                continue;
            }
            let scores = score(self, &groups)?;
            let mut best = strongest(&scores, TRACLLM_KEPT);
            if best.iter().all(|group| single(&groups[*group])) {
                return Ok(best.iter().map(|group| (groups[*group].start, scores[*group])).collect());
            }
            best.sort_unstable();
            groups = best.iter().map(|group| groups[*group].clone()).collect();
        }
    }

    /// v({i}) − v(∅).
    fn gains_alone(&self, groups: &[Group]) -> Result<Vec<f32>> {
        self.flip_each(groups, false)
    }

    /// v(all) − v(all but i).
    fn losses(&self, groups: &[Group]) -> Result<Vec<f32>> {
        Ok(self.flip_each(groups, true)?.iter().map(|change| -change).collect())
    }

    /// The change in v when one group differs from the rest, which are all kept or all removed.
    fn flip_each(&self, groups: &[Group], rest_kept: bool) -> Result<Vec<f32>> {
        let mask = |flipped: usize| (0..groups.len()).map(|group| rest_kept != (group == flipped)).collect();
        let values = self.values(groups, &(0..=groups.len()).map(mask).collect::<Vec<_>>())?;
        Ok(values[..groups.len()].iter().map(|value| value - values[groups.len()]).collect())
    }

    /// For each group, what it adds to v in each of some random orders.
    fn marginal_gains(&mut self, groups: &[Group]) -> Result<Vec<Vec<f32>>> {
        let (mut orders, mut masks) = (Vec::new(), Vec::new());
        for _ in 0..SHAPLEY_ORDERS {
            let mut order: Vec<usize> = (0..groups.len()).collect();
            order.shuffle(&mut self.rng);
            let mut mask = vec![false; groups.len()];
            masks.push(mask.clone());
            for group in &order {
                mask[*group] = true;
                masks.push(mask.clone());
            }
            orders.push(order);
        }
        let mut gains = vec![Vec::new(); groups.len()];
        for (order, values) in orders.iter().zip(self.values(groups, &masks)?.chunks(groups.len() + 1)) {
            for (group, pair) in order.iter().zip(values.windows(2)) {
                gains[*group].push(pair[1] - pair[0]);
            }
        }
        Ok(gains)
    }

    fn values(&self, groups: &[Group], masks: &[Vec<bool>]) -> Result<Vec<f32>> {
        let pass = |mask: &Vec<bool>| {
            let kept = groups.iter().zip(mask).filter(|(_, kept)| **kept).flat_map(|(group, _)| group.clone());
            Pass { pieces: self.job.pieces(&kept.collect::<Vec<_>>()), tail: &self.job.tail }
        };
        passes::likelihoods(self.job, &masks.iter().map(pass).collect::<Vec<_>>(), &|share| self.job.report(share))
    }

    fn singles(&self) -> Vec<Group> {
        (0..self.job.segments.len()).map(|segment| segment..segment + 1).collect()
    }
}
