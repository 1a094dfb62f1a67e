//! Reads: on the caller's thread while they are short, and on one of low priority otherwise.
//!
//! Handing a lookup to another thread costs more than the lookup. So each read first runs inline
//! with a small budget, and starts over elsewhere if it spends that or meets a lock.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use toolrack_core::Result;
use toolrack_core::db::{Access, Description, Value};

use super::budget::{Budget, INLINE};
use super::describe::describe;
use super::errors::StatementError;
use super::pool::Pool;
use super::{Connection, blocking};
use crate::queue::Queue;
use crate::statement::{QueryResult, refuse_nul};
use crate::{Options, failure};

/// How many slow reads run at once.
const SLOW_READS: usize = 8;

pub(crate) struct Reader {
    pool: Arc<Pool>,
    options: Options,
    slow_reads: Arc<Semaphore>,
    queue: Queue,
}

impl Reader {
    pub(super) fn new(path: PathBuf, options: Options, first: Connection) -> Self {
        let pool = Pool::new(path, first);
        Self { pool: Arc::new(pool), options, slow_reads: Arc::new(Semaphore::new(SLOW_READS)), queue: Queue::new() }
    }

    pub(crate) fn close(&self) {
        self.pool.clear();
    }

    pub(crate) async fn run(&self, sql: &str, parameters: &[Value]) -> Result<QueryResult> {
        refuse_nul(parameters)?;
        let ticket = self.pool.ticket();
        // Lets the other calls that are ready get as far, so that they run their reads together. It
        // also lets the deadline fire on a handler that loops. Outside a task, nobody else is ready.
        if tokio::task::try_id().is_some() {
            tokio::task::yield_now().await;
        }
        let budget = || Budget::inline(Some(INLINE));
        match self
            .pool
            .with(Some(&ticket), Duration::ZERO, |connection| connection.run(sql, parameters, Access::Read, budget()))
        {
            Err(error) if error.is_over_budget() => drop(ticket),
            result => return result.map_err(|error| error.into_error(sql)),
        }
        let (owned_sql, parameters) = (sql.to_owned(), parameters.to_vec());
        Box::pin(
            self.slowly(sql, move |connection, budget| connection.run(&owned_sql, &parameters, Access::Read, budget)),
        )
        .await
    }

    /// A database that is open read-only fires no triggers, and reports none.
    pub(crate) async fn describe(&self, sql: &str) -> Result<Description> {
        let (path, options, owned_sql) = (self.pool.path.clone(), self.options, sql.to_owned());
        match self.pool.with(None, Duration::ZERO, |connection| describe(connection, sql, Budget::default())) {
            Ok(description) if description.access == Access::Read => Ok(description),
            _ if options.writable => {
                blocking(move || {
                    let budget = Budget::blocking(None, options.wait_timeout(), None);
                    let connection =
                        Connection::open_with_triggers(&path, options.wait_timeout()).map_err(StatementError::from);
                    connection
                        .and_then(|connection| describe(&connection, &owned_sql, budget))
                        .map_err(|error| error.into_error(&owned_sql))
                })
                .await
            }
            Err(error) if error.is_over_budget() => {
                self.slowly(sql, move |connection, budget| describe(connection, &owned_sql, budget)).await
            }
            result => result.map_err(|error| error.into_error(sql)),
        }
    }

    /// Runs `work` on a thread of its own, and interrupts it if this future is dropped.
    async fn slowly<T: Send + 'static>(
        &self,
        sql: &str,
        work: impl Fn(&mut Connection, Budget) -> Result<T, StatementError> + Send + 'static,
    ) -> Result<T> {
        let (time, busy_timeout) = (self.options.statement_timeout, self.options.wait_timeout());
        let permit = self.queue.wait(time / 2, self.slow_reads.clone().acquire_owned()).await??;
        let abandoned = CancellationToken::new();
        let _abandon = abandoned.clone().drop_guard();
        let (sender, receiver) = oneshot::channel();
        let pool = self.pool.clone();
        // Not tokio's blocking pool: a thread cannot get its priority back, and commits run there.
        let thread = std::thread::Builder::new().name("toolrack-read".into()).spawn(move || {
            lower_priority();
            let budget = || Budget::blocking(Some(time), busy_timeout, Some(abandoned.clone())).giving_way();
            let result = pool.with(None, busy_timeout, |connection| work(connection, budget()));
            drop((pool, permit));
            let _ = sender.send(result);
        });
        thread.map_err(failure::down)?;
        receiver.await?.map_err(|error| error.into_error(sql))
    }
}

/// Lets short calls go first where they share a core with this thread.
fn lower_priority() {
    // Elsewhere the nice value belongs to the whole process.
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code)]
    // SAFETY: `nice` takes no pointer, and on Linux affects only the calling thread.
    unsafe {
        libc::nice(10);
    }
}
