//! Reads: one round trip each, in a read-only transaction of its own.

use std::sync::Arc;

use toolrack_core::db::{Description, Value};
use toolrack_core::{Error, Result};

use super::errors::DriverError;
use super::pool::Pool;
use super::server::Server;
use crate::Options;
use crate::statement::{QueryResult, refuse_nul};

pub(crate) struct Reader {
    pool: Arc<Pool>,
}

impl Reader {
    pub(super) async fn open(server: Arc<Server>, options: Options) -> Result<Self> {
        let pool = Pool::for_reads(server, options);
        pool.open().await?;
        Ok(Self { pool })
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    pub(crate) async fn run(&self, sql: &str, parameters: &[Value]) -> Result<QueryResult> {
        refuse_nul(parameters)?;
        let run = async {
            let mut lease = self.pool.lease().await?;
            let result = lease.run(sql, parameters).await;
            if lease.recovers_from(&result).await? { lease.run(sql, parameters).await } else { result }
        };
        run.await.map_err(|error| error.into_error(sql))
    }

    pub(crate) async fn describe(&self, sql: &str) -> Result<Description> {
        let describe = async {
            let mut lease = self.pool.lease().await?;
            let result = lease.describe(sql).await;
            if lease.recovers_from(&result).await? { lease.describe(sql).await } else { result }
        };
        describe.await.map_err(|error| match error {
            DriverError::Server(error) => Error::invalid(error.message),
            error => error.into_error(sql),
        })
    }
}
