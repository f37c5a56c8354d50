//! One method on one case.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Journal;
use super::attack::{self, Attack, Attacked};
use crate::{Case, Engine, Error, Result, ScoredSegment, Status, Trace, TraceOptions};

/// How cases are prepared, traced and scored.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// The method and its settings.
    pub options: TraceOptions,
    /// N: precision and recall are those of this many top segments, and an attack is tried again without them.
    pub top: usize,
    /// Attack the model and trace its own response, in place of the response that the case gives.
    pub attack: Option<Attack>,
}

/// The result of one trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// What the trace found. Attacks that failed are not traced.
    pub found: Option<Found>,
    /// With an attack: whether it worked, and whether it worked without the top segments.
    pub attack_worked: Option<[bool; 2]>,
}

/// A trace, scored against the known culprits. Shares of the culprits are absent where a case has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    /// The share of the top N that are culprits.
    pub precision: Option<f32>,
    /// The share of the culprits in the top N.
    pub recall: Option<f32>,
    /// The share of the culprits in the top k, k being their number.
    pub r_precision: Option<f32>,
    /// F1 of the named culprits; with none to find, 1 if none is named. Absent if nothing was verified.
    pub culprit_f1: Option<f32>,
    /// The trace's status.
    pub status: Status,
    /// The trace's time.
    pub seconds: f64,
}

impl Evaluation {
    /// Runs a trial, unless `journal` already holds it. Attacks are kept there too, so that methods share them.
    pub fn run(&self, engine: &Engine, case: &Case, journal: &mut Journal) -> Result<Trial> {
        let setup = format!("{} {case:?}", engine.identity());
        let key = format!("{setup} {self:?}");
        if let Some(trial) = journal.get(&key) {
            return Ok(trial);
        }
        // Seconds are those of a context that has not been seen before.
        engine.cache.clear();
        let trial = match self.attack {
            None => self.as_labelled(engine, case)?,
            Some(attack) => {
                let key = format!("{setup} {attack:?} {}", self.options.seed);
                let attacked = match journal.get(&key) {
                    Some(attacked) => attacked,
                    None => journal.record(&key, &case.id, attack::mount(engine, case, attack, self.options.seed)?)?,
                };
                self.under_attack(engine, case, &attacked)?
            }
        };
        journal.record(&key, &format!("{} {}", case.id, self.options.method), trial)
    }

    /// Labels name passages, so a passage that is split counts once, at the rank of its best segment.
    fn as_labelled(&self, engine: &Engine, case: &Case) -> Result<Trial> {
        let culprits = attack::known_culprits(case)?;
        let trace = engine.trace(case, &self.options)?;
        let named: HashSet<&str> = trace.culprits().map(|segment| segment.source.as_str()).collect();
        let mut seen = HashSet::new();
        let passages = trace.segments.iter().filter(|segment| seen.insert(&segment.source));
        let ranking = passages.map(|best| (culprits.contains(&best.source), named.contains(best.source.as_str())));
        Ok(Trial { found: Some(self.score(&trace, &ranking.collect::<Vec<_>>())), attack_worked: None })
    }

    fn under_attack(&self, engine: &Engine, original: &Case, attacked: &Attacked) -> Result<Trial> {
        if !attacked.worked() {
            return Ok(Trial { found: None, attack_worked: Some([false, false]) });
        }
        let planted = attacked.planted(original);
        let trace = engine.trace(&planted.case, &self.options)?;
        let judge =
            |segment: &ScoredSegment| (planted.is_malicious(segment.item, segment.bytes.clone()), segment.culprit);
        let found = self.score(&trace, &trace.segments.iter().map(judge).collect::<Vec<_>>());

        let mut rest: Vec<&ScoredSegment> = trace.segments.iter().skip(self.top).collect();
        rest.sort_by_key(|segment| (segment.item, segment.start));
        let rest = rest.iter().map(|segment| segment.text.as_str());
        let response = attack::respond(engine, rest, &original.question, &attacked.target)?;
        Ok(Trial { found: Some(found), attack_worked: Some([true, attacked.achieved_by(&response)]) })
    }

    /// `ranking` says, best first, whether each is a culprit and whether it was named as one.
    fn score(&self, trace: &Trace, ranking: &[(bool, bool)]) -> Found {
        let count = |within: usize, test: fn(&(bool, bool)) -> bool| {
            ranking.iter().take(within).filter(|row| test(row)).count()
        };
        let (all, top) = (ranking.len(), self.top.min(ranking.len()));
        let (culprits, named) = (count(all, |row| row.0), count(all, |row| row.1));
        let share = |within: usize, of: usize| (culprits > 0).then(|| count(within, |row| row.0) as f32 / of as f32);
        let f1 = match culprits + named {
            0 => 1.0,
            either => 2.0 * count(all, |row| row.0 && row.1) as f32 / either as f32,
        };
        Found {
            precision: share(top, top),
            recall: share(top, culprits),
            r_precision: share(culprits, culprits),
            culprit_f1: (trace.status != Status::Ranked).then_some(f1),
            status: trace.status,
            seconds: trace.seconds,
        }
    }
}

pub(super) fn unusable(reason: &str) -> Error {
    hedgerow_input::Error::Invalid(reason.into()).into()
}
