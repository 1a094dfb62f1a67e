//! Why a request was refused or failed, in words that are safe to show.

use std::fmt;
use std::time::Duration;

use toolrack_core::{Error, ErrorKind};

/// What a surface tells the caller. By the time a surface gets one, the text of an internal error
/// has gone to the log and been replaced by the request id.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The caller lacks some of these scopes, all of which are needed.
    Scopes(Vec<String>),
    /// The caller is past `limits.calls_per_minute`, and may try again after this long.
    RateLimited(Duration),
    /// Anything else.
    Error(Error),
}

impl Failure {
    /// The nearest class of error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Scopes(_) => ErrorKind::Forbidden,
            Self::RateLimited(_) => ErrorKind::Unavailable,
            Self::Error(error) => error.kind(),
        }
    }

    /// The word for it in logs and metrics.
    pub fn outcome(&self) -> &'static str {
        match (self, self.kind()) {
            (Self::RateLimited(_), _) => "rate_limited",
            (_, ErrorKind::NotFound) => "not_found",
            (_, ErrorKind::Invalid) => "invalid",
            (_, ErrorKind::Conflict) => "conflict",
            (_, ErrorKind::Forbidden) => "forbidden",
            (_, ErrorKind::Unavailable) => "unavailable",
            (_, ErrorKind::OutcomeUnknown) => "unknown",
            (_, ErrorKind::Question) => "question",
            (_, ErrorKind::Internal) => "internal",
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scopes(scopes) => {
                write!(formatter, "This needs the scopes `{}`. Use a key or token that has them.", scopes.join(" "))
            }
            Self::RateLimited(wait) => {
                write!(formatter, "Too many calls (limits.calls_per_minute). Try again in {} s.", wait.as_secs())
            }
            Self::Error(error) => error.fmt(formatter),
        }
    }
}

impl std::error::Error for Failure {}
