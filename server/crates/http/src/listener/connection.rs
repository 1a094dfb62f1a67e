//! One client's connection, and the timeouts that keep it from being held for ever.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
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
use toolrack_engine::Reservation;

use super::stream::ClientStream;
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
    /// Fires when the server will wait for no more requests, because it is stopping or full.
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
        let head = HeadSize::default();
        let count_head = |bytes| head.add(bytes, &self.gateway);
        let service = service_fn(|request| {
            has_asked.store(true, Ordering::Relaxed);
            head.start_request();
            async {
                let response = self.respond(request).await;
                head.end_request();
                response
            }
        });
        let mut http = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(NEXT_REQUEST)
                .max_header_size(HEADER_BYTES)
                // An idle connection keeps the buffer that its last upload grew.
                .max_buf_size(HEADER_BYTES)
                .serve_connection(TokioIo::new(ClientStream::new(stream, WRITE_TIMEOUT, count_head)), service)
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
        // A connection that was just accepted may have its request on the way.
        if !has_asked.load(Ordering::Relaxed) && timeout(LINGER, http.as_mut()).await.is_ok() {
            return false;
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

/// Counts large headers against the budget, before anybody knows whose they are.
#[derive(Default)]
struct HeadSize {
    /// What has arrived since the last reply.
    bytes: AtomicUsize,
    is_in_request: AtomicBool,
    /// It lasts as long as the connection, and so as long as the buffer that the headers grew.
    reservation: OnceLock<Reservation>,
}

impl HeadSize {
    fn add(&self, bytes: usize, gateway: &Gateway) -> io::Result<()> {
        if self.is_in_request.load(Ordering::Relaxed) {
            return Ok(());
        }
        let total = self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if total <= Reservation::FREE_BYTES {
            return Ok(());
        }
        let reservation =
            self.reservation.get_or_init(|| Reservation::new(&gateway.rack().instance().config.limits, None));
        // The buffer grows by doubling.
        reservation.grow_request(2 * HEADER_BYTES).map_err(|_| io::ErrorKind::OutOfMemory.into())
    }

    fn start_request(&self) {
        self.is_in_request.store(true, Ordering::Relaxed);
    }

    fn end_request(&self) {
        self.bytes.store(0, Ordering::Relaxed);
        self.is_in_request.store(false, Ordering::Relaxed);
    }
}
