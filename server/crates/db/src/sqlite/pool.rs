//! The connections that read, and the snapshot that reads which wait together can share.
//!
//! Beginning and ending a read takes SQLite several system calls, which cost as much as a lookup.
//! So reads take a [`Ticket`] and queue, and the first to run keeps its snapshot open for those
//! whose tickets are older than the snapshot. None of them can tell: each sees every write that was
//! committed before it was asked for.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;

use super::Connection;
use super::connect::needs_a_log;
use super::errors::StatementError;
use crate::failure;

pub(super) struct Pool {
    pub(super) path: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// There are at most as many as threads that have read at the same moment.
    idle: Vec<Lease>,
    /// Kept only while a read waits, since an open snapshot holds back checkpoints.
    shared: Option<Lease>,
    tickets_issued: u64,
    waiting: usize,
}

struct Lease {
    /// Boxed, since a connection is large and moves in and out on every read.
    connection: Box<Connection>,
    /// If a snapshot is open, how many tickets had been issued before it began.
    snapshot: Option<u64>,
}

/// A read's place in the queue.
pub(super) struct Ticket<'a> {
    pool: &'a Pool,
    number: u64,
}

impl Pool {
    pub(super) fn new(path: PathBuf, first: Connection) -> Self {
        let pool = Self { path, state: Mutex::default() };
        pool.put(Lease { connection: Box::new(first), snapshot: None });
        pool
    }

    pub(super) fn clear(&self) {
        let mut state = self.state.lock();
        state.idle.clear();
        state.shared = None;
    }

    pub(super) fn ticket(&self) -> Ticket<'_> {
        let mut state = self.state.lock();
        state.waiting += 1;
        state.tickets_issued += 1;
        Ticket { pool: self, number: state.tickets_issued }
    }

    /// Runs `work` on a connection. With a ticket, that may be in a shared snapshot.
    pub(super) fn with<T>(
        &self,
        ticket: Option<&Ticket<'_>>,
        busy_timeout: Duration,
        work: impl Fn(&mut Connection) -> Result<T, StatementError>,
    ) -> Result<T, StatementError> {
        for _ in 0..3 {
            let mut lease = self.take(ticket, busy_timeout)?;
            let result = work(&mut lease.connection);
            // In a read-only folder, a connection suits the file only until a writer comes or goes.
            let outdated = match (&lease.connection.stamp, &result) {
                (Some(stamp), _) => !stamp.holds(),
                (None, Err(StatementError::Sqlite(error))) => needs_a_log(error),
                (None, _) => false,
            };
            if !outdated {
                self.put(lease);
                return result;
            }
            self.clear();
        }
        Err(failure::busy().into())
    }

    fn take(&self, ticket: Option<&Ticket<'_>>, busy_timeout: Duration) -> rusqlite::Result<Lease> {
        let (lease, tickets_issued, others_wait) = {
            let mut state = self.state.lock();
            let lease = ticket.and_then(|_| state.shared.take()).or_else(|| state.idle.pop());
            (lease, state.tickets_issued, state.waiting > 1)
        };
        let mut lease = match lease {
            Some(lease) => lease,
            None => Lease { connection: Box::new(Connection::open_reader(&self.path, busy_timeout)?), snapshot: None },
        };
        if let Some(ticket) = ticket
            && lease.snapshot.is_none_or(|older_tickets| ticket.number > older_tickets)
        {
            lease.end_snapshot()?;
            if others_wait {
                lease.connection.trusted().execute_batch("BEGIN")?;
                lease.snapshot = Some(tickets_issued);
            }
        }
        Ok(lease)
    }

    /// A lease with a snapshot comes back while its ticket is still held, and the last ticket ends it.
    fn put(&self, mut lease: Lease) {
        if lease.connection.stamp.as_ref().is_some_and(|stamp| !stamp.is_settled) {
            return;
        }
        if lease.snapshot.is_some()
            && let shared @ None = &mut self.state.lock().shared
        {
            *shared = Some(lease);
        } else if lease.end_snapshot().is_ok() {
            self.state.lock().idle.push(lease);
        }
    }
}

impl Lease {
    fn end_snapshot(&mut self) -> rusqlite::Result<()> {
        let raw = self.connection.trusted();
        // Some errors end a transaction by themselves.
        if self.snapshot.take().is_some() && !raw.is_autocommit() {
            raw.execute_batch("COMMIT")?;
        }
        Ok(())
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.waiting -= 1;
        if state.waiting == 0
            && let Some(mut lease) = state.shared.take()
        {
            drop(state);
            if lease.end_snapshot().is_ok() {
                self.pool.put(lease);
            }
        }
    }
}
