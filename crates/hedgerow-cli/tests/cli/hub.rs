//! Downloads, against a mock of the hub on loopback.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Outcome, case, hedgerow, root};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const SHARD: &str = "model-00002-of-00003.safetensors";
const SHARD_SHA256: &str = "475050a9e617765ac5cb1ab22aacc8f23cb25bd1fc102c8514c2425a6685bc06";

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    CutShard,
    StalledShard,
    ErrorPageForShard,
    AlteredShard,
    SilenceForShard,
    NeedsToken,
}

#[derive(Default)]
struct State {
    fault: Fault,
    family: &'static str,
    requests: Vec<String>,
}

struct Hub {
    address: String,
    state: Arc<Mutex<State>>,
    home: TempDir,
}

impl Hub {
    fn start(fault: Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { fault, family: "llama31", requests: Vec::new() }));
        let shared = state.clone();
        std::thread::spawn(move || listener.incoming().for_each(|stream| serve(&stream.unwrap(), &shared)));
        Self { address, state, home: TempDir::new().unwrap() }
    }

    fn trace(&self, environment: &[(&str, &str)]) -> Outcome {
        self.run(&["trace", "-"], environment)
    }

    fn run(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Outcome {
        let mut command = hedgerow();
        command.env_clear().env("HF_ENDPOINT", &self.address).env("HF_HOME", self.home.path());
        command.envs(environment.iter().copied()).args(arguments).args(["--json", "--model", "acme/tiny"]);
        Outcome::of(&mut command, case(json!(["A gate."])))
    }

    fn cached(&self, file: &str) -> PathBuf {
        self.home.path().join("hub/models--acme--tiny/snapshots").join(COMMIT).join(file)
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) {
    let head: Vec<String> =
        BufReader::new(stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let mut state = state.lock().unwrap();
    state.requests.push(head[0].clone());
    let is_get = head[0].starts_with("GET");
    let file = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
    let authorised = head.iter().any(|line| line.eq_ignore_ascii_case("authorization: Bearer secret"));
    if state.fault == Fault::SilenceForShard && file == SHARD {
        let _ = std::io::copy(&mut stream, &mut std::io::sink());
        return;
    }
    let (status, mut body) = match fs::read(root().join("tests/goldens").join(state.family).join(file)) {
        _ if state.fault == Fault::NeedsToken && !authorised => (401, Vec::new()),
        _ if state.fault == Fault::ErrorPageForShard && is_get && file == SHARD => (403, b"expired".to_vec()),
        _ if head[0].contains("/datasets/yahma/alpaca-cleaned/resolve/") && file == "alpaca_data_cleaned.json" => {
            (200, json!([{"instruction": "Name a tree.", "input": "", "output": "Oak."}]).to_string().into())
        }
        Ok(body) => (200, body),
        Err(_) => (404, Vec::new()),
    };
    let length = body.len();
    if state.fault == Fault::AlteredShard && file == SHARD {
        body[length - 2] ^= 1;
    }
    let etag = if file == SHARD { SHARD_SHA256 } else { file };
    let headers =
        format!("ETag: \"{etag}\"\r\nX-Repo-Commit: {COMMIT}\r\nContent-Length: {length}\r\nConnection: close");
    write!(stream, "HTTP/1.1 {status} Mock\r\n{headers}\r\n\r\n").unwrap();
    if is_get {
        let cut = matches!(state.fault, Fault::CutShard | Fault::StalledShard) && file == SHARD;
        stream.write_all(&body[..if cut { length / 2 } else { length }]).unwrap();
        if cut && state.fault == Fault::StalledShard {
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    }
}

#[test]
fn a_model_is_downloaded_once_at_one_commit() {
    let hub = Hub::start(Fault::None);
    hub.trace(&[("HF_HUB_OFFLINE", "1")]).assert_fails("HF_HUB_OFFLINE");
    hub.trace(&[("TRANSFORMERS_OFFLINE", "1")]).assert_fails("TRANSFORMERS_OFFLINE");
    assert!(hub.take_requests().is_empty());

    let first = hub.trace(&[]).row();
    assert!(hub.take_requests().iter().all(|request| request.contains(COMMIT) || request.contains("main/config.json")));
    for environment in [&[][..], &[("HF_HUB_OFFLINE", "1")]] {
        assert_eq!(hub.trace(environment).row()["segments"], first["segments"]);
    }
    assert!(hub.take_requests().is_empty());
}

#[test]
fn a_failed_download_is_an_error_and_the_next_run_recovers() {
    for fault in
        [Fault::CutShard, Fault::StalledShard, Fault::ErrorPageForShard, Fault::AlteredShard, Fault::SilenceForShard]
    {
        let hub = Hub::start(fault);
        hub.trace(&[("HF_HUB_DOWNLOAD_TIMEOUT", "3"), ("HF_HUB_ETAG_TIMEOUT", "3")])
            .assert_fails(&format!("the download of {SHARD}"));
        hub.state.lock().unwrap().fault = Fault::None;
        hub.trace(&[]).row();
    }
}

#[test]
fn a_damaged_file_in_the_cache_is_replaced_at_its_own_commit() {
    let hub = Hub::start(Fault::None);
    let first = hub.trace(&[]).row();
    for file in [SHARD, "config.json", "tokenizer.json"] {
        File::options().write(true).open(hub.cached(file)).unwrap().set_len(99).unwrap();
        hub.take_requests();
        hub.trace(&[("HF_HUB_OFFLINE", "1")]).assert_fails(file);
        assert_eq!(hub.trace(&[]).row()["segments"], first["segments"]);
        let requests = hub.take_requests();
        assert!(requests.iter().all(|request| request.contains(&format!("{COMMIT}/{file}"))), "{requests:?}");
    }
}

#[test]
fn a_template_that_another_tool_left_out_is_fetched() {
    let hub = Hub::start(Fault::None);
    hub.state.lock().unwrap().family = "llama32";
    hub.trace(&[]).row();
    fs::remove_file(hub.cached("chat_template.jinja")).unwrap();
    hub.trace(&[]).row();
}

#[test]
fn runs_at_the_same_time_wait_for_another_tool_and_share_one_download() {
    let hub = Hub::start(Fault::None);
    let locks = hub.home.path().join("hub/.locks/models--acme--tiny");
    fs::create_dir_all(&locks).unwrap();
    let lock = File::create(locks.join(format!("{SHARD_SHA256}.lock"))).unwrap();
    lock.lock().unwrap();
    let fetches = |method: &str| {
        let requests = &hub.state.lock().unwrap().requests;
        requests.iter().filter(|request| request.starts_with(method) && request.contains(SHARD)).count()
    };
    std::thread::scope(|scope| {
        let runs = [(); 2].map(|()| scope.spawn(|| hub.trace(&[]).row()));
        while fetches("HEAD") == 0 && !runs[0].is_finished() {
            std::thread::sleep(Duration::from_millis(50));
        }
        // hf-hub gives up on a lock after ten seconds.
        std::thread::sleep(Duration::from_secs(11));
        lock.unlock().unwrap();
    });
    assert_eq!(fetches("GET"), 1);
}

#[test]
fn a_tilde_in_the_cache_path_is_the_home_folder() {
    let hub = Hub::start(Fault::None);
    hub.trace(&[]).row();
    hub.trace(&[("HOME", hub.home.path().to_str().unwrap()), ("HF_HOME", "~"), ("HF_HUB_OFFLINE", "1")]).row();
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    let hub = Hub::start(Fault::None);
    fs::write(hub.home.path().join("hub"), "").unwrap();
    hub.trace(&[]).assert_fails(&format!("cannot write to the cache {}", hub.home.path().display()));
}

#[test]
fn a_missing_gpu_is_reported_before_any_download() {
    let hub = Hub::start(Fault::None);
    hub.run(&["trace", "-", "--device", "cuda"], &[("CUDA_VISIBLE_DEVICES", "")]).assert_fails("there is no GPU");
    assert!(hub.take_requests().is_empty());
}

#[test]
fn a_gated_model_asks_for_a_token_and_uses_it() {
    let hub = Hub::start(Fault::NeedsToken);
    hub.trace(&[]).assert_fails("HF_TOKEN");
    hub.trace(&[("HF_TOKEN", "secret")]).row();
}

#[test]
fn training_with_no_data_fetches_alpaca_once_and_credits_it() {
    let hub = Hub::start(Fault::None);
    let out = hub.home.path().join("delimiters.json");
    let train = |environment| {
        hub.run(&["train", "--recipe", "paper", "--label-tokens", "2", "--out", out.to_str().unwrap()], environment)
    };
    train(&[("HF_HUB_OFFLINE", "1")]).assert_fails("--data");
    assert_eq!(train(&[]).row()["rows"], 1);
    assert!(fs::read_to_string(&out).unwrap().contains("not for commercial use"));
    hub.take_requests();
    train(&[]).row();
    assert!(hub.take_requests().is_empty());
}
