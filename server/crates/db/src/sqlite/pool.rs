//! The connections that read, and the snapshot that reads which wait together can share.
//!
//! Beginning and ending a read takes several system calls, which cost as much as a lookup. So inline
//! reads take a [`Ticket`] and queue, and the first to run keeps its snapshot open for those whose
//! tickets are older than the snapshot. None of them can tell: each sees every write that was
//! committed before it was asked for. With 32 callers, a lookup takes 40% of the time that it would
//! alone. Opening a connection costs a hundred lookups, so they are kept.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use toolrack_core::Result;

use super::Connection;
use super::connect::needs_a_log;
use super::errors::{StatementError, cannot_open};
use super::file::{File, Status};
use crate::{Options, failure};

pub(super) struct Pool {
    pub(super) file: File,
    pub(super) options: Options,
    pub(super) times_opened: AtomicU64,
    /// Each read on another thread holds a clone.
    blocking_reads: Arc<()>,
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
    /// Counts the times that the pool was cleared. A connection from before is not taken back.
    generation: u64,
    slow_reads: CancellationToken,
}

struct Lease {
    /// Boxed, since a connection is large and moves in and out on every read.
    connection: Box<Connection>,
    /// If a snapshot is open, how many tickets had been issued before it began.
    snapshot: Option<u64>,
    generation: u64,
}

/// An inline read's place in the queue.
pub(super) struct Ticket<'a> {
    pool: &'a Pool,
    number: u64,
}

impl Pool {
    pub(super) fn new(path: PathBuf, options: Options) -> Self {
        Self {
            file: File::new(path),
            options,
            times_opened: AtomicU64::new(0),
            blocking_reads: Arc::default(),
            state: Mutex::default(),
        }
    }

    /// Opens a first connection, and takes the file at the path as the current one.
    pub(super) fn open(&self) -> Result<()> {
        let metadata = self.file.path.metadata().map_err(|_| self.file.missing())?;
        let first = self.connect().map_err(|error| cannot_open(&self.file.path, &error))?;
        self.times_opened.fetch_add(1, Ordering::Relaxed);
        self.file.set_opened(&metadata);
        self.put(first);
        Ok(())
    }

    /// Closes the idle connections, and then the writer's: only the last connection to close
    /// removes the log, and only if it may write.
    pub(super) fn close(&self, has_own_writes: bool, close_writer: impl FnOnce()) -> Result<()> {
        let released = self.file.release(has_own_writes);
        self.clear();
        close_writer();
        released.map_err(|error| failure::down(format!("cannot remove the log of a replaced file: {error}")))
    }

    /// The token that interrupts one slow read.
    pub(super) fn cancellation(&self) -> CancellationToken {
        self.state.lock().slow_reads.child_token()
    }

    /// Interrupts the slow reads, and returns whether any read is still on another thread.
    pub(super) fn interrupt_reads(&self) -> bool {
        let running = std::mem::take(&mut self.state.lock().slow_reads);
        running.cancel();
        Arc::strong_count(&self.blocking_reads) > 1
    }

    pub(super) fn ticket(&self) -> Ticket<'_> {
        let mut state = self.state.lock();
        state.waiting += 1;
        state.tickets_issued += 1;
        Ticket { pool: self, number: state.tickets_issued }
    }

    /// Runs `work` on a connection, which it may have to open.
    pub(super) fn with<T>(
        &self,
        work: impl Fn(&mut Connection) -> Result<T, StatementError>,
    ) -> Result<T, StatementError> {
        let _counted = self.blocking_reads.clone();
        for _ in 0..3 {
            let idle = self.state.lock().idle.pop();
            if let Some(result) = self.lend(idle.map_or_else(|| self.connect(), Ok)?, &work) {
                return result;
            }
        }
        Err(failure::busy().into())
    }

    /// `None` if the connection turned out not to suit the file.
    fn lend<T>(
        &self,
        mut lease: Lease,
        work: impl FnOnce(&mut Connection) -> Result<T, StatementError>,
    ) -> Option<Result<T, StatementError>> {
        let result = work(&mut lease.connection);
        // In a read-only folder, a connection suits the file only until a writer comes or goes.
        let outdated = match (&lease.connection.stamp, &result) {
            (Some(stamp), _) => !stamp.holds(),
            (None, Err(StatementError::Sqlite(error))) => needs_a_log(error),
            (None, _) => false,
        };
        if outdated {
            self.clear();
            return None;
        }
        self.put(lease);
        Some(result)
    }

    fn connect(&self) -> rusqlite::Result<Lease> {
        let generation = self.state.lock().generation;
        let connection = Connection::open_reader(&self.file.path, self.options.wait_timeout())?;
        Ok(Lease { connection: Box::new(connection), snapshot: None, generation })
    }

    /// A lease with a snapshot comes back while its ticket is still held, and the last ticket ends it.
    fn put(&self, mut lease: Lease) {
        let mut state = self.state.lock();
        if lease.generation != state.generation || lease.connection.stamp.as_ref().is_some_and(|it| !it.is_settled) {
            drop(state);
        } else if lease.snapshot.is_none() {
            state.idle.push(lease);
        } else if state.shared.is_none() {
            state.shared = Some(lease);
        } else {
            drop(state);
            if lease.end_snapshot().is_ok() {
                self.put(lease);
            }
        }
    }

    fn clear(&self) {
        let mut state = self.state.lock();
        state.generation += 1;
        let connections = (std::mem::take(&mut state.idle), state.shared.take());
        // Closing the last connection to a deleted file waits for the disk.
        drop(state);
        drop(connections);
    }
}

impl Ticket<'_> {
    /// Runs `work` without blocking. `None` if no connection to the current file is at hand.
    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, StatementError>,
    ) -> Option<Result<T, StatementError>> {
        let (mut lease, tickets_issued, others_wait) = {
            let mut state = self.pool.state.lock();
            (state.shared.take().or_else(|| state.idle.pop())?, state.tickets_issued, state.waiting > 1)
        };
        if lease.snapshot.is_none_or(|older_tickets| self.number > older_tickets) {
            lease.end_snapshot().ok()?;
            if self.pool.file.status() != Status::Current {
                self.pool.put(lease);
                return None;
            }
            if others_wait {
                lease.connection.trusted().execute_batch("BEGIN").ok()?;
                lease.snapshot = Some(tickets_issued);
            }
        }
        self.pool.lend(lease, work)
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
