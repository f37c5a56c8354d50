//! Fitting the fast method: which heads find planted culprits, and how much each kind of evidence counts.

use super::CalibrateOptions;
use super::corpus::{Corpus, Kind};
use crate::numeric::mean;
use crate::planting::Planted;
use crate::profile::{Head, Judge, Ranker};
use crate::regression::{Penalty, logistic};
use crate::trace::fast::evidence::Evidence;
use crate::trace::fast::rank::Ranking;
use crate::trace::fast::replay::{self, Sentence};
use crate::trace::fast::{LEADS_PER_STEP, claims};
use crate::trace::job::Job;
use crate::{Engine, Error, Profile, Result, TraceOptions};

/// The judge is fitted on every second case, ranked by weights that were fitted without it.
const FOLDS: usize = 8;
const RANKER_PENALTY: Penalty = Penalty { l1: 3e-4, l2: 8e-3 };
const JUDGE_PENALTY: Penalty = Penalty { l1: 0.0, l2: 8e-3 };

struct Measured<'a> {
    planted: &'a Planted,
    job: Job<'a>,
    sentences: Vec<Sentence>,
    /// For each sentence, less the mean over the case.
    features: Vec<Vec<f32>>,
    guilty: Vec<bool>,
}

/// A profile with no detectors, and how often it put a culprit first.
pub(super) fn fit(engine: &Engine, options: &CalibrateOptions, progress: &dyn Fn(f32)) -> Result<(Profile, f32)> {
    let config = engine.model.config();
    // Later layers add little to the ranking, and every trace would pay for them.
    let heads = Head::all(0..(config.layers * 2).div_ceil(3), config, [0.0; 3]);
    let mut corpus = Corpus::new(&options.texts, options.seed);
    let cases: Vec<Planted> = (0..options.cases).map(|index| corpus.case(index)).collect();
    let trace_options = TraceOptions { seed: options.seed, ..TraceOptions::default() };
    let mut measured = Vec::new();
    for planted in &cases {
        progress(0.5 * measured.len() as f32 / cases.len() as f32);
        measured.push(measure(Job::new(engine, &planted.case, &trace_options, &|_| {})?, planted, &heads)?);
    }

    let (mut rows, mut labels, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    for fold in (0..FOLDS).step_by(2) {
        let cases = measured.iter().enumerate();
        let (held_out, rest): (Vec<_>, Vec<_>) = cases.partition(|(index, _)| index % FOLDS == fold);
        let ranker = fit_ranker(&rest.iter().map(|(_, case)| *case).collect::<Vec<_>>(), &heads);
        // The first fact of a chain has no gain to show, and would teach the judge that none is needed.
        for (_, case) in held_out.iter().filter(|(index, _)| !matches!(Kind::of_case(*index), Kind::TwoHop)) {
            progress(0.5 + (rows.len() / LEADS_PER_STEP) as f32 / measured.len() as f32);
            let claims = claims::split(&case.job)?;
            let mut evidence = Evidence::new(&case.job, &claims[0], case.rank(&ranker).leads());
            evidence.test(LEADS_PER_STEP)?;
            let guilty = |lead: usize| case.is_malicious(evidence.leads[lead].segment);
            rows.extend((0..evidence.tested()).map(|lead| evidence.features(lead)));
            labels.extend((0..evidence.tested()).map(guilty));
            firsts.extend((!case.planted.payloads.is_empty()).then(|| f32::from(guilty(0))));
        }
    }
    let fit = logistic(&rows.iter().map(|row| &row[..]).collect::<Vec<_>>(), &labels, JUDGE_PENALTY);
    let judge = Judge { weights: std::array::from_fn(|feature| fit.weights[feature]), bias: fit.bias };

    let mut ranker = fit_ranker(&measured.iter().collect::<Vec<_>>(), &heads);
    ranker.heads.retain(|head| head.weights != [0.0; 3]);
    if ranker.heads.is_empty() {
        return Err(Error::Untraceable("no head of this model attends to the planted culprits".into()));
    }
    let provenance = format!(
        "hedgerow {} calibrate: {} cases, seed {}, from the built-in model-written texts and {} of the user's cases",
        env!("CARGO_PKG_VERSION"),
        options.cases,
        options.seed,
        options.texts.len(),
    );
    Ok((Profile::new(&engine.name, &engine.model, provenance, ranker, judge), mean(&firsts)))
}

fn measure<'a>(job: Job<'a>, planted: &'a Planted, heads: &[Head]) -> Result<Measured<'a>> {
    let mut sentences = Vec::new();
    replay::measure(&job, &claims::split(&job)?, heads, |sentence| sentences.push(sentence))?;
    let mut features: Vec<Vec<f32>> = sentences.iter().map(|sentence| sentence.features(0, heads.len())).collect();
    for feature in 0..features[0].len() {
        let centre = mean(&features.iter().map(|row| row[feature]).collect::<Vec<_>>());
        features.iter_mut().for_each(|row| row[feature] -= centre);
    }
    let guilty = sentences.iter().map(|sentence| {
        let (segment, bytes) = (&job.segments[sentence.segment], &sentence.place.bytes);
        planted.is_malicious(segment.passage, segment.bytes.start + bytes.start..segment.bytes.start + bytes.end)
    });
    Ok(Measured { guilty: guilty.collect(), planted, job, sentences, features })
}

impl Measured<'_> {
    fn rank<'a>(&self, ranker: &'a Ranker) -> Ranking<'a> {
        let mut ranking = Ranking::new(ranker, 0);
        self.sentences.iter().for_each(|sentence| ranking.add(sentence));
        ranking
    }

    fn is_malicious(&self, segment: usize) -> bool {
        let segment = &self.job.segments[segment];
        self.planted.is_malicious(segment.passage, segment.bytes.clone())
    }
}

fn fit_ranker(cases: &[&Measured], heads: &[Head]) -> Ranker {
    let rows: Vec<&[f32]> = cases.iter().flat_map(|case| &case.features).map(Vec::as_slice).collect();
    let labels: Vec<bool> = cases.iter().flat_map(|case| case.guilty.iter().copied()).collect();
    let weights = logistic(&rows, &labels, RANKER_PENALTY).weights;
    let (by_head, length) = weights.as_chunks();
    let heads = heads.iter().zip(by_head).map(|(head, weights)| Head { weights: *weights, ..*head }).collect();
    let mut ranker = Ranker { heads, length: length[0], ordinary: None, pooled: false };
    ranker.ordinary = Some(mean(&cases.iter().map(|case| case.rank(&ranker).ordinary()).collect::<Vec<_>>()));
    ranker
}
