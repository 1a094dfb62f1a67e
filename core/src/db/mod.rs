//! The database handles that plugins use, the same on SQLite and PostgreSQL.
//!
//! Placeholders are `$1`, `$2` and so on. Parameters are `()`, one value, or a tuple with as many
//! values as the highest placeholder says. A list is spread like a tuple, so write a lone list or
//! blob as `(ids,)`.
//!
//! | In Rust | In the database |
//! |---|---|
//! | `bool`, integers, floats, `String`, an enum without fields | The same; `None` is `NULL` |
//! | `Decimal` | `numeric`, with its scale |
//! | chrono's dates and times, `Uuid` | The type of that name, or text. No zone means UTC. |
//! | `Vec<u8>` | A blob |
//! | Any other `Vec`, slice or set | An array on PostgreSQL, and JSON text on SQLite |
//! | A struct, a map, a `serde_json::Value` | `json` or `jsonb`, and JSON text on SQLite |
//!
//! A row is read into a struct by column name, into a tuple by position, or into one value from
//! its first column.
//!
//! ```
//! # use toolrack_core::prelude::*;
//! #[derive(Deserialize)]
//! struct Task {
//!     id: i64,
//!     title: String,
//! }
//!
//! async fn rename(tx: Tx, id: i64, title: &str) -> Result<Option<Task>> {
//!     tx.execute("UPDATE tasks SET title = $2 WHERE id = $1", (id, title)).await?;
//!     tx.optional("SELECT id, title FROM tasks WHERE id = $1", id).await
//! }
//! ```

mod bind;
mod cell;
pub(crate) mod connection;
mod json;
mod row;
mod schema;
pub mod statement;
mod value;

use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use cell::timestamp;
pub use connection::{Access, Column, Description, Engine};
pub use json::{JsonType, is_decimal};
pub use row::Rows;
pub use schema::{Sample, Schema};
pub use value::{Value, ValueType};

use crate::server::{Connection, DbExt};
use crate::{Error, Result};

/// A handle that reads. The database itself refuses a write through it.
///
/// In a mutation that also takes a [`Tx`], it reads inside that transaction.
#[derive(Clone)]
pub struct Db(pub(crate) Arc<dyn Connection>);

impl Db {
    /// Which database this is.
    pub fn engine(&self) -> Engine {
        self.0.engine()
    }

    /// The SQL that follows a column to test whether its value is in a list parameter, which each
    /// engine spells in its own way.
    ///
    /// ```
    /// # use toolrack_core::prelude::*;
    /// async fn titles(db: Db, ids: Vec<i64>) -> Result<Vec<String>> {
    ///     db.all(&format!("SELECT title FROM tasks WHERE id {}", db.in_list("$1")), (ids,)).await
    /// }
    /// ```
    pub fn in_list(&self, placeholder: &str) -> String {
        match self.engine() {
            Engine::Sqlite => format!("IN (SELECT value FROM json_each({placeholder}))"),
            Engine::Postgres => format!("= ANY({placeholder})"),
        }
    }

    /// Every row of a statement.
    pub async fn all<T: DeserializeOwned>(&self, sql: &str, parameters: impl Serialize) -> Result<Vec<T>> {
        self.rows(sql, &bind::parameters(parameters)?).await?.deserialize().collect()
    }

    /// The first row of a statement, if it has one.
    pub async fn optional<T: DeserializeOwned>(&self, sql: &str, parameters: impl Serialize) -> Result<Option<T>> {
        self.rows(sql, &bind::parameters(parameters)?).await?.deserialize().next().transpose()
    }

    /// The first row of a statement that always has one, such as a count. No row is an internal error.
    pub async fn one<T: DeserializeOwned>(&self, sql: &str, parameters: impl Serialize) -> Result<T> {
        let row = self.optional(sql, parameters).await?;
        row.ok_or_else(|| Error::internal(format!("no row from `{sql}`")))
    }

    /// The untyped rows of a statement whose shape is known only at run time.
    pub async fn rows(&self, sql: &str, parameters: &[Value]) -> Result<Rows> {
        self.0.query(sql, parameters).await
    }

    /// Prepares a statement without running it, and reports what it would do.
    pub async fn describe(&self, sql: &str) -> Result<Description> {
        self.0.describe(sql).await
    }

    /// Whether a table exists. A read-only database is never migrated, so it may lack one.
    pub async fn has_table(&self, name: &str) -> Result<bool> {
        let sql = match self.engine() {
            Engine::Sqlite => "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = $1)",
            Engine::Postgres => "SELECT to_regclass(quote_ident($1)) IS NOT NULL",
        };
        self.one(sql, name).await
    }
}

/// A mutation's transaction. It has every method of [`Db`], and those may write too, with `RETURNING`.
///
/// The pipeline commits it when the handler returns `Ok`, and rolls it back otherwise.
#[derive(Clone)]
pub struct Tx(pub(crate) Db);

impl Tx {
    /// Runs a statement and returns how many rows it changed.
    pub async fn execute(&self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        self.connection().execute(sql, &bind::parameters(parameters)?).await
    }

    /// Waits until no other transaction holds `key`, and holds it to the end of this one.
    ///
    /// Take it before a check that a write depends on. SQLite has one writer at a time, so there
    /// it does nothing; on PostgreSQL it is an advisory lock, which holds across replicas.
    pub async fn lock(&self, key: &str) -> Result<()> {
        self.connection().lock(key).await
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.0
    }
}
