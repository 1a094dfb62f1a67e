//! PostgreSQL's errors, as callers should read them.

use std::fmt::{self, Display};
use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;
use toolrack_core::{ConstraintKind, Error, Violation};

use crate::failure;

pub(super) type DriverResult<T> = Result<T, DriverError>;

/// Why a request gave no result.
pub(super) enum DriverError {
    /// The server refused it.
    Server(Box<ServerError>),
    /// The server refused a statement that was prepared before its tables changed.
    Outdated(Box<ServerError>),
    /// The connection is gone, or never came about.
    Lost(String),
    Timeout,
    /// The TLS handshake failed.
    Tls(String),
    /// The server does not meet what the connection string, or the driver, requires.
    Rejected(String),
    /// The driver refused it.
    Other(Error),
}

/// The fields of an error that are used. Its detail is left out, since it may quote a whole row.
#[derive(Default)]
pub(super) struct ServerError {
    /// One of the codes in appendix A of the PostgreSQL manual.
    pub(super) code: String,
    pub(super) message: String,
    hint: Option<String>,
    /// Where in the statement it is, in characters from 1.
    pub(super) position: Option<usize>,
    /// The function, trigger or line of `COPY` that it came from.
    pub(super) context: Option<String>,
    table: Option<String>,
    column: Option<String>,
    constraint: Option<String>,
    /// The function in the server's source that reported it.
    routine: String,
}

impl ServerError {
    pub(super) fn read(body: &ErrorResponseBody) -> io::Result<Box<Self>> {
        let (mut error, mut fields) = (Box::<Self>::default(), body.fields());
        while let Some(field) = fields.next()? {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => error.code = value,
                b'M' => error.message = value,
                b'H' => error.hint = Some(value),
                b'P' => error.position = value.parse().ok(),
                b'W' => error.context = Some(value),
                b't' => error.table = Some(value),
                b'c' => error.column = Some(value),
                b'n' => error.constraint = Some(value),
                b'R' => error.routine = value,
                _ => {}
            }
        }
        Ok(error)
    }

    /// Whether a statement no longer has the columns, or suits the parameters, that it was described with.
    pub(super) fn is_about_types(&self) -> bool {
        // No such function or operator, and a mismatch of types.
        self.context.is_none() && (self.routine == "RevalidateCachedQuery" || ["42883", "42804"].contains(&&*self.code))
    }

    /// Whether the type of a parameter has been dropped, as by a migration that replaces an enum.
    pub(super) fn is_about_a_dropped_type(&self) -> bool {
        // It has no code of its own, and its message is never translated.
        self.code == "XX000" && self.message.starts_with("cache lookup failed for type")
    }

    fn to_error(&self, sql: &str) -> Error {
        let violated = |kind| {
            let (name, table, columns) =
                (self.constraint.clone(), self.table.clone(), self.column.iter().cloned().collect());
            failure::violated(Violation { kind, name, table, columns }, self)
        };
        match (&*self.code, self.code.get(..2).unwrap_or("")) {
            // A serialization failure, a deadlock, a lock that was not granted.
            ("40001" | "40P01" | "55P03", _) => failure::busy(),
            _ if matches!(&*self.routine, "exec_stmt_raise" | "exec_stmt_assert") => self.raised(),
            ("P0001", _) => self.raised(),
            ("P0002", _) => {
                Error::not_found("A record that this needs does not exist. Check the ids.").with_cause(self)
            }
            ("23505", _) => violated(ConstraintKind::Unique),
            ("23503" | "23001", _) => violated(ConstraintKind::ForeignKey),
            ("23502", _) => violated(ConstraintKind::NotNull),
            ("23514", _) => violated(ConstraintKind::Check),
            // The second is a view's `WITH CHECK OPTION`.
            (_, "23" | "44") => violated(ConstraintKind::Other),
            ("22012", _) => Error::invalid("The statement divided by zero. Check the arguments."),
            (_, "22") => unfit_value(self),
            // A missing grant, or a row security policy.
            ("42501", _) => Error::forbidden("The database does not permit this.").with_cause(self),
            ("57014", _) => failure::too_slow(),
            // The connection, a lack of disk or memory, a shutdown, the server's own I/O.
            (_, "08" | "53" | "57" | "58") => failure::down(self),
            _ => Error::internal(format!("{self} in `{sql}`")),
        }
    }

    /// A function's or trigger's own refusal, whose author wrote its message and hint to be read.
    fn raised(&self) -> Error {
        let text = self.hint.as_ref().map_or_else(|| self.message.clone(), |hint| format!("{} ({hint})", self.message));
        match &*self.code {
            "42501" => Error::forbidden(text),
            "P0002" | "02000" => Error::not_found(text),
            code if code.starts_with("22") => Error::invalid(text),
            _ => Error::conflict(text),
        }
    }
}

/// The server's own words quote the value, which may come from a row that the caller cannot see.
pub(super) fn unfit_value(cause: &ServerError) -> Error {
    Error::invalid("A value is too large, too long or in the wrong form for its column. Check the arguments.")
        .with_cause(cause)
}

impl DriverError {
    pub(super) fn unexpected() -> Self {
        Self::Lost("the server sent an unexpected message".into())
    }

    pub(super) fn code(&self) -> Option<&str> {
        if let Self::Server(error) = self { Some(&error.code) } else { None }
    }

    /// Whether the handshake failed, or `pg_hba.conf` may allow only connections without TLS.
    pub(super) fn may_be_due_to_tls(&self) -> bool {
        self.code() == Some("28000") || matches!(self, Self::Tls(_))
    }

    pub(super) fn into_error(self, sql: &str) -> Error {
        match self {
            Self::Server(error) => error.to_error(sql),
            Self::Other(error) => error,
            _ => failure::down(self),
        }
    }
}

impl From<io::Error> for DriverError {
    fn from(error: io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

impl From<Error> for DriverError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Display for ServerError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl Display for DriverError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(error) | Self::Outdated(error) => error.fmt(formatter),
            Self::Lost(cause) | Self::Rejected(cause) => formatter.write_str(cause),
            Self::Tls(cause) => write!(formatter, "TLS failed: {cause}"),
            Self::Timeout => formatter.write_str("the server did not answer in time"),
            Self::Other(error) => error.fmt(formatter),
        }
    }
}
