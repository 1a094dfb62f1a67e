//! Bringing a database's tables up to the schemas of this release.

use std::collections::HashMap;

use toolrack_core::db::{Db, Engine, Schema};
use toolrack_core::{Error, ErrorKind, Result};

use crate::records::{self, Grant, Layout, MIGRATIONS_TABLE, RECORDS, is_record};
use crate::statement::quoted;
use crate::tables::tables;
use crate::transaction::Purpose;
use crate::{Database, Transaction, preview};

/// How far a database has been migrated.
pub(crate) struct Status {
    pub(crate) layout: Layout,
    /// How many migrations each schema has had. Empty if the role may not read that.
    pub(crate) versions: HashMap<String, usize>,
}

/// A schema with migrations to run, and the number that it has had.
pub(crate) type Pending<'a> = (&'a Schema, usize);

impl Database {
    /// Runs the migrations that the database has not had, moves the records to where they belong
    /// and makes them private: all of that or none. Of several processes that start together, one
    /// does it. With nothing to do, it only reads.
    pub async fn migrate(&self, schemas: &[&Schema]) -> Result<()> {
        self.prepare(schemas, None).await.map(drop)
    }

    /// Refuses a database that a newer release has migrated, and says whether it has had every
    /// migration. It only reads.
    pub async fn check_versions(&self, schemas: &[&Schema]) -> Result<bool> {
        Ok(self.pending(&self.status(&self.reader()).await?, schemas)?.is_empty())
    }

    /// Whether [`Self::apply`] has nothing to do.
    pub(crate) async fn is_up_to_date(&self, schemas: &[&Schema]) -> Result<bool> {
        let db = self.reader();
        // Another replica may be moving them right now, so they are not read before the lock is held.
        if self.records_must_move().await? {
            return Ok(false);
        }
        let status = self.status(&db).await?;
        let grants = records::grants(&db, status.layout.present_schema()).await;
        Ok(self.pending(&status, schemas)?.is_empty()
            && !status.layout.needs_comment()
            && !grants.map_err(|error| self.explain("Cannot read", error))?.iter().any(Grant::is_to_revoke))
    }

    /// Starts a transaction with no deadline, which no other of its kind overlaps.
    pub(crate) async fn begin_maintenance(&self) -> Result<Transaction> {
        let begin = async {
            let transaction = self.begin_for(Purpose::Maintenance).await?;
            transaction.tx().lock(MIGRATIONS_TABLE).await?;
            Ok(transaction)
        };
        begin.await.map_err(|error| self.explain("Cannot write to", error))
    }

    /// Commits a transaction in which [`Self::apply`] gave `layout`.
    pub(crate) async fn commit_maintenance(&self, transaction: Transaction, layout: &Layout) -> Result<()> {
        transaction.commit().await?;
        self.records_schema().found_in(layout.present_schema());
        Ok(())
    }

    /// Does the work of [`Self::migrate`] inside `transaction`, and returns where things then are.
    pub(crate) async fn apply(&self, transaction: &Transaction, schemas: &[&Schema]) -> Result<Layout> {
        let tx = transaction.tx();
        let status = self.status(&tx).await?;
        let (pending, mut layout) = (self.pending(&status, schemas)?, status.layout);
        let failed = |error| self.explain("Cannot prepare", error);
        if pending.is_empty() && layout.existing.is_none() {
            return Ok(layout);
        }
        if self.engine() == Engine::Postgres {
            // The server's own refusal would name only the first privilege that is missing, and no fix.
            let problems = preview::postgres::migrations(&tx, &layout, &pending).await.map_err(failed)?.problems;
            if !problems.is_empty() {
                return Err(failed(Error::forbidden(problems.join("\n"))));
            }
        }
        place_records(transaction, &mut layout).await.map_err(failed)?;
        for (schema, version) in pending {
            let attempt = format!("Cannot migrate the schema `{}` in", schema.name);
            run(transaction, &layout, schema, version).await.map_err(|error| self.explain(&attempt, error))?;
        }
        records::make_private(transaction, &layout.records_schema).await.map_err(failed)?;
        search_first(transaction, &layout.data_schema).await.map_err(failed)?;
        Ok(layout)
    }

    pub(crate) async fn status(&self, db: &Db) -> Result<Status> {
        let mut layout = self.layout(db).await?;
        let mut found = versions(db, &layout).await;
        // Another replica may have moved the records in between.
        if found.is_err()
            && let Ok(newer) = self.layout(db).await
            && newer.present_schema() != layout.present_schema()
        {
            found = versions(db, &newer).await;
            layout = newer;
        }
        Ok(Status { layout, versions: found.map_err(|error| self.explain("Cannot read", error))? })
    }

    pub(crate) fn pending<'a>(&self, status: &Status, schemas: &[&'a Schema]) -> Result<Vec<Pending<'a>>> {
        let mut pending = Vec::new();
        for schema in distinct(schemas) {
            let (version, known) = (status.versions.get(&schema.name).copied().unwrap_or(0), schema.migrations.len());
            if version > known {
                return Err(Error::conflict(format!(
                    "The database {} was written by a newer release: its schema `{}` is at version {version}, \
                     and this release knows {known}. Upgrade toolrack, or restore a backup from before the upgrade.",
                    self.location(),
                    schema.name,
                )));
            }
            if version < known {
                pending.push((schema, version));
            }
        }
        Ok(pending)
    }

    /// Maintenance answers to the operator, who may read the database's own words.
    pub(crate) fn explain(&self, attempt: &str, error: Error) -> Error {
        let kind = if error.is_expected() { error.kind() } else { ErrorKind::Invalid };
        let cause = error
            .cause()
            .filter(|cause| *cause != error.message())
            .map(|cause| format!(" ({cause})"))
            .unwrap_or_default();
        Error::new(kind, format!("{attempt} the database {}: {}{cause}", self.location(), error.message()))
    }
}

async fn versions(db: &Db, layout: &Layout) -> Result<HashMap<String, usize>> {
    if !layout.existing.as_ref().is_some_and(|records| records.is_readable) {
        return Ok(HashMap::new());
    }
    let sql = format!("SELECT name, version FROM {}", layout.qualified(MIGRATIONS_TABLE));
    Ok(db.all::<(String, usize)>(&sql, ()).await?.into_iter().collect())
}

/// Makes the table of migrations, or moves all the records, in the schema where they belong.
async fn place_records(transaction: &Transaction, layout: &mut Layout) -> Result<()> {
    let (tx, schema) = (transaction.tx(), quoted(&layout.records_schema));
    // With IF NOT EXISTS the server would still ask for the privilege to create one.
    if tx.engine() == Engine::Postgres && tx.one("SELECT to_regnamespace($1) IS NULL", &schema).await? {
        transaction.script(&format!("CREATE SCHEMA {schema}")).await?;
    }
    if layout.existing.is_none() {
        let table = layout.qualified(MIGRATIONS_TABLE);
        transaction.script(&format!("CREATE TABLE {table} (name TEXT PRIMARY KEY, version BIGINT NOT NULL)")).await?;
    } else if let Some(from) = layout.moves_from() {
        tracing::info!(from, to = layout.records_schema, "moving the records");
        // Only here can the grants be told apart that came from this schema's default privileges.
        records::make_private(transaction, from).await?;
        // A table takes its indexes and sequences along.
        for table in tables(&tx, layout).await?.iter().filter(|table| is_record(table)) {
            transaction.script(&format!("ALTER TABLE {} SET SCHEMA {schema}", layout.qualified(table))).await?;
        }
    }
    layout.mark_placed();
    if layout.needs_comment() {
        layout.write_comment(transaction).await?;
    }
    Ok(())
}

/// Runs the migrations of `schema` from `version` on.
async fn run(transaction: &Transaction, layout: &Layout, schema: &Schema, version: usize) -> Result<()> {
    let tx = transaction.tx();
    search_first(transaction, target_schema(layout, schema)).await?;
    for migration in &schema.migrations[version..] {
        transaction.script(migration.script(tx.engine())).await?;
    }
    let sql = format!(
        "INSERT INTO {} (name, version) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = excluded.version",
        layout.qualified(MIGRATIONS_TABLE)
    );
    tx.execute(&sql, (&schema.name, schema.migrations.len())).await.map(drop)
}

/// The database's schema in which the migrations of `schema` make their tables.
pub(crate) fn target_schema<'a>(layout: &'a Layout, schema: &Schema) -> &'a str {
    if schema.name == RECORDS { &layout.records_schema } else { &layout.data_schema }
}

/// Puts `schema` first on PostgreSQL's search path, until the transaction ends.
pub(crate) async fn search_first(transaction: &Transaction, schema: &str) -> Result<()> {
    let tx = transaction.tx();
    if tx.engine() == Engine::Postgres {
        let sql = "SELECT format('SET LOCAL search_path = %s', string_agg(quote_ident(name), ', '))
                   FROM unnest($1::name || array_remove(current_schemas(false), $1::name)) AS name";
        transaction.script(&tx.one::<String>(sql, schema).await?).await?;
    }
    Ok(())
}

/// Each schema once, in its longest version, since plugins that share tables all name it.
pub fn distinct<'a>(schemas: &[&'a Schema]) -> Vec<&'a Schema> {
    let mut distinct: Vec<&Schema> = Vec::new();
    for &schema in schemas {
        match distinct.iter_mut().find(|seen| seen.name == schema.name) {
            // A library built against an older release of a shared schema knows fewer migrations.
            Some(seen) if seen.migrations.len() < schema.migrations.len() => *seen = schema,
            Some(_) => {}
            None => distinct.push(schema),
        }
    }
    distinct
}
