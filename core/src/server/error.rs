//! The errors that the server makes, and what it does with those of a handler.

use std::any::Any;

use crate::{CallId, Error, ErrorKind, Questions};

#[doc(hidden)]
impl Error {
    /// What `catch_unwind` caught.
    pub fn panicked(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::internal(format!("panicked: {}", text.unwrap_or("no message")))
    }

    /// A commit whose answer never came.
    pub fn outcome_unknown() -> Self {
        Self::new(
            ErrorKind::OutcomeUnknown,
            "The database did not confirm the write, so it may or may not have happened. \
             Try again with the same idempotency key; without one, look before you repeat it.",
        )
    }

    /// A result of more than `limit` bytes.
    pub fn too_large(limit: usize) -> Self {
        Self::invalid(format!(
            "The result is larger than the limit of {limit} bytes (limits.result_bytes). \
             Ask for less: add a filter, or pass a lower `limit`."
        ))
    }

    /// Takes the cause out, for the log, and leaves an error that is safe to show.
    pub fn conceal(&mut self, request: CallId) -> Option<String> {
        if !self.is_expected() {
            self.text = format!("Internal error. Give the operator this request id: {request}.");
        }
        self.cause.take()
    }

    /// What the handler wants to know, if this is an [`ErrorKind::Question`].
    pub fn questions(&self) -> &Questions {
        const NONE: &Questions = &Vec::new();
        self.details.as_ref().map_or(NONE, |details| &details.questions)
    }
}
