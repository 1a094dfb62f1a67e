//! Writes: calls take turns on one connection, and those that wait together share a commit.
//!
//! The first call to finish queues a commit behind the calls already waiting. Those run in the same
//! transaction, and all are answered once it is on disk. With 32 callers that saves nine tenths of
//! the work.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rusqlite::ErrorCode;
use rusqlite::config::DbConfig;
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use toolrack_core::db::{Access, Value};
use toolrack_core::{Error, Result};

use super::checkpoint::{empty_log, empty_log_now};
use super::errors::{broken_reference, cannot_open, code, message, statement_failed};
use super::file::Status;
use super::guard::Guard;
use super::placement::{Placement, Placements};
use super::pool::Pool;
use super::session::{Recording, Session};
use super::time_limit::{INLINE_BYTES, LOCK_RETRY, TimeLimit};
use super::{Connection, blocking, quotes};
use crate::slots::{Slot, Slots};
use crate::statement::{QueryResult, memory};
use crate::transaction::Purpose;
use crate::{OnBehalfOf, failure};

/// How long maintenance waits for the write lock, which another starter may hold for its own.
const MAINTENANCE_BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// After this long without a write the log is emptied. The file alone then holds everything, and no
/// log is left to corrupt a file that replaces it.
const IDLE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Writer(Arc<Inner>);

struct Inner {
    state: Arc<Mutex<State>>,
    /// Lets one call of each caller at a time wait for `state`, so that callers alternate.
    slots: Arc<Slots>,
    placements: Placements,
    pool: Arc<Pool>,
}

struct State {
    /// `None` once closed, and while the file cannot be opened again.
    session: Option<Session>,
    is_closed: bool,
}

impl Writer {
    pub(super) fn new(connection: Connection, pool: Arc<Pool>) -> Self {
        let state = State { session: Some(Session::new(connection, pool.clone())), is_closed: false };
        let state = Arc::new(Mutex::new(state));
        Self(Arc::new(Inner { state, slots: Slots::new(1), placements: Placements::default(), pool }))
    }

    pub(crate) async fn begin(&self, purpose: Purpose) -> Result<Transaction> {
        let (asked, options) = (Instant::now(), self.0.pool.options);
        let (time, busy_timeout) = match purpose {
            Purpose::Call => (Some(options.statement_timeout), options.wait_timeout()),
            Purpose::Maintenance => (None, MAINTENANCE_BUSY_TIMEOUT),
        };
        let wait = time.unwrap_or(busy_timeout);
        let slot = self.0.slots.acquire(wait).await?;
        let state = timeout(wait.saturating_sub(asked.elapsed()), self.0.state.clone().lock_owned()).await;
        let mut state = state.map_err(|_| failure::busy())?;

        if state.is_closed {
            return Err(failure::down("it is closed"));
        }
        let has_batch = state.session.as_ref().is_some_and(Session::has_batch);
        let joins = has_batch && purpose == Purpose::Call && state.session.as_ref().is_some_and(Session::is_joinable);
        if !joins && (has_batch || self.0.pool.file.status_for_writing() != Status::Current) {
            let pool = self.0.pool.clone();
            state = blocking(move || state.refresh(&pool).map(|()| state)).await?;
        }
        let mut session =
            OwnedMutexGuard::try_map(state, |state| state.session.as_mut()).map_err(|_| failure::busy())?;
        if !joins && session.last_write.replace(Instant::now()).is_none() {
            self.0.pool.file.set_writing(true);
            self.empty_log_when_idle();
        }
        let sql = if joins { "SAVEPOINT call" } else { "BEGIN IMMEDIATE" };
        while let Err(error) = session.execute(sql) {
            if code(&error) != Some(ErrorCode::DatabaseBusy) || asked.elapsed() > busy_timeout {
                return Err(statement_failed(&error, sql));
            }
            sleep(LOCK_RETRY).await;
        }
        Ok(Transaction { session, _slot: slot, writer: self.clone(), time, recording: Some(Recording::default()) })
    }

    pub(crate) fn times_opened(&self) -> u64 {
        self.0.pool.times_opened.load(Ordering::Relaxed)
    }

    /// Opens the file again if it is not current, and may block. `None` if the writer is in use.
    pub(super) fn try_refresh(&self) -> Option<Result<()>> {
        Some(self.0.state.try_lock().ok()?.refresh(&self.0.pool))
    }

    pub(crate) async fn close(&self) {
        let pool = self.0.pool.clone();
        let Ok(mut state) = timeout(pool.options.wait_timeout(), self.0.state.clone().lock_owned()).await else {
            return;
        };
        state.is_closed = true;
        let closing = blocking(move || {
            let has_own_writes = state.flush(&pool);
            pool.close(has_own_writes, || state.session = None)
        });
        if let Err(error) = closing.await {
            tracing::warn!(%error, "the database was not closed cleanly");
        }
    }

    /// A task commits, so that the batch is committed even if its first caller leaves.
    fn queue_commit(&self) {
        let writer = self.0.clone();
        tokio::spawn(OnBehalfOf::current().scope(async move {
            // The slot only sets its place in the queue, so it commits without one too.
            let slot = writer.slots.acquire(writer.pool.options.statement_timeout).await;
            let mut state = writer.state.clone().lock_owned().await;
            tokio::task::spawn_blocking(move || {
                state.session.iter_mut().for_each(Session::commit);
                drop((state, slot));
            });
        }));
    }

    fn empty_log_when_idle(&self) {
        let state = Arc::downgrade(&self.0.state);
        tokio::spawn(async move {
            loop {
                sleep(IDLE).await;
                let Some(state) = state.upgrade() else { return };
                let mut state = state.lock_owned().await;
                if blocking(move || Ok(state.empty_log_if_idle())).await.unwrap_or(true) {
                    return;
                }
            }
        });
    }
}

impl State {
    /// Commits the batch, and opens the file again if it is not current.
    fn refresh(&mut self, pool: &Arc<Pool>) -> Result<()> {
        self.session.iter_mut().for_each(Session::commit);
        let has_own_writes = match pool.file.status_for_writing() {
            Status::Current => return Ok(()),
            // The connections stay, since the file may be moved back.
            Status::Missing => return Err(pool.file.missing()),
            Status::Changed | Status::Replaced => self.flush(pool),
        };
        pool.close(has_own_writes, || self.session = None)?;
        if !self.is_closed {
            let writer = Connection::open_writer(&pool.file.path, pool.options.wait_timeout(), false);
            let writer = writer.map_err(|error| failure::down(cannot_open(&pool.file.path, &error)))?;
            self.session = Some(Session::new(writer, pool.clone()));
        }
        pool.open().map_err(failure::down)
    }

    /// Moves all writes into the open file, wherever that now is. Returns whether the log still has some.
    fn flush(&mut self, pool: &Pool) -> bool {
        let Some(session) = &mut self.session else { return false };
        session.commit();
        if pool.file.was_truncated() {
            let _ = session.connection.trusted().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
        session.last_write.is_some() && !empty_log_now(&session.connection, pool)
    }

    /// Returns whether there is nothing left to wait for.
    fn empty_log_if_idle(&mut self) -> bool {
        let Some(session) = &mut self.session else { return true };
        let Some(last_write) = session.last_write else { return true };
        // A file that is gone will get no more writes, so there is no reason to wait for them.
        let is_idle = session.pool.file.status() != Status::Current || last_write.elapsed() >= IDLE / 2;
        if is_idle && !session.has_batch() && empty_log(&session.connection, &session.pool, Duration::ZERO) {
            session.last_write = None;
            session.pool.file.set_writing(false);
        }
        session.last_write.is_none() || session.pool.file.was_truncated()
    }
}

/// One call's hold on the writer. Dropping it undoes that call's writes.
pub(crate) struct Transaction {
    session: OwnedMappedMutexGuard<State, Session>,
    _slot: Slot,
    writer: Writer,
    /// The deadline of each statement.
    time: Option<Duration>,
    /// `None` once the call has joined the batch.
    recording: Option<Recording>,
}

impl Transaction {
    pub(crate) async fn run(mut self, sql: &str, parameters: &[Value]) -> Result<(Self, QueryResult)> {
        tokio::task::coop::consume_budget().await;
        let placement = self.writer.0.placements.of(sql);
        let inline = match placement {
            Placement::InlineRead => Some(TimeLimit::inline()),
            Placement::InlineInsert if parameters.iter().map(memory).sum::<usize>() <= INLINE_BYTES => {
                Some(TimeLimit::blocking(self.time, Duration::ZERO, None))
            }
            _ => None,
        };
        if let Some(time_limit) = inline {
            let started = Instant::now();
            let result = self.session.connection.run(sql, parameters, Access::Write, time_limit);
            self.writer.0.placements.note_inline(sql, started.elapsed());
            match result {
                Ok(result) => return Ok(self.record(sql, parameters, result)),
                Err(_) if placement == Placement::InlineRead && self.session.is_in_transaction() => {}
                Err(error) => return Err(error.into_error(sql)),
            }
        }
        let (owned_sql, owned_parameters) = (sql.to_owned(), parameters.to_vec());
        let work = self.off_thread(move |this, time_limit| {
            let (sql, started) = (owned_sql.as_str(), Instant::now());
            let result = this.session.connection.run(sql, &owned_parameters, Access::Write, time_limit);
            this.writer.0.placements.note_blocking(&this.session.connection, sql, started.elapsed());
            result.map_err(|error| error.into_error(sql))
        });
        let (this, result) = work.await?;
        Ok(this.record(sql, parameters, result))
    }

    pub(crate) async fn script(mut self, sql: &str) -> Result<Self> {
        self.recording.iter_mut().for_each(Recording::give_up);
        let sql = sql.to_owned();
        let work = self.off_thread(move |this, time_limit| {
            let run = |raw: &rusqlite::Connection| quotes::strictly(raw, || raw.execute_batch(&sql));
            let (result, _) = this.session.connection.under(Guard::Script, time_limit, run);
            result.map_err(|error| Error::internal(message(&error)))
        });
        Ok(work.await?.0)
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        if self.session.has_broken_references() {
            return Err(broken_reference("a deferred foreign key"));
        }
        let is_first = !self.session.has_batch();
        let recording = self.recording.as_mut().map(std::mem::take).unwrap_or_default();
        let committed = self.session.finish_call(recording).map_err(|error| statement_failed(&error, "RELEASE"))?;
        self.recording = None;
        if is_first {
            self.writer.queue_commit();
        }
        drop(self);
        committed.await.map_err(failure::unconfirmed)?
    }

    fn record(mut self, sql: &str, parameters: &[Value], result: QueryResult) -> (Self, QueryResult) {
        if let Some(recording) = &mut self.recording {
            recording.push(sql, parameters, &result);
        }
        (self, result)
    }

    /// Runs `work` on the blocking pool. If this future is dropped, the work is interrupted, and
    /// the transaction is dropped there.
    async fn off_thread<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self, TimeLimit) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        let abandoned = CancellationToken::new();
        let time_limit = TimeLimit::blocking(self.time, Duration::ZERO, Some(abandoned.clone()));
        let _abandon = abandoned.drop_guard();
        blocking(move || work(&mut self, time_limit).map(|output| (self, output))).await
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.recording.is_some() {
            self.session.undo_call();
        }
    }
}
