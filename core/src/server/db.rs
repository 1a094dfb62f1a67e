//! The insides of a [`Db`], a [`Tx`] and a [`Schema`].

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Connection;
use crate::db::{Db, Engine, Sample, Schema, Tx};
use crate::{BoxFuture, Result};

/// Goes between a driver's [`Connection`] and the handles that plugins get.
pub trait DbExt {
    fn new(connection: Arc<dyn Connection>) -> Self;

    fn connection(&self) -> &Arc<dyn Connection>;
}

impl DbExt for Db {
    fn new(connection: Arc<dyn Connection>) -> Self {
        Self(connection)
    }

    fn connection(&self) -> &Arc<dyn Connection> {
        &self.0
    }
}

impl DbExt for Tx {
    /// The connection must be inside a transaction.
    fn new(connection: Arc<dyn Connection>) -> Self {
        Self(Db(connection))
    }

    fn connection(&self) -> &Arc<dyn Connection> {
        self.0.connection()
    }
}

/// What the methods of a [`Schema`] have added to it.
#[derive(Clone)]
pub struct SchemaParts {
    pub name: String,
    pub migrations: Vec<Migration>,
    pub tables: Vec<String>,
    pub derived_tables: Vec<String>,
    pub sample: Option<Job<Sample, ()>>,
    pub upkeep: Option<Upkeep>,
}

impl Deref for Schema {
    type Target = SchemaParts;

    fn deref(&self) -> &SchemaParts {
        &self.0
    }
}

impl From<SchemaParts> for Schema {
    fn from(parts: SchemaParts) -> Self {
        Self(parts)
    }
}

type Job<Input, Output> = Arc<dyn Fn(Tx, Input) -> BoxFuture<'static, Result<Output>> + Send + Sync>;

/// Work that keeps a schema's tables in shape. See [`Schema::upkeep`].
#[derive(Clone)]
pub struct Upkeep {
    pub due: String,
    pub step: Job<(), ()>,
}

/// One step of a schema: a script for each engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Migration {
    pub sqlite: String,
    pub postgres: String,
}

impl Migration {
    pub fn script(&self, engine: Engine) -> &str {
        match engine {
            Engine::Sqlite => &self.sqlite,
            Engine::Postgres => &self.postgres,
        }
    }
}
