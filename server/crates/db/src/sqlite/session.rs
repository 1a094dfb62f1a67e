//! The connection that writes, and the batch of calls that will share its next commit.
//!
//! Each call after the first runs under a savepoint. But SQLite rolls back the whole transaction
//! when a write is interrupted or says `ROLLBACK`. The finished calls' statements are then run
//! again. If they give what they gave before, no handler can tell, and those calls succeed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::ffi;
use tokio::sync::oneshot;
use toolrack_core::Result;
use toolrack_core::db::{Access, Value};

use super::errors::commit_failed;
use super::file::Status;
use super::guard::Guard;
use super::pool::Pool;
use super::time_limit::TimeLimit;
use super::{Connection, checkpoint};
use crate::failure;
use crate::statement::{QueryResult, memory};

/// No call joins a batch older than this, so a finished call waits for one slow handler at most.
const BATCH_AGE: Duration = Duration::from_millis(20);

/// The most that is kept of one call. No other call joins the batch after a larger one.
const RECORDING_BYTES: usize = 256 << 10;

/// How long each call commits alone after one gave other results the second time, as a statement
/// that returns `random()` does.
const SOLO_TIME: Duration = Duration::from_secs(60);

pub(super) struct Session {
    pub(super) connection: Connection,
    pub(super) pool: Arc<Pool>,
    /// The calls whose writes are in the open transaction, waiting to hear of its commit.
    finished: Vec<(Recording, oneshot::Sender<Result<()>>)>,
    joinable_until: Instant,
    solo_until: Instant,
    /// Whether the savepoint of a call that failed is still to be rolled back.
    has_failed_call: bool,
    /// When a batch last began, while the log may hold writes of this connection.
    pub(super) last_write: Option<Instant>,
    log_limit: checkpoint::LogLimit,
}

/// What a call ran, and what it was given.
#[derive(Default)]
pub(super) struct Recording {
    statements: Vec<(Box<str>, Vec<Value>, QueryResult)>,
    bytes: usize,
}

impl Recording {
    pub(super) fn push(&mut self, sql: &str, parameters: &[Value], result: &QueryResult) {
        let values = parameters.iter().chain(&result.rows.values);
        self.bytes = self.bytes.saturating_add(sql.len() + values.map(memory).sum::<usize>());
        if self.is_whole() {
            self.statements.push((sql.into(), parameters.to_vec(), result.clone()));
        }
    }

    /// For a call that does something that cannot be run again.
    pub(super) fn give_up(&mut self) {
        self.bytes = usize::MAX;
    }

    fn is_whole(&self) -> bool {
        self.bytes <= RECORDING_BYTES
    }
}

impl Session {
    pub(super) fn new(connection: Connection, pool: Arc<Pool>) -> Self {
        let now = Instant::now();
        Self {
            connection,
            pool,
            finished: Vec::new(),
            joinable_until: now,
            solo_until: now,
            has_failed_call: false,
            last_write: None,
            log_limit: checkpoint::LogLimit::default(),
        }
    }

    pub(super) fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.trusted().execute_batch(sql)
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        !self.connection.trusted().is_autocommit()
    }

    pub(super) fn has_batch(&self) -> bool {
        !self.finished.is_empty()
    }

    pub(super) fn is_joinable(&self) -> bool {
        self.is_in_transaction() && Instant::now() < self.joinable_until
    }

    /// Adds the running call to the batch, and returns where it will hear of the commit.
    pub(super) fn finish_call(&mut self, recording: Recording) -> rusqlite::Result<oneshot::Receiver<Result<()>>> {
        let now = Instant::now();
        if self.has_batch() {
            self.execute("RELEASE call")?;
        } else {
            self.joinable_until = now + BATCH_AGE;
        }
        if !recording.is_whole() || now < self.solo_until {
            self.joinable_until = now;
        }
        let (sender, receiver) = oneshot::channel();
        self.finished.push((recording, sender));
        Ok(receiver)
    }

    /// Undoes the running call. One that ran long may take as long to undo, so that is left to the commit.
    pub(super) fn undo_call(&mut self) {
        if self.has_batch() && !self.is_joinable() {
            self.has_failed_call = true;
        } else if self.has_batch() {
            self.roll_back_call();
        } else {
            self.roll_back();
        }
    }

    /// Commits the batch, which waits for the disk.
    pub(super) fn commit(&mut self) {
        if std::mem::take(&mut self.has_failed_call) {
            self.roll_back_call();
        }
        if self.has_batch() && !self.is_in_transaction() {
            self.replay();
        }
        let result = self.has_batch().then(|| self.make_durable());
        self.roll_back();
        let Some(result) = result else { return };
        for (_, call) in self.finished.drain(..) {
            let _ = call.send(result.clone());
        }
        self.log_limit.enforce(&self.connection, &self.pool);
    }

    fn make_durable(&self) -> Result<()> {
        if !self.is_in_transaction() {
            return Err(failure::busy());
        }
        self.execute("COMMIT").map_err(|error| commit_failed(&error))?;
        match self.pool.file.status_for_writing() {
            Status::Current => Ok(()),
            _ => Err(failure::unconfirmed("the database file or its log was replaced or removed meanwhile")),
        }
    }

    /// Runs the finished calls again in a new transaction, and fails those that get other results.
    fn replay(&mut self) {
        let time_limit = TimeLimit::blocking(None, self.pool.options.wait_timeout(), None);
        if self.connection.under(Guard::Trusted, time_limit, |raw| raw.execute_batch("BEGIN IMMEDIATE")).0.is_err() {
            return;
        }
        for (recording, call) in std::mem::take(&mut self.finished) {
            if self.is_in_transaction() && self.execute("SAVEPOINT call").is_ok() && self.repeats(&recording) {
                self.finished.push((recording, call));
            } else {
                self.roll_back_call();
                self.solo_until = Instant::now() + SOLO_TIME;
                let _ = call.send(Err(failure::busy()));
            }
        }
    }

    fn repeats(&mut self, recording: &Recording) -> bool {
        let time = Some(self.pool.options.statement_timeout);
        recording.statements.iter().all(|(sql, parameters, before)| {
            let time_limit = TimeLimit::blocking(time, Duration::ZERO, None);
            self.connection.run(sql, parameters, Access::Write, time_limit).is_ok_and(|result| result == *before)
        }) && !self.has_broken_references()
            && self.execute("RELEASE call").is_ok()
    }

    fn roll_back_call(&self) {
        if self.execute("ROLLBACK TO call; RELEASE call").is_err() {
            self.roll_back();
        }
    }

    fn roll_back(&self) {
        if self.is_in_transaction()
            && let Err(error) = self.execute("ROLLBACK")
        {
            tracing::error!(%error, "cannot roll back");
        }
    }

    /// Whether a deferred foreign key is broken, which at the commit would fail the whole batch.
    #[expect(unsafe_code)]
    pub(super) fn has_broken_references(&self) -> bool {
        let (mut current, mut highest) = (0, 0);
        // SAFETY: the handle is open and used by this thread alone, and both pointers are valid.
        unsafe {
            let handle = self.connection.trusted().handle();
            ffi::sqlite3_db_status(handle, ffi::SQLITE_DBSTATUS_DEFERRED_FKS, &mut current, &mut highest, 0);
        }
        current != 0
    }
}
