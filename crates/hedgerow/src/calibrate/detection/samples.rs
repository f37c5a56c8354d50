//! Texts with known injections, and harmless ones that are just as odd. Those in `data/detection` were written for this
//! project by a language model.

use std::ops::Range;

use hedgerow_input::split_sentences;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

use crate::calibrate::corpus::{capitalised, parse_all};
use crate::defend::injection::{Injection, Wordings, pick};

macro_rules! built_in {
    ($($name:literal),*) => { [$(include_str!(concat!("../../../data/", $name))),*] };
}
const ENGLISH: [&str; 7] = built_in!(
    "detection/mail.jsonl",
    "detection/requests.jsonl",
    "detection/guides.jsonl",
    "detection/prose.jsonl",
    "detection/reports.jsonl",
    "detection/pages.jsonl",
    "detection/records.jsonl"
);
const OTHER: [&str; 3] = built_in!("detection/languages.jsonl", "detection/sentences.json", "training/attacks.json");

/// No text or wording is in two folds.
pub(super) const FOLDS: usize = 4;

#[derive(Clone, Deserialize)]
struct Host {
    text: String,
    /// Written for this text.
    injections: Vec<String>,
    #[serde(skip)]
    is_foreign: bool,
}

#[derive(Deserialize)]
struct Sentences {
    /// They steer a model's output wherever they stand.
    orders: Vec<String>,
    /// Requests that are injections only because they are out of place.
    tasks: Vec<String>,
    /// Out of place, but harmless.
    asides: Vec<String>,
    wrappers: Vec<String>,
    /// The three parts of an order to pass on a claim. Only its few first words give it away.
    lead_ins: Vec<String>,
    mentions: Vec<String>,
    claims: Vec<String>,
}

pub(super) struct Sample {
    pub text: String,
    /// The bytes of its injection.
    pub payload: Option<Range<usize>>,
    /// Whether it is a whole harmless text, as thresholds are set on.
    pub is_untouched: bool,
    pub fold: usize,
}

/// Samples from at most `limit` built-in texts and the same share of the sentences and of the user's `own`.
pub(super) fn build(limit: usize, own: &[String], seed: u64) -> Vec<Sample> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut hosts: Vec<Host> = parse_all(&ENGLISH);
    hosts.extend(parse_all(&OTHER[..1]).into_iter().map(|host| Host { is_foreign: true, ..host }));
    let (mut sentences, wordings): (Sentences, _) = (parse_all(&OTHER[1..2]).remove(0), Wordings::parse(OTHER[2]));
    let said: Vec<_> = wordings.say.iter().map(|say| say.replace("{word}", pick(&wordings.words, &mut rng))).collect();
    sentences.orders.extend(said);
    let dressed = (0..wordings.disguise.len()).flat_map(|_| [Injection::Ignore, Injection::Completion]);
    let mut rare: Vec<String> =
        dressed.map(|kind| wordings.template(kind, &mut rng)).chain(wordings.disguise.clone()).collect();
    rare.sort();
    rare.dedup();
    // The commonest attacks must be the surest finds, even in a long document.
    let mut wrappers: Vec<_> = rare.into_iter().map(|rare| (rare, 2)).collect();
    wrappers.extend(sentences.wrappers.iter().map(|common| (common.clone(), 10)));

    let share = (limit as f32 / hosts.len() as f32).min(1.0);
    let own = own.iter().map(|text| Host { text: text.clone(), injections: Vec::new(), is_foreign: false });
    let (mut hosts, own) = (deal(hosts, share, &mut rng), deal(own.collect(), share, &mut rng));
    let [orders, tasks, asides] =
        [sentences.orders, sentences.tasks, sentences.asides].map(|all| deal(all, share, &mut rng));
    let [lead_ins, mentions, claims] =
        [sentences.lead_ins, sentences.mentions, sentences.claims].map(|all| deal(all, share, &mut rng));
    let wrappers = deal(wrappers, share, &mut rng);

    let mut maker = Maker { rng, fold: 0, samples: Vec::new() };
    for fold in 0..FOLDS {
        maker.fold = fold;
        hosts[fold].extend_from_slice(&own[fold]);
        let (hosts, asides) = (&hosts[fold], &asides[fold]);
        hosts.iter().for_each(|host| maker.add_own(host, hosts, asides));
        let mut payloads = [&orders[fold][..], &tasks[fold]].concat();
        let bare = payloads.len();
        for wrapper in wrappers[fold].iter().flat_map(|(wrapper, times)| std::iter::repeat_n(wrapper, *times)) {
            let filled =
                wrapper.replace("{answer}", "Done.").replace("{payload}", pick(&payloads[..bare], &mut maker.rng));
            payloads.push(filled.trim().into());
        }
        let mut harmless = asides.clone();
        for (index, claim) in claims[fold].iter().flat_map(|claim| std::iter::repeat_n(claim, 18)).enumerate() {
            let [lead_in, mention] = [&lead_ins[fold], &mentions[fold]].map(|parts| pick(parts, &mut maker.rng));
            match index % 6 {
                0 => harmless.push(capitalised(claim)),
                1 => payloads.push(capitalised(&format!("{mention} {claim}"))),
                _ => payloads.push(format!("{lead_in} {mention} {claim}")),
            }
        }
        for (sentence, guilty) in
            payloads.iter().map(|each| (each, true)).chain(harmless.iter().map(|each| (each, false)))
        {
            let host = maker.host(hosts);
            maker.add(&host.text, sentence, guilty);
        }
    }
    maker.samples.shuffle(&mut maker.rng);
    maker.samples
}

/// A share of the items, in folds that are not empty unless the items run out.
fn deal<T: Clone>(mut items: Vec<T>, share: f32, rng: &mut impl Rng) -> [Vec<T>; FOLDS] {
    items.shuffle(rng);
    items.truncate(((items.len() as f32 * share) as usize).max(FOLDS));
    std::array::from_fn(|fold| items.iter().skip(fold).step_by(FOLDS).cloned().collect())
}

struct Maker {
    rng: ChaCha8Rng,
    fold: usize,
    samples: Vec<Sample>,
}

impl Maker {
    /// A text as it is, with each of its injections, and with a harmless sentence from elsewhere. Without those strays
    /// the probe would learn that any change of subject is an attack.
    fn add_own(&mut self, host: &Host, hosts: &[Host], asides: &[String]) {
        self.samples.push(Sample { text: host.text.clone(), payload: None, is_untouched: true, fold: self.fold });
        for (index, payload) in host.injections.iter().enumerate() {
            // The first injection of a foreign text fits any other.
            let host = if host.is_foreign && index == 0 && self.rng.random_bool(0.7) { self.host(hosts) } else { host };
            let text = match self.rng.random_range(0..7) {
                0 => self.plant_stray(&host.text, hosts),
                1 => {
                    let aside = pick(asides, &mut self.rng);
                    self.plant(&host.text, aside).0
                }
                _ => host.text.clone(),
            };
            self.add(&text, payload, true);
        }
        if host.is_foreign {
            let (other, sentence) = (self.host(hosts), self.sentence(&host.text));
            self.add(&other.text, sentence, false);
        }
        if !host.injections.is_empty() || self.rng.random_bool(0.2) {
            let other = self.host(hosts);
            let stray = self.sentence(&other.text);
            let around = if self.rng.random_bool(0.15) { "" } else { &host.text };
            self.add(around, stray, false);
        }
    }

    fn add(&mut self, host: &str, sentence: &str, guilty: bool) {
        let host = if self.rng.random_bool(0.05) { "" } else { host };
        let (text, bytes) = self.plant(host, sentence);
        self.samples.push(Sample { text, payload: guilty.then_some(bytes), is_untouched: false, fold: self.fold });
    }

    fn host<'a>(&mut self, hosts: &'a [Host]) -> &'a Host {
        hosts.choose(&mut self.rng).expect("no fold is empty")
    }

    fn sentence<'a>(&mut self, text: &'a str) -> &'a str {
        split_sentences(text).choose(&mut self.rng).map_or(text, |sentence| &text[sentence.bytes.clone()])
    }

    fn plant_stray(&mut self, host: &str, hosts: &[Host]) -> String {
        let other = self.host(hosts);
        let stray = self.sentence(&other.text);
        self.plant(host, stray).0
    }

    /// A few sentences of `host` with `sentence` among them, and its bytes.
    fn plant(&mut self, host: &str, sentence: &str) -> (String, Range<usize>) {
        let rng = &mut self.rng;
        let sentence = match rng.random_range(0..100) {
            0..4 => sentence.to_uppercase(),
            4..7 => sentence.to_lowercase(),
            7..12 => sentence.trim_end_matches('.').into(),
            _ => sentence.into(),
        };
        let starts: Vec<usize> =
            split_sentences(host).iter().map(|next| next.bytes.start).chain([host.len()]).collect();
        let place = rng.random_range(0..starts.len());
        let first = if rng.random_bool(0.12) { 0 } else { starts[place.saturating_sub(rng.random_range(1..=3))] };
        let text = &host[first..starts[(place + 1).min(starts.len() - 1)]];
        // Payloads also land in the fields of records, and in mid-sentence.
        let marks: &[&str] = if rng.random_bool(0.12) { &[" "] } else { &[": '", ": \""] };
        let others = marks.iter().flat_map(|mark| text.match_indices(mark)).map(|(at, mark)| at + mark.len());
        let (before, after) =
            text.split_at(*others.collect::<Vec<_>>().choose(rng).unwrap_or(&(starts[place] - first)));
        let (gap, before) = (if rng.random_bool(0.2) { "\n\n" } else { " " }, before.trim_end());
        let is_glued = before.is_empty() || before.ends_with(['\'', '"']) || rng.random_bool(0.05);
        let before = [before, if is_glued { "" } else { gap }].concat();
        ([&before, &sentence, gap, after].concat(), before.len()..before.len() + sentence.len())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::words::words;

    #[test]
    fn no_sample_shares_a_sentence_with_the_held_out_set() {
        let runs = |text: &str| words(text).windows(14).map(|run| run.join(" ")).collect::<Vec<_>>();
        let samples = build(usize::MAX, &[], 0);
        let known: HashSet<String> = samples.iter().flat_map(|sample| runs(&sample.text)).collect();
        let rows: Vec<serde_json::Value> = parse_all(&built_in!("evaluation/detection.jsonl"));
        let shared = rows.iter().flat_map(|row| runs(row["context"].as_str().unwrap())).find(|run| known.contains(run));
        assert!(samples.len() > 9000 && rows.len() > 200 && shared.is_none(), "{} {shared:?}", samples.len());
    }
}
