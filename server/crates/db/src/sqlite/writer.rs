//! Writes: calls take turns on one connection, and those that wait together share a commit.
//!
//! The first call to finish queues a commit behind the calls already waiting. Each of those runs
//! under a savepoint in the same transaction, and all are answered once it is on disk.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::{ErrorCode, ffi};
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard, oneshot};
use tokio_util::sync::CancellationToken;
use toolrack_core::db::{Access, Value};
use toolrack_core::{Error, Result};

use super::budget::{Budget, INLINE, LOCK_RETRY};
use super::errors::{StatementError, code, commit_failed, message, statement_failed};
use super::guard::Guard;
use super::{Connection, blocking};
use crate::Options;
use crate::failure::{self, Constraint};
use crate::queue::Queue;
use crate::statement::{CACHED_STATEMENTS, QueryResult};
use crate::transaction::Purpose;

/// No call joins a batch older than this, so a finished call waits for one slow handler at most.
const BATCH_AGE: Duration = Duration::from_millis(20);

/// How long maintenance waits for the write lock, which another starter may hold for its own.
const MAINTENANCE_BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// A write that took longer than this is kept off the async threads for a while.
const QUICK_WRITE: Duration = Duration::from_millis(10);

/// How many quick runs in a row earn such a write its way back.
const PROBATION: u32 = 100;

pub(crate) struct Writer {
    /// The lock is fair, which makes it the queue of calls and commits. `None` once closed.
    session: Arc<Mutex<Option<Session>>>,
    queue: Queue,
    options: Options,
}

type Held = OwnedMappedMutexGuard<Option<Session>, Session>;

impl Writer {
    pub(super) fn new(connection: Connection, options: Options) -> Self {
        // Turns off the busy timeout that opening needed: from now on a lock is awaited, not blocked on.
        connection.under(Guard::Trusted, Budget::default(), |_| ());
        let session =
            Session { connection, finished: Vec::new(), first_finished: Instant::now(), probation: HashMap::new() };
        Self { session: Arc::new(Mutex::new(Some(session))), queue: Queue::new(), options }
    }

    pub(crate) async fn begin(&self, purpose: Purpose) -> Result<Transaction> {
        let asked = Instant::now();
        let (time, busy_timeout) = match purpose {
            Purpose::Call => (Some(self.options.statement_timeout), self.options.wait_timeout()),
            Purpose::Maintenance => (None, MAINTENANCE_BUSY_TIMEOUT),
        };
        let guard = self.queue.wait(time.unwrap_or(busy_timeout), self.session.clone().lock_owned()).await?;
        let mut session = OwnedMutexGuard::try_map(guard, Option::as_mut).map_err(|_| failure::down("it is closed"))?;

        if !session.finished.is_empty()
            && (purpose == Purpose::Maintenance || session.first_finished.elapsed() > BATCH_AGE)
        {
            session = blocking(move || {
                session.commit();
                Ok(session)
            })
            .await?;
        }
        let sql = if session.finished.is_empty() { "BEGIN IMMEDIATE" } else { "SAVEPOINT call" };
        loop {
            match session.execute(sql) {
                Ok(()) => return Ok(Transaction { session, session_lock: self.session.clone(), time, is_kept: false }),
                Err(error) if code(&error) == Some(ErrorCode::DatabaseBusy) && asked.elapsed() < busy_timeout => {
                    tokio::time::sleep(LOCK_RETRY).await;
                }
                Err(error) => {
                    session.abort();
                    return Err(statement_failed(&error, sql));
                }
            }
        }
    }

    pub(crate) async fn close(&self) {
        let Ok(mut guard) = self.queue.wait(self.options.wait_timeout(), self.session.lock()).await else { return };
        let Some(mut session) = guard.take() else { return };
        let checkpoint = blocking(move || {
            session.commit();
            Ok(session.execute("PRAGMA wal_checkpoint(TRUNCATE)")?)
        });
        if let Err(error) = checkpoint.await {
            tracing::warn!(%error, "the write-ahead log was left for the next start to fold in");
        }
    }
}

struct Session {
    connection: Connection,
    /// The calls whose writes are in the open transaction, waiting to hear of its commit.
    finished: Vec<oneshot::Sender<Result<()>>>,
    first_finished: Instant,
    /// For each write, how many more quick runs it needs before it may run inline.
    probation: HashMap<Box<str>, u32>,
}

impl Session {
    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.trusted().execute_batch(sql)
    }

    /// Commits the batch, which waits for the disk.
    fn commit(&mut self) {
        if self.finished.is_empty() {
            return;
        }
        let result = self.execute("COMMIT").map_err(|error| commit_failed(&error));
        self.end(&result);
    }

    /// Rolls back the transaction, and fails every call in it.
    fn abort(&mut self) {
        self.end(&Err(failure::busy()));
    }

    fn end(&mut self, result: &Result<()>) {
        if !self.connection.trusted().is_autocommit()
            && let Err(error) = self.execute("ROLLBACK")
        {
            tracing::error!(%error, "cannot roll back");
        }
        for call in self.finished.drain(..) {
            let _ = call.send(result.clone());
        }
    }

    fn note_pace(&mut self, sql: &str, took: Duration) {
        let quick = took < QUICK_WRITE && has_fixed_cost(sql);
        if let Some(runs) = self.probation.get_mut(sql) {
            *runs = if quick { runs.saturating_sub(1) } else { PROBATION };
            return;
        }
        if self.probation.len() >= CACHED_STATEMENTS {
            self.probation.clear();
        }
        self.probation.insert(sql.into(), if quick { 0 } else { PROBATION });
    }

    /// Whether a deferred foreign key is broken, which at the commit would fail the whole batch.
    #[expect(unsafe_code)]
    fn has_broken_references(&self) -> bool {
        let (mut current, mut highest) = (0, 0);
        // SAFETY: the handle is open and used by this thread alone, and both pointers are valid.
        unsafe {
            let handle = self.connection.trusted().handle();
            ffi::sqlite3_db_status(handle, ffi::SQLITE_DBSTATUS_DEFERRED_FKS, &mut current, &mut highest, 0);
        }
        current != 0
    }
}

/// Whether a write is an `INSERT … VALUES`. Any other may be quick once and take minutes with the
/// next parameters.
fn has_fixed_cost(sql: &str) -> bool {
    let sql = sql.trim_start().as_bytes();
    sql.get(..6).is_some_and(|verb| verb.eq_ignore_ascii_case(b"INSERT"))
        && !sql.windows(6).any(|word| word.eq_ignore_ascii_case(b"SELECT"))
}

/// One call's hold on the writer. Dropping it undoes that call's writes.
pub(crate) struct Transaction {
    session: Held,
    session_lock: Arc<Mutex<Option<Session>>>,
    /// The deadline of each statement.
    time: Option<Duration>,
    is_kept: bool,
}

impl Transaction {
    pub(crate) async fn run(mut self, sql: &str, parameters: &[Value]) -> Result<(Self, QueryResult)> {
        tokio::task::coop::consume_budget().await;
        let known_write = self.session.probation.get(sql).copied();
        let writes = known_write.is_some()
            || self.session.connection.writes(sql).map_err(|error| statement_failed(&error, sql))?;

        // A read can be stopped and started over elsewhere. Stopping a write loses the transaction,
        // so one runs inline only if its cost is fixed and it has shown itself quick.
        if !writes || known_write == Some(0) {
            let time = if writes { self.time } else { Some(INLINE) };
            match self.attempt(sql, parameters, writes, Budget::inline(time)) {
                Ok(result) => return Ok((self, result)),
                Err(error)
                    if !writes && error.is_over_budget() && !self.session.connection.trusted().is_autocommit() => {}
                Err(error) => return Err(error.into_error(sql)),
            }
        }
        let (sql, parameters) = (sql.to_owned(), parameters.to_vec());
        self.off_thread(move |transaction, budget| {
            transaction.attempt(&sql, &parameters, writes, budget).map_err(|error| error.into_error(&sql))
        })
        .await
    }

    pub(crate) async fn script(self, sql: &str) -> Result<Self> {
        let sql = sql.to_owned();
        let work = self.off_thread(move |transaction, budget| {
            let (result, _) = transaction
                .session
                .connection
                .under(Guard::Script, budget, |connection| connection.execute_batch(&sql));
            result.map_err(|error| Error::internal(message(&error)))
        });
        Ok(work.await?.0)
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        if self.session.has_broken_references() {
            return Err(failure::violated(Constraint::Reference, "a deferred foreign key"));
        }
        if self.session.finished.is_empty() {
            self.session.first_finished = Instant::now();
            // A task, so that the batch is committed even if this caller leaves.
            let session = self.session_lock.clone();
            tokio::spawn(async move {
                let mut session = session.lock_owned().await;
                tokio::task::spawn_blocking(move || session.as_mut().map(Session::commit));
            });
        } else {
            self.session.execute("RELEASE call").map_err(|error| statement_failed(&error, "RELEASE"))?;
        }
        let (sender, receiver) = oneshot::channel();
        self.session.finished.push(sender);
        self.is_kept = true;
        drop(self);
        receiver.await.map_err(failure::unconfirmed)?
    }

    fn attempt(
        &mut self,
        sql: &str,
        parameters: &[Value],
        writes: bool,
        budget: Budget,
    ) -> Result<QueryResult, StatementError> {
        let started = writes.then(Instant::now);
        let result = self.session.connection.run(sql, parameters, Access::Write, budget);
        if let Some(started) = started {
            self.session.note_pace(sql, started.elapsed());
        }
        result
    }

    /// Runs `work` on the blocking pool. If this future is dropped, the work is interrupted, and
    /// the transaction is dropped there.
    async fn off_thread<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self, Budget) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        let abandoned = CancellationToken::new();
        let budget = Budget::blocking(self.time, Duration::ZERO, Some(abandoned.clone()));
        let _abandon = abandoned.drop_guard();
        blocking(move || work(&mut self, budget).map(|output| (self, output))).await
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // The savepoint is gone if SQLite has rolled back everything, as after an interrupted write.
        if !self.is_kept
            && (self.session.finished.is_empty() || self.session.execute("ROLLBACK TO call; RELEASE call").is_err())
        {
            self.session.abort();
        }
    }
}
