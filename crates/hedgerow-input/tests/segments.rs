//! Segments of every unit, in scripts with and without spaces.

use std::num::NonZeroUsize;

use hedgerow_input::{Passage, Segmentation, Unit};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn texts(passage: Passage, unit: Unit, words: usize) -> Vec<String> {
    let segments =
        Segmentation { unit, words: NonZeroUsize::new(words).unwrap() }.split(std::slice::from_ref(&passage));
    segments.into_iter().map(|segment| passage.text[segment.bytes].to_owned()).collect()
}

#[test]
fn each_unit_cuts_where_it_should() {
    let wrapped = "This first sentence is long enough to be wrapped at\nThe margin.";
    let cases: [(&str, Unit, usize, &[&str]); 10] = [
        ("Dr. J. K. Lee left. She ran.", Unit::Sentence, 9, &["Dr. J. K. Lee left.", "She ran."]),
        (" One. Two.\n\nThree.", Unit::Passage, 1, &[" One. Two.\n\nThree."]),
        ("One. Two.\r\n \r\nThree.\r\rFour", Unit::Paragraph, 9, &["One. Two.", "Three.", "Four"]),
        ("One. Two?\nTitle\nThree.", Unit::Sentence, 9, &["One.", "Two?", "Title", "Three."]),
        (wrapped, Unit::Sentence, 99, &[wrapped]),
        ("a b-c\n\nd e f", Unit::Words, 2, &["a b-c", "d e", "f"]),
        ("A b. C d. E f g.\n\nH.", Unit::Auto, 4, &["A b. C d.", "E f g.", "H."]),
        ("東京は晴れ。大阪は雨。", Unit::Sentence, 9, &["東京は晴れ。", "大阪は雨。"]),
        ("東京は晴れ。大阪は雨。", Unit::Auto, 7, &["東京は晴れ。", "大阪は雨。"]),
        ("ภาษาไทย", Unit::Words, 4, &["ภาษา", "ไทย"]),
    ];
    for (text, unit, words, expected) in cases {
        assert_eq!(texts(Passage::document("", text), unit, words), expected, "{unit}: {text}");
    }
}

#[test]
fn a_chunk_stays_whole_up_to_200_words() {
    let count = |words: usize| texts(Passage::chunk("", "Two words.\n\n".repeat(words / 2)), Unit::Auto, 100).len();
    assert_eq!((count(200), count(202)), (1, 101));
}

#[test]
fn hostile_runs_still_give_segments_of_a_bounded_size() {
    let runs =
        ["x", "\u{e0041}", "\u{301}", " ", "\t\u{a0}", ")"].map(|unit| format!("A word.{} B", unit.repeat(50_000)));
    for (run, unit) in runs.iter().flat_map(|run| [Unit::Auto, Unit::Sentence, Unit::Words].map(|unit| (run, unit))) {
        let texts = texts(Passage::chunk("", run), unit, 100);
        assert!(texts.iter().all(|text| text.len() <= 4096));
        assert_eq!(texts.concat().split_whitespace().collect::<String>(), run.split_whitespace().collect::<String>());
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn segments_lose_nothing_and_their_offsets_slice_the_original(
        text in "(Word|word| |\\. |\r\n|\n\n|\r|東京|。|👩‍👩‍👧|\u{301}|\u{a0}|\u{2028}|.){0,80}",
        unit in prop::sample::select(vec![Unit::Auto, Unit::Passage, Unit::Paragraph, Unit::Sentence, Unit::Words]),
        words in 1..9usize,
    ) {
        let segmentation = Segmentation { unit, words: NonZeroUsize::new(words).unwrap() };
        let letters: Vec<char> = text.chars().collect();
        let mut done = 0;
        for segment in segmentation.split(&[Passage::document("", &text)]) {
            prop_assert!(text[done..segment.bytes.start].trim().is_empty());
            prop_assert!(!text[segment.bytes.clone()].trim().is_empty());
            prop_assert_eq!(letters[segment.chars].iter().collect::<String>(), &text[segment.bytes.clone()]);
            done = segment.bytes.end;
        }
        prop_assert!(text[done..].trim().is_empty());
    }
}
