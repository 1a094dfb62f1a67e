//! PostgreSQL's errors, as callers should read them.

use std::fmt::{self, Display};

use tokio_postgres::error::{DbError, Severity, SqlState};
use toolrack_core::{ConstraintKind, Error, Violation};

use crate::failure;

/// Why a request gave no result.
pub(super) enum Fault {
    /// The server refused it, and the connection is still good.
    Server(Box<DbError>),
    /// The connection is gone, or never came about.
    Lost { cause: String, code: Option<SqlState> },
    /// The driver refused it.
    Refused(Error),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(error) if error.parsed_severity() == Some(Severity::Error) => Self::Server(Box::new(error.clone())),
            Some(error) => Self::Lost { cause: error.message().into(), code: Some(error.code().clone()) },
            None => Self::lost(Error::from(error)),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl Fault {
    pub(super) fn lost(cause: impl Display) -> Self {
        Self::Lost { cause: cause.to_string(), code: None }
    }

    pub(super) fn silence() -> Self {
        Self::lost("the server did not answer in time")
    }

    pub(super) fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Server(error) => Some(error.code()),
            Self::Lost { code, .. } => code.as_ref(),
            Self::Refused(_) => None,
        }
    }

    /// Whether a new connection would fare better: this one is gone, or holds a statement that was
    /// prepared before its table changed.
    pub(super) fn is_stale(&self) -> bool {
        match self {
            Self::Server(error) => error.routine() == Some("RevalidateCachedQuery"),
            Self::Lost { .. } => true,
            Self::Refused(_) => false,
        }
    }

    pub(super) fn into_error(self, sql: &str) -> Error {
        let error = match self {
            Self::Refused(error) => return error,
            Self::Server(ref error) if !self.is_stale() => error,
            _ => return failure::down(self),
        };
        // The codes are those of appendix A of the PostgreSQL manual.
        match error.code().code() {
            "23505" => failure::violated(Violation { kind: ConstraintKind::Unique, ..Violation::default() }, &self),
            "23503" | "23001" => {
                failure::violated(Violation { kind: ConstraintKind::ForeignKey, ..Violation::default() }, &self)
            }
            code if code.starts_with("23") => {
                failure::violated(Violation { kind: ConstraintKind::Other, ..Violation::default() }, &self)
            }
            // Too long, out of range, or not a date or a number.
            "22001" | "22003" | "22007" | "22008" | "22P02" => {
                tracing::debug!(cause = %self, "a value does not fit its type");
                Error::invalid(
                    "A value is too large, too long or in the wrong form for its column. Check the arguments.",
                )
            }
            "57014" => failure::too_slow(),
            // A serialization failure, a deadlock, a lock that was not granted.
            "40001" | "40P01" | "55P03" => failure::busy(),
            // The connection, a lack of disk or memory, a shutdown, the server's own I/O.
            code if ["08", "53", "57", "58"].iter().any(|class| code.starts_with(class)) => failure::down(&self),
            _ => Error::internal(format!("{self} in `{sql}`")),
        }
    }
}

impl Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(error) => formatter.write_str(error.message()),
            Self::Lost { cause, .. } => formatter.write_str(cause),
            Self::Refused(error) => error.fmt(formatter),
        }
    }
}
