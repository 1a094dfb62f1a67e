//! Which statements a plugin may run, and finding the types of their parameters and columns.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use postgres_protocol::Oid;
use postgres_protocol::message::frontend;
use toolrack_core::Error;
use toolrack_core::db::statement::{Token, first_keyword, tokens};
use toolrack_core::db::{Engine, Value};

use super::connection::{Connection, Reply};
use super::decode::Decoder;
use super::errors::{DriverError, DriverResult, ServerError};
use super::oid;
use super::statement::{Columns, Field, Statement};
use crate::failure::NOT_ALLOWED;
use crate::tokens::names;

static SAVEPOINT: LazyLock<Statement> = LazyLock::new(|| Statement::internal("SAVEPOINT prepare"));
static RELEASE: LazyLock<Statement> = LazyLock::new(|| Statement::internal("RELEASE prepare"));
static NO_JIT: LazyLock<Statement> = LazyLock::new(|| Statement::internal("SET LOCAL jit = off"));

/// What a domain is based on, what an array holds, and what separates its elements.
static TYPE: LazyLock<Statement> = LazyLock::new(|| {
    Statement::internal(
        "SELECT typbasetype, CASE typoutput WHEN 'array_out'::regproc THEN typelem END, typdelim \
         FROM pg_catalog.pg_type WHERE oid = $1",
    )
});

/// Whether the statement that was just parsed may call a function that changes the session: one of its
/// names (the lines of `$1`) is a volatile or user-defined function's, or it reads a view or a policy.
static MAY_CHANGE_SESSION: LazyLock<Statement> = LazyLock::new(|| {
    Statement::internal(
        "SELECT EXISTS (SELECT FROM pg_proc WHERE proname = ANY (string_to_array($1, chr(10))::name[])
                        AND (provolatile = 'v' OR pronamespace <> 'pg_catalog'::regnamespace))
             OR EXISTS (SELECT FROM pg_locks JOIN pg_class ON oid = relation WHERE pid = pg_backend_pid()
                        AND (relkind = 'v' OR relrowsecurity) AND relnamespace <> 'pg_catalog'::regnamespace)",
    )
});

/// A kind of statement that can neither end a transaction nor change the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It reads or changes rows.
    Data,
    /// It changes or inspects tables.
    Utility,
}

impl Kind {
    /// The first word is enough: the server refuses to prepare more than one statement, and only a
    /// `CALL` or a `DO` can run code that commits.
    pub(super) fn of(sql: &str) -> Result<Self, &'static str> {
        match first_keyword(sql, Engine::Postgres).to_ascii_uppercase().as_str() {
            "SELECT" | "WITH" | "VALUES" | "TABLE" | "INSERT" | "UPDATE" | "DELETE" | "MERGE" => Ok(Self::Data),
            "CREATE" | "ALTER" | "DROP" | "TRUNCATE" | "ANALYZE" | "EXPLAIN" | "SHOW" => Ok(Self::Utility),
            _ => Err(NOT_ALLOWED),
        }
    }
}

impl Connection {
    /// Keeps `cached` if it still holds, since each new one is prepared on the server under a new name.
    pub(super) async fn prepare_and_cache(
        &mut self,
        sql: &str,
        cached: Option<Arc<Statement>>,
    ) -> DriverResult<Arc<Statement>> {
        let kind = Kind::of(sql).map_err(|reason| Error::internal(format!("{reason} in `{sql}`")))?;
        let mut statement = self.prepare(sql).await?;
        if kind == Kind::Data && !self.session.is_open {
            let names = [Value::Text(names(&crate::tokens::tokens(sql)))];
            statement.may_change_session = self.after_parsing(&statement, &MAY_CHANGE_SESSION, &names).await? != ["f"];
        }
        let still_holds = |cached: &Arc<Statement>| {
            cached.parameters == statement.parameters && cached.may_change_session >= statement.may_change_session
        };
        if let Some(cached) = cached.filter(still_holds) {
            cached.may_be_outdated.store(false, Ordering::Relaxed);
            return Ok(cached);
        }
        let statement = Arc::new(statement);
        self.server.cache.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    /// The cells of `query`, run while the locks that parsing `statement` takes are held.
    pub(super) async fn after_parsing(
        &mut self,
        statement: &Statement,
        query: &Statement,
        parameters: &[Value],
    ) -> DriverResult<Vec<String>> {
        let queue = |connection: &mut Self| {
            connection.queue_parse("", &statement.sql, &statement.parameters)?;
            // The planner takes a query of the catalogue for a costly one, and would spend long compiling it.
            connection.queue(&NO_JIT, &[])?;
            connection.queue(query, parameters).map(Some)
        };
        self.transact(false, queue).await?.texts()
    }

    /// Describes a statement, even one whose parameters the server cannot type unaided.
    ///
    /// SQLite takes `$1 IS NULL OR status = $1`, but PostgreSQL wants the first use to settle the
    /// type. So each use that it objects to is blanked out of a probe, and the rest settle it.
    pub(super) async fn prepare(&mut self, sql: &str) -> DriverResult<Statement> {
        let (mut probe, mut types) = without_null_tests(sql);
        let only_tested = types.clone();
        let mut reply = loop {
            match self.try_prepare(&probe, &types).await {
                Err(DriverError::Server(error)) if work_around(&error, &mut probe, &mut types).is_some() => {}
                reply => break reply?,
            }
        };
        if probe != sql {
            reply = self.try_prepare(sql, &reply.parameters).await?;
        }
        let columns = self.columns(reply.fields.unwrap_or_default()).await?;
        let mut statement = Statement::new(sql, reply.parameters, columns);
        let is_untyped = |&index: &usize| types[index] == oid::TEXT && only_tested.get(index) != Some(&oid::TEXT);
        statement.untyped = (0..types.len()).filter(is_untyped).collect();
        for &type_oid in &statement.parameters {
            statement.layouts.push(self.decoder(type_oid).await?);
        }
        Ok(statement)
    }

    async fn try_prepare(&mut self, sql: &str, types: &[Oid]) -> DriverResult<Reply> {
        let is_open = self.session.is_open;
        let queue = |connection: &mut Self| {
            if is_open {
                connection.queue(&SAVEPOINT, &[])?;
            }
            connection.queue_parse("", sql, types)?;
            frontend::describe(b'S', "", &mut connection.socket.output)?;
            if is_open {
                connection.queue(&RELEASE, &[])?;
            }
            Ok(None)
        };
        let reply = self.transact(false, queue).await;
        if is_open && matches!(reply, Err(DriverError::Server(_))) {
            self.script("ROLLBACK TO prepare; RELEASE prepare").await?;
        }
        reply
    }

    pub(super) async fn columns(&mut self, fields: Vec<Field>) -> DriverResult<Columns> {
        let mut decoders = Vec::new();
        for field in &fields {
            decoders.push(match self.decoder(field.type_oid).await? {
                Decoder::Decimal if field.is_stored => Decoder::StoredDecimal,
                decoder => decoder,
            });
        }
        Ok(Columns { names: fields.iter().map(|field| field.name.clone()).collect(), fields, decoders })
    }

    /// Looks through domains and arrays to the type that they hold.
    async fn decoder(&mut self, type_oid: Oid) -> DriverResult<Decoder> {
        if let Some(known) = Decoder::of(type_oid).or_else(|| self.server.cache.decoders.get(&type_oid)) {
            return Ok(known);
        }
        let (mut current, mut delimiters) = (type_oid, Vec::new());
        let innermost = loop {
            if let Some(known) = Decoder::of(current) {
                break known;
            }
            let parameters = [Value::Integer(current.into())];
            let row =
                self.transact(false, |connection| connection.queue(&TYPE, &parameters).map(Some)).await?.texts()?;
            let [base, element, delimiter] = &row[..] else { break Decoder::Text };
            current = match (base.parse(), element.parse()) {
                (Ok(base @ 1..), _) => base,
                (_, Ok(element)) => {
                    delimiters.push(delimiter.chars().next().unwrap_or(','));
                    element
                }
                _ => break Decoder::Text,
            };
        };
        let decoder =
            delimiters.into_iter().rfold(innermost, |inner, delimiter| Decoder::Array(inner.into(), delimiter));
        self.server.cache.decoders.insert(type_oid, decoder.clone());
        Ok(decoder)
    }
}

/// The first probe, and its types: `sql` with each `$n IS NULL` blanked out. That is the usual
/// objection, and meeting it in advance keeps an error out of the server's log.
fn without_null_tests(sql: &str) -> (String, Vec<Oid>) {
    let mut pieces: Vec<_> = tokens(sql, Engine::Postgres).collect();
    let significant: Vec<_> = (0..pieces.len()).filter(|&index| pieces[index].0 != Token::Blank).collect();
    let mut blanked = Vec::new();
    for (position, &[before, at, after, next]) in significant.array_windows().enumerate() {
        let is = |index: usize, words: &[&str]| words.iter().any(|word| pieces[index].1.eq_ignore_ascii_case(word));
        let stands_alone = is(before, &["(", ",", "AND", "OR", "NOT", "WHEN", "WHERE", "SELECT"]);
        let last = significant.get(position + 3 + usize::from(is(next, &["NOT"])));
        let is_null_test = stands_alone && is(after, &["IS"]) && last.is_some_and(|&last| is(last, &["NULL"]));
        if let Some(number) = placeholder(pieces[at].1).filter(|_| is_null_test) {
            blanked.push(number);
            pieces[at].1 = " NULL ";
        }
    }
    let used: HashSet<_> = pieces.iter().filter_map(|(_, text)| placeholder(text)).collect();
    let numbers = 1..=blanked.into_iter().max().unwrap_or(0);
    let types = numbers.map(|number| if used.contains(&number) { oid::UNSPECIFIED } else { oid::TEXT }).collect();
    (pieces.into_iter().map(|(_, text)| text).collect(), types)
}

/// Changes `probe` or `types` to get past `error`, if it is about the type of a parameter.
fn work_around(error: &ServerError, probe: &mut String, types: &mut Vec<Oid>) -> Option<()> {
    // An ambiguous parameter, and an indeterminate type.
    if !["42P08", "42P18"].contains(&&*error.code) {
        return None;
    }
    let number = placeholder(&error.message[error.message.find('$')?..])?;
    if types.len() < number {
        types.resize(number, oid::UNSPECIFIED);
    }
    match error.position {
        Some(position) => {
            let (start, _) = probe.char_indices().nth(position.checked_sub(1)?)?;
            let end = start + 1 + placeholder(&probe[start..])?.to_string().len();
            probe.replace_range(start..end, " NULL ");
        }
        // No use of it says anything, so any type will do.
        None if types[number - 1] == oid::UNSPECIFIED => types[number - 1] = oid::TEXT,
        None => return None,
    }
    Some(())
}

/// The number of the placeholder that `text` starts with.
fn placeholder(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('$')?.split(|character: char| !character.is_ascii_digit()).next()?;
    digits.parse::<u16>().ok().filter(|&number| number > 0).map(usize::from)
}
