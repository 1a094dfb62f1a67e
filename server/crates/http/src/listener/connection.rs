//! One client's connection, and the timeouts that keep it from being held for ever.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use http::HeaderValue;
use http::header::CONNECTION;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::stream::WriteTimeout;
use crate::Gateway;
use crate::problem::Problem;

/// How long a new connection has to send the headers of its first request.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// The same for each later request. Proxies keep idle connections for 60 s, and must close first.
const NEXT_REQUEST: Duration = Duration::from_secs(75);
/// How long a client may leave a reply unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(2);
const HEADER_BYTES: usize = 64 << 10;

pub(super) struct Connection {
    pub(super) gateway: Gateway,
    /// Whether it came when the server was full.
    pub(super) is_overflow: bool,
    /// Fires when a stopping server will wait for no more requests.
    pub(super) closing: CancellationToken,
}

impl Connection {
    pub(super) async fn serve(self, mut stream: TcpStream) {
        // This fails only if the client has already gone, which the first read finds out too.
        let _ = stream.set_nodelay(true);
        if self.answer_requests(&mut stream).await {
            // Closing with input unread resets the connection, and a client that is still sending a
            // body would never see why it was refused.
            let _ = stream.shutdown().await;
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        }
    }

    /// Answers requests until the connection ends. Returns whether the client may still be sending.
    async fn answer_requests(&self, stream: &mut TcpStream) -> bool {
        let has_asked = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_asked.store(true, Ordering::Relaxed);
            self.respond(request)
        });
        let mut http = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(NEXT_REQUEST)
                .max_header_size(HEADER_BYTES)
                .serve_connection(TokioIo::new(WriteTimeout::new(stream, WRITE_TIMEOUT)), service)
        );
        let is_silent = async {
            sleep(FIRST_REQUEST).await;
            !has_asked.load(Ordering::Relaxed)
        };
        tokio::select! {
            biased;
            ending = http.as_mut() => return ending.err().is_none_or(|error| error.is_parse()),
            true = is_silent => return false,
            () = self.closing.cancelled() => {}
        }
        if has_asked.load(Ordering::Relaxed) {
            http.as_mut().graceful_shutdown();
            let _ = http.await;
        }
        false
    }

    async fn respond(&self, request: http::Request<Incoming>) -> Result<Response, Infallible> {
        if self.is_overflow {
            let problem = Problem::try_again("The server has too many connections. Try again.").closing();
            return Ok(self.gateway.refuse(request.headers(), problem));
        }
        let mut response = self.gateway.respond(request.map(Body::new)).await;
        // The replies that are ready together are then sent together. Going in and out of the
        // kernel between two calls would leave the processor's caches cold for each.
        tokio::task::yield_now().await;
        if self.gateway.is_draining() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}
