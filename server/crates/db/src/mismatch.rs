//! Whether a database that toolrack has not migrated has the tables that its schemas describe.

use rusqlite::Connection;
use toolrack_core::Result;
use toolrack_core::db::Schema;

use crate::Database;
use crate::migrate::{Status, distinct};
use crate::records::MIGRATIONS_TABLE;
use crate::tables::{columns, tables};

/// A table or column that a schema's first migration makes, and that a database does not have.
#[derive(Debug, PartialEq, Eq)]
pub struct Missing {
    /// The schema's name.
    pub schema: String,
    /// The table.
    pub table: String,
    /// The column, or `None` if the whole table is missing.
    pub column: Option<String>,
}

impl Database {
    /// What is missing of the schemas that it has had no migration of. It only reads.
    ///
    /// Only first migrations count: a file that another program made has had none of the later ones.
    pub async fn missing(&self, schemas: &[&Schema]) -> Result<Vec<Missing>> {
        let db = self.reader();
        let Status { layout, versions } = self.status(&db).await?;
        let mut missing = Vec::new();
        for schema in distinct(schemas).into_iter().filter(|schema| !versions.contains_key(&schema.name)) {
            // A script that cannot run on its own tells nothing of its tables.
            for (table, wanted) in first_tables(schema).unwrap_or_default() {
                let found = columns(&db, Some(layout.present_schema()), &table)
                    .await
                    .map_err(|error| self.explain("Cannot read", error))?;
                let column = wanted.into_iter().find(|name| !found.iter().any(|it| it.eq_ignore_ascii_case(name)));
                if column.is_some() {
                    missing.push(Missing {
                        schema: schema.name.clone(),
                        table,
                        column: column.filter(|_| !found.is_empty()),
                    });
                }
            }
        }
        Ok(missing)
    }

    /// Whether it has tables, but neither one of the schemas' nor the table of migrations.
    pub async fn has_only_other_tables(&self, schemas: &[&Schema]) -> Result<bool> {
        let db = self.reader();
        let present =
            tables(&db, &self.layout(&db).await?).await.map_err(|error| self.explain("Cannot read", error))?;
        let is_ours =
            |table: &String| table == MIGRATIONS_TABLE || schemas.iter().any(|schema| schema.tables.contains(table));
        Ok(!present.is_empty() && !present.iter().any(is_ours))
    }
}

/// The tables of a schema's first migration, with their columns, found by running it in memory.
fn first_tables(schema: &Schema) -> rusqlite::Result<Vec<(String, Vec<String>)>> {
    let memory = Connection::open_in_memory()?;
    memory.execute_batch(schema.migrations.first().map_or("", |migration| &migration.sqlite))?;
    let mut columns = memory.prepare("SELECT name FROM pragma_table_info($1)")?;
    let mut made = Vec::new();
    for table in &schema.tables {
        let names: Vec<String> = columns.query_map([table], |row| row.get(0))?.collect::<Result<_, _>>()?;
        if !names.is_empty() {
            made.push((table.clone(), names));
        }
    }
    Ok(made)
}
