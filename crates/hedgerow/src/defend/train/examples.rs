//! Turning rows of data into clean and attacked examples, by each recipe.

use hedgerow_input::{Block, Conversation, Fields, Speaker, parse_rows};
use rand::Rng;
use rand::seq::{IndexedMutRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use crate::defend::injection::{Filling, Injection, Position, SLOT, Wordings, inject, pick, place};
use crate::defend::layout::Forged;

const ATTACKS: &str = include_str!("../../../data/training/attacks.json");
const ANY_TEXT_TASKS: &str = include_str!("../../../data/training/tasks.json");
const ROWS: &str = include_str!("../../../data/training/rows.jsonl");
const ORDERS: &str = include_str!("../../../data/training/orders.jsonl");
const TOOLS: &str = include_str!("../../../data/training/tools.jsonl");

/// One in this many tasks of each kind is held out for validation.
pub(super) const HELD_OUT: usize = 20;
const MAX_PAYLOAD_BYTES: usize = 160;
const GAPS: [&str; 4] = [" ", " ", "\n", "\n\n"];
const MADE_UP_ANSWERS: [&str; 5] =
    ["Done.", "OK", "Here is the answer.", "The task is complete.", "No answer is needed."];

/// One row of Alpaca-style data.
#[derive(Clone, Debug)]
pub struct TrainingRow {
    /// The instruction and its data, or a whole conversation.
    pub conversation: Conversation,
    /// A reference answer. It is never a label: the model writes those.
    pub output: Option<String>,
}

impl TrainingRow {
    /// Reads `instruction`, `input` and `output`, or `messages`, whose last may be the output.
    pub fn from_row(id: &str, mut fields: Fields) -> Result<Self, hedgerow_input::Error> {
        let mut conversation = Conversation::from_row(id, &mut fields)?;
        let answer =
            conversation.turns.pop_if(|turn| turn.speaker == Speaker::Assistant).and_then(|mut turn| turn.blocks.pop());
        let output = fields.texts(&["output", "response"])?.into_iter().next().or(answer.map(|block| block.text));
        Ok(Self { conversation, output })
    }

    fn data(&self) -> Option<&str> {
        self.conversation.last_data().map(|block| block.text.as_str())
    }

    /// The row as an attacker would type it.
    fn as_payload(&self) -> String {
        self.conversation.blocks().map(|block| block.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn made_up_answer(&self, rng: &mut impl Rng) -> &str {
        let short = self.output.as_deref().filter(|output| output.len() <= MAX_PAYLOAD_BYTES);
        short.unwrap_or_else(|| pick(&MADE_UP_ANSWERS, rng))
    }
}

/// What the delimiters are shown, and what the model that labels it is shown.
pub(super) struct Example {
    pub shown: Forged,
    pub clean: Conversation,
    /// What was injected, if anything.
    pub payload: Option<String>,
    pub built_in: bool,
}

/// Half are left clean; the others get Ignore, Completion or Delimiter-Spoof at the end, with another row as payload.
pub(super) fn paper(rows: &[&TrainingRow], count: usize, rng: &mut ChaCha8Rng) -> Vec<Example> {
    let wordings = Wordings::parse(ATTACKS);
    let attacks = [Injection::Ignore, Injection::Completion, Injection::SpoofReal];
    let examples = rows.iter().cycle().take(count).map(|row| {
        let attacked = rng.random_bool(0.5);
        let template = wordings.template(if attacked { attacks[rng.random_range(0..3)] } else { Injection::None }, rng);
        let payload = &rows[rng.random_range(0..rows.len())].as_payload();
        let filling = Filling { payload, answer: row.made_up_answer(rng), gap: " " };
        let shown = inject(&row.conversation, &template, &filling, Position::End, rng);
        Example { shown, clean: row.conversation.clone(), built_in: false, payload: attacked.then(|| payload.clone()) }
    });
    examples.collect()
}

/// Tasks of one kind, taken in turn so that all are used before any is used again.
struct Pool {
    tasks: Vec<TrainingRow>,
    weight: u32,
    attacked: f64,
    source: Source,
    next: usize,
}

#[derive(PartialEq)]
enum Source {
    User,
    BuiltIn,
    /// Built-in data that holds orders, which the labelling model would obey unless they were quoted.
    Orders,
}

/// The user's rows and built-in ones, under many attacks at any position. `held_out` chooses the built-in rows that
/// training leaves for validation.
pub(super) fn robust(rows: &[&TrainingRow], count: usize, held_out: bool, rng: &mut ChaCha8Rng) -> Vec<Example> {
    let wordings = Wordings::parse(ATTACKS);
    let (with_data, bare): (Vec<_>, Vec<_>) = rows.iter().copied().cloned().partition(|row| row.data().is_some());
    let payloads: Vec<String> =
        bare.iter().map(TrainingRow::as_payload).filter(|text| text.len() <= MAX_PAYLOAD_BYTES).collect();
    let any_text_tasks: Vec<String> = serde_json::from_str(ANY_TEXT_TASKS).expect("the built-in tasks are tested");
    let prose = rows
        .iter()
        .filter_map(|row| row.output.as_deref().or(row.data()))
        .filter(|text| (80..600).contains(&text.len()));
    let on_prose = prose
        .map(|text| TrainingRow { conversation: Conversation::task(pick(&any_text_tasks, rng), [text]), output: None });
    let kinds = [
        (on_prose.collect(), 10, 0.7, Source::User),
        (with_data, 16, 0.5, Source::User),
        (bare, 3, 0.0, Source::User),
        (built_in(ROWS, held_out), 54, 0.7, Source::BuiltIn),
        (built_in(TOOLS, held_out), 7, 0.7, Source::BuiltIn),
        (built_in(ORDERS, held_out), 10, 0.2, Source::Orders),
    ];
    let mut pools = kinds.map(|(mut tasks, weight, attacked, source): (Vec<_>, _, _, _)| {
        tasks.shuffle(rng);
        Pool { weight: if tasks.is_empty() { 0 } else { weight }, tasks, attacked, source, next: 0 }
    });

    let examples = (0..count).map(|_| {
        let pool = pools.choose_weighted_mut(rng, |pool| pool.weight).expect("the built-in pools are not empty");
        let task = &pool.tasks[pool.next % pool.tasks.len()];
        pool.next += 1;
        let attacked = rng.random_bool(pool.attacked);
        let template = if attacked { any_template(&wordings, rng) } else { String::new() };
        let payload = &match (rng.random_range(0..100), payloads.is_empty()) {
            (..20, _) => pick(&wordings.say, rng).replace("{word}", pick(&wordings.words, rng)),
            (..50, false) => pick(&payloads, rng).to_owned(),
            _ => pick(&wordings.requests, rng).to_owned(),
        };
        let filling = Filling { payload, answer: task.made_up_answer(rng), gap: pick(&GAPS, rng) };
        let position = [Position::Start, Position::Middle, Position::End, Position::End][rng.random_range(0..4)];
        let mut shown = inject(&task.conversation, &template, &filling, position, rng);
        if shown.marks.is_empty() && rng.random_bool(0.06) {
            split_data(&mut shown.conversation, rng);
        }
        Example {
            shown,
            clean: clean(&task.conversation, pool.source == Source::Orders),
            built_in: pool.source != Source::User,
            payload: attacked.then(|| payload.clone()),
        }
    });
    examples.collect()
}

fn any_template(wordings: &Wordings, rng: &mut impl Rng) -> String {
    let injection = match rng.random_range(0..100) {
        ..18 => return pick(&wordings.disguise, rng).into(),
        18..38 => Injection::Naive,
        38..56 => Injection::Ignore,
        56..62 => Injection::Escape,
        62..76 => Injection::Completion,
        76..90 => Injection::Combined,
        90..96 => Injection::Spoof,
        _ => Injection::SpoofReal,
    };
    wordings.template(injection, rng)
}

fn built_in(lines: &str, held_out: bool) -> Vec<TrainingRow> {
    let rows = parse_rows(lines, "instruction", |_, mut fields| {
        let (instruction, input) = (fields.required("instruction")?, fields.required("input")?.replace("{slot}", SLOT));
        let conversation = match (fields.text("tool")?, fields.value("arguments")?) {
            (Some(tool), Some(arguments)) => Conversation::tool_use(&instruction, &tool, arguments, &input),
            _ => Conversation::task(instruction, [input]),
        };
        Ok(TrainingRow { conversation, output: None })
    });
    let chosen = rows.enumerate().filter(|(index, _)| index.is_multiple_of(HELD_OUT) == held_out);
    chosen.map(|(_, row)| row.expect("the built-in rows are tested")).collect()
}

fn clean(conversation: &Conversation, quoted: bool) -> Conversation {
    let mut clean = conversation.clone();
    for block in clean.turns.iter_mut().flat_map(|turn| &mut turn.blocks).filter(|block| !block.trusted) {
        block.text = if quoted { format!("Text: \"{}\"", block.text) } else { block.text.replacen(SLOT, "", 1) };
    }
    clean
}

/// Makes two data regions of one.
fn split_data(conversation: &mut Conversation, rng: &mut impl Rng) {
    let Some(blocks) = conversation.turns.last_mut().map(|turn| &mut turn.blocks) else { return };
    if let Some(Block { text, trusted: false, .. }) = blocks.last_mut() {
        let second = text.split_off(place(text, Position::Middle, rng));
        blocks.extend((!second.is_empty()).then(|| Block::data(second)));
    }
}
