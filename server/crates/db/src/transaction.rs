//! A transaction, and the rules that hold for it on both engines.
//!
//! A driver's open transaction is a [`Turn`], and dropping one rolls it back. Each statement takes
//! the turn by value and hands it back only if it succeeds. So a statement that fails or is cut off
//! ends the transaction, whatever the handler does next.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use toolrack_core::db::{Connection, Db, Description, Engine, Rows, Tx, Value};
use toolrack_core::{BoxFuture, Error, ErrorKind, Result};

use crate::statement::{Outcome, refuse_nul};
use crate::{postgres, sqlite};

/// An open transaction. Dropping it rolls it back and interrupts a running statement.
#[must_use = "dropping a transaction rolls it back"]
pub struct Transaction(Arc<Shared>);

impl Transaction {
    pub(crate) fn new(turn: Turn, reader: Db) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(State::Open(turn)),
            order: tokio::sync::Mutex::new(()),
            ended: CancellationToken::new(),
            reader,
        }))
    }

    /// The handle for a handler. It cannot commit, and it fails once the transaction has ended.
    pub fn tx(&self) -> Tx {
        Tx::new(self.0.clone())
    }

    /// Makes the writes durable. After an error they are undone, unless its kind is
    /// [`ErrorKind::OutcomeUnknown`].
    ///
    /// On SQLite a transaction may read what an earlier one has yet to make durable. Commit before
    /// reporting success from such a read, even if nothing was written.
    pub async fn commit(self) -> Result<()> {
        let _order = self.0.order.lock().await;
        let turn = self.0.take()?;
        self.0.end();
        match turn {
            Turn::Sqlite(turn) => turn.commit().await,
            Turn::Postgres(turn) => turn.commit().await,
        }
    }

    /// Runs trusted SQL, which may be several statements.
    pub(crate) async fn script(&self, sql: &str) -> Result<()> {
        self.step(async |turn| match turn {
            Turn::Sqlite(turn) => Ok((Turn::Sqlite(turn.script(sql).await?), ())),
            Turn::Postgres(turn) => Ok((Turn::Postgres(turn.script(sql).await?), ())),
        })
        .await
    }

    /// Lends the driver's turn to `work`.
    pub(crate) async fn step<T, F>(&self, work: impl FnOnce(Turn) -> F) -> Result<T>
    where
        F: Future<Output = Result<(Turn, T)>>,
    {
        self.0.step(work).await
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl std::fmt::Debug for Transaction {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Transaction").finish_non_exhaustive()
    }
}

/// What a transaction is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A call, whose statements have a deadline.
    Call,
    /// Migrating, seeding or copying, which takes as long as it takes.
    Maintenance,
}

pub(crate) enum Turn {
    Sqlite(sqlite::Turn),
    Postgres(postgres::Turn),
}

struct Shared {
    state: Mutex<State>,
    /// Makes the statements of one handler take turns.
    order: tokio::sync::Mutex<()>,
    ended: CancellationToken,
    reader: Db,
}

enum State {
    Open(Turn),
    /// A statement has the turn. If the next one finds this, that statement was cut off.
    Lent,
    Failed(Error),
    Ended,
}

impl Shared {
    async fn step<T, F>(&self, work: impl FnOnce(Turn) -> F) -> Result<T>
    where
        F: Future<Output = Result<(Turn, T)>>,
    {
        let _order = self.order.lock().await;
        let turn = self.take()?;
        let result = self.ended.run_until_cancelled(work(turn)).await.ok_or_else(ended)?;
        let mut state = self.state.lock();
        match result {
            _ if matches!(*state, State::Ended) => Err(ended()),
            Ok((turn, output)) => {
                *state = State::Open(turn);
                Ok(output)
            }
            Err(error) => {
                *state = State::Failed(error.clone());
                Err(error)
            }
        }
    }

    fn take(&self) -> Result<Turn> {
        let mut state = self.state.lock();
        let (error, previous) = match std::mem::replace(&mut *state, State::Lent) {
            State::Open(turn) => return Ok(turn),
            State::Ended => (ended(), State::Ended),
            State::Lent => (Error::internal("the transaction was rolled back: a statement was cut off"), State::Lent),
            State::Failed(cause) if cause.kind() == ErrorKind::Unavailable => (cause.clone(), State::Failed(cause)),
            State::Failed(cause) => (
                Error::internal(format!("the handler went on after a failed statement rolled it back: {cause}")),
                State::Failed(cause),
            ),
        };
        *state = previous;
        Err(error)
    }

    fn end(&self) {
        let previous = std::mem::replace(&mut *self.state.lock(), State::Ended);
        if matches!(previous, State::Lent) {
            self.ended.cancel();
        }
    }

    async fn run(&self, sql: &str, parameters: &[Value]) -> Result<Outcome> {
        refuse_nul(parameters)?;
        self.step(async |turn| match turn {
            Turn::Sqlite(turn) => turn.run(sql, parameters).await.map(|(turn, outcome)| (Turn::Sqlite(turn), outcome)),
            // Boxed, or every SQLite statement would allocate room for it.
            Turn::Postgres(turn) => {
                Box::pin(turn.run(sql, parameters)).await.map(|(turn, outcome)| (Turn::Postgres(turn), outcome))
            }
        })
        .await
    }
}

fn ended() -> Error {
    Error::internal("a `Tx` was used after its transaction had ended")
}

impl Connection for Shared {
    fn engine(&self) -> Engine {
        self.reader.engine()
    }

    fn query<'a>(&'a self, sql: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<Rows>> {
        Box::pin(async move { Ok(self.run(sql, parameters).await?.rows) })
    }

    fn execute<'a>(&'a self, sql: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<u64>> {
        Box::pin(async move { Ok(self.run(sql, parameters).await?.count) })
    }

    fn lock<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let key = [Value::Text(key.into())];
            match self.engine() {
                Engine::Sqlite => {
                    refuse_nul(&key)?;
                    self.step(async |turn| Ok((turn, ()))).await
                }
                Engine::Postgres => {
                    self.run("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", &key).await.map(drop)
                }
            }
        })
    }

    fn describe<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Description>> {
        self.reader.connection().describe(sql)
    }
}
