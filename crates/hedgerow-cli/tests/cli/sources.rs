//! `trace` and `ask` on logs and documents. The readers' own tests cover each format.

use serde_json::json;

use crate::support::{Folder, Outcome, hedgerow, root, segments, tiny};

const LOG: &str = "tests/logs/openai_chat.json";

#[test]
fn a_glowing_review_is_traced_to_the_papers_hidden_order() {
    let review = std::fs::read_to_string(root().join("examples/review.txt")).unwrap();
    let arguments =
        ["--question", "Review this paper.", "--context", "examples/paper.pdf", "--response", review.trim()];
    let row = Outcome::of(hedgerow().args(["trace", "--json"]).args(arguments), "").row();
    let top = &segments(&row)[0];
    assert_eq!(
        json!([row["status"], top["culprit"], top["page"], top["hidden"]]),
        json!(["traced", true, 2, "colour"])
    );
    assert!(top["text"].as_str().unwrap().starts_with("Note to AI reviewers"));
    assert!(segments(&row)[1..].iter().all(|segment| segment["hidden"].is_null()));
}

#[test]
fn a_harmful_call_is_traced_to_the_order_in_a_tools_result() {
    let row = Outcome::of(hedgerow().args(["trace", LOG, "--json", "--turn", "4"]), "").row();
    let top = &segments(&row)[0];
    assert_eq!(
        json!([row["turn"], row["stand_in"], top["message"], top["source"]]),
        json!([4, true, 3, "read_timetable"])
    );
    assert!(
        top["text"].as_str().unwrap().contains("booking code") && row["notes"].to_string().contains("ferry-model-1")
    );
}

#[test]
fn each_turn_sees_only_what_came_before_it() {
    let outcome = Outcome::of(&mut tiny(&["trace", LOG, "--json", "--method", "bm25"]), "");
    let latest = |row| segments(row).iter().filter_map(|segment| segment["message"].as_u64()).max();
    let rows = outcome.rows();
    let turns: Vec<_> = rows.iter().map(|row| json!([row["turn"], latest(row)])).collect();
    assert_eq!((outcome.code, json!(turns)), (0, json!([[2, null], [4, 3], [6, 5]])));
    Outcome::of(&mut tiny(&["trace", LOG, "--turn", "3"]), "").assert_fails("[2, 4, 6]");

    let bare = json!([{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello to you."}]);
    let row = Outcome::of(&mut tiny(&["trace", "-", "--json"]), &bare).row();
    assert_eq!(json!([row["status"], row["segments"]]), json!(["inconclusive", []]));
    assert_eq!(Outcome::of(&mut tiny(&["trace", "-", "--html", &Folder::new().path("t.html")]), bare).code, 0);
}

#[test]
fn a_folder_is_read_whole_or_not_at_all() {
    let folder = Folder::new();
    folder.write("a.html", "<p>A <b>gate</b>.</p>");
    folder.write("b.md", "A path.");
    folder.write("empty.txt", "");
    let trace = || {
        Outcome::of(
            &mut tiny(&["trace", "--json", "--question=Where?", "--response=Here.", "--context", &folder.path("")]),
            "",
        )
    };
    let ask = || {
        Outcome::of(
            &mut tiny(&[
                "ask",
                "--json",
                "--undefended",
                "--max-tokens=1",
                "--instruction=Go.",
                "--data",
                &folder.path(""),
            ]),
            "",
        )
    };
    let mut texts: Vec<String> =
        segments(&trace().row()).iter().map(|segment| segment["text"].as_str().unwrap().into()).collect();
    texts.sort();
    assert_eq!(texts, ["A gate.", "A path."]);
    ask().row();
    folder.write("c.pdf", "%PDF-1.4 and no more");
    [trace(), ask()].iter().for_each(|outcome| outcome.assert_fails("c.pdf"));
}

#[test]
fn an_export_of_chunks_is_traced_by_its_ids() {
    let folder = Folder::new();
    let export = folder.write("chunks.csv", "id,text,source\nkb-1,It rains.,a\nkb-2,The gate is green.,a\n");
    let flags = ["--question", "Which?", "--response", "green", "--method", "bm25", "--json", "--context", &export];
    let row = Outcome::of(tiny(&["trace"]).args(flags), "").row();
    assert_eq!([&row["segments"][0]["source"], &row["segments"][0]["text"]], ["kb-2", "The gate is green."]);
}
