//! The socket of one connection, driven by whichever task is using it.
//!
//! tokio-postgres expects a task for each connection. Doing without saves two hops on every
//! statement, and lets the settings that the server reports be read at no cost.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{CancelToken, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::Fault;

type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// How long after a deadline the server's own refusal may still arrive.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Wire {
    connection: Connection,
    state: State,
    /// The server enforces this too. Here it catches a server that has gone silent.
    pub(super) deadline: Option<Duration>,
    cancel: CancelToken,
    tls: MakeRustlsConnect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    /// The server may be working on a request, for which nobody waits any more.
    Busy,
    Broken,
}

impl Wire {
    pub(super) fn new(connection: Connection, cancel: CancelToken, tls: MakeRustlsConnect) -> Self {
        Self { connection, state: State::Idle, deadline: None, cancel, tls }
    }

    /// Moves bytes until `request`, which must be on this connection's client, is done.
    pub(super) async fn drive<T, E: Into<Fault>>(
        &mut self,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Fault> {
        if self.state != State::Idle {
            return Err(Fault::lost("the connection is closed"));
        }
        self.state = State::Busy;
        let deadline = self.deadline;
        let mut request = pin!(request);
        let exchange = poll_fn(|context| {
            if let Poll::Ready(result) = request.as_mut().poll(context) {
                return Poll::Ready(result.map_err(Into::into));
            }
            let pumped = self.pump(context);
            match (request.as_mut().poll(context), pumped) {
                (Poll::Ready(result), _) => Poll::Ready(result.map_err(Into::into)),
                (Poll::Pending, Err(fault)) => Poll::Ready(Err(fault)),
                (Poll::Pending, Ok(())) => Poll::Pending,
            }
        });
        let result = match deadline {
            Some(deadline) => tokio::time::timeout(deadline + GRACE, exchange).await.map_err(|_| Fault::silence())?,
            None => exchange.await,
        };
        match &result {
            Err(fault) if fault.is_stale() => self.state = State::Broken,
            Ok(_) | Err(Fault::Server(_)) if self.state == State::Busy => self.state = State::Idle,
            // A result that the driver refused may still be arriving.
            _ => {}
        }
        result
    }

    /// Whether its last request ended in good order.
    pub(super) fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    /// Whether it can take a request, as far as can be told without asking the server.
    pub(super) fn is_ready(&mut self) -> bool {
        self.is_idle() && self.pump(&mut Context::from_waker(Waker::noop())).is_ok()
    }

    /// A setting that the server reports whenever it changes.
    pub(super) fn setting(&self, name: &str) -> Option<&str> {
        self.connection.parameter(name)
    }

    /// Says goodbye, once the client has been dropped.
    pub(super) async fn close(mut self) {
        if self.state == State::Idle {
            let _ = tokio::time::timeout(GRACE, &mut self.connection).await;
        }
    }

    fn pump(&mut self, context: &mut Context<'_>) -> Result<(), Fault> {
        let fault = loop {
            match self.connection.poll_message(context) {
                Poll::Pending => return Ok(()),
                Poll::Ready(Some(Ok(_notice))) => {}
                Poll::Ready(Some(Err(error))) => break error.into(),
                Poll::Ready(None) => break Fault::lost("the connection is closed"),
            }
        };
        self.state = State::Broken;
        Err(fault)
    }
}

impl Drop for Wire {
    /// The server notices a closed socket only when it next writes, so it is told to stop. The
    /// connection is never reused, since the cancellation could hit a later statement.
    fn drop(&mut self) {
        if let (State::Busy, Ok(runtime)) = (self.state, tokio::runtime::Handle::try_current()) {
            let (cancel, tls) = (self.cancel.clone(), self.tls.clone());
            runtime.spawn(async move { tokio::time::timeout(GRACE, cancel.cancel_query(tls)).await });
        }
    }
}
