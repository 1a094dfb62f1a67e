//! Says which visible columns broke a constraint. The database's own words may name any column, or quote a row.

use toolrack_core::db::Engine;
use toolrack_core::db::statement::{Token, tokens};
use toolrack_core::prelude::*;
use toolrack_core::{ConstraintKind, Violation};

use crate::catalogue::quoted;
use crate::model::Table;
use crate::names::listed;

/// The error with the columns in it. If none of them is visible, it stays as general as it came.
pub(super) fn explain(error: Error, table: &Table) -> Error {
    let Some(violation) = error.violation().filter(|violation| is_on(violation, table)) else { return error };
    let names = columns(violation, table);
    let fields =
        listed(table.columns.values().filter(|column| names.contains(&column.name)).map(|column| &column.field));
    match violation.kind {
        _ if fields.is_empty() => error,
        ConstraintKind::Unique => Error::conflict(format!("Another row has the same {fields}. Use another value.")),
        ConstraintKind::NotNull => Error::conflict(format!("{fields} cannot be null. Give it a value.")),
        ConstraintKind::Check => {
            Error::conflict(format!("A rule of the database refuses {fields}. Use another value."))
        }
        ConstraintKind::ForeignKey => {
            Error::conflict(format!("{fields} would name a row that does not exist. Check the values and the key."))
        }
        ConstraintKind::Other => error,
    }
}

/// A trigger's write may break a constraint of another table.
fn is_on(violation: &Violation, table: &Table) -> bool {
    violation.table.as_ref().is_none_or(|name| table.sql.ends_with(&quoted(name)))
}

fn columns(violation: &Violation, table: &Table) -> Vec<String> {
    match &violation.name {
        Some(name) if let Some(columns) = table.writes.constraints.get(name) => columns.clone(),
        // For a check with no name, SQLite gives its text.
        Some(text) if violation.kind == ConstraintKind::Check => {
            let names =
                tokens(text, Engine::Sqlite).filter(|(token, _)| matches!(token, Token::Word | Token::QuotedName));
            names.map(|(_, name)| name.trim_matches(['"', '`', '[', ']']).into()).collect()
        }
        _ => violation.columns.clone(),
    }
}
