//! What a start would add to or change in a database, and what would stop it. Nothing here writes.

pub(crate) mod postgres;
mod script;
mod sqlite;

use std::path::Path;

use serde::Serialize;
use toolrack_core::Result;
use toolrack_core::db::Schema;

use crate::{Database, Location};

/// What `toolrack check` says of one database.
#[derive(Debug, Default, Serialize)]
pub struct Preview {
    /// What the next start would do, in order.
    pub changes: Vec<Change>,
    /// What the operator should know, though it stops nothing.
    pub warnings: Vec<String>,
    /// What would make the start or a call fail, each with its fix.
    #[serde(skip)]
    pub problems: Vec<String>,
}

/// One thing that a start would do.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// A verb and a kind of object, such as `create table`.
    pub action: String,
    /// What it is done to.
    pub object: String,
}

impl Preview {
    /// For a SQLite file that the start would create.
    pub fn of_new_file(path: &Path, schemas: &[&Schema]) -> Result<Self> {
        sqlite::new_file(path, schemas)
    }

    /// Adds a change, unless it is there already.
    pub fn change(&mut self, action: impl Into<String>, object: impl Into<String>) {
        let change = Change { action: action.into(), object: object.into() };
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }
}

impl Database {
    /// What a start with these schemas would do. One that is not `writable` changes nothing.
    pub async fn preview(&self, schemas: &[&Schema], writable: bool) -> Result<Preview> {
        let db = self.reader();
        let status = self.status(&db).await?;
        let pending = self.pending(&status, schemas)?;
        let preview = match self.location() {
            Location::Sqlite(path) if writable => sqlite::existing_file(&db, path, &pending).await,
            Location::Sqlite(_) => Ok(Preview::default()),
            Location::Postgres(_) => postgres::start(&db, &status.layout, schemas, writable.then_some(&pending)).await,
        };
        preview.map_err(|error| self.explain("Cannot read", error))
    }
}
