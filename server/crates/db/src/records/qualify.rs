//! Putting the records' schema before their names in a statement.
//!
//! A `search_path` would have to be set in every transaction, since a pooler keeps no setting, and
//! a table of the same name earlier on the path would be taken for one of the records.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use toolrack_core::db::{Db, Description, Engine, Rows, Value};
use toolrack_core::server::{Connection, DbExt};
use toolrack_core::{BoxFuture, Result};

use super::is_record;
use crate::privileges::add_schema_grants;
use crate::statement::{CACHED_STATEMENTS, quoted};
use crate::tokens::{TokenKind, tokens};

/// The `records_schema` of one database.
#[derive(Default)]
pub(crate) struct RecordsSchema(Mutex<State>);

#[derive(Default)]
struct State {
    configured: Option<String>,
    /// Where the records are now, unless the search path is left to find them.
    actual: Option<String>,
    statements: HashMap<String, String>,
}

impl RecordsSchema {
    pub(super) fn configure(&self, schema: Option<&str>) {
        self.0.lock().configured = schema.map(String::from);
    }

    pub(super) fn configured(&self) -> Option<String> {
        self.0.lock().configured.clone()
    }

    pub(crate) fn actual(&self) -> Option<String> {
        self.0.lock().actual.clone()
    }

    /// Sends later statements to the records in `schema`.
    pub(crate) fn found_in(&self, schema: &str) {
        let mut state = self.0.lock();
        state.actual = state.configured.is_some().then(|| schema.into());
        state.statements.clear();
    }

    pub(crate) fn qualify<'a>(&self, sql: &'a str) -> Cow<'a, str> {
        // A plugin's own statements take no lock.
        if !sql.contains("toolrack_") {
            return sql.into();
        }
        let State { actual: Some(schema), statements, .. } = &mut *self.0.lock() else { return sql.into() };
        if statements.len() >= CACHED_STATEMENTS {
            statements.clear();
        }
        statements.entry(sql.into()).or_insert_with(|| qualify(sql, schema)).clone().into()
    }
}

fn qualify(sql: &str, schema: &str) -> String {
    let (tokens, mut qualified) = (tokens(sql), sql.to_owned());
    for (index, name) in tokens.iter().enumerate().skip(1).rev() {
        let names_a_table = tokens[index - 1].is(&["from", "join", "into", "update"])
            && !tokens.get(index + 1).is_some_and(|next| next.is(&["."]));
        if names_a_table && name.kind == TokenKind::Word && is_record(&name.text) {
            qualified.insert_str(name.start, &format!("{}.", quoted(schema)));
        }
    }
    qualified
}

/// The reader of a PostgreSQL database, which finds the records in their schema.
pub(crate) struct QualifiedReader {
    pub(crate) reader: Arc<dyn Connection>,
    pub(crate) records_schema: Arc<RecordsSchema>,
}

impl Connection for QualifiedReader {
    fn engine(&self) -> Engine {
        self.reader.engine()
    }

    fn query<'a>(&'a self, sql: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<Rows>> {
        match self.records_schema.qualify(sql) {
            Cow::Borrowed(sql) => self.reader.query(sql, parameters),
            Cow::Owned(sql) => Box::pin(async move { self.reader.query(&sql, parameters).await }),
        }
    }

    fn execute<'a>(&'a self, sql: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<u64>> {
        Box::pin(async move { self.reader.execute(&self.records_schema.qualify(sql), parameters).await })
    }

    fn lock<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<()>> {
        self.reader.lock(key)
    }

    fn describe<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Description>> {
        Box::pin(async move {
            match self.reader.describe(&self.records_schema.qualify(sql)).await {
                Err(error) => Err(add_schema_grants(&Db::new(self.reader.clone()), sql, error).await),
                described => described,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_tables_are_qualified() {
        for expected in [
            "SELECT '注 FROM toolrack_a', toolrack_id -- FROM toolrack_b\r\n FROM §toolrack_c JOIN §TOOLRACK_D USING (id)",
            "INSERT INTO §toolrack_a (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET id = toolrack_a.id",
            "UPDATE §toolrack_a SET id = (SELECT 1 FROM toolrack_schema.orders, other.toolrack_b)",
        ] {
            assert_eq!(qualify(&expected.replace('§', ""), "own"), expected.replace('§', "\"own\"."));
        }
    }
}
