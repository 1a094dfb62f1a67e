//! What a statement would do, as SQLite reports it while compiling it.

use toolrack_core::db::{Access, Description};
use toolrack_core::{Error, Result};

use super::connection::positions;
use super::errors::{StatementError, message};
use super::guard::{Guard, Notes};
use super::time_limit::TimeLimit;
use super::{Connection, quotes, values};

pub(super) fn describe(
    connection: &Connection,
    sql: &str,
    time_limit: TimeLimit,
) -> Result<Description, StatementError> {
    connection.under(Guard::Trusted, time_limit, |_| connection.read_schema()).0?;
    // The first use of a virtual table runs statements of its own, which are not this one's doing.
    connection.under(Guard::Plugin, TimeLimit::default(), |connection| compile(connection, sql)).0?;
    let (description, guard) =
        connection.under(Guard::Noting(Notes::default()), TimeLimit::default(), |connection| compile(connection, sql));
    let mut description = description?;
    description.tables.extend(guard.into_notes().tables);
    Ok(description)
}

fn compile(connection: &rusqlite::Connection, sql: &str) -> Result<Description> {
    let statement = connection.prepare(sql).and_then(|statement| quotes::check(connection, sql).map(|()| statement));
    let statement = statement.map_err(|error| Error::invalid(message(&error)))?;
    let columns = statement.columns().map(|column| values::describe(&column));
    Ok(Description {
        columns: columns.collect(),
        parameters: positions(&statement).map_err(Error::invalid)?.into_iter().max().map_or(0, |last| last + 1),
        access: if statement.readonly() { Access::Read } else { Access::Write },
        tables: Vec::new(),
    })
}
