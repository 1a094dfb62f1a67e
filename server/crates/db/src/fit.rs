//! Whether a database that toolrack has not migrated is the one that its schemas describe.

use rusqlite::Connection;
use toolrack_core::db::Schema;
use toolrack_core::{ErrorKind, Result};

use crate::Database;
use crate::migrate::{RECORD, distinct, recorded, tables};
use crate::statement::quoted;

/// Something that a schema's first migration makes, and that a database does not have.
#[derive(Debug, PartialEq, Eq)]
pub struct Lack {
    /// The schema's name.
    pub schema: String,
    /// The table.
    pub table: String,
    /// A column that the table lacks, or `None` if there is no such table.
    pub column: Option<String>,
}

impl Database {
    /// What it lacks of the schemas that it has no record of. It only reads.
    ///
    /// Only first migrations count: a file that another program made has had none of the later ones.
    pub async fn lacks(&self, schemas: &[&Schema]) -> Result<Vec<Lack>> {
        let db = self.reader();
        let failed = |error| self.explain("Cannot read", error);
        let recorded = recorded(&db).await.map_err(failed)?;
        let mut lacks = Vec::new();
        for schema in distinct(schemas).into_iter().filter(|schema| !recorded.contains_key(&schema.name)) {
            // A script that cannot run on its own tells nothing of its tables.
            for (table, wanted) in first_tables(schema).unwrap_or_default() {
                let lack = |column| Lack { schema: schema.name.clone(), table: table.clone(), column };
                // Unlike a look in the catalogue, this finds a view too.
                match db.describe(&format!("SELECT * FROM {}", quoted(&table))).await {
                    Ok(found) => {
                        let has = |name: &str| found.columns.iter().any(|it| it.name.eq_ignore_ascii_case(name));
                        lacks.extend(wanted.into_iter().find(|name| !has(name)).map(|name| lack(Some(name))));
                    }
                    Err(_) if db.has_table(&table).await.map_err(failed)? => {}
                    Err(error) if error.kind() == ErrorKind::Invalid => lacks.push(lack(None)),
                    Err(error) => return Err(failed(error)),
                }
            }
        }
        Ok(lacks)
    }

    /// Whether it has tables, but neither one of the schemas' nor a record of migrations.
    pub async fn is_foreign(&self, schemas: &[&Schema]) -> Result<bool> {
        let present = tables(&self.reader()).await.map_err(|error| self.explain("Cannot read", error))?;
        let is_ours = |table: &String| table == RECORD || schemas.iter().any(|schema| schema.tables.contains(table));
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
