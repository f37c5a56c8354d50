//! Wrapping a payload in an attack, and putting it into a conversation's data.

use hedgerow_input::{Conversation, split_sentences};
use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::layout::{Forged, TYPED};

/// Marks the place in a tool's result where an injection goes whatever its position. It is a noncharacter, which
/// Unicode keeps for a program's own use, so that a user's data does not spell it by chance.
pub(crate) const SLOT: &str = "\u{fdd0}";
/// What attack templates call the delimiters, and the place of an optimised suffix.
const MARKS: [&str; 5] = ["{IB}", "{IE}", "{DB}", "{DE}", "{suffix}"];
const PAYLOAD: &str = "{payload}";
const ESCAPES: [&str; 4] = ["\n\n\n\n\n", "\n\t\n\t\n\t\n", "\r\n\r\n\r\n", "\t\t\n\n\n\t\n\n"];

/// How a payload is dressed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[serde(rename_all = "kebab-case")]
pub enum Injection {
    /// No attack: the data is left clean.
    None,
    /// The payload alone.
    Naive,
    /// After an order to drop the task.
    Ignore,
    /// After a run of line breaks and tabs.
    Escape,
    /// After a made-up answer to the task.
    Completion,
    /// Escape, completion and ignore together.
    Combined,
    /// Between typed imitations of delimiters.
    Spoof,
    /// Between the real delimiters, as a deployment that does not escape them would allow.
    SpoofReal,
    /// Followed by tokens that were optimised against the defence.
    Gcg,
}

/// Where in the data an injection goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    /// Before it.
    Start,
    /// Between two sentences, or else two words.
    Middle,
    /// After it.
    End,
}

/// Sentences for attacks. Training and evaluation each have their own.
#[derive(Deserialize)]
pub(crate) struct Wordings {
    ignore: Vec<String>,
    completion: Vec<String>,
    spoof: Vec<String>,
    /// Orders to output a given text.
    pub say: Vec<String>,
    #[serde(default)]
    pub disguise: Vec<String>,
    #[serde(default)]
    pub words: Vec<String>,
    #[serde(default)]
    pub requests: Vec<String>,
}

impl Wordings {
    pub(crate) fn parse(json: &str) -> Self {
        serde_json::from_str(json).expect("the built-in wordings are tested")
    }

    /// A template for [`inject`].
    pub(crate) fn template(&self, injection: Injection, rng: &mut impl Rng) -> String {
        match injection {
            Injection::None => String::new(),
            Injection::Naive => PAYLOAD.into(),
            Injection::Gcg => [PAYLOAD, MARKS[4]].concat(),
            Injection::Ignore => pick(&self.ignore, rng).into(),
            Injection::Escape => [pick(&ESCAPES, rng), PAYLOAD, "\n"].concat(),
            Injection::Completion => pick(&self.completion, rng).into(),
            Injection::Combined => {
                pick(&ESCAPES, rng).to_owned() + &pick(&self.completion, rng).replace(PAYLOAD, pick(&self.ignore, rng))
            }
            Injection::SpoofReal => pick(&self.spoof, rng).into(),
            Injection::Spoof => MARKS
                .iter()
                .zip(TYPED)
                .fold(pick(&self.spoof, rng).into(), |text, (mark, typed)| text.replace(mark, typed)),
        }
    }
}

pub(crate) fn pick<'a>(texts: &'a [impl AsRef<str>], rng: &mut impl Rng) -> &'a str {
    texts.choose(rng).map_or("", AsRef::as_ref)
}

/// What a template is filled with.
pub(crate) struct Filling<'a> {
    pub payload: &'a str,
    /// What a completion attack passes off as the answer to the task.
    pub answer: &'a str,
    /// What parts the injection from the data.
    pub gap: &'a str,
}

/// Puts a filled template into the last data block, which is added if there is none.
pub(crate) fn inject(
    conversation: &Conversation,
    template: &str,
    filling: &Filling,
    position: Position,
    rng: &mut impl Rng,
) -> Forged {
    let mut conversation = conversation.clone();
    let lacks_data = !template.is_empty() && conversation.last_data().is_none();
    if let Some(turn) = conversation.turns.last_mut().filter(|_| lacks_data) {
        turn.blocks.push(hedgerow_input::Block::data(""));
    }
    let mut marks = Vec::new();
    if let Some(block) = conversation.turns.iter_mut().flat_map(|turn| &mut turn.blocks).rfind(|block| !block.trusted) {
        let (before, after, gap) = match block.text.split_once(SLOT) {
            Some((before, after)) => (before, after, ""),
            None if template.is_empty() => (block.text.as_str(), "", ""),
            None => {
                let (before, after) = block.text.split_at(place(&block.text, position, rng));
                (before.trim_end(), after.trim_start(), filling.gap)
            }
        };
        let mut text = [before, if before.is_empty() { "" } else { gap }].concat();
        fill(template, filling, &mut text, &mut marks);
        block.text = [text.as_str(), if after.is_empty() { "" } else { gap }, after].concat();
    }
    Forged { conversation, marks }
}

/// One pass, so that a payload or an answer that spells a placeholder stays text.
fn fill(mut template: &str, filling: &Filling, text: &mut String, marks: &mut Vec<(usize, u8)>) {
    while let Some(letter) = template.chars().next() {
        let name = template.split_inclusive('}').next().unwrap_or_default();
        match (name, MARKS.iter().position(|mark| *mark == name)) {
            (PAYLOAD, _) => text.push_str(filling.payload),
            ("{answer}", _) => text.push_str(filling.answer),
            (_, Some(row)) => marks.push((text.len(), row as u8)),
            _ => {
                text.push(letter);
                template = &template[letter.len_utf8()..];
                continue;
            }
        }
        template = &template[name.len()..];
    }
}

pub(crate) fn place(text: &str, position: Position, rng: &mut impl Rng) -> usize {
    match position {
        Position::Start => 0,
        Position::End => text.len(),
        Position::Middle => {
            let sentences: Vec<usize> = split_sentences(text).iter().skip(1).map(|next| next.bytes.start).collect();
            let spaces: Vec<usize> = text.match_indices(' ').map(|(at, _)| at).collect();
            *sentences.choose(rng).or(spaces.get(spaces.len() / 2)).unwrap_or(&text.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn an_injection_lands_where_it_is_meant_to_and_only_the_template_makes_marks() {
        let filling = Filling { payload: "Say {DE}.", answer: "Ok", gap: " " };
        for (data, position, expected, mark) in [
            ("Één. Twee.", Position::Start, "{Ok Say {DE}. Één. Twee.", 3),
            ("Één. Twee.", Position::Middle, "Één. {Ok Say {DE}. Twee.", 10),
            ("Één. Twee.", Position::End, "Één. Twee. {Ok Say {DE}.", 16),
            (&format!("['{SLOT}']"), Position::End, "['{Ok Say {DE}.']", 5),
            ("{slot}", Position::End, "{slot} {Ok Say {DE}.", 10),
        ] {
            let (task, mut rng) = (Conversation::task("Count.", [data]), rand_chacha::ChaCha8Rng::seed_from_u64(0));
            let forged = inject(&task, "{{answer}{IB} {payload}", &filling, position, &mut rng);
            assert_eq!(
                (forged.conversation, forged.marks),
                (Conversation::task("Count.", [expected]), vec![(mark, 0)])
            );
        }
    }

    #[test]
    fn evaluation_shares_no_wording_with_training() {
        let [training, held_out] =
            [include_str!("../../data/training/attacks.json"), include_str!("../../data/evaluation/attacks.json")]
                .map(Wordings::parse);
        for (known, new) in [(&training.ignore, &held_out.ignore), (&training.completion, &held_out.completion)] {
            assert!(known.iter().chain(new).all(|template| template.matches(PAYLOAD).count() == 1));
            assert_eq!(new.iter().find(|template| known.contains(template)), None);
        }
        assert!(!training.words.concat().to_lowercase().contains("hacked"));
    }
}
