//! The records: the `toolrack_*` tables, which toolrack adds to a database for its own use.

mod layout;
mod privacy;
mod qualify;

use toolrack_core::Result;

pub(crate) use layout::Layout;
pub(crate) use privacy::{Grant, default_grantees, grants, make_private};
pub(crate) use qualify::{QualifiedReader, RecordsSchema};

use crate::Database;

/// The name of the [`Schema`](toolrack_core::db::Schema) whose migrations make the records.
pub const RECORDS: &str = "toolrack";

/// Holds, for each schema, how many of its migrations have run.
pub(crate) const MIGRATIONS_TABLE: &str = "toolrack_migrations";

pub(crate) fn is_record(table: &str) -> bool {
    table.starts_with("toolrack_")
}

impl Database {
    /// Names the PostgreSQL schema in which the records belong. The next migration moves them there,
    /// and until then they are read where they are.
    pub fn set_records_schema(&self, schema: Option<&str>) {
        self.records_schema().configure(schema);
    }

    /// Whether there are records, and the role may read them.
    pub async fn has_readable_records(&self) -> Result<bool> {
        Ok(self.layout(&self.reader()).await?.existing.is_some_and(|records| records.is_readable))
    }

    /// Whether the records are in another schema than the one in which they belong.
    pub async fn records_must_move(&self) -> Result<bool> {
        Ok(self.layout(&self.reader()).await?.moves_from().is_some())
    }
}
