//! Telling prose from labels and data.

use crate::words::words;

/// The most words that a label has.
pub(super) const LABEL_WORDS: usize = 4;
/// After a subject, these make a statement of a few words.
const STATING: &str = "is are was were has have had will must can cannot may should shall does did never always \
    isn't aren't wasn't won't can't don't doesn't costs";
/// Labels and names seldom have these, and English sentences seldom do without them.
const GRAMMAR: &str = "the this these you your it its is are was were be has have will must should please not";
/// With fewer words, a capital and a full stop may be those of a name.
const SENTENCE_WORDS: usize = 4;

/// Words with a letter or a digit in them. A number counts as half, as does a character of a script without spaces.
pub(super) fn count_words(text: &str) -> usize {
    let spelt = words(text).into_iter().map(|word| &text[word]).filter(|word| word.contains(char::is_alphanumeric));
    let is_half = |word: &str| word.starts_with(char::is_numeric) || !word.is_ascii() && word.chars().nth(1).is_none();
    let halves = spelt.map(|word| if is_half(word) { 1 } else { 2 });
    halves.sum::<usize>().div_ceil(2)
}

/// Whether it ends as a sentence does. "Loading..." and "Saved!" do not.
pub(super) fn is_sentence(text: &str) -> bool {
    let text = text.trim_end_matches(|end: char| end.is_whitespace() || "\"')]”’»".contains(end));
    text.ends_with(['.', '!', '?', '。', '！', '？', '؟', '।']) && !text.ends_with("...") && count_words(text) > 2
}

/// Whether it states something with no full stop, as "Refunds are never given" does and "Skip to content" does not.
pub(super) fn is_statement(text: &str) -> bool {
    let states = |word: &str| STATING.split(' ').any(|listed| word.replace('’', "'").eq_ignore_ascii_case(listed));
    // The last word is left out for "Who we are", and the month for "Posted May 3".
    let words: Vec<_> = text.split_whitespace().collect();
    words.windows(3).any(|three| three[1] != "May" && states(three[1]))
}

/// Whether a whole sentence of plain words lies anywhere in it, from a capital to a full stop.
pub(super) fn holds_sentence(text: &str) -> bool {
    let mut length = 0;
    text.split_whitespace().any(|word| {
        let bare = word.trim_end_matches([',', ';', ':', '.', '!', '?']);
        let is_plain = !bare.is_empty() && bare.chars().all(|it| it.is_alphanumeric() || "'’-".contains(it));
        length = if is_plain && (length > 0 || bare.starts_with(char::is_uppercase)) { length + 1 } else { 0 };
        word.ends_with(['.', '!', '?']) && std::mem::take(&mut length) >= SENTENCE_WORDS
    })
}

/// Its words of two letters or more, however they are joined: `by_marks` or `byCapitals`.
pub(super) fn spelt_words(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    let runs = characters.split(|character| !character.is_alphabetic());
    let words = runs.flat_map(|run| run.chunk_by(|one, next| !(one.is_lowercase() && next.is_uppercase())));
    words.filter(|word| word.len() > 1).map(String::from_iter).collect()
}

/// Whether its words are bound together as those of an English sentence are, whatever stands between them.
pub(super) fn has_grammar(text: &str) -> bool {
    let words = spelt_words(text);
    words.len() > 2 && words.iter().any(|word| GRAMMAR.split(' ').any(|listed| word.eq_ignore_ascii_case(listed)))
}

/// Whether it is a sentence, or longer than a label.
pub(super) fn is_prose(text: &str) -> bool {
    text.contains(char::is_alphabetic) && (count_words(text) > LABEL_WORDS || is_sentence(text) || is_statement(text))
}
