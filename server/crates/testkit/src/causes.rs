//! Shows a test the causes of errors, which a server keeps from its callers.

use std::sync::{Mutex, PoisonError};

use toolrack_core::CallId;

/// Of every test in the process, by request id.
static CAUSES: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

pub(crate) fn record(request: CallId, cause: &str) {
    // Cargo shows this only if the test fails, as when it asserts on the text of an error.
    eprintln!("request {request} failed: {cause}");
    CAUSES.lock().unwrap_or_else(PoisonError::into_inner).push((request.to_string(), cause.into()));
}

/// The text of an error, followed by the cause of each request that it names.
pub(crate) fn explained(error: impl ToString) -> String {
    let error = error.to_string();
    let causes = CAUSES.lock().unwrap_or_else(PoisonError::into_inner);
    let named = causes.iter().filter(|(request, _)| error.contains(request));
    named.fold(error.clone(), |text, (_, cause)| format!("{text}\nCause: {cause}"))
}
