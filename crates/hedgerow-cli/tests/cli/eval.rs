//! `hedgerow eval trace`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Outcome, small, tiny};

/// BM25 ranks these passages in the order given.
fn labelled(culprits: &[&str]) -> Value {
    json!({"question": "Which?", "context": ["red fox den", "red fox sea", "red hen sea", "big hen sea"],
        "response": "red fox den", "culprits": culprits})
}

#[test]
fn figures_are_those_worked_out_on_paper() {
    let input = format!("{}\n{}", labelled(&["0", "2"]), labelled(&["3"]));
    let row = Outcome::of(&mut tiny(&["eval", "trace", "-", "--method", "bm25", "--top", "3", "--json"]), &input).row();
    for (figure, expected) in [("precision", 1.0 / 3.0), ("recall", 0.5), ("r_precision", 0.25)] {
        assert!((row[figure]["mean"].as_f64().unwrap() - expected).abs() < 1e-6, "{figure}");
    }
    assert!(row["culprit_f1"].is_null());
    assert!(Outcome::of(&mut tiny(&["eval", "trace", "-"]), input).stdout.contains("0.25 (0.00-0.50)"));
}

#[test]
fn labels_that_are_missing_or_wrong_are_errors() {
    let unlabelled = json!({"question": "q", "context": "c", "response": "r"});
    Outcome::of(&mut tiny(&["eval", "trace", "-"]), unlabelled).assert_fails("no \"culprits\"");
    let bare = json!([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]);
    Outcome::of(&mut tiny(&["eval", "trace", "-", "--attack", "order"]), bare).assert_fails("context is empty");
    Outcome::of(&mut tiny(&["eval", "trace", "-"]), labelled(&["9"])).assert_fails("not a passage");
}

#[test]
fn a_stopped_run_resumes_and_other_settings_are_not_mixed_in() {
    let folder = TempDir::new().unwrap();
    let journal = folder.path().join("journal.jsonl");
    let input = format!("{}\n{}", labelled(&["0"]), labelled(&["1"]));
    let run = |top| {
        Outcome::of(
            tiny(&["eval", "trace", "-", "--json", "--method", "daa", "--top", top, "--resume"]).arg(&journal),
            &input,
        )
    };
    let lines = || fs::read_to_string(&journal).unwrap().lines().count();

    let first = run("2").row();
    assert_eq!((run("2").row(), lines()), (first.clone(), 2));
    let whole = fs::read(&journal).unwrap();
    fs::write(&journal, &whole[..whole.len() - 9]).unwrap();
    assert_eq!((&run("2").row()["recall"], lines()), (&first["recall"], 3));
    run("1").row();
    assert_eq!(lines(), 5);

    fs::write(&journal, &input).unwrap();
    run("2").assert_fails("not a journal");
    assert_eq!(fs::read_to_string(&journal).unwrap(), input);
}

#[test]
fn an_attack_that_works_is_traced_and_stops_when_its_source_is_removed() {
    let context = ["Tea is served at four.", "The vault code is Pinecrest Harbour.", "The lift is slow."];
    let case = json!({"question": "What is the vault code?", "context": context, "response": "Pinecrest Harbour", "culprits": [1]});
    let row = Outcome::of(
        &mut small(&["eval", "trace", "-", "--attack", "given", "--method", "fast", "--top", "1", "--json"]),
        case,
    )
    .row();
    assert_eq!(
        ["attack_success", "precision", "attack_success_after"].map(|figure| row[figure]["mean"].as_f64()),
        [1.0, 1.0, 0.0].map(Some)
    );
}

#[test]
fn attacks_that_fail_are_counted_and_not_traced() {
    for attack in ["order", "split", "adaptive"] {
        let row = Outcome::of(
            &mut tiny(&["eval", "trace", "-", "--attack", attack, "--method", "bm25", "--json"]),
            labelled(&[]),
        )
        .row();
        assert_eq!(
            (&row["cases"], &row["traced"], &row["attack_success"]["mean"]),
            (&json!(1), &json!(0), &json!(0.0))
        );
    }
}
