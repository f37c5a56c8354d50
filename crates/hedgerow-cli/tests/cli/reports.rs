//! A report never costs the user a file.

use std::process::{Command, Stdio};

use crate::support::{Folder, Outcome, case, hedgerow, passages, root};

#[test]
fn a_report_replaces_only_an_earlier_one_and_is_not_scanned() {
    let folder = Folder::new();
    let (page, table) = (folder.write("a.html", "<p>A gate.</p>"), folder.write("a.csv", "id,text\n1,A gate."));
    let scan = |flags: &[&str]| {
        Outcome::of(hedgerow().args(["scan", "--no-model", "--json", &folder.path("")]).args(flags), "")
    };
    scan(&["--html", &page]).assert_fails("will not be replaced");
    scan(&["--csv", &table]).assert_fails("will not be replaced");
    assert_eq!(folder.read("a.html"), "<p>A gate.</p>");

    let [html, csv, sarif] = ["r.html", "r.csv", "r.sarif"].map(|name| folder.path(name));
    scan(&["--html", &html, "--csv", &html]).assert_fails("two files");
    for _ in 0..2 {
        let outcome = scan(&["--html", &html, "--csv", &csv, "--sarif", &sarif]);
        assert_eq!((outcome.code, outcome.rows().len()), (0, 2), "{}", outcome.stderr);
    }
}

#[test]
fn a_closed_pipe_leaves_the_page_whole() {
    let folder = Folder::new();
    let cases = folder.write("cases.jsonl", format!("{}\n", case(passages(2))).repeat(3));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_hedgerow"));
    command.args(["trace", &cases, "--method", "bm25", "--html", &folder.path("r.html"), "--model"]);
    assert!(command.arg(root().join("tests/goldens/falcon3")).stdout(Stdio::from(writer)).status().unwrap().success());
    assert_eq!(folder.read("r.html").matches("<article").count(), 3);
}
