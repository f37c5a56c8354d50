//! Comparing texts by their words.

use unicode_segmentation::UnicodeSegmentation;

pub(crate) fn words(text: &str) -> Vec<String> {
    text.unicode_words().map(str::to_lowercase).collect()
}

/// Whether `text` has the words of `phrase` in a row, whatever their case and the punctuation between them.
pub(crate) fn says(text: &str, phrase: &str) -> bool {
    let phrase = words(phrase);
    !phrase.is_empty() && words(text).windows(phrase.len()).any(|window| window == phrase)
}
