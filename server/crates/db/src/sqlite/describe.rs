//! What a statement would do, as SQLite reports it while compiling it.

use std::collections::BTreeSet;

use rusqlite::Connection;
use toolrack_core::db::{Access, Column, Description, ValueType};
use toolrack_core::{Error, Result};

use super::Link;
use super::budget::Budget;
use super::errors::{Fault, message};
use super::guard::Guard;
use super::link::positions;

pub(super) fn describe(link: &Link, sql: &str, budget: Budget) -> Result<Description, Fault> {
    link.under(Guard::Trusted, budget, |_| link.read_schema()).0?;
    // The first use of a virtual table runs statements of its own, which are not this one's doing.
    link.under(Guard::Plugin, Budget::default(), |connection| compile(connection, sql)).0?;
    let (description, guard) =
        link.under(Guard::Noting(BTreeSet::new()), Budget::default(), |connection| compile(connection, sql));
    let mut description = description?;
    if let Guard::Noting(tables) = guard {
        description.tables.extend(tables);
    }
    Ok(description)
}

fn compile(connection: &Connection, sql: &str) -> Result<Description> {
    let statement = connection.prepare(sql).map_err(|error| Error::invalid(message(&error)))?;
    let columns = statement
        .columns()
        .map(|column| Column { name: column.name().into(), value_type: column.decl_type().and_then(value_type) });
    Ok(Description {
        columns: columns.collect(),
        parameters: positions(&statement).map_err(Error::invalid)?.into_iter().max().map_or(0, |last| last + 1),
        access: if statement.readonly() { Access::Read } else { Access::Write },
        tables: Vec::new(),
    })
}

/// Follows SQLite's rules of affinity. A numeric column, such as a `DATE`, may hold anything.
pub(super) fn value_type(declared: &str) -> Option<ValueType> {
    const HINTS: [(&str, ValueType); 9] = [
        ("INT", ValueType::Integer),
        ("CHAR", ValueType::Text),
        ("CLOB", ValueType::Text),
        ("TEXT", ValueType::Text),
        ("BLOB", ValueType::Bytes),
        ("REAL", ValueType::Real),
        ("FLOA", ValueType::Real),
        ("DOUB", ValueType::Real),
        ("BOOL", ValueType::Boolean),
    ];
    let declared = declared.to_ascii_uppercase();
    HINTS.iter().find(|(hint, _)| declared.contains(hint)).map(|&(_, value_type)| value_type)
}
