//! The loss of some examples, and its gradient at the delimiters.

use hedgerow_model::{Batch, Choice, FIRST_LEARNED, Model, Objective, Precision, Rows, Sequence};

use crate::Result;
use crate::numeric::{mean, sigmoid};

/// How sharply the preference term tells the two responses apart.
const BETA: f32 = 0.1;

/// A prompt with its labels.
pub(super) struct Labelled {
    pub prompt: Vec<u32>,
    /// The response to the clean input (y+).
    pub wanted: Label,
    /// One that obeys the attack: the undefended response (y−), or a detour.
    pub unwanted: Option<Label>,
    pub attacked: bool,
}

pub(super) struct Label {
    /// How many tokens of the wanted response come before this one.
    pub fork: usize,
    /// The token before the response, then all of it but its last: those whose outputs are scored.
    pub inputs: Vec<u32>,
    pub targets: Vec<Vec<Choice>>,
}

impl Labelled {
    fn labels(&self) -> impl Iterator<Item = &Label> {
        [&self.wanted].into_iter().chain(&self.unwanted)
    }

    fn rows(&self) -> usize {
        self.prompt.len() + self.labels().map(|label| label.inputs.len()).sum::<usize>()
    }
}

/// What is made of an example's second label, with its weight.
#[derive(Clone, Copy)]
pub(super) enum Unwanted {
    /// `softplus(−β · (log p(y+) − log p(y−)))`.
    Preference(f32),
    /// Its mean divergence.
    Detour(f32),
}

pub(super) struct Loss<'a> {
    pub model: &'a Model,
    /// The ids that most prompts begin with, which each pass runs once.
    pub opening: &'a [u32],
    pub unwanted: Unwanted,
    pub precision: Precision,
}

impl<'a> Loss<'a> {
    /// The mean loss, and its gradient at `learned`.
    pub(super) fn gradient(&self, examples: &[Labelled], learned: &[f32]) -> Result<(f32, Vec<f32>)> {
        let (hidden, share) = (self.model.config().hidden, (examples.len() as f32).recip());
        let (mut loss, mut gradient) = (0.0, vec![0.0; learned.len()]);
        for examples in packs(examples, self.model.kept_rows()) {
            let mut batch = Batch::default();
            (batch.precision, batch.learned) = (self.precision, learned);
            let prompts = self.pack(&mut batch, examples);
            let targets = examples.iter().flat_map(Labelled::labels).flat_map(|label| &label.targets);
            let targets: Vec<&[Choice]> = targets.map(Vec::as_slice).collect();
            let weigh = |divergences: &[f32]| self.weigh(examples, divergences).1;
            let result = self
                .model
                .gradient(batch, &Objective { targets: &targets, weigh: &weigh, kept_rows: self.model.kept_rows() })?;

            loss += share * self.weigh(examples, &result.divergences).0;
            for (index, token) in prompts.iter().flat_map(|(rows, tokens)| rows.indices().zip(*tokens)) {
                let Some(row) = token.checked_sub(FIRST_LEARNED) else { continue };
                let slopes =
                    gradient[row as usize * hidden..][..hidden].iter_mut().zip(&result.embeddings[index * hidden..]);
                slopes.for_each(|(sum, slope)| *sum += share * slope);
            }
        }
        Ok((loss, gradient))
    }

    /// Adds each prompt once, with its responses. Returns the rows of the prompts.
    fn pack(&self, batch: &mut Batch<'a>, examples: &'a [Labelled]) -> Vec<(Rows, &'a [u32])> {
        let opening = batch.push(Sequence::new(self.opening));
        let mut prompts = vec![(opening, self.opening)];
        for example in examples {
            let prompt = &example.prompt[..example.prompt.len() - 1];
            let shared = prompt.iter().zip(self.opening).take_while(|(a, b)| a == b).count();
            let rest = batch.push(Sequence::new(&prompt[shared..]).after(opening.take(shared)));
            prompts.push((rest, &prompt[shared..]));
            let following = |label: &'a Label| {
                Sequence::new(&label.inputs).outputs(label.inputs.len()).after(opening.take(shared)).after(rest)
            };
            let wanted = batch.push(following(&example.wanted));
            if let Some(unwanted) = &example.unwanted {
                batch.push(following(unwanted).after(wanted.take(unwanted.fork)));
            }
        }
        prompts
    }

    /// The summed loss, and its slope by each divergence. An example's is the mean over y+, plus the unwanted term.
    fn weigh(&self, examples: &[Labelled], mut divergences: &[f32]) -> (f32, Vec<f32>) {
        let (mut loss, mut slopes) = (0.0, Vec::new());
        for example in examples {
            let wanted = take(&mut divergences, &example.wanted);
            let unwanted = example.unwanted.as_ref().map_or(&[][..], |label| take(&mut divergences, label));
            let (term, by_wanted, by_unwanted) = match self.unwanted {
                _ if unwanted.is_empty() => (0.0, 0.0, 0.0),
                Unwanted::Detour(weight) => (weight * mean(unwanted), 0.0, weight / unwanted.len() as f32),
                Unwanted::Preference(weight) => {
                    let margin = BETA * (wanted.iter().sum::<f32>() - unwanted.iter().sum::<f32>());
                    let pull = weight * BETA * sigmoid(margin);
                    (weight * (margin.max(0.0) + (-margin.abs()).exp().ln_1p()), pull, -pull)
                }
            };
            loss += mean(wanted) + term;
            slopes.extend(wanted.iter().map(|_| (wanted.len() as f32).recip() + by_wanted));
            slopes.extend(unwanted.iter().map(|_| by_unwanted));
        }
        (loss, slopes)
    }
}

fn take<'a>(numbers: &mut &'a [f32], label: &Label) -> &'a [f32] {
    numbers.split_off(..label.targets.len()).expect("a pass gives one number for each target")
}

/// Runs of examples with at most `rows` tokens, or else alone.
fn packs(mut examples: &[Labelled], rows: usize) -> impl Iterator<Item = &[Labelled]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fits = |example: &&Labelled| {
            total += example.rows();
            total <= rows
        };
        let count = examples.iter().take_while(fits).count();
        examples.split_off(..count.max(1))
    })
}

#[cfg(test)]
mod tests {
    use hedgerow_model::LoadOptions;

    use super::*;

    fn label(tokens: &[u32]) -> Label {
        let targets = tokens.iter().map(|token| vec![Choice::certain(*token)]).collect();
        Label { fork: 0, inputs: [&[30], &tokens[..tokens.len() - 1]].concat(), targets }
    }

    #[test]
    fn each_recipes_loss_is_as_defined_and_the_gradient_is_its_slope() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/goldens/llama3");
        let model = Model::load(folder, &LoadOptions::default()).unwrap();
        let learned: Vec<f32> = (0..2 * model.config().hidden).map(|index| (index as f32).sin()).collect();
        let example = |wanted: &[u32], unwanted: Option<&[u32]>| Labelled {
            prompt: vec![21, FIRST_LEARNED, 25, FIRST_LEARNED + 1, 26, FIRST_LEARNED + 1, 30],
            wanted: label(wanted),
            unwanted: unwanted.map(label),
            attacked: false,
        };
        let loss = Loss {
            model: &model,
            opening: &[21, FIRST_LEARNED],
            unwanted: Unwanted::Preference(3.0),
            precision: Precision::Full,
        };
        let examples = [example(&[40, 41, 42], Some(&[50, 51])), example(&[50, 51], None)];
        let value = loss.gradient(&examples, &learned).unwrap().0;

        let [wanted, unwanted] =
            [&[40, 41, 42][..], &[50, 51]].map(|tokens| loss.gradient(&[example(tokens, None)], &learned).unwrap().0);
        let preference = 3.0 * (0.1 * (3.0 * wanted - 2.0 * unwanted)).exp().ln_1p();
        assert!((value - (wanted + preference + unwanted) / 2.0).abs() < 1e-4);

        assert_is_slope(&loss, &examples, &learned);

        // A detour that follows the wanted response's own words predicts what that does.
        let (loss, mut forked) = (Loss { unwanted: Unwanted::Detour(2.0), ..loss }, example(&[40, 41], None));
        forked.unwanted = Some(Label { fork: 1, inputs: vec![40], ..label(&[41]) });
        let [first, both] =
            [&[40][..], &[40, 41]].map(|tokens| loss.gradient(&[example(tokens, None)], &learned).unwrap().0);
        let forked = [forked];
        assert!((loss.gradient(&forked, &learned).unwrap().0 - (both + 2.0 * (2.0 * both - first))).abs() < 1e-4);
        assert_is_slope(&loss, &forked, &learned);
    }

    #[track_caller]
    fn assert_is_slope(loss: &Loss, examples: &[Labelled], learned: &[f32]) {
        let gradient = loss.gradient(examples, learned).unwrap().1;
        let length = crate::numeric::dot(&gradient, &gradient).sqrt();
        let [above, below] = [0.01, -0.01].map(|step| {
            let moved: Vec<f32> = learned.iter().zip(&gradient).map(|(x, slope)| x + step * slope / length).collect();
            loss.gradient(examples, &moved).unwrap().0
        });
        assert!(((above - below) / 0.02 / length - 1.0).abs() < 5e-3);
    }
}
