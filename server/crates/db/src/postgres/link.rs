//! One connection, and running a statement on it.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures_util::TryStreamExt;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Statement};
use toolrack_core::db::{Rows, Value};

use super::errors::Fault;
use super::prepare::Kind;
use super::values::{Parameter, cell, type_to_hold};
use super::wire::Wire;
use crate::statement::{CACHED_STATEMENTS, Cells, QueryResult, check_count};

pub(super) struct Link {
    pub(super) client: Client,
    pub(super) wire: Wire,
    pub(super) in_transaction: bool,
    statements: HashMap<Box<str>, (Statement, Arc<[String]>)>,
}

impl Link {
    pub(super) fn new(client: Client, wire: Wire) -> Self {
        Self { client, wire, in_transaction: false, statements: HashMap::new() }
    }

    /// Runs a plugin's statement: in one round trip, once this connection has seen it.
    pub(super) async fn run(&mut self, sql: &str, parameters: &[Value]) -> Result<QueryResult, Fault> {
        let (mut statement, columns) = match self.statements.get(sql) {
            Some(known) => known.clone(),
            None => Box::pin(self.learn(sql)).await?,
        };
        check_count(parameters, statement.params().len(), sql)?;

        // Compared with a column that cannot hold it, a number should match nothing, as on SQLite.
        let wanted =
            || statement.params().iter().zip(parameters).map(|(inferred, value)| type_to_hold(inferred, value));
        if wanted().ne(statement.params()) {
            let types: Vec<Type> = wanted().cloned().collect();
            statement = Box::pin(self.wire.drive(self.client.prepare_typed(sql, &types))).await?;
        }

        let request = async {
            let mut rows = pin!(self.client.query_raw(&statement, parameters.iter().map(Parameter)).await?);
            let mut cells = Cells::default();
            while let Some(row) = rows.try_next().await? {
                for index in 0..row.len() {
                    cells.push(cell(&row, index)?)?;
                }
            }
            let count = rows.rows_affected().unwrap_or(0);
            Ok::<_, Fault>(QueryResult { rows: Rows { columns, values: cells.values }, count })
        };
        self.wire.drive(request).await
    }

    async fn learn(&mut self, sql: &str) -> Result<(Statement, Arc<[String]>), Fault> {
        Kind::of(sql).map_err(|reason| toolrack_core::Error::internal(format!("{reason} in `{sql}`")))?;
        if self.statements.len() >= CACHED_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.prepare(sql).await?;
        let columns: Arc<[String]> = statement.columns().iter().map(|column| column.name().into()).collect();
        self.statements.insert(sql.into(), (statement.clone(), columns.clone()));
        Ok((statement, columns))
    }

    /// Runs trusted SQL, which may be several statements.
    pub(super) async fn script(&mut self, sql: &str) -> Result<(), Fault> {
        self.wire.drive(self.client.batch_execute(sql)).await
    }

    pub(super) async fn begin(&mut self, sql: &str) -> Result<(), Fault> {
        self.in_transaction = true;
        self.script(sql).await
    }

    /// Runs `COMMIT` or `ROLLBACK`.
    pub(super) async fn end(&mut self, sql: &str) -> Result<(), Fault> {
        self.script(sql).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(super) async fn close(self) {
        drop(self.client);
        self.wire.close().await;
    }
}
