//! What is known of a statement, which all of a database's connections share, and running one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use postgres_protocol::Oid;
use postgres_protocol::message::backend;
use quick_cache::Weighter;
use toolrack_core::db::{Rows, Value};

use super::connection::{Connection, Form};
use super::decode::{self, Decoder};
use super::encode::other_types;
use super::errors::{self, DriverError, DriverResult};
use super::oid;
use crate::statement::{QueryResult, check_count};

/// The size of a database's cache of statements, by [`Statement::weight`].
const CACHED_BYTES: u64 = 16 << 20;

/// A longer statement is parsed each time, since its plan could take any amount of the server's memory.
const LONGEST_PREPARED: usize = 64 << 10;

pub(super) struct Statement {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) sql: String,
    pub(super) parameters: Vec<Oid>,
    /// The indexes of the parameters that may be of any type, as in `json_build_object('a', $1)`.
    pub(super) untyped: Vec<usize>,
    /// How the server would print each parameter.
    pub(super) layouts: Vec<Decoder>,
    pub(super) columns: Columns,
    /// Whether its columns are whatever a table has, as in `RETURNING *`.
    has_wildcard: bool,
    /// Whether it may call a function that changes a setting or takes an advisory lock.
    pub(super) may_change_session: bool,
    /// Whether to describe it again before it next runs.
    pub(super) may_be_outdated: AtomicBool,
}

#[derive(Default)]
pub(super) struct Columns {
    pub(super) fields: Vec<Field>,
    pub(super) names: Arc<[String]>,
    pub(super) decoders: Vec<Decoder>,
}

/// A column, as the server describes it.
#[derive(PartialEq, Eq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) type_oid: Oid,
    type_modifier: i32,
    /// Whether it comes straight from a table.
    pub(super) is_stored: bool,
}

impl Field {
    /// The declared scale of a `numeric(p, s)`. It is the low 11 bits, signed, of the modifier less 4.
    pub(super) fn scale(&self) -> Option<u32> {
        let is_declared = matches!(self.type_oid, oid::NUMERIC | oid::NUMERIC_ARRAY) && self.type_modifier >= 4;
        is_declared.then(|| ((self.type_modifier - 4) << 21 >> 21).max(0).cast_unsigned())
    }
}

impl From<backend::Field<'_>> for Field {
    fn from(field: backend::Field<'_>) -> Self {
        Self {
            name: field.name().into(),
            type_oid: field.type_oid(),
            type_modifier: field.type_modifier(),
            is_stored: field.table_oid() != 0,
        }
    }
}

impl Statement {
    pub(super) fn new(sql: &str, parameters: Vec<Oid>, columns: Columns) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        // A product counts too, which only costs it its plan.
        let has_wildcard = sql.replace("(*)", "").contains('*');
        Self {
            id,
            name: Self::name(id),
            sql: sql.into(),
            parameters,
            untyped: Vec::new(),
            layouts: Vec::new(),
            columns,
            has_wildcard,
            may_change_session: true,
            may_be_outdated: AtomicBool::new(false),
        }
    }

    /// One of the driver's own, whose results are read as text if at all.
    pub(super) fn internal(sql: &str) -> Self {
        Self::new(sql, Vec::new(), Columns::default())
    }

    pub(super) fn name(id: u64) -> String {
        format!("toolrack_{id}")
    }

    /// About how many bytes it takes in the cache.
    pub(super) fn weight(&self) -> usize {
        let columns: usize = self.columns.names.iter().map(|name| 2 * name.len() + 64).sum();
        256 + 2 * self.sql.len() + 24 * self.parameters.len() + columns
    }

    pub(super) fn is_worth_keeping(&self) -> bool {
        self.sql.len() <= LONGEST_PREPARED
    }
}

pub(super) struct Cache {
    pub(super) statements: quick_cache::sync::Cache<String, Arc<Statement>, ByWeight>,
    pub(super) decoders: quick_cache::sync::Cache<Oid, Decoder>,
}

#[derive(Clone)]
pub(super) struct ByWeight;

impl Weighter<String, Arc<Statement>> for ByWeight {
    fn weight(&self, _: &String, statement: &Arc<Statement>) -> u64 {
        statement.weight() as u64
    }
}

impl Cache {
    pub(super) fn new() -> Self {
        Self {
            statements: quick_cache::sync::Cache::with_weighter(4096, CACHED_BYTES, ByWeight),
            decoders: quick_cache::sync::Cache::new(1024),
        }
    }
}

impl Connection {
    /// Runs a plugin's statement: in one round trip, once any connection has seen it.
    pub(super) async fn run(&mut self, sql: &str, parameters: &[Value]) -> DriverResult<QueryResult> {
        match self.run_cached(sql, parameters).await {
            Err(DriverError::Outdated(_)) if !self.session.is_open => Box::pin(self.run_cached(sql, parameters)).await,
            result => result,
        }
    }

    async fn run_cached(&mut self, sql: &str, parameters: &[Value]) -> DriverResult<QueryResult> {
        let statement = match self.server.cache.statements.get(sql) {
            Some(statement) if !statement.may_be_outdated.load(Ordering::Relaxed) => statement,
            cached => Box::pin(self.prepare_and_cache(sql, cached)).await?,
        };
        check_count(parameters, statement.parameters.len(), sql)?;
        let other_types = other_types(&statement, parameters);
        let form = match &other_types {
            Some(types) => Form::Once(types),
            // Prepared before an `ALTER TABLE`, it would fail, and take the whole transaction with it.
            None if statement.has_wildcard && self.session.is_open => Form::Once(&statement.parameters),
            None => Form::Prepared,
        };
        let queue = |connection: &mut Self| connection.queue_query(&statement, form, parameters).map(Some);
        let reply = match self.session.is_read_only && !statement.may_change_session {
            true => self.send_alone(queue).await,
            false => self.transact(statement.may_change_session, queue).await,
        };
        let mut reply = match reply {
            Err(DriverError::Server(error)) if error.is_about_types() && other_types.is_some() => {
                return Err(errors::unfit_value(&error).into());
            }
            Err(DriverError::Server(error)) if error.is_about_types() || error.is_about_a_dropped_type() => {
                self.server.cache.statements.remove(sql);
                return Err(DriverError::Outdated(error));
            }
            Err(error) => {
                // A parameter that cannot be read may be meant for a column whose type has changed.
                if error.code() == Some("22P02") {
                    statement.may_be_outdated.store(true, Ordering::Relaxed);
                }
                return Err(error);
            }
            Ok(reply) => reply,
        };

        let changed;
        let columns = match reply.fields.take() {
            Some(fields) if fields != statement.columns.fields => {
                if other_types.is_none() {
                    self.server.cache.statements.remove(sql);
                }
                changed = Box::pin(self.columns(fields)).await?;
                &changed
            }
            Some(_) if matches!(form, Form::Prepared) => {
                self.confirm_columns(&statement);
                &statement.columns
            }
            _ => &statement.columns,
        };
        let values = decode::rows(&reply, &columns.decoders)?;
        Ok(QueryResult { rows: Rows { columns: columns.names.clone(), values }, count: reply.count })
    }
}
