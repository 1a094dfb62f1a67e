//! A named set of tables, with its migrations and sample data.

use std::sync::Arc;

use super::Tx;
use crate::Result;
use crate::server::{Migration, SchemaParts, Upkeep};

/// The tables that a plugin needs. Plugins that share tables name the same schema.
///
/// ```
/// # use toolrack_core::prelude::*;
/// let schema = Schema::new("notes")
///     .migration("CREATE TABLE notes (name TEXT PRIMARY KEY, body TEXT NOT NULL)")
///     .tables(["notes"])
///     .sample(|tx, _| async move {
///         tx.execute("INSERT INTO notes VALUES ('hello', 'A first note')", ()).await?;
///         Ok(())
///     });
/// ```
#[derive(Clone)]
pub struct Schema(pub(crate) SchemaParts);

/// What `toolrack seed` asks of a schema's sample data.
#[derive(Clone, Default)]
pub struct Sample {
    /// The `--customers` flag: how much to make, if not the usual amount.
    pub size: Option<u64>,
    /// What [`report`](Self::report) calls.
    pub progress: Option<Arc<dyn Fn(u64, u64) + Send + Sync>>,
}

impl Sample {
    /// Moves the progress bar.
    pub fn report(&self, done: u64, total: u64) {
        if let Some(progress) = &self.progress {
            progress(done, total);
        }
    }
}

impl Schema {
    /// An empty schema. The database records how many migrations of this name it has had.
    pub fn new(name: impl Into<String>) -> Self {
        Self(SchemaParts {
            name: name.into(),
            migrations: Vec::new(),
            tables: Vec::new(),
            derived_tables: Vec::new(),
            sample: None,
            upkeep: None,
        })
    }

    /// Adds a script that suits both engines. Once released, it must never change: add another.
    pub fn migration(self, script: &str) -> Self {
        self.migration_by_engine(script, script)
    }

    /// Adds a step that each engine spells in its own way. Either script may be empty.
    pub fn migration_by_engine(mut self, sqlite: &str, postgres: &str) -> Self {
        self.0.migrations.push(Migration { sqlite: sqlite.into(), postgres: postgres.into() });
        self
    }

    /// Names the tables that hold the data, parents first. `toolrack seed --force` empties them.
    pub fn tables<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.tables.extend(names.into_iter().map(String::from));
        self
    }

    /// Names tables that can be rebuilt from the others, such as a search index. `toolrack db copy`
    /// leaves them behind, and a read-only database may lack them.
    pub fn derived_tables<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.derived_tables.extend(names.into_iter().map(String::from));
        self
    }

    /// Sets what fills a new database.
    pub fn sample<F>(mut self, fill: impl Fn(Tx, Sample) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.0.sample = Some(Arc::new(move |tx, sample| Box::pin(fill(tx, sample))));
        self
    }

    /// Sets background work, such as indexing what other programs wrote. While the database is
    /// writable, the server runs the query `due` every second or so, and calls `step` for as long
    /// as it returns a row. A step holds up other writes, so keep it short.
    pub fn upkeep<F>(mut self, due: &str, step: impl Fn(Tx) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.0.upkeep = Some(Upkeep { due: due.into(), step: Arc::new(move |tx, ()| Box::pin(step(tx))) });
        self
    }
}
