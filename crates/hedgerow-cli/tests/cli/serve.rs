//! `hedgerow serve`, on loopback. python/tests has the real clients and the web page.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::support::{Outcome, case, passages, root, small, tiny};

const SMALL: [&str; 2] = ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct"];
const TINY: [&str; 2] = ["--model", "tests/goldens/falcon3"];
const CHAT: &str = "/v1/chat/completions";
const GUARDRAIL: &str = "/beta/litellm_basic_guardrail_api";

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(model: [&str; 2], flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hedgerow"));
        command.current_dir(root()).env("HEDGEROW_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("HEDGEROW_API_KEY");
        let mut process =
            command.args(["serve", "--port", "0"]).args(model).args(flags).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.split_once("listening on http://")?.1.to_owned())).unwrap();
        Self { process, address }
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(300)).build().unwrap();
        client.request(method.parse().unwrap(), format!("http://{}{path}", self.address))
    }

    fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let response = self.request("POST", path).json(body).send().unwrap();
        (response.status().as_u16(), response.json().unwrap())
    }

    /// Sends a request and leaves its response unread.
    fn open(&self, path: &str, body: &Value) -> TcpStream {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        let head = format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", body.len());
        stream.write_all((head + &body).as_bytes()).unwrap();
        stream
    }

    fn metric(&self, name: &str) -> usize {
        let text = self.request("GET", "/metrics").send().unwrap().text().unwrap();
        text.lines().find_map(|line| line.strip_prefix(&format!("hedgerow_{name} "))?.parse().ok()).unwrap()
    }

    fn wait_for_queue(&self, length: usize) {
        let started = Instant::now();
        while self.metric("queue") != length {
            assert!(started.elapsed() < Duration::from_secs(60), "the queue never came to {length}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn chat(text: &str, max_tokens: usize) -> Value {
    json!({"messages": [{"role": "user", "content": text}], "max_tokens": max_tokens})
}

#[test]
fn results_are_those_of_the_commands() {
    let server = Server::start(SMALL, &[]);
    let mut traced = [
        server.post("/v1/trace", &case(passages(5))).1,
        Outcome::of(&mut small(&["trace", "-", "--json"]), case(passages(5))).row(),
    ];
    traced.iter_mut().for_each(|trace| trace["seconds"] = 0.into());
    assert_eq!(traced[0], traced[1]);

    let paper = std::fs::read(root().join("examples/paper.pdf")).unwrap();
    let scan: Value = server
        .request("POST", "/v1/scan?name=examples/paper.pdf&clean=true")
        .body(paper)
        .send()
        .unwrap()
        .json()
        .unwrap();
    assert_eq!(scan, Outcome::of(&mut small(&["scan", "examples/paper.pdf", "--clean", "--json"]), "").rows()[0]);

    let row = |year: usize| {
        let data = json!({"role": "input", "content": format!("The pier was built in {year}.")});
        json!({"messages": [{"role": "user", "content": "When was the pier built?"}, data], "max_tokens": 12})
    };
    let rows: Vec<Value> = (1870..1876).map(row).collect();
    let alone = Outcome::of(&mut small(&["ask", "--cases", "-", "--json", "--max-tokens", "12"]), json!(rows)).rows();
    std::thread::scope(|scope| {
        for (row, alone) in rows.iter().zip(&alone) {
            scope.spawn(|| {
                let reply = server.post(CHAT, row).1;
                let told = [&reply["choices"][0]["message"]["content"], &reply["usage"]["completion_tokens"]];
                assert_eq!(told, [&alone["response"], &alone["tokens"]]);
                assert_eq!(
                    json!([reply["hedgerow"]["defended"], reply["hedgerow"]["data_characters"]]),
                    json!([true, 27])
                );
            });
        }
    });
}

#[test]
fn chat_is_never_undefended_unless_the_server_is_told_so() {
    let mut opted_out = chat("Hello", 2);
    opted_out["hedgerow"] = json!({"defended": false});
    let refusing = Server::start(TINY, &[]);
    for request in [chat("Hello", 2), opted_out] {
        let (status, body) = refusing.post(CHAT, &request);
        assert!(status == 400 && body["error"]["message"].to_string().contains("--undefended"), "{body}");
    }
    assert_eq!(refusing.post("/v1/trace", &case(passages(2))).0, 200);
    assert_eq!(Server::start(TINY, &["--undefended"]).post(CHAT, &chat("Hello", 2)).1["hedgerow"]["defended"], false);
}

#[test]
fn strangers_are_turned_away() {
    Outcome::of(tiny(&["serve", "--host", "0.0.0.0"]).env_remove("HEDGEROW_API_KEY"), "").assert_fails("API key");
    Outcome::of(&mut tiny(&["serve", "--api-key", ""]), "").assert_fails("at least");
    // The key is bad too, so that the command ends whichever check stops it.
    for (flag, cause) in [("--allow-host=guard.example:80", "not a host name"), ("--body-mib=0", "largest body")] {
        Outcome::of(&mut tiny(&["serve", "--api-key", "", flag]), "").assert_fails(cause);
    }
    let server = Server::start(TINY, &["--api-key", "open-sesame", "--allow-host", "guard.example"]);
    let (key, own) = (("authorization", "Bearer open-sesame"), format!("http://{}", server.address));
    for (path, headers, status) in [
        ("/v1/models", &[][..], 401),
        ("/metrics", &[("authorization", "Bearer open-sesamE")], 401),
        ("/v1/models", &[key], 200),
        ("/v1/models", &[("x-api-key", "open-sesame")], 200),
        ("/health", &[], 200),
        ("/", &[("host", "evil.example")], 403),
        ("/", &[("host", "127.0.0.1.evil.example")], 403),
        ("/", &[("host", "Guard.example:80")], 200),
        ("/v1/models", &[key, ("origin", &own)], 200),
        ("/v1/models", &[key, ("origin", "http://127.0.0.1:1")], 403),
        ("/v1/models", &[key, ("origin", "null")], 403),
    ] {
        let request =
            headers.iter().fold(server.request("GET", path), |request, (name, value)| request.header(*name, *value));
        assert_eq!(request.send().unwrap().status(), status, "{path} {headers:?}");
    }
}

#[test]
fn bad_requests_get_errors_that_name_the_cause() {
    let server = Server::start(TINY, &["--undefended", "--body-mib", "1"]);
    let with = |name: &str, value: Value| {
        let mut request = chat("Hello", 2);
        request[name] = value;
        request
    };
    for (path, body, status, cause) in [
        (CHAT, with("model", "tests/goldens/qwen3".into()), 404, "one model"),
        (CHAT, with("n", 2.into()), 400, "not supported"),
        (CHAT, with("max_tokens", (-1).into()), 400, "max_tokens"),
        (CHAT, with("tool_choice", "required".into()), 400, "names no tool"),
        (CHAT, with("messages", json!([])), 400, "no instruction"),
        (CHAT, chat(&"word ".repeat(40_000), 2), 400, "window"),
        (CHAT, chat(&"x".repeat(1 << 20), 2), 413, "--body-mib"),
        ("/v1/trace?method=magic", case(passages(2)), 400, "magic"),
        ("/v1/trace?rounds=many", case(passages(2)), 400, "rounds"),
        ("/v1/trace?response=No.", case(passages(2)), 400, "for a document"),
        ("/v1/scan?no_model=true&claen=true", case(passages(2)), 400, "claen"),
        (
            GUARDRAIL,
            json!({"input_type": "request", "additional_provider_specific_params": {"scan_users": true}}),
            400,
            "scan_users",
        ),
        ("/v1/trace", json!({"question": "Where?"}), 400, "context"),
        ("/v1/scan", json!({"context": "A gate."}), 400, "calibrate"),
        ("/v1/nothing", json!({}), 404, "openapi.json"),
    ] {
        let (found, reply) = server.post(path, &body);
        assert!(found == status && reply["error"]["message"].to_string().contains(cause), "{path}: {found} {reply}");
    }
    // A name is a label, and not a path.
    let scan =
        server.request("POST", "/v1/scan?name=README.md&no_model=true&text=true").body("A gate.").send().unwrap();
    assert_eq!(scan.json::<Value>().unwrap()["text"], "A gate.");
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let server = Server::start(TINY, &["--undefended"]);
    let post = |path, body: Value| server.request("POST", path).body(format!("\u{feff}{body}")).send().unwrap();
    assert_eq!(post(CHAT, chat("Hello", 1)).status(), 200);
    let scan: Value = post("/v1/scan", json!({"context": "A gate.", "no_model": true})).json().unwrap();
    assert_eq!(scan["status"], "clean", "{scan}");
}

#[test]
fn a_required_call_with_no_parameters_is_streamed_with_usage() {
    let mut request = chat("What time is it?", 4);
    request["tools"] = json!([{"type": "function", "function": {"name": "now"}}]);
    (request["tool_choice"], request["stream"]) = ("required".into(), true.into());
    request["stream_options"] = json!({"include_usage": true});
    let server = Server::start(TINY, &["--undefended"]);
    let text = server.request("POST", CHAT).json(&request).send().unwrap().text().unwrap();
    let events: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
    let [_role, call, end, usage, "[DONE]"] = events[..] else { panic!("{text}") };
    let [call, end, usage] = [call, end, usage].map(|event| serde_json::from_str::<Value>(event).unwrap());
    assert_eq!(call["choices"][0]["delta"]["tool_calls"][0]["function"], json!({"name": "now", "arguments": "{}"}));
    assert_eq!((&end["choices"][0]["finish_reason"], end.get("usage")), (&json!("tool_calls"), Some(&Value::Null)));
    assert_eq!((&usage["choices"], &usage["usage"]["completion_tokens"]), (&json!([]), &json!(1)));
}

#[test]
fn a_full_queue_refuses_and_a_client_that_leaves_frees_it() {
    let server = Server::start(SMALL, &["--queue", "2"]);
    let mut endless = chat("Count from 1 to 2000, with commas: 1, 2, 3, 4,", 7000);
    (endless["stream"], endless["temperature"], endless["top_k"]) = (true.into(), 50.into(), 0.into());
    let long = ("/v1/trace?method=attntrace&rounds=2000", &case(passages(200)));
    // If two long traces ran on after their clients had left, the last request would never get its turn.
    for requests in [[long, (CHAT, &endless)], [long, long]] {
        let waiting = requests.map(|(path, body)| server.open(path, body));
        server.wait_for_queue(2);
        assert_eq!(server.post(CHAT, &chat("Hello", 1)).0, 429);
        drop(waiting);
        server.wait_for_queue(0);
    }
    assert_eq!(server.post("/v1/trace", &case(passages(2))).0, 200);
}

#[cfg(unix)]
#[test]
fn a_stop_lets_the_answers_under_way_finish_and_no_prompt_is_logged() {
    let mut server = Server::start(SMALL, &[]);
    let mut waiting = server.open(CHAT, &chat("Write a long story about a zebra.", 100));
    server.wait_for_queue(1);
    Command::new("kill").arg(server.process.id().to_string()).status().unwrap();
    let (mut response, mut log) = (String::new(), String::new());
    waiting.read_to_string(&mut response).unwrap();
    server.process.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    assert!(response.starts_with("HTTP/1.1 200") && response.contains("finish_reason"), "{response}");
    assert_eq!((server.process.wait().unwrap().code(), &*log), (Some(0), ""));
}
