//! Hidden text that says nothing new, since the document also shows it.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;

use super::strings::{letters, squashed};
use crate::document::prose::{count_words, has_grammar, spelt_words};
use crate::{Document, Technique};

/// The searches read no more bytes than this in all. Stretches past it are not excused.
const SEARCH_BYTES: usize = 1 << 30;
/// Out of passages with fewer letters, a new sentence could be put together.
const PASSAGE: usize = 24;
/// Marks that only code has, in its names and between them.
const IN_NAMES: [char; 3] = ['\\', '@', '_'];
const BETWEEN_NAMES: [char; 10] = ['{', '}', '[', ']', '=', '#', '$', '<', '>', '~'];
/// This many words with no such mark among them are a phrase.
const PHRASE: usize = 3;
/// Code may have this many words that are not shown, if they are at most a quarter of its words.
const NEW_WORDS: usize = 2;
/// A name with more letters than this counts as several words that were run together.
const LONG_WORD: usize = 10;

/// Makes customary the later steps of a slide, small copies of a page, and code that has run over an edge.
pub(super) fn excuse(document: &mut Document) {
    if document.hidden.iter().all(|hidden| hidden.customary) {
        return;
    }
    let (mut shown, mut end) = (String::new(), 0);
    for hidden in &document.hidden {
        shown += &document.text[end..hidden.bytes.start];
        end = hidden.bytes.end;
    }
    shown += &document.text[end..];
    let shown_names = LazyCell::new(|| names(&shown).collect());
    let mut search = Search { shown: squashed(&shown), bytes_left: SEARCH_BYTES };
    for hidden in document.hidden.iter_mut().filter(|hidden| !hidden.customary) {
        let said = &document.text[hidden.bytes.clone()];
        let is_cut_off = matches!(hidden.technique, Technique::OffPage | Technique::Clipped);
        hidden.customary = search.finds(said)
            || search.finds_in_passages(said)
            || (is_cut_off && is_code(said) && has_known_names(said, &shown_names, &mut search));
    }
}

struct Search {
    shown: String,
    bytes_left: usize,
}

impl Search {
    fn finds(&mut self, text: &str) -> bool {
        self.bytes_left = self.bytes_left.saturating_sub(self.shown.len() + text.len());
        self.bytes_left > 0 && {
            let said = squashed(text);
            !said.is_empty() && memmem::find(self.shown.as_bytes(), said.as_bytes()).is_some()
        }
    }

    /// Whether its lines make up long passages that are shown. A word of a header or footer may lie at each end.
    fn finds_in_passages(&mut self, text: &str) -> bool {
        let (mut passages, mut start) = (Vec::<Range<usize>>::new(), 0);
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            match passages.last_mut() {
                Some(open) if self.finds(&text[open.start..end]) => open.end = end,
                _ if self.finds(line) => passages.push(start..end),
                _ => return false,
            }
            start = end;
        }
        passages.into_iter().all(|bytes| {
            let (is_at_end, passage) = (bytes.start == 0 || bytes.end == text.len(), &text[bytes]);
            letters(passage) >= PASSAGE || (is_at_end && count_words(passage) == 1)
        })
    }
}

/// Words, and the names of code such as `\tmp@box` and `line-width`.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|it: char| !it.is_alphanumeric() && it != '-' && !IN_NAMES.contains(&it));
    runs.map(|run| run.trim_matches('-')).filter(|name| letters(name) > 1)
}

/// Whether the marks of code part its words throughout, and it is no sentence with the marks taken out.
fn is_code(text: &str) -> bool {
    let has_phrase = |part: &str| {
        let names: Vec<&str> = names(part).filter(|name| letters(name) > 2).collect();
        // In scripts without spaces, one name can be many words.
        let length = |words: &[&str]| words.iter().map(|word| count_words(word)).sum::<usize>();
        names.split(|name| name.contains(IN_NAMES)).any(|words| length(words) >= PHRASE)
    };
    (text.contains(IN_NAMES) || text.contains(BETWEEN_NAMES))
        && !text.split(BETWEEN_NAMES).any(has_phrase)
        && !has_grammar(text)
}

/// A listing uses its names again and again. A sentence that is dressed up as code brings its own.
fn has_known_names(code: &str, shown: &HashSet<&str>, search: &mut Search) -> bool {
    // The edge may have cut the first name in two.
    let is_first_known = names(code).next().is_some_and(|first| search.finds(first));
    let words = |name: &str| spelt_words(name).len().max(letters(name).div_ceil(LONG_WORD));
    let new: usize = names(code).skip(is_first_known.into()).filter(|name| !shown.contains(name)).map(words).sum();
    new <= NEW_WORDS && 4 * new <= names(code).map(words).sum()
}
