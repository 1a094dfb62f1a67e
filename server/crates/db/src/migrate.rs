//! Bringing a database's tables up to the schemas of this release.

use std::collections::HashMap;

use toolrack_core::db::{Db, Engine, Schema};
use toolrack_core::{Error, ErrorKind, Result};

use crate::transaction::Purpose;
use crate::{Database, Transaction};

/// Holds, for each schema, how many of its migrations have run.
pub(crate) const RECORD: &str = "toolrack_migrations";

impl Database {
    /// Runs the migrations that the database has not had, all or none. Of several processes that
    /// start together, one runs them. With none to run, it only reads.
    pub async fn migrate(&self, schemas: &[&Schema]) -> Result<()> {
        self.prepare(schemas, None).await.map(drop)
    }

    /// Refuses a database that a newer release has migrated, and says whether it has had every
    /// migration. It only reads.
    pub async fn check_versions(&self, schemas: &[&Schema]) -> Result<bool> {
        Ok(self.behind(&self.reader(), schemas).await?.is_empty())
    }

    /// Starts a transaction with no deadline, which no other of its kind overlaps.
    pub(crate) async fn begin_maintenance(&self) -> Result<Transaction> {
        let begin = async {
            let transaction = self.begin_for(Purpose::Maintenance).await?;
            transaction.tx().lock(RECORD).await?;
            Ok(transaction)
        };
        begin.await.map_err(|error| self.explain("Cannot write to", error))
    }

    /// Runs the outstanding migrations inside `transaction`.
    pub(crate) async fn apply(&self, transaction: &Transaction, schemas: &[&Schema]) -> Result<()> {
        let tx = transaction.tx();
        for (schema, version) in self.behind(&tx, schemas).await? {
            let failed = |error| self.explain(&format!("Cannot migrate the schema `{}` in", schema.name), error);
            let create =
                "CREATE TABLE IF NOT EXISTS toolrack_migrations (name TEXT PRIMARY KEY, version BIGINT NOT NULL)";
            transaction.script(create).await.map_err(failed)?;
            for migration in &schema.migrations[version..] {
                transaction.script(migration.script(self.engine())).await.map_err(failed)?;
            }
            let record = "INSERT INTO toolrack_migrations (name, version) VALUES ($1, $2) \
                          ON CONFLICT (name) DO UPDATE SET version = excluded.version";
            tx.execute(record, (&schema.name, schema.migrations.len())).await.map_err(failed)?;
        }
        Ok(())
    }

    /// The schemas that have migrations to run, each with the number that it has had.
    pub(crate) async fn behind<'a>(&self, db: &Db, schemas: &[&'a Schema]) -> Result<Vec<(&'a Schema, usize)>> {
        let recorded = recorded(db).await.map_err(|error| self.explain("Cannot read", error))?;
        let mut behind = Vec::new();
        for schema in distinct(schemas) {
            let (version, known) = (recorded.get(&schema.name).copied().unwrap_or(0), schema.migrations.len());
            if version > known {
                return Err(Error::conflict(format!(
                    "The database {} was written by a newer release: its schema `{}` is at version {version}, \
                     and this release knows {known}. Upgrade toolrack, or restore a backup from before the upgrade.",
                    self.location(),
                    schema.name,
                )));
            }
            if version < known {
                behind.push((schema, version));
            }
        }
        Ok(behind)
    }

    /// Maintenance answers to the operator, who may read the database's own words.
    pub(crate) fn explain(&self, attempt: &str, error: Error) -> Error {
        let kind = if error.is_expected() { error.kind() } else { ErrorKind::Invalid };
        Error::new(kind, format!("{attempt} the database {}: {error}", self.location()))
    }
}

pub(crate) async fn recorded(db: &Db) -> Result<HashMap<String, usize>> {
    if !tables(db).await?.iter().any(|table| table == RECORD) {
        return Ok(HashMap::new());
    }
    Ok(db.all::<(String, usize)>("SELECT name, version FROM toolrack_migrations", ()).await?.into_iter().collect())
}

/// The tables that hold rows of their own: no views, virtual tables or tables of the engine's.
pub(crate) async fn tables(db: &Db) -> Result<Vec<String>> {
    let sql = match db.engine() {
        Engine::Sqlite => {
            "SELECT name FROM sqlite_schema AS own \
             WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*' AND NOT EXISTS ( \
                 SELECT 1 FROM sqlite_schema WHERE type = 'table' AND rootpage = 0 AND own.name IN ( \
                     name || '_config', name || '_content', name || '_data', name || '_docsize', name || '_idx')) \
             ORDER BY name"
        }
        Engine::Postgres => {
            "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
             WHERE nspname = current_schema() AND relkind IN ('r', 'p') AND NOT relispartition \
             AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e') \
             ORDER BY relname"
        }
    };
    db.all(sql, ()).await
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
