//! Why a command failed, and the exit status that goes with it.

use std::fmt;

use crate::printable_lines;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A failed command. Its text names the cause and is safe to print on a terminal.
#[derive(Debug, thiserror::Error)]
#[error("{}", printable_lines(message))]
pub struct Error {
    message: String,
    exit_status: u8,
}

impl Error {
    /// The config, the environment or the command line has to change.
    pub(crate) fn setup(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), exit_status: 2 }
    }

    /// The command was set up well, and something that it relies on failed.
    pub(crate) fn failed(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), exit_status: 1 }
    }

    /// 2 for a problem in the config or the command line, otherwise 1.
    pub fn exit_status(&self) -> u8 {
        self.exit_status
    }
}

/// The innermost cause, which is the one that says "connection refused" or "unknown issuer".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
