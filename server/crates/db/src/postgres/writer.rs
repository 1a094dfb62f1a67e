//! Writes: a connection and a transaction for each call.

use std::sync::Arc;

use tokio_postgres::error::SqlState;
use toolrack_core::db::Value;
use toolrack_core::{Error, Result};

use super::errors::Fault;
use super::link::Link;
use super::pool::{Lease, Pool};
use super::server::Server;
use crate::statement::QueryResult;
use crate::transaction::Purpose;
use crate::{Options, failure};

const CONNECTIONS: usize = 8;

/// A server that is set to confirm commits before they are on disk must not do so for ours.
const SETUP: &str =
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) struct Writer {
    pool: Arc<Pool>,
}

impl Writer {
    pub(super) fn new(server: Arc<Server>, options: Options) -> Self {
        Self { pool: Pool::new(server, options, CONNECTIONS, SETUP) }
    }

    pub(crate) async fn begin(&self, purpose: Purpose) -> Result<Turn> {
        // At a stricter level, a read after `lock` would not see what the last holder wrote.
        let sql = match purpose {
            Purpose::Call => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Purpose::Maintenance => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; \
                 SET LOCAL idle_in_transaction_session_timeout = 0"
            }
        };
        let leased = self.pool.lease(|mut lease| async move {
            let result = lease.link.begin(sql).await;
            (lease, result)
        });
        let (mut lease, result) = leased.await.map_err(|fault| fault.into_error(sql))?;
        result.map_err(|fault| fault.into_error(sql))?;
        if purpose == Purpose::Maintenance {
            lease.link.wire.deadline = None;
        }
        Ok(Turn(Some(lease)))
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }
}

/// An open transaction. Dropping it rolls it back.
pub(crate) struct Turn(Option<Lease>);

impl Turn {
    pub(crate) async fn run(mut self, sql: &str, parameters: &[Value]) -> Result<(Self, QueryResult)> {
        match self.link().run(sql, parameters).await {
            Ok(outcome) => Ok((self, outcome)),
            // After a failover this server is a standby, and a new connection may find the primary.
            Err(fault) if fault.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                self.0 = None;
                Err(failure::down(fault))
            }
            Err(fault) => Err(fault.into_error(sql)),
        }
    }

    pub(crate) async fn script(mut self, sql: &str) -> Result<Self> {
        self.link().script(sql).await.map_err(|fault| Error::internal(fault.to_string()))?;
        Ok(self)
    }

    /// No statement has failed, or there would be no turn. So `COMMIT` cannot mean a rollback.
    pub(crate) async fn commit(mut self) -> Result<()> {
        if !self.link().wire.is_ready() {
            return Err(failure::down("the connection was lost before the commit"));
        }
        self.link().end("COMMIT").await.map_err(|fault| match fault {
            Fault::Server(_) => fault.into_error("COMMIT"),
            _ => failure::unconfirmed(fault),
        })
    }

    pub(super) fn link(&mut self) -> &mut Link {
        &mut self.0.as_mut().expect("the lease is taken only as the turn ends").link
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(mut lease) = self.0.take() else { return };
        // Closing the connection rolls back too; this only saves opening another.
        if lease.link.in_transaction
            && lease.link.wire.is_idle()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                let _ = lease.link.end("ROLLBACK").await;
                lease.release();
            });
        } else {
            lease.release();
        }
    }
}
