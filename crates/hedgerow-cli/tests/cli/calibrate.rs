//! `hedgerow calibrate`, and the files that it writes.

use std::fs;

use tempfile::TempDir;

use crate::support::{Folder, Outcome, case, passages, tiny, trace};

#[test]
fn a_profile_is_found_again_and_fits_only_its_own_model() {
    let home = TempDir::new().unwrap();
    let run = |arguments: &[&str]| Outcome::of(tiny(arguments).env("HEDGEROW_HOME", home.path()), case(passages(4)));
    let lacks_profile = || run(&["trace", "-", "--json"]).row()["notes"].to_string().contains("no profile");
    assert!(lacks_profile());
    let written = run(&["calibrate", "--cases", "26", "--documents", "16", "--data", "-", "--json"]).row();
    assert!(!lacks_profile());
    // The model is random, so its detector is worthless, and must not call anything clean.
    run(&["scan", "--cases", "-"]).assert_fails("of the injections");

    let path = written["profile"].as_str().unwrap();
    trace(&case(passages(2)), &["--profile", path, "--model", "tests/goldens/qwen3"])
        .assert_fails("made for other weights");
    let text = fs::read_to_string(path).unwrap();
    let damages = [
        (text[..text.len() / 2].to_owned(), "not a whole profile"),
        (text.replace("\"format\":1", "\"format\":2"), "newer hedgerow"),
        (text.replacen("\"layer\":", "\"layer\":9", 1).replace(":90,", ":99,"), "damaged"),
        (text.replacen("\"layers\":[0,", "\"layers\":[0,9", 1), "detectors do not fit"),
    ];
    for (damaged, cause) in damages {
        fs::write(path, damaged).unwrap();
        run(&["trace", "-"]).assert_fails(cause);
    }
}

#[test]
fn halves_that_are_fitted_side_by_side_are_both_kept() {
    let folder = Folder::new();
    let fit = |name: &str, flags: &[&str]| {
        let flags = [&["calibrate", "--cases", "26", "--documents", "16", "--json"], flags].concat();
        Outcome::of(tiny(&flags).args(["--out", &folder.path(name)]), "").row();
        serde_json::from_str::<serde_json::Value>(&folder.read(name)).unwrap()
    };
    let first = fit("first.json", &["--only", "trace"]);
    folder.write("both.json", first.to_string());
    let traced = std::thread::scope(|scope| {
        scope.spawn(|| fit("both.json", &["--only", "detect"]));
        fit("both.json", &["--only", "trace", "--seed", "1"])
    });
    let both: serde_json::Value = serde_json::from_str(&folder.read("both.json")).unwrap();
    assert!(both["ranker"] == traced["ranker"] && both["ranker"] != first["ranker"] && both["detectors"].is_object());

    let chosen = fit("both.json", &["--only", "trace", "--profile", &folder.path("first.json")]);
    assert!(chosen["detectors"].is_null());
}

#[test]
fn bad_data_is_refused_before_any_work() {
    Outcome::of(&mut tiny(&["calibrate", "--data", "-"]), "{broken").assert_fails("not valid JSON");
    Outcome::of(&mut tiny(&["calibrate", "--out", "examples"]), "").assert_fails("not an ordinary file");
}
