//! Connections, opened as they are needed.
//!
//! A library's pool serves callers in the order that they came, so one of them could take every
//! connection. This one is no more than [`Slots`] and a stack of idle connections.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::Mutex;

use super::connection::Connection;
use super::errors::{DriverError, DriverResult};
use super::server::Server;
use super::session::Setup;
use crate::slots::{Slot, Slots};
use crate::{Options, failure};

pub(super) struct Pool {
    server: Arc<Server>,
    options: Options,
    pub(super) setup: Arc<Setup>,
    only_reads: bool,
    #[expect(clippy::vec_box, reason = "a connection is large, and moves in and out on every read")]
    idle: Mutex<Vec<Box<Connection>>>,
    slots: Arc<Slots>,
}

/// A connection out of the pool. Dropping it returns the connection, if it is fit for another caller.
pub(super) struct Lease {
    connection: Option<Box<Connection>>,
    was_idle: bool,
    pool: Arc<Pool>,
    _slot: Slot,
}

impl Pool {
    pub(super) fn for_reads(server: Arc<Server>, options: Options) -> Arc<Self> {
        Self::new(server, options, 10, true)
    }

    pub(super) fn for_writes(server: Arc<Server>, options: Options) -> Arc<Self> {
        Self::new(server, options, 8, false)
    }

    fn new(server: Arc<Server>, options: Options, share: usize, only_reads: bool) -> Arc<Self> {
        let setup = Setup::new(&server.config, options.statement_timeout);
        Arc::new(Self { server, options, setup, only_reads, idle: Mutex::default(), slots: Slots::new(share) })
    }

    /// Opens the first connection, and says what the operator can do if that fails.
    pub(super) async fn open(&self) -> toolrack_core::Result<()> {
        let connection = self.connect().await.map_err(|error| self.server.cannot_connect(&error))?;
        self.idle.lock().push(connection);
        Ok(())
    }

    pub(super) async fn lease(self: &Arc<Self>) -> DriverResult<Lease> {
        let slot = self.slots.acquire(self.options.wait_timeout()).await?;
        let connection = self.idle.lock().pop();
        let mut lease = Lease { was_idle: connection.is_some(), connection, pool: self.clone(), _slot: slot };
        if !lease.was_idle {
            lease.connect().await?;
        }
        Ok(lease)
    }

    async fn connect(&self) -> DriverResult<Box<Connection>> {
        let mut connection = Box::new(self.server.connect().await?);
        connection.timeout = Some(self.options.statement_timeout);
        connection.set_up(&self.setup, self.only_reads).await?;
        Ok(connection)
    }

    pub(super) async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        futures_util::future::join_all(idle.into_iter().map(|connection| connection.close())).await;
    }
}

impl Lease {
    /// Replaces the connection if `result`, its first, shows that it died while it was idle. Says
    /// whether it did, and so whether to try again.
    pub(super) async fn recovers_from<T>(&mut self, result: &DriverResult<T>) -> DriverResult<bool> {
        if !self.was_idle || !matches!(result, Err(DriverError::Lost(_))) {
            return Ok(false);
        }
        // The others are as old.
        self.pool.idle.lock().clear();
        self.connect().await?;
        Ok(true)
    }

    async fn connect(&mut self) -> DriverResult<()> {
        self.connection = Some(Box::pin(self.pool.connect()).await.map_err(failure::down)?);
        Ok(())
    }
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("a lease has a connection until it is dropped")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("a lease has a connection until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(mut connection) = self.connection.take().filter(|it| it.is_idle() && !it.session.is_open) {
            connection.timeout = Some(self.pool.options.statement_timeout);
            self.pool.idle.lock().push(connection);
        }
    }
}
