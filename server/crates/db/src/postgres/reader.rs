//! Reads: one round trip each, on connections whose transactions are read-only.

use std::sync::Arc;

use toolrack_core::db::{Description, Value};
use toolrack_core::{Error, Result};

use super::errors::Fault;
use super::pool::{Lease, Pool};
use super::server::Server;
use crate::Options;
use crate::statement::{QueryResult, refuse_nul};

const CONNECTIONS: usize = 10;

const READ_ONLY: &str = "default_transaction_read_only";

pub(crate) struct Reader {
    pool: Arc<Pool>,
}

impl Reader {
    pub(super) async fn open(server: Arc<Server>, options: Options) -> Result<Self> {
        let pool = Pool::new(server.clone(), options, CONNECTIONS, &format!("SET {READ_ONLY} = on"));
        let first = pool.lease(async |lease| (lease, Ok(()))).await;
        let (lease, _) = first.map_err(|fault| server.cannot_connect(&fault))?;
        if lease.link.wire.setting(READ_ONLY).is_none() {
            return Err(Error::invalid(format!(
                "The database {} does not report its settings. Use PostgreSQL 14 or later, and connect to it \
                 directly or through a pooler in session mode.",
                server.location
            )));
        }
        lease.release();
        Ok(Self { pool })
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    pub(crate) async fn run(&self, sql: &str, parameters: &[Value]) -> Result<QueryResult> {
        refuse_nul(parameters)?;
        let leased = self.pool.lease(|mut lease| async move {
            let result = lease.link.run(sql, parameters).await;
            (lease, result)
        });
        finish(leased.await).map_err(|fault| fault.into_error(sql))
    }

    pub(crate) async fn describe(&self, sql: &str) -> Result<Description> {
        let leased = self.pool.lease(|mut lease| async move {
            let result = lease.link.describe(sql).await;
            (lease, result)
        });
        finish(leased.await).map_err(|fault| match fault {
            Fault::Server(error) => Error::invalid(error.message()),
            fault => fault.into_error(sql),
        })
    }
}

fn finish<T>(leased: Result<(Lease, Result<T, Fault>), Fault>) -> Result<T, Fault> {
    let (lease, result) = leased?;
    // A statement cannot write, but with `set_config` it could let the next one. The server
    // reports that unasked.
    if lease.link.wire.setting(READ_ONLY) == Some("on") {
        lease.release();
    }
    result
}
