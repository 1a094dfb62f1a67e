//! What callers are told when a database fails, in the same words on both engines.

use std::fmt::Display;

use toolrack_core::{ConstraintKind, Error, Violation};

use crate::statement::RESULT_BYTES;

/// The database's own words may quote SQL and values, so only the log gets them.
pub(crate) fn violated(violation: Violation, cause: impl Display) -> Error {
    tracing::debug!(%cause, "a write broke a constraint");
    let error = Error::conflict(match violation.kind {
        ConstraintKind::Unique => {
            "A record with the same unique value already exists. Use that record, or another value."
        }
        ConstraintKind::ForeignKey => {
            "The change refers to a record that does not exist, or removes one that others refer to. Check the ids."
        }
        _ => "The change breaks a rule of the database, such as a required value. Check the arguments.",
    });
    error.with_violation(violation)
}

pub(crate) fn busy() -> Error {
    Error::unavailable("The database is busy, so nothing was done; try again shortly.")
}

pub(crate) fn too_slow() -> Error {
    Error::unavailable("The database took too long, so nothing was done; ask for less, or try again later.")
}

pub(crate) fn too_much() -> Error {
    let most = RESULT_BYTES >> 20;
    Error::invalid(format!("The database returned more than {most} MiB. Ask for less: add a filter or lower `limit`."))
}

/// The database is unreachable, out of space or otherwise unwell.
pub(crate) fn down(cause: impl Display) -> Error {
    tracing::warn!(%cause, "the database is unavailable");
    Error::unavailable("The database is unavailable, so nothing was done; try again shortly.")
}

pub(crate) fn unconfirmed(cause: impl Display) -> Error {
    tracing::error!(%cause, "a commit was not confirmed");
    Error::outcome_unknown()
}

/// Why a statement that would end a transaction or change a connection is refused.
pub(crate) const NOT_ALLOWED: &str = "this kind of statement is not allowed: toolrack itself manages \
                                      transactions, connection settings and files";
