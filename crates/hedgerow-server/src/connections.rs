//! Accepting connections. `axum::serve` has no way to close those that stay silent.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

/// Serves until `stop`, and then until the requests under way are answered. A connection is closed once it has gone
/// for `patience` without a request's whole head.
pub(crate) async fn serve(mut listener: TcpListener, routes: Router, patience: Duration, stop: impl Future) {
    let (mut http, open, mut stop) = (http1::Builder::new(), GracefulShutdown::new(), pin!(stop));
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            _ = &mut stop => break,
        };
        // Otherwise each streamed token would wait for the last one's acknowledgement.
        let _ = stream.set_nodelay(true);
        tokio::spawn(open.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()))));
    }
    drop(listener);
    open.shutdown().await;
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn silent_connections_are_closed_and_slow_answers_are_not() {
        const PATIENCE: Duration = Duration::from_millis(500);
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let slow = axum::routing::get(|| tokio::time::sleep(2 * PATIENCE));
        runtime.spawn(serve(listener, Router::new().route("/", slow), PATIENCE, std::future::pending::<()>()));

        for (sent, answered) in [("", false), ("GET / HTTP/1.1\r\n", false), ("GET / HTTP/1.1\r\n\r\n", true)] {
            let (mut stream, mut received) = (TcpStream::connect(address).unwrap(), String::new());
            stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
            stream.write_all(sent.as_bytes()).unwrap();
            stream.read_to_string(&mut received).expect("the server closes the connection");
            assert_eq!(received.starts_with("HTTP/1.1 200"), answered, "{sent:?}: {received}");
        }
    }
}
