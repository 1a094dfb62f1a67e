//! Filling a database with sample data, and emptying it first if asked.

use toolrack_core::db::{Db, Engine, Sample, Schema};
use toolrack_core::{Error, Result};

use crate::migrate::distinct;
use crate::records::{Layout, MIGRATIONS_TABLE, is_record};
use crate::statement::quoted;
use crate::tables::{has_rows, tables};
use crate::{Database, Transaction};

impl Database {
    /// Migrates, and fills the database with `sample` if it [is new](Self::is_new). Returns whether it did.
    ///
    /// It is one transaction, so a process that is killed leaves no half of a sample, and of several
    /// that race, one does the work.
    pub async fn prepare(&self, schemas: &[&Schema], sample: Option<Sample>) -> Result<bool> {
        let times_opened = self.times_opened();
        let is_filled = self.migrate_and_fill(schemas, sample).await?;
        self.note_migrated(schemas, times_opened);
        Ok(is_filled)
    }

    async fn migrate_and_fill(&self, schemas: &[&Schema], sample: Option<Sample>) -> Result<bool> {
        let sample = sample.filter(|_| schemas.iter().any(|schema| schema.sample.is_some()));
        if self.is_up_to_date(schemas).await? && (sample.is_none() || !self.is_new(schemas).await?) {
            return Ok(false);
        }

        let transaction = self.begin_maintenance().await?;
        // Asked again under the lock, and before a migration can add rows of its own.
        let sample = match sample {
            Some(sample) if self.is_new_to(&transaction.tx(), schemas).await? => Some(sample),
            _ => None,
        };
        let layout = self.apply(&transaction, schemas).await?;
        if let Some(sample) = &sample {
            self.fill(&transaction, schemas, sample).await?;
        }
        self.commit_maintenance(transaction, &layout).await.map_err(|error| self.explain("Cannot prepare", error))?;
        Ok(sample.is_some())
    }

    /// Migrates and writes sample data, all or nothing. A database that has data is refused, unless
    /// `force` is set: that empties the schemas' tables and the `toolrack_*` ones, and no others.
    pub async fn seed(&self, schemas: &[&Schema], sample: Sample, force: bool) -> Result<()> {
        let transaction = self.begin_maintenance().await?;
        if !force && let Some(table) = self.table_with_data(&transaction.tx(), schemas).await? {
            return Err(Error::conflict(format!(
                "The database {} already has data, in the table `{table}`. To erase it and start over, \
                 run `toolrack seed` with the database's name and --force.",
                self.location()
            )));
        }
        let layout = self.apply(&transaction, schemas).await?;
        if force {
            empty(&transaction, &layout, schemas).await.map_err(|error| self.explain("Cannot empty", error))?;
        }
        self.fill(&transaction, schemas, &sample).await?;
        self.commit_maintenance(transaction, &layout).await.map_err(|error| self.explain("Cannot seed", error))
    }

    /// Whether no table has a row, be it a schema's or not. Derived tables and the table of
    /// migrations do not count.
    pub async fn is_empty(&self, schemas: &[&Schema]) -> Result<bool> {
        Ok(self.table_with_data(&self.reader(), schemas).await?.is_none())
    }

    /// Whether it is empty and has never had a schema that has sample data. One whose rows were
    /// deleted is not new: its owner is about to load real ones.
    pub async fn is_new(&self, schemas: &[&Schema]) -> Result<bool> {
        self.is_new_to(&self.reader(), schemas).await
    }

    async fn is_new_to(&self, db: &Db, schemas: &[&Schema]) -> Result<bool> {
        let versions = self.status(db).await?.versions;
        let is_known = schemas.iter().any(|schema| schema.sample.is_some() && versions.contains_key(&schema.name));
        Ok(!is_known && self.table_with_data(db, schemas).await?.is_none())
    }

    pub(crate) async fn table_with_data(&self, db: &Db, schemas: &[&Schema]) -> Result<Option<String>> {
        let layout = self.layout(db).await?;
        let search = async {
            for table in tables(db, &layout).await? {
                if table != MIGRATIONS_TABLE && !is_derived(schemas, &table) && has_rows(db, &layout, &table).await? {
                    return Ok(Some(table));
                }
            }
            Ok(None)
        };
        search.await.map_err(|error| self.explain("Cannot read", error))
    }

    async fn fill(&self, transaction: &Transaction, schemas: &[&Schema], sample: &Sample) -> Result<()> {
        for schema in distinct(schemas) {
            let Some(fill) = &schema.sample else { continue };
            let work = async {
                fill(transaction.tx(), sample.clone()).await?;
                #[cfg(feature = "postgres")]
                if self.engine() == Engine::Postgres {
                    for table in &schema.tables {
                        crate::postgres::advance_sequences(&transaction.tx(), table, 0).await?;
                        // Statistics of a few rows would only mislead the planner once there are more.
                        if sample.size.is_some() {
                            transaction.script(&format!("ANALYZE {}", quoted(table))).await?;
                        }
                    }
                }
                Ok(())
            };
            let attempt = format!("Cannot write the sample data of `{}` to", schema.name);
            work.await.map_err(|error| self.explain(&attempt, error))?;
        }
        Ok(())
    }
}

pub(crate) fn is_derived(schemas: &[&Schema], table: &str) -> bool {
    schemas.iter().any(|schema| schema.derived_tables.iter().any(|derived| derived == table))
}

/// Deletes the rows of the schemas' tables and of the records.
async fn empty(transaction: &Transaction, layout: &Layout, schemas: &[&Schema]) -> Result<()> {
    let tx = transaction.tx();
    let present = tables(&tx, layout).await?;
    let mut to_empty: Vec<&String> = distinct(schemas).into_iter().flat_map(|schema| &schema.tables).collect();
    to_empty.reverse();
    // Last, since a trigger on one of the others may write to them.
    to_empty.extend(
        present.iter().filter(|table| is_record(table) && *table != MIGRATIONS_TABLE && !is_derived(schemas, table)),
    );

    match tx.engine() {
        // Derived tables are left to the triggers that keep them in step with any other DELETE.
        Engine::Sqlite => {
            transaction.script("PRAGMA defer_foreign_keys = ON").await?;
            let counted = tx.has_table("sqlite_sequence").await?;
            for table in to_empty {
                transaction.script(&format!("DELETE FROM {}", quoted(table))).await?;
                if counted {
                    tx.execute("DELETE FROM sqlite_sequence WHERE name = $1", table).await?;
                }
            }
        }
        // TRUNCATE fires no row triggers, so here the derived tables go too.
        Engine::Postgres if !to_empty.is_empty() => {
            to_empty.extend(present.iter().filter(|table| is_derived(schemas, table)));
            let names: Vec<_> = to_empty.into_iter().map(|table| layout.qualified(table)).collect();
            transaction.script(&format!("TRUNCATE {} RESTART IDENTITY", names.join(", "))).await?;
        }
        Engine::Postgres => {}
    }
    Ok(())
}
