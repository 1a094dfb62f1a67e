//! One connection, and running a statement on it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement, StatementStatus};
use toolrack_core::db::{Access, Rows, Value, ValueType};
use toolrack_core::{Error, Result};

use super::budget::{Budget, INSTRUCTIONS_PER_CHECK};
use super::connect::Stamp;
use super::describe::value_type;
use super::errors::Fault;
use super::guard::Guard;
use crate::statement::{CACHED_STATEMENTS, Cells, Outcome, check_count};

/// Room is made for this many at once, so that a short list never has to move.
const USUAL_ROWS: usize = 7;

pub(super) struct Link {
    connection: Connection,
    rules: Arc<Mutex<Rules>>,
    shapes: HashMap<Box<str>, Shape>,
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
struct Shape {
    /// For each of SQLite's parameters, the index of the value that it takes.
    positions: Vec<usize>,
    columns: Arc<[String]>,
    booleans: Vec<bool>,
}

impl Link {
    pub(super) fn new(mut connection: Connection, budget: Budget) -> rusqlite::Result<Self> {
        let rules = Arc::new(Mutex::new(Rules { guard: Guard::Trusted, budget }));
        let [progress, busy, authorizer] = [rules.clone(), rules.clone(), rules.clone()];
        connection.progress_handler(INSTRUCTIONS_PER_CHECK, Some(move || progress.lock().budget.is_spent()))?;
        connection.busy_handler(Some(move |_| busy.lock().budget.wait_for_lock()))?;
        connection.authorizer(Some(move |context: rusqlite::hooks::AuthContext<'_>| {
            authorizer.lock().guard.authorize(context)
        }))?;
        Ok(Self { connection, rules, shapes: HashMap::new(), stamp: None })
    }

    /// Runs a plugin's statement.
    pub(super) fn run(
        &mut self,
        sql: &str,
        parameters: &[Value],
        access: Access,
        budget: Budget,
    ) -> Result<Outcome, Fault> {
        let _rules = Applied::new(&self.rules, Guard::Plugin, budget);
        let mut statement = self.connection.prepare_cached(sql)?;
        let writes = !statement.readonly();
        if writes && access == Access::Read {
            return Err(Error::internal(format!("a read-only handle cannot run `{sql}`")).into());
        }
        let shape = match self.shapes.get_mut(sql) {
            Some(shape) => shape,
            None => {
                if self.shapes.len() >= CACHED_STATEMENTS {
                    self.shapes.clear();
                }
                self.shapes.entry(sql.into()).or_insert(Shape::of(&statement)?)
            }
        };
        check_count(parameters, shape.positions.iter().max().map_or(0, |last| last + 1), sql)?;
        for (index, &position) in shape.positions.iter().enumerate() {
            statement.raw_bind_parameter(index + 1, borrow(&parameters[position]))?;
        }

        let changes_before = self.connection.total_changes();
        let (mut cells, mut count) = (Cells::default(), 0);
        cells.values.reserve(shape.columns.len() * USUAL_ROWS);
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            for index in 0..row.as_ref().column_count() {
                cells.push(own(row.get_ref(index)?))?;
            }
            count += 1;
        }
        drop(rows);
        if writes {
            // `changes` is that of the last INSERT, UPDATE or DELETE, which this may not be.
            count = self.connection.changes().min(self.connection.total_changes() - changes_before);
        }
        // The columns of `SELECT *` change with the table, which takes compiling it anew.
        if statement.reset_status(StatementStatus::RePrepare) > 0 || statement.get_status(StatementStatus::Run) <= 1 {
            *shape = Shape::of(&statement)?;
        }
        Ok(Outcome { rows: shape.rows(cells.values), count })
    }

    /// Whether a plugin's statement may write.
    pub(super) fn writes(&self, sql: &str) -> rusqlite::Result<bool> {
        let (writes, _) = self.under(Guard::Plugin, Budget::default(), |connection| {
            connection.prepare_cached(sql).map(|statement| !statement.readonly())
        });
        writes
    }

    /// Lends the connection under other rules, and returns the guard with what it noted.
    pub(super) fn under<T>(&self, guard: Guard, budget: Budget, work: impl FnOnce(&Connection) -> T) -> (T, Guard) {
        let _rules = Applied::new(&self.rules, guard, budget);
        let output = work(&self.connection);
        (output, std::mem::take(&mut self.rules.lock().guard))
    }

    /// The connection, for the driver's own SQL. That must stay out of the statement cache, where a
    /// plugin's statement of the same text would find it already authorized.
    pub(super) fn trusted(&self) -> &Connection {
        &self.connection
    }

    /// Loads the schema, or notices that another connection has changed it.
    pub(super) fn read_schema(&self) -> rusqlite::Result<()> {
        self.connection.execute_batch("SELECT 1 FROM sqlite_schema LIMIT 0")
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

impl Shape {
    fn of(statement: &Statement<'_>) -> Result<Self> {
        let (columns, booleans): (Vec<String>, Vec<bool>) = statement
            .columns()
            .map(|column| {
                (column.name().to_owned(), column.decl_type().and_then(value_type) == Some(ValueType::Boolean))
            })
            .unzip();
        Ok(Self { positions: positions(statement).map_err(Error::internal)?, columns: columns.into(), booleans })
    }

    /// Gives a column that is declared boolean the values that PostgreSQL would.
    fn rows(&self, mut values: Vec<Value>) -> Rows {
        if self.booleans.contains(&true) {
            for (value, &boolean) in values.iter_mut().zip(self.booleans.iter().cycle()) {
                if let (true, Value::Integer(integer @ (0 | 1))) = (boolean, &*value) {
                    *value = Value::Boolean(*integer == 1);
                }
            }
        }
        Rows { columns: self.columns.clone(), values }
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

fn borrow(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Boolean(boolean) => ValueRef::Integer((*boolean).into()),
        Value::Integer(integer) => ValueRef::Integer(*integer),
        Value::Real(real) => ValueRef::Real(*real),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

pub(super) fn own(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
    }
}
