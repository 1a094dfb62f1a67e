//! Opens a configured database: whether it may be created, filled with sample data, or written at all.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tempfile::TempDir;
use toolrack_config::{self as config, DatabaseUrl};
use toolrack_core::db::{Engine, Sample, Schema};
use toolrack_core::{Error, Result};
use toolrack_db::{Database, Lack, Location, Options};

pub(crate) type Stores = IndexMap<String, Arc<Store>>;

/// An open database, with the schemas that live in it.
pub(crate) struct Store {
    pub(crate) name: String,
    pub(crate) database: Database,
    pub(crate) schemas: Vec<Schema>,
    /// Set by [`Opening::inspect`] if the tables are yet to be made and nothing can stand in for them.
    pub(crate) awaits_tables: bool,
    statement_timeout: Duration,
    /// Holds the stand-in that [`Opening::inspect`] makes.
    _folder: Option<TempDir>,
}

/// How one database is wanted.
pub(crate) struct Opening<'a> {
    pub(crate) name: &'a str,
    pub(crate) config: &'a config::Database,
    pub(crate) schemas: Vec<&'a Schema>,
    /// Those of the apps that are served.
    pub(crate) served_schemas: Vec<&'a Schema>,
    pub(crate) writable: bool,
    pub(crate) statement_timeout: Duration,
}

/// Where a configured database is.
pub fn location(url: &DatabaseUrl) -> Location {
    match url {
        DatabaseUrl::Sqlite(path) => Location::Sqlite(path.clone()),
        DatabaseUrl::Postgres(url) => Location::Postgres(url.clone()),
    }
}

impl Opening<'_> {
    /// Opens it to serve. The connections of `previous` are kept if they suit.
    pub(crate) async fn open(self, previous: Option<&Store>) -> Result<Store> {
        let location = location(&self.config.url);
        let kept = previous.filter(|previous| {
            let database = &previous.database;
            (database.location(), database.is_writable(), previous.statement_timeout)
                == (&location, self.writable, self.statement_timeout)
        });
        let database = match kept {
            Some(kept) => kept.database.clone(),
            None if self.writable => self.connect_writable(&location).await?,
            None => self.connect_read_only(&location).await?,
        };
        self.vet(&database, self.writable).await?;
        if self.writable {
            database.prepare(&self.schemas, self.may_fill().then(Sample::default)).await?;
        } else {
            database.check_versions(&self.schemas).await?;
        }
        Ok(self.into_store(database, None))
    }

    /// Opens it without creating or changing anything. One that `open` would create and fill is
    /// stood in for by empty tables, against which statements can still be checked.
    pub(crate) async fn inspect(self) -> Result<Store> {
        let location = location(&self.config.url);
        if !(self.may_fill() && is_missing(&location)) {
            let database = self.connect(&location, false).await?;
            let is_current = database.check_versions(&self.schemas).await?;
            let will_migrate = self.writable || (self.may_fill() && database.is_new(&self.schemas).await?);
            self.vet(&database, will_migrate).await?;
            let awaits_tables =
                !is_current && will_migrate && self.has_plugin_tables() && database.is_empty(&self.schemas).await?;
            // A stand-in would judge PostgreSQL's statements by SQLite's dialect.
            if !awaits_tables || database.engine() == Engine::Postgres {
                return Ok(Store { awaits_tables, ..self.into_store(database, None) });
            }
        }
        let folder = TempDir::new()?;
        let database = self.stand_in(&Location::Sqlite(folder.path().join("empty.db"))).await?;
        Ok(self.into_store(database, Some(folder)))
    }

    async fn stand_in(&self, location: &Location) -> Result<Database> {
        let options = Options { writable: true, create: true, statement_timeout: self.statement_timeout };
        let database = Database::open(location, options).await?;
        database.migrate(&self.schemas).await?;
        Ok(database)
    }

    /// Refuses a database that is not the one that the plugins expect.
    async fn vet(&self, database: &Database, will_migrate: bool) -> Result<()> {
        let (name, location) = (self.name, database.location());
        if self.is_file_from_variable() && self.has_plugin_tables() && database.is_foreign(&self.schemas).await? {
            return Err(Error::invalid(format!(
                "{location} has other tables and none of the plugins'; correct the variable that names it. \
                 If it is the right file, `toolrack seed {name} --force` adds them, with sample data"
            )));
        }
        let lacks = database.lacks(if will_migrate { &self.schemas } else { &self.served_schemas }).await?;
        match lacks.into_iter().find(|lack| lack.column.is_some() || !will_migrate) {
            None => Ok(()),
            Some(Lack { schema, table, column: Some(column) }) => Err(Error::invalid(format!(
                "the table `{table}` in {location} has no column `{column}`, which the schema `{schema}` needs; \
                 correct the url, or rename that table"
            ))),
            Some(Lack { table, .. }) => Err(Error::invalid(format!(
                "{location} has no table `{table}`, and a read-only app cannot create it; \
                 correct the url, start once with writes on, or run `toolrack seed {name}`"
            ))),
        }
    }

    /// Opening a file to write already changes it, so one that a variable names is looked at first.
    async fn connect_writable(&self, location: &Location) -> Result<Database> {
        if self.is_file_from_variable()
            && let Ok(database) = self.connect(location, false).await
        {
            self.vet(&database, true).await?;
        }
        self.connect(location, true).await
    }

    /// A read-only demo still needs its sample data, so a new database is filled first.
    async fn connect_read_only(&self, location: &Location) -> Result<Database> {
        if !(self.may_fill() && is_missing(location)) {
            let database = self.connect(location, false).await?;
            if !(self.may_fill() && database.is_new(&self.schemas).await?) {
                return Ok(database);
            }
        }
        let writer = self.connect(location, true).await?;
        writer.prepare(&self.schemas, Some(Sample::default())).await?;
        writer.close().await;
        self.connect(location, false).await
    }

    async fn connect(&self, location: &Location, writable: bool) -> Result<Database> {
        if is_missing(location) && !self.may_fill() {
            let otherwise = match self.config.url_from_environment {
                true => "correct the variable that names it",
                false => "correct the path, or set `sample_data = true`",
            };
            let name = self.name;
            return Err(Error::not_found(format!(
                "{location} does not exist; {otherwise}. `toolrack seed {name}` creates it"
            )));
        }
        let options =
            Options { writable, create: writable && self.may_fill(), statement_timeout: self.statement_timeout };
        Database::open(location, options).await
    }

    /// A mistyped variable must never lead to made-up data being served as real.
    fn may_fill(&self) -> bool {
        self.config.sample_data && !self.config.url_from_environment
    }

    fn is_file_from_variable(&self) -> bool {
        self.config.url_from_environment && matches!(self.config.url, DatabaseUrl::Sqlite(_))
    }

    fn has_plugin_tables(&self) -> bool {
        self.schemas.iter().any(|schema| schema.name != crate::records::SCHEMA_NAME)
    }

    fn into_store(self, database: Database, folder: Option<TempDir>) -> Store {
        Store {
            name: self.name.into(),
            database,
            schemas: self.schemas.into_iter().cloned().collect(),
            awaits_tables: false,
            statement_timeout: self.statement_timeout,
            _folder: folder,
        }
    }
}

fn is_missing(location: &Location) -> bool {
    matches!(location, Location::Sqlite(path) if matches!(path.try_exists(), Ok(false)))
}
