//! What a database says of its own tables. It takes the same few statements however many there are.

mod postgres;
mod sqlite;

use toolrack_core::db::Engine;
use toolrack_core::prelude::*;

use crate::column::Column;

/// A table or view, as it is in the database.
#[derive(Default)]
pub(crate) struct StoredTable {
    /// The name with its schema, unless a statement would find it without.
    pub(crate) name: String,
    /// The name with its schema.
    pub(crate) full_name: String,
    /// The name as a statement spells it.
    pub(crate) sql: String,
    pub(crate) comment: Option<String>,
    /// False for a view, and for a virtual or foreign table.
    pub(crate) is_table: bool,
    /// Whether it is a part of something else: a partition, or a table of an extension's.
    pub(crate) is_internal: bool,
    /// Whether it is one of the `toolrack_*` tables, or is known to be a view of one.
    pub(crate) holds_records: bool,
    /// Whether it has PostgreSQL's row security, or is a view of a table that has.
    pub(crate) has_row_security: bool,
    /// Whether its definition says `ON CONFLICT`, by which SQLite may replace a row.
    pub(crate) has_conflict_clause: bool,
    pub(crate) foreign_keys: Vec<ForeignKey>,

    /// Why the columns could not be read. This and the fields below are set only for a wanted table.
    pub(crate) failure: Option<String>,
    pub(crate) columns: Vec<Column>,
    pub(crate) primary_key: Vec<String>,
    /// The columns, in quotes, by which the database finds a row that was just written.
    pub(crate) row_id: Vec<String>,
    pub(crate) indexes: Vec<Index>,
    /// The name and columns of each constraint, for errors that give only the name.
    pub(crate) constraints: Vec<(String, Vec<String>)>,
}

pub(crate) struct ForeignKey {
    pub(crate) columns: Vec<String>,
    /// The parent's position in the catalogue.
    pub(crate) parent: usize,
    pub(crate) references: Vec<String>,
    /// Whether deleting a parent changes its children.
    pub(crate) cascades_delete: bool,
    pub(crate) cascades_update: bool,
    /// Whether the parent is only one partition of the table that the key refers to.
    pub(crate) is_partial: bool,
}

/// An index that covers every row.
#[derive(Default)]
pub(crate) struct Index {
    /// An expression has an empty name.
    pub(crate) columns: Vec<String>,
    /// The collation of each column, for a unique index in SQLite.
    pub(crate) collations: Vec<String>,
}

/// Every table and view, with the details of those that are wanted.
pub(crate) async fn read(db: &Db, is_wanted: impl Fn(&StoredTable) -> bool) -> Result<Vec<StoredTable>> {
    match db.engine() {
        Engine::Sqlite => sqlite::read(db, is_wanted).await,
        Engine::Postgres => postgres::read(db, is_wanted).await,
    }
}

pub(crate) fn is_record(table: &str) -> bool {
    table.to_ascii_lowercase().starts_with("toolrack_")
}

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
