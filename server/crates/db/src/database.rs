//! An open database of either engine.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use toolrack_core::db::{Db, Engine};
use toolrack_core::server::DbExt;
use toolrack_core::{Error, Result};

#[cfg(feature = "postgres")]
use crate::postgres;
use crate::reader::Reader;
use crate::records::{QualifiedReader, RecordsSchema};
use crate::reopened::Migrated;
use crate::transaction::{DriverTransaction, Purpose, Transaction};
use crate::{Location, sqlite};

/// How to open a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Whether it may be written. If not, nothing about it changes.
    pub writable: bool,
    /// Whether to make a missing SQLite file, and its folder. It needs `writable`.
    pub create: bool,
    /// How long one statement may run.
    pub statement_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { writable: false, create: false, statement_timeout: Duration::from_secs(30) }
    }
}

impl Options {
    /// How long to wait for a connection to PostgreSQL, or for another program's lock on SQLite. It
    /// ends before the call's own deadline, so that the caller learns the reason.
    pub(crate) fn wait_timeout(&self) -> Duration {
        (self.statement_timeout / 2).min(Duration::from_secs(5))
    }
}

/// An open database. Clones share its connections.
#[derive(Clone)]
pub struct Database(Arc<Inner>);

struct Inner {
    location: Location,
    reader: Arc<Reader>,
    /// The reader as plugins get it.
    db: Db,
    records_schema: Arc<RecordsSchema>,
    writer: Option<Writer>,
    migrated: Migrated,
}

enum Writer {
    Sqlite(sqlite::Writer),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Writer),
}

impl Database {
    /// Opens a database and checks that it answers. Every error is an expected one.
    pub async fn open(location: &Location, options: Options) -> Result<Self> {
        let (reader, writer) = match location {
            Location::Sqlite(path) => {
                let (reader, writer) = sqlite::open(path, options).await?;
                (Reader::Sqlite(reader), writer.map(Writer::Sqlite))
            }
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => return Err(Error::invalid(crate::NO_POSTGRES)),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                let (reader, writer) = postgres::open(url, options).await?;
                (Reader::Postgres(reader), writer.map(Writer::Postgres))
            }
        };
        let (reader, records_schema) = (Arc::new(reader), Arc::<RecordsSchema>::default());
        let db = match location.engine() {
            Engine::Sqlite => Db::new(reader.clone()),
            Engine::Postgres => {
                Db::new(Arc::new(QualifiedReader { reader: reader.clone(), records_schema: records_schema.clone() }))
            }
        };
        Ok(Self(Arc::new(Inner {
            location: location.clone(),
            reader,
            db,
            records_schema,
            writer,
            migrated: Migrated::default(),
        })))
    }

    /// A handle that sees all that has been committed, and cannot write.
    pub fn reader(&self) -> Db {
        self.0.db.clone()
    }

    pub(crate) fn records_schema(&self) -> &RecordsSchema {
        &self.0.records_schema
    }

    /// Starts a transaction. On SQLite it waits for the one before it to end.
    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = self.begin_for(Purpose::Call).await?;
        if !self.was_reopened() {
            return Ok(transaction);
        }
        drop(transaction);
        self.migrate_reopened().await?;
        self.begin_for(Purpose::Call).await
    }

    pub(crate) fn migrated(&self) -> &Migrated {
        &self.0.migrated
    }

    /// How many times a writable SQLite file has been opened. For any other database it is 1.
    pub(crate) fn times_opened(&self) -> u64 {
        if let Some(Writer::Sqlite(writer)) = &self.0.writer { writer.times_opened() } else { 1 }
    }

    pub(crate) async fn begin_for(&self, purpose: Purpose) -> Result<Transaction> {
        let driver = match &self.0.writer {
            Some(Writer::Sqlite(writer)) => DriverTransaction::Sqlite(writer.begin(purpose).await?),
            #[cfg(feature = "postgres")]
            Some(Writer::Postgres(writer)) => DriverTransaction::Postgres(writer.begin(purpose).await?),
            None => return Err(Error::forbidden("The database is open read-only, so it cannot be changed.")),
        };
        Ok(Transaction::new(driver, self.reader(), self.0.records_schema.clone()))
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<()> {
        let sql = match self.engine() {
            // A constant would be answered without a look at the file.
            Engine::Sqlite => "SELECT 1 FROM sqlite_schema LIMIT 1",
            Engine::Postgres => "SELECT 1",
        };
        self.reader().rows(sql, &[]).await?;
        if self.was_reopened() { self.migrate_reopened().await } else { Ok(()) }
    }

    /// Which kind of database this is.
    pub fn engine(&self) -> Engine {
        self.0.location.engine()
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Whether it was opened for writing.
    pub fn is_writable(&self) -> bool {
        self.0.writer.is_some()
    }

    /// Writes a consistent copy of a SQLite database to a new file, while others may be writing.
    pub async fn snapshot_to(&self, path: impl AsRef<Path>) -> Result<()> {
        match self.location() {
            Location::Sqlite(source) => sqlite::snapshot(source, path.as_ref()).await,
            location => Err(Error::invalid(format!(
                "Only a SQLite database can be copied to a file, and {location} is PostgreSQL."
            ))),
        }
    }

    /// Closes the idle connections. A SQLite file takes no more writes, and its log is folded in,
    /// so that the file alone holds everything.
    pub async fn close(&self) {
        self.0.reader.close().await;
        match &self.0.writer {
            Some(Writer::Sqlite(writer)) => writer.close().await,
            #[cfg(feature = "postgres")]
            Some(Writer::Postgres(writer)) => writer.close().await,
            None => {}
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Database").field(self.location()).finish()
    }
}
