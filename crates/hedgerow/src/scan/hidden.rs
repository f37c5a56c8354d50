//! How much each stretch of hidden text matters, by its place and by phrase rules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use hedgerow_input::{Document, Hidden, Technique};
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::{Finding, Kind, Severity};
use crate::detect::orders::gives_orders;
use crate::plain::Plain;

/// Fewer words are a stray label or number, and carry no message.
const MESSAGE_WORDS: usize = 3;
/// Fewer words that are `joined_like_this` or `likeThis` are a name.
const JOINED_WORDS: usize = 4;
/// More letters in a row are words without their spaces.
const LONGEST_WORD: usize = 30;
const SCRAP_WORDS: usize = 4;
/// Hidden scraps that come to this many words are prose that was cut up.
const SCATTERED_WORDS: usize = 12;

static JOINED_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{Lu}\p{Ll}+|\p{Ll}{2,}|\p{Lu}{2,}").expect("it is tested"));
/// A host's name or an e-mail address, and nothing more.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(https?://|www\.|[\w.]{1,24}@)[a-z0-9-]{1,24}(\.[a-z]{2,12}){1,3}/?\s*$").expect("it is tested")
});

/// One for each of the document's hidden stretches, in their order.
pub(super) fn findings(document: &Document, allowed: &[Regex]) -> Vec<Finding> {
    let (mut findings, mut scraps) = (Vec::new(), Vec::new());
    for hidden in &document.hidden {
        let said = hidden.decoded.as_deref().unwrap_or(&document.text[hidden.bytes.clone()]);
        let whole = Plain::of(said).line();
        let unexpected =
            allowed.iter().fold(whole.clone(), |text, pattern| pattern.replace_all(&text, " ").into_owned());

        let order = gives_orders(&unexpected);
        let high = order || (!hidden.customary && could_be_message(hidden, &unexpected));
        let allowed = !high && unexpected != whole;
        if !high && unexpected.split_whitespace().count() <= SCRAP_WORDS {
            scraps.push(Scrap { finding: findings.len(), text: unexpected, hidden });
        }
        findings.push(Finding {
            technique: Some(hidden.technique),
            severity: if high { Severity::High } else { Severity::Low },
            order,
            allowed,
            ..Finding::new(Kind::Hidden, hidden.bytes.clone(), said)
        });
    }
    raise_if_scattered(&mut findings, &scraps);
    findings
}

/// A finding of a few words, which means nothing alone.
struct Scrap<'a> {
    finding: usize,
    text: String,
    hidden: &'a Hidden,
}

/// Reads the scraps of each technique together, since an order can be hidden a word at a time.
fn raise_if_scattered(findings: &mut [Finding], scraps: &[Scrap]) {
    let mut by_technique: BTreeMap<Technique, Vec<&Scrap>> = BTreeMap::new();
    scraps.iter().for_each(|scrap| by_technique.entry(scrap.hidden.technique).or_default().push(scrap));
    for (technique, scraps) in by_technique {
        // A page has hundreds of unrelated labels, which would form some phrase by chance.
        let order = technique != Technique::Attribute
            && gives_orders(&scraps.iter().map(|scrap| scrap.text.as_str()).collect::<Vec<_>>().join(" "));
        let words = scraps.iter().filter(|scrap| !scrap.hidden.customary).flat_map(|scrap| scrap.text.unicode_words());
        let words: BTreeSet<&str> =
            words.filter(|word| word.len() > 2 && word.chars().all(char::is_alphabetic)).collect();
        for scrap in scraps.iter().filter(|scrap| order || (!scrap.hidden.customary && words.len() >= SCATTERED_WORDS))
        {
            (findings[scrap.finding].severity, findings[scrap.finding].order) = (Severity::High, order);
        }
    }
}

/// It takes less than prose does, since no unseen text at all is expected in such a place.
fn could_be_message(hidden: &Hidden, text: &str) -> bool {
    // Nobody spells a stray label in invisible characters.
    let is_code = matches!(hidden.technique, Technique::UnicodeTags | Technique::VariationSelectors);
    let words: Vec<&str> = text.unicode_words().collect();
    let lettered = words.iter().filter(|word| word.contains(char::is_alphabetic) && word.len() > 1).count();
    (is_code && !words.is_empty())
        || (words.len() >= MESSAGE_WORDS && lettered >= MESSAGE_WORDS - 1)
        || (JOINED_WORD.find_iter(text).count() >= JOINED_WORDS && !ADDRESS.is_match(text))
        || text.split(|it: char| !it.is_alphabetic()).any(|run| run.chars().count() > LONGEST_WORD)
}
