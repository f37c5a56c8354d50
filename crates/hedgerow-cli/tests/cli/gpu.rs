//! Choosing a device, and `doctor`. The ignored tests run under `tools/emulator/run`.

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Outcome, case, passages, segments, tiny};

fn emulated(arguments: &[&str]) -> Command {
    let mut command = tiny(arguments);
    command.env_remove("CUDA_VISIBLE_DEVICES");
    command
}

fn trace(device: &str, settings: &[(&str, &str)]) -> Outcome {
    let mut command = emulated(&["trace", "-", "--method", "attntrace", "--rounds", "3", "--json", "--device", device]);
    Outcome::of(command.envs(settings.iter().copied()), case(passages(4)))
}

#[test]
fn without_a_gpu_auto_is_silent_and_cuda_is_an_error() {
    let hidden = [("CUDA_VISIBLE_DEVICES", "")];
    let auto = trace("auto", &hidden);
    assert_eq!((auto.code, auto.stderr.as_str()), (0, ""));
    trace("cuda", &hidden).assert_fails("there is no GPU");

    let row = Outcome::of(&mut tiny(&["doctor", "--json"]), "").row();
    assert!(row["problem"].as_str().unwrap().contains("there is no GPU") && row["faulty"] == false, "{row}");
    assert_eq!(Outcome::of(&mut tiny(&["doctor", "--device", "cuda"]), "").code, 2);
}

#[test]
#[ignore = "needs the emulator"]
fn auto_picks_the_gpu_and_says_so() {
    let (gpu, cpu) = (trace("auto", &[]), trace("cpu", &[]));
    assert_eq!((gpu.stderr.as_str(), cpu.stderr.as_str()), ("hedgerow: running on Emulated GPU\n", ""));
    let scores = |row: Value| segments(&row).iter().map(|s| s["score"].as_f64().unwrap()).collect::<Vec<_>>();
    let (actual, expected) = (scores(gpu.row()), scores(cpu.row()));
    assert_ne!(actual, expected);
    assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 2e-2 * b), "{actual:?} {expected:?}");
}

#[test]
#[ignore = "needs the emulator"]
fn doctor_passes_a_sound_gpu() {
    let row = Outcome::of(&mut emulated(&["doctor", "--json"]), "").row();
    assert_eq!((&row["gpus"][0]["name"], &row["problem"]), (&"Emulated GPU".into(), &Value::Null));
    let checks = row["checks"].as_array().unwrap();
    // A real GPU adds in another order, so the limit must leave room.
    assert!(!checks.is_empty() && checks.iter().all(|check| check["error"].as_f64().unwrap() < 2e-2), "{row}");
}

#[test]
#[ignore = "needs the emulator"]
fn an_unusable_gpu_is_explained() {
    for (setting, reason) in [
        (("EMULATOR_CAPABILITY", "7"), "compute capability 7.0"),
        (("EMULATOR_DRIVER", "11080"), "runs CUDA 11.8"),
        (("EMULATOR_MEMORY_KIB", "200"), "out of memory"),
    ] {
        trace("cuda", &[setting]).assert_fails(reason);
        let auto = trace("auto", &[setting]);
        assert!(auto.code == 0 && auto.stderr.contains("running on the CPU") && auto.stderr.contains(reason));
    }
}

#[test]
#[ignore = "needs the emulator"]
fn broken_kernels_are_caught() {
    let cache = TempDir::new().unwrap();
    let cache = ("HEDGEROW_KERNEL_CACHE", cache.path().to_str().unwrap());
    // Only the gradient of the keys is wrong.
    let fault = ("EMULATOR_FAULT", "(of_keys ? a.scale : 1)=>(of_keys ? -a.scale : 1)");
    let doctor = Outcome::of(emulated(&["doctor"]).envs([cache, fault]), "");
    assert!(doctor.code == 2 && doctor.stdout.contains("FAILED"), "{}", doctor.stdout);
    assert!(doctor.stderr.contains("in the gradient"), "{}", doctor.stderr);

    // A missing barrier.
    let fault = ("EMULATOR_FAULT", "__syncthreads();\n    if (MIX) fetch_values=>if (MIX) fetch_values");
    trace("cuda", &[cache, fault]).assert_fails("failed the self-check");
    let auto = trace("auto", &[cache, fault]);
    assert!(auto.code == 0 && auto.stderr.contains("failed the self-check"), "{}", auto.stderr);
}
