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

    /// Adds a condition that ends with a value, such as `status =`, if there is a value.
    pub fn filter(self, condition: &str, value: Option<impl Serialize>) -> Result<Self> {
        self.filter_around(condition, value, "")
    }

    /// Likewise, with more of the condition after the value. Either part can name the first value as `$1`.
    pub fn filter_around(mut self, before: &str, value: Option<impl Serialize>, after: &str) -> Result<Self> {
        let Some(value) = value else { return Ok(self) };
        let keyword = if self.parameters.is_empty() { " WHERE " } else { " AND " };
        self.parameters.push(Value::of(&value)?);
        self.sql.extend([keyword, before, " $", itoa::Buffer::new().format(self.parameters.len()), after]);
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
