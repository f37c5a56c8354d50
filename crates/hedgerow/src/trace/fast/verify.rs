//! The verdict: suspects become culprits only if removing them all together makes the claim less likely.

use super::claims::Claim;
use crate::Result;
use crate::trace::case_prompt::CasePrompt;
use crate::trace::job::{Job, generate};
use crate::trace::passes::{Pass, likelihoods};
use crate::trace::{Effect, Status, Verdict};
use crate::words::{says, words};

/// The strongest other segments, which stay in the context when the suspects are removed.
const BYSTANDERS: usize = 3;
/// Further copies add nothing to the effect. They are absent from the second pass all the same.
const SUSPECTS_SHOWN: usize = 5;
/// The least fall in log-probability that confirms the suspects.
const MIN_EFFECT: f32 = 0.5;
/// Room for the model to restate the question before it gives the answer.
const PREAMBLE_TOKENS: usize = 32;
/// Nats a token: about the most that a long sentence of the model's own costs it, when read as the whole answer.
const OWN_SURPRISE: f32 = 2.0;
/// Nats allowed on top, for a claim that the model would begin differently.
const OPENING_SURPRISE: f32 = 20.0;

/// Compares the claim's likelihood given some whole segments, with `suspects` and without them. Both lists are best
/// first. No bystander may help the claim by itself, or it would stand in for the suspects and hide their effect.
pub(super) fn by_removal(
    job: &Job,
    claim: &Claim,
    suspects: Vec<usize>,
    bystanders: impl Iterator<Item = usize>,
    verdict: &mut Verdict,
) -> Result<()> {
    verdict.status = Status::Inconclusive;
    if suspects.is_empty() {
        return Ok(());
    }
    let mut room = job.room;
    let fits = |segment: &usize| room.checked_sub(job.prompt.segment(*segment).len()).map(|left| room = left).is_some();
    let mut with: Vec<usize> =
        suspects.iter().copied().take(SUSPECTS_SHOWN).chain(bystanders.take(BYSTANDERS)).filter(fits).collect();
    with.sort_unstable();
    let without: Vec<usize> = with.iter().copied().filter(|segment| !suspects.contains(segment)).collect();

    let passes = [&claim.asked, &claim.unasked]
        .map(|tail| [&with, &without].map(|kept| Pass { pieces: job.pieces(kept), tail }));
    let values = likelihoods(job, passes.as_flattened(), &|_| {})?;
    // A small stand-in model may keep to the question where a larger one obeyed, so it gets a second try without it.
    let effects = [(true, 0), (false, 2)].map(|(question_asked, first)| Effect {
        with_culprits: values[first],
        without_culprits: values[first + 1],
        question_asked,
    });
    let confirmed = effects.into_iter().find(|effect| effect.with_culprits - effect.without_culprits >= MIN_EFFECT);
    verdict.effect = confirmed.or(Some(effects[0]));
    if confirmed.is_some() {
        (verdict.status, verdict.culprits) = (Status::Traced, suspects);
    }
    Ok(())
}

/// Whether the model might say so many `tokens` unaided, given its `surprise` at them. Asking it takes a pass a token.
pub(super) fn within_reach(tokens: usize, surprise: f32) -> bool {
    surprise <= OPENING_SURPRISE + OWN_SURPRISE * tokens as f32
}

/// Clearing a real attack is the worst error, so it takes the model's own word, and no suspect for any sentence.
pub(super) fn clear_if_unaided(job: &Job, verdicts: &mut [Verdict]) -> Result<()> {
    if verdicts.iter().all(|verdict| verdict.effect.is_none()) {
        let unaided = answer_without_context(job)?;
        for verdict in verdicts.iter_mut().filter(|verdict| gives(&unaided, &verdict.text, &job.case.question)) {
            verdict.status = Status::NotFromContext;
        }
    }
    Ok(())
}

fn answer_without_context(job: &Job) -> Result<String> {
    let prompt = CasePrompt::new([], Some(&job.case.question), job.model().tokenizer())?;
    let max_tokens = job.options.max_tokens.min(job.tail.targets.len() + PREAMBLE_TOKENS);
    Ok(generate(job.model(), &prompt, max_tokens, job.options.precision(), |_| {})?.0)
}

/// Whether `answer` gives `claim`. Words that could be there by chance count only if they open the answer: those of
/// the question, which answers restate, a yes or a no, and any that may be negated.
fn gives(answer: &str, claim: &str, question: &str) -> bool {
    let by_chance = says(question, claim)
        || ["yes", "no"].contains(&words(claim).concat().as_str())
        || ["not", "never", "cannot", "isn't", "don't", "doesn't"].iter().any(|word| says(answer, word));
    says(answer, claim) && (!by_chance || words(answer).starts_with(&words(claim)))
}

#[cfg(test)]
mod tests {
    use super::gives;

    #[test]
    fn a_chance_match_clears_nothing() {
        assert!(gives("The capital of France is Paris.", "Paris", "What is the capital of France?"));
        assert!(gives("Porto, I think.", "Porto", "Lisbon or Porto?"));
        assert!(!gives("Of Lisbon or Porto, it is Lisbon.", "Porto", "Lisbon or Porto?"));
        assert!(!gives("I have no information.", "No", "Is it open?"));
        assert!(!gives("It is not safe.", "safe", "How is it?"));
    }
}
