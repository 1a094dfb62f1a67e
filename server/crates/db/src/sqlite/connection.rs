//! One connection, and running a statement on it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Statement, StatementStatus};
use toolrack_core::db::{Access, Value};
use toolrack_core::{Error, Result};

use super::budget::{Budget, INSTRUCTIONS_PER_CHECK};
use super::connect::Stamp;
use super::errors::StatementError;
use super::guard::Guard;
use super::values::{Columns, bind, read};
use crate::statement::{CACHED_STATEMENTS, Cells, QueryResult, check_count};

/// Room is made for this many at once, so that a short list never has to move.
const USUAL_ROWS: usize = 7;

pub(super) struct Connection {
    raw: rusqlite::Connection,
    rules: Arc<Mutex<Rules>>,
    metadata: HashMap<Box<str>, Metadata>,
    /// Set if the file was opened as immutable.
    pub(super) stamp: Option<Stamp>,
}

/// What SQLite's callbacks consult.
#[derive(Default)]
struct Rules {
    guard: Guard,
    budget: Budget,
}

/// What is worked out once for a statement.
struct Metadata {
    /// For each of SQLite's parameters, the index of the value that it takes.
    positions: Vec<usize>,
    columns: Columns,
}

impl Connection {
    pub(super) fn new(mut connection: rusqlite::Connection, budget: Budget) -> rusqlite::Result<Self> {
        let rules = Arc::new(Mutex::new(Rules { guard: Guard::Trusted, budget }));
        let [progress, busy, authorizer] = [rules.clone(), rules.clone(), rules.clone()];
        connection.progress_handler(INSTRUCTIONS_PER_CHECK, Some(move || progress.lock().budget.is_spent()))?;
        connection.busy_handler(Some(move |_| busy.lock().budget.wait_for_lock()))?;
        connection.authorizer(Some(move |context: rusqlite::hooks::AuthContext<'_>| {
            authorizer.lock().guard.authorize(context)
        }))?;
        Ok(Self { raw: connection, rules, metadata: HashMap::new(), stamp: None })
    }

    /// Runs a plugin's statement.
    pub(super) fn run(
        &mut self,
        sql: &str,
        parameters: &[Value],
        access: Access,
        budget: Budget,
    ) -> Result<QueryResult, StatementError> {
        let _rules = Applied::new(&self.rules, Guard::Plugin, budget);
        let mut statement = self.raw.prepare_cached(sql)?;
        let writes = !statement.readonly();
        if writes && access == Access::Read {
            return Err(Error::internal(format!("a read-only handle cannot run `{sql}`")).into());
        }
        let metadata = match self.metadata.get_mut(sql) {
            Some(metadata) => metadata,
            None => {
                if self.metadata.len() >= CACHED_STATEMENTS {
                    self.metadata.clear();
                }
                self.metadata.entry(sql.into()).or_insert(Metadata::of(&statement)?)
            }
        };
        check_count(parameters, metadata.positions.iter().max().map_or(0, |last| last + 1), sql)?;
        for (index, &position) in metadata.positions.iter().enumerate() {
            bind(&mut statement, index + 1, &parameters[position])?;
        }

        let changes_before = self.raw.total_changes();
        let (mut cells, mut count) = (Cells::default(), 0);
        cells.values.reserve(metadata.columns.len() * USUAL_ROWS);
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            for index in 0..row.as_ref().column_count() {
                cells.push(read(row.get_ref(index)?))?;
            }
            count += 1;
        }
        drop(rows);
        if writes {
            // `changes` is that of the last INSERT, UPDATE or DELETE, which this may not be.
            count = self.raw.changes().min(self.raw.total_changes() - changes_before);
        }
        // The columns of `SELECT *` change with the table, which takes compiling it anew.
        if statement.reset_status(StatementStatus::RePrepare) > 0 || statement.get_status(StatementStatus::Run) <= 1 {
            *metadata = Metadata::of(&statement)?;
        }
        Ok(QueryResult { rows: metadata.columns.rows(cells.values), count })
    }

    /// Whether a plugin's statement may write.
    pub(super) fn writes(&self, sql: &str) -> rusqlite::Result<bool> {
        let (writes, _) = self.under(Guard::Plugin, Budget::default(), |connection| {
            connection.prepare_cached(sql).map(|statement| !statement.readonly())
        });
        writes
    }

    /// Lends the connection under other rules, and returns the guard with what it noted.
    pub(super) fn under<T>(
        &self,
        guard: Guard,
        budget: Budget,
        work: impl FnOnce(&rusqlite::Connection) -> T,
    ) -> (T, Guard) {
        let _rules = Applied::new(&self.rules, guard, budget);
        let output = work(&self.raw);
        (output, std::mem::take(&mut self.rules.lock().guard))
    }

    /// The connection, for the driver's own SQL. That must stay out of the statement cache, where a
    /// plugin's statement of the same text would find it already authorized.
    pub(super) fn trusted(&self) -> &rusqlite::Connection {
        &self.raw
    }

    /// Loads the schema, or notices that another connection has changed it.
    pub(super) fn read_schema(&self) -> rusqlite::Result<()> {
        self.raw.execute_batch("SELECT 1 FROM sqlite_schema LIMIT 0")
    }
}

/// Rules that hold until this is dropped.
struct Applied<'a>(&'a Mutex<Rules>);

impl<'a> Applied<'a> {
    fn new(rules: &'a Mutex<Rules>, guard: Guard, budget: Budget) -> Self {
        *rules.lock() = Rules { guard, budget };
        Self(rules)
    }
}

impl Drop for Applied<'_> {
    fn drop(&mut self) {
        *self.0.lock() = Rules::default();
    }
}

impl Metadata {
    fn of(statement: &Statement<'_>) -> Result<Self> {
        Ok(Self { positions: positions(statement).map_err(Error::internal)?, columns: Columns::of(statement) })
    }
}

/// To SQLite `$2` is a name, and is numbered by where it first appears.
pub(super) fn positions(statement: &Statement<'_>) -> Result<Vec<usize>, String> {
    (1..=statement.parameter_count())
        .map(|index| {
            let name = statement.parameter_name(index).unwrap_or("?");
            let position = name.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
            position.ok_or_else(|| format!("`{name}` is not a placeholder: write $1, $2 and so on, and CAST for `::`"))
        })
        .collect()
}
