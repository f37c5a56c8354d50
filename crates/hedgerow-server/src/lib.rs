//! hedgerow over HTTP: a thin front over the library. Nothing that a request holds is logged.

mod admission;
mod batcher;
mod chat;
mod connections;
mod error;
mod guard;
mod guardrail;
mod jobs;
mod metrics;
mod openapi;
mod routes;
mod signals;

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use axum::http::uri::Authority;
use hedgerow::defend::{AskOptions, Defence, Delimiters};
use hedgerow::{Engine, Precision, Reader};
use tokio::sync::Notify;

use self::admission::Queue;
use self::batcher::Batcher;
use self::metrics::Metrics;
use self::signals::Signals;

/// How long a stop waits for the requests that are under way.
const GRACE: Duration = Duration::from_secs(30);
/// How long a client may take over a request's head, and again over its body. Otherwise it could hold a connection, or a
/// place in the queue, for ever.
const PATIENCE: Duration = Duration::from_secs(60);
const MIN_KEY_BYTES: usize = 8;

/// How to serve.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServeOptions {
    /// Where to listen. Any address but loopback needs a key.
    pub address: SocketAddr,
    /// What clients must send, as a bearer token or as `x-api-key`.
    pub api_key: Option<String>,
    /// Names that the server is reached by, other than `localhost` and its addresses.
    pub hosts: Vec<String>,
    /// By default, those that are installed or shipped for the model.
    pub delimiters: Option<Delimiters>,
    /// Chat with no defence.
    pub undefended: bool,
    /// Whether chat may use bf16 products.
    pub precision: Precision,
    /// The most requests that may be running or waiting.
    pub queue: NonZeroUsize,
    /// The largest body of a request.
    pub body_bytes: usize,
    /// Opens the documents that are uploaded.
    pub reader: Reader,
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 8700).into(),
            api_key: None,
            hosts: Vec::new(),
            delimiters: None,
            undefended: false,
            precision: AskOptions::default().precision,
            queue: const { NonZeroUsize::new(64).unwrap() },
            body_bytes: 32 << 20,
            reader: Reader::default(),
        }
    }
}

impl ServeOptions {
    /// Refuses settings that would expose the server, or that no request could meet.
    pub fn check(&self) -> Result<(), String> {
        let is_name =
            |host: &str| host.parse::<Authority>().is_ok_and(|parsed| parsed.host() == host) && !host.contains('*');
        if let Some(host) = self.hosts.iter().find(|host| !is_name(host)) {
            return Err(format!("{host:?} is not a host name; give it with no scheme, port or wildcard"));
        }
        if self.body_bytes == 0 {
            return Err("the largest body must be more than 0".into());
        }
        match &self.api_key {
            Some(key) if key.len() < MIN_KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(format!("the API key must be at least {MIN_KEY_BYTES} ASCII characters, with no spaces"))
            }
            None if !self.address.ip().is_loopback() => Err(format!(
                "other machines can reach {}, so an API key is needed; set HEDGEROW_API_KEY",
                self.address.ip()
            )),
            _ => Ok(()),
        }
    }
}

/// What all requests share.
struct App {
    engine: Engine,
    options: ServeOptions,
    /// Or why there is none.
    defended: Result<Batcher, String>,
    undefended: Batcher,
    queue: Queue,
    metrics: Metrics,
}

/// Serves until Ctrl-C or SIGTERM. `on_ready` is told the address, and why chat will be refused if it will.
pub fn serve(
    engine: Engine,
    options: ServeOptions,
    on_ready: impl FnOnce(SocketAddr, Option<&str>),
) -> Result<(), Box<dyn std::error::Error>> {
    options.check()?;
    let batcher = |defence| {
        let mut ask = AskOptions::default();
        (ask.defence, ask.precision) = (Some(defence), options.precision);
        Batcher::start(&engine, &ask)
    };
    let defended = match options.delimiters.clone().map_or_else(|| engine.find_delimiters(), Ok) {
        _ if options.undefended => Err("the server was started with --undefended".into()),
        Ok(delimiters) => Ok(batcher(Defence::Learned(delimiters.into()))?),
        Err(hedgerow::Error::Options(_)) => {
            Err("this model has no delimiters; make some with `hedgerow train`, or start the server with --undefended"
                .into())
        }
        Err(error) => return Err(error.into()),
    };
    let (undefended, queue) = (batcher(Defence::Undefended)?, Queue::new(options.queue));
    let app = Arc::new(App { engine, options, defended, undefended, queue, metrics: Metrics::new() });

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let address = app.options.address;
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
        let (mut signals, stopping) = (Signals::new()?, Notify::new());
        on_ready(
            listener.local_addr()?,
            app.defended.as_ref().err().filter(|_| !app.options.undefended).map(|why| &**why),
        );

        let server = connections::serve(listener, routes::all(app), PATIENCE, stopping.notified());
        let deadline = async {
            signals.next().await;
            stopping.notify_waiters();
            let _ = tokio::time::timeout(GRACE, signals.next()).await;
        };
        tokio::select! {
            () = server => Ok(()),
            () = deadline => Err("stopped before every request was answered".into()),
        }
    });
    runtime.shutdown_background();
    outcome
}
