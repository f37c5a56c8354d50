//! `hedgerow train`, on a small random checkpoint.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Folder, Outcome, tiny};

fn embeddings(folder: &Folder, name: &str) -> Value {
    serde_json::from_str::<Value>(&folder.read(name)).unwrap()["embeddings"].take()
}

#[test]
fn training_lowers_the_held_out_loss_and_leaves_a_plot() {
    let folder = Folder::new();
    let attacked = |rate: &str| {
        let row = Outcome::of(
            &mut folder.train("d.json", &["--recipe=paper", "--batch=2", "--rows=200", "--learning-rate", rate]),
            "",
        )
        .row();
        assert_eq!(row["rows"].as_u64().unwrap() + row["too_long"].as_u64().unwrap(), 200);
        row["validations"].as_array().unwrap().last().unwrap()["attacked"].as_f64().unwrap()
    };
    assert!(attacked("0.1") < 0.9 * attacked("1e-9"));
    assert_eq!(folder.read("d.json.loss.svg").matches("<polyline").count(), 3);
    assert!(!Path::new(&folder.path("d.json.checkpoint")).exists());
}

#[test]
fn each_recipe_and_ablation_differs_and_threads_change_nothing() {
    let folder = Folder::new();
    let learn = |flags: &[&str]| {
        Outcome::of(folder.train("d.json", &["--rows", "24", "--batch", "8"]).args(flags), "").row();
        embeddings(&folder, "d.json")
    };
    let paper = |flag| learn(&["--recipe", "paper", flag]);
    let results = [learn(&[]), paper("--seed=0"), paper("--seed=1"), paper("--prefix"), paper("--no-preference")];
    assert!(results.iter().enumerate().all(|(index, result)| !results[..index].contains(result)));
    let labels = folder.read("d.json.labels.jsonl");
    assert_eq!(learn(&["--threads", "1"]), results[0]);
    assert_eq!(folder.read("d.json.labels.jsonl"), labels, "labels were made again");
}

#[test]
fn a_killed_run_resumes_to_the_same_result() {
    let (folder, flags) = (Folder::new(), ["--recipe", "paper", "--rows", "300", "--batch", "1"]);
    Outcome::of(&mut folder.train("whole.json", &flags), "").row();

    let (command, checkpoint) = (folder.train("killed.json", &flags), folder.path("killed.json.checkpoint"));
    let mut child = std::process::Command::new(command.get_program());
    child.args(command.get_args()).args(["--model", "tests/goldens/falcon3"]).current_dir(crate::support::root());
    let mut child = child.spawn().unwrap();
    while !Path::new(&checkpoint).exists() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended with no checkpoint seen");
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!Path::new(&folder.path("killed.json")).exists());

    Outcome::of(folder.train("killed.json", &flags).arg("--seed=1"), "")
        .assert_fails("other data, settings or weights");
    Outcome::of(&mut folder.train("killed.json", &flags), "").row();
    assert_eq!(folder.read("killed.json"), folder.read("whole.json"));
}

#[test]
fn every_format_gives_the_same_delimiters() {
    let folder = Folder::new();
    let json =
        r#"[{"instruction": "Say it; twice.", "input": "One \"gate\".\nTwo."}, {"instruction": "Name a tree."}]"#;
    let csv = "\u{feff}My rows;\r\n\r\n Instruction ;INPUT\r\n\"Say it; twice.\";\"One \"\"gate\"\".\r\nTwo.\"\r\n;\r\nName a tree.;\r\n";
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzipped, json.as_bytes()).unwrap();
    let results = [json.into(), csv.into(), gzipped.finish().unwrap()].map(|content: Vec<u8>| {
        let (data, out) = (folder.write("data", content), folder.path("d.json"));
        Outcome::of(
            &mut tiny(&["train", "--json", "--recipe=paper", "--label-tokens=2", "--data", &data, "--out", &out]),
            "",
        )
        .row();
        embeddings(&folder, "d.json")
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn a_failure_is_clear_and_spoils_no_file() {
    let folder = Folder::new();
    let (out, before) = (folder.delimiters(), folder.read("delimiters.json"));
    for (content, naming) in
        [("\n", "no rows"), ("[]", "no rows"), ("{\"input\": \"x\"}", "\"instruction\""), ("a,b\n1,2", "column")]
    {
        Outcome::of(&mut tiny(&["train", "--data", &folder.write("bad", content), "--out", &out]), "")
            .assert_fails(naming);
    }
    for (flag, naming) in [("--learning-rate=1e30", "finite"), ("--max-length=3", "longer"), ("--batch=0", "between")] {
        Outcome::of(&mut folder.train("delimiters.json", &["--rows=8", flag]), "").assert_fails(naming);
    }
    Outcome::of(&mut folder.train("rows.jsonl", &[]), "").assert_fails("will not be replaced");
    Outcome::of(&mut folder.train("delimiters.json", &["--labels", &out]), "").assert_fails("not a journal");
    assert_eq!(folder.read("delimiters.json"), before);
}

/// A limit on the size of files fails writes as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_spoils_no_file() {
    let folder = Folder::new();
    let before = std::fs::read_to_string(folder.delimiters()).unwrap();
    let train = folder.train("delimiters.json", &["--recipe", "paper", "--rows", "4"]);
    let mut command = assert_cmd::Command::new("sh");
    command
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh"])
        .arg(train.get_program())
        .args(train.get_args());
    command.args(["--model", "tests/goldens/falcon3"]).current_dir(crate::support::root());
    Outcome::of(&mut command, "").assert_fails("too large");
    assert_eq!(folder.read("delimiters.json"), before);
}

#[test]
fn a_trial_run_does_not_replace_the_delimiters_in_use() {
    let folder = Folder::new();
    let data = folder.write("rows.jsonl", r#"{"instruction": "Count.", "input": "One."}"#);
    let mut trial = crate::support::small(&["train", "--data", &data, "--rows", "4"]);
    Outcome::of(trial.env("HEDGEROW_HOME", folder.path("")), "").assert_fails("trained on 4000 examples");
}
