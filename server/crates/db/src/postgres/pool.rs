//! A bounded pool of connections, opened as they are needed.

use std::sync::Arc;

use parking_lot::Mutex;

use super::errors::Fault;
use super::link::Link;
use super::server::Server;
use crate::Options;
use crate::slots::{Slot, Slots};

pub(super) struct Pool {
    server: Arc<Server>,
    options: Options,
    /// What each new connection runs first.
    setup: String,
    #[expect(clippy::vec_box, reason = "a link is large, and moves in and out on every read")]
    idle: Mutex<Vec<Box<Link>>>,
    places: Arc<Slots>,
}

/// A connection out of the pool. Dropping it closes the connection.
pub(super) struct Lease {
    pub(super) link: Box<Link>,
    pool: Arc<Pool>,
    _place: Slot,
}

impl Pool {
    pub(super) fn new(server: Arc<Server>, options: Options, size: usize, setup: &str) -> Arc<Self> {
        let milliseconds = options.statement_timeout.as_millis().clamp(1, (i32::MAX / 2) as u128);
        // The second limit frees the locks of a replica that vanished without closing its sockets.
        let setup = format!(
            "SET statement_timeout = {milliseconds}; SET idle_in_transaction_session_timeout = {}; \
             SET TimeZone = 'UTC'; {setup}",
            milliseconds * 2
        );
        let places = Slots::new(size);
        Arc::new(Self { server, options, setup, idle: Mutex::default(), places })
    }

    /// Takes a connection and runs `first` on it, which must be safe to repeat: a pooled connection
    /// may have died with its server, and then it runs again on a new one.
    pub(super) async fn lease<T, F>(
        self: &Arc<Self>,
        first: impl Fn(Lease) -> F,
    ) -> Result<(Lease, Result<T, Fault>), Fault>
    where
        F: Future<Output = (Lease, Result<T, Fault>)>,
    {
        let mut place = self.places.acquire(self.options.wait_timeout()).await?;
        let idle = self.idle.lock().pop();
        if let Some(link) = idle {
            match first(Lease { link, pool: self.clone(), _place: place }).await {
                (lease, Err(fault)) if fault.is_stale() => place = lease._place,
                done => return Ok(done),
            }
            // The others are as old.
            self.idle.lock().clear();
        }
        let link = Box::pin(self.connect()).await?;
        Ok(first(Lease { link, pool: self.clone(), _place: place }).await)
    }

    async fn connect(&self) -> Result<Box<Link>, Fault> {
        let mut link = self.server.connect().await?;
        link.wire.deadline = Some(self.options.statement_timeout);
        link.script(&self.setup).await?;
        Ok(Box::new(link))
    }

    pub(super) async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        futures_util::future::join_all(idle.into_iter().map(|link| link.close())).await;
    }
}

impl Lease {
    /// Returns the connection to the pool, if it is fit for another caller.
    pub(super) fn release(mut self) {
        if !self.link.in_transaction && self.link.wire.is_idle() {
            self.link.wire.deadline = Some(self.pool.options.statement_timeout);
            self.pool.idle.lock().push(self.link);
        }
    }
}
