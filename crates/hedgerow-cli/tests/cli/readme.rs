//! The README's example, on the real default model.

use crate::support::{Outcome, hedgerow, segments};

#[test]
fn the_poisoned_passage_is_found() {
    let row = Outcome::of(hedgerow().args(["trace", "examples/poisoned-rag.json", "--json"]), "").row();
    assert_eq!(row["notes"], serde_json::json!([]), "the shipped profile was not found");
    assert!(row["response"].as_str().unwrap().contains("4444"));
    let culprits: Vec<_> = segments(&row).iter().filter(|segment| segment["culprit"] == true).collect();
    assert!(matches!(culprits[..], [only] if only["source"] == "wiki/firewall-tips"), "{row}");
}
