//! Writes: a connection and a transaction for each call.

use std::sync::Arc;

use toolrack_core::db::Value;
use toolrack_core::{Error, Result};

use super::connection::Connection;
use super::errors::DriverError;
use super::pool::{Lease, Pool};
use super::server::Server;
use crate::statement::QueryResult;
use crate::transaction::Purpose;
use crate::{Options, failure};

pub(crate) struct Writer {
    pool: Arc<Pool>,
}

impl Writer {
    pub(super) fn new(server: Arc<Server>, options: Options) -> Self {
        Self { pool: Pool::for_writes(server, options) }
    }

    pub(crate) async fn begin(&self, purpose: Purpose) -> Result<Transaction> {
        let begin = async {
            let mut lease = self.pool.lease().await?;
            let result = lease.begin_write(&self.pool.setup, purpose).await;
            match lease.recovers_from(&result).await? {
                true => lease.begin_write(&self.pool.setup, purpose).await?,
                false => result?,
            }
            Ok(Transaction(Some(lease)))
        };
        begin.await.map_err(|error: DriverError| error.into_error("BEGIN"))
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }
}

/// An open transaction. Dropping it rolls it back.
pub(crate) struct Transaction(Option<Lease>);

impl Transaction {
    pub(crate) async fn run(mut self, sql: &str, parameters: &[Value]) -> Result<(Self, QueryResult)> {
        match self.connection().run(sql, parameters).await {
            Ok(result) => Ok((self, result)),
            // After a failover this server is a read-only standby, and a new connection may find the primary.
            Err(error) if error.code() == Some("25006") => {
                self.connection().roll_back().await;
                self.connection().discard();
                Err(failure::down(error))
            }
            Err(error) => Err(error.into_error(sql)),
        }
    }

    pub(crate) async fn script(mut self, sql: &str) -> Result<Self> {
        self.connection().script(sql).await.map_err(|error| Error::internal(error.to_string()))?;
        Ok(self)
    }

    /// A statement that fails consumes the transaction, so here `COMMIT` cannot mean a rollback.
    pub(crate) async fn commit(mut self) -> Result<()> {
        let connection = self.connection();
        if connection.socket.is_closed() {
            connection.discard();
            return Err(failure::down("the connection was lost before the commit"));
        }
        connection.commit().await.map_err(|error| match error {
            DriverError::Server(_) => error.into_error("COMMIT"),
            _ => failure::unconfirmed(error),
        })
    }

    pub(super) fn connection(&mut self) -> &mut Connection {
        self.0.as_mut().expect("the lease is taken only when the transaction is dropped")
    }
}

impl Drop for Transaction {
    /// Closing the connection would roll back too; this saves opening another.
    fn drop(&mut self) {
        if let Some(mut lease) = self.0.take().filter(|lease| lease.is_in_transaction())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { lease.roll_back().await });
        }
    }
}
