//! What running a statement takes and gives, whichever the engine.

use toolrack_core::db::{Rows, Value};
use toolrack_core::{Error, Result};

use crate::failure;

/// How many prepared statements a connection keeps: room for 1,000 tools, and then some.
pub(crate) const CACHED_STATEMENTS: usize = 2048;

/// The most memory that the values of one result may take.
pub(crate) const RESULT_BYTES: usize = 64 << 20;

/// What a statement gave.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct QueryResult {
    pub(crate) rows: Rows,
    /// The rows that it changed or, if it only reads, returned.
    pub(crate) count: u64,
}

/// The cells of a result as they arrive, up to [`RESULT_BYTES`].
#[derive(Default)]
pub(crate) struct Cells {
    pub(crate) values: Vec<Value>,
    bytes: usize,
}

impl Cells {
    pub(crate) fn push(&mut self, value: Value) -> Result<()> {
        self.bytes += memory(&value);
        if self.bytes > RESULT_BYTES {
            return Err(failure::too_much());
        }
        self.values.push(value);
        Ok(())
    }
}

/// The bytes that a value takes in memory.
pub(crate) fn memory(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) | Value::Decimal(text) | Value::Json(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(memory).sum(),
            Value::Null | Value::Boolean(_) | Value::Integer(_) | Value::Real(_) => 0,
        }
}

/// PostgreSQL cannot store a NUL, and SQLite's functions stop reading at one.
pub(crate) fn refuse_nul(parameters: &[Value]) -> Result<()> {
    parameters.iter().try_for_each(|value| match value {
        Value::Text(text) if text.contains('\0') => {
            Err(Error::invalid("Text cannot hold the NUL character (U+0000). Remove it."))
        }
        Value::List(items) => refuse_nul(items),
        _ => Ok(()),
    })
}

/// Refuses too few parameters for the `highest` placeholder, and too many: a lone list or
/// blob is spread like a tuple, and its first item would be bound in its place.
pub(crate) fn check_count(parameters: &[Value], highest: usize, sql: &str) -> Result<()> {
    let given = parameters.len();
    if given == highest {
        return Ok(());
    }
    let hint = if highest == 1 { "; write a lone list or blob as `(bytes,)`" } else { "" };
    Err(Error::internal(format!("`{sql}` takes {highest} parameters, but got {given}{hint}")))
}

/// A table's or column's name, safe to put in SQL.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Several names, as a list for SQL.
pub(crate) fn quoted_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", ")
}
