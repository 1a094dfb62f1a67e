//! Statements with optional filters.

use serde::de::DeserializeOwned;
use toolrack_core::db::{Rows, Value};
use toolrack_core::prelude::*;

/// A `SELECT` that has only the conditions whose values are given.
///
/// One statement with `$1 IS NULL OR …` for each filter would keep the database from its indexes.
#[must_use]
pub struct Select {
    sql: String,
    parameters: Vec<Value>,
}

impl Select {
    /// Starts from a statement that has no `WHERE`.
    pub fn new(start: &str) -> Self {
        let mut sql = String::with_capacity(start.len() + 256);
        sql.push_str(start);
        Self { sql, parameters: Vec::new() }
    }

    /// Adds a condition if there is a value for its `?`. A later one can name the first value as `$1`.
    pub fn filter(mut self, condition: &str, value: Option<impl Serialize>) -> Result<Self> {
        let Some(value) = value else { return Ok(self) };
        let joint = if self.parameters.is_empty() { " WHERE " } else { " AND " };
        let (before, after) = condition.split_once('?').ok_or_else(|| Error::internal("a condition needs a `?`"))?;
        self.parameters.push(serde_json::to_value(value)?.try_into()?);
        self.sql.extend([joint, before, "$", itoa::Buffer::new().format(self.parameters.len()), after]);
        Ok(self)
    }

    /// The row, if there is one.
    pub async fn optional<T: DeserializeOwned>(self, db: &Db) -> Result<Option<T>> {
        db.rows(&self.sql, &self.parameters).await?.deserialize().next().transpose()
    }

    /// The first `limit` rows in an order.
    pub async fn rows(mut self, db: &Db, order: &str, limit: u32) -> Result<Rows> {
        self.parameters.push(Value::Integer(limit.into()));
        self.sql.extend([" ORDER BY ", order, " LIMIT $", itoa::Buffer::new().format(self.parameters.len())]);
        db.rows(&self.sql, &self.parameters).await
    }

    /// The first `limit` rows in an order, and whether there are more.
    pub async fn page<T: DeserializeOwned>(self, db: &Db, order: &str, limit: u32) -> Result<Page<T>> {
        let rows = self.rows(db, order, limit + 1).await?;
        Ok(Page::of(rows.deserialize().collect::<Result<_>>()?, limit as usize))
    }
}
