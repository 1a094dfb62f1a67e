//! Keeps a plugin's panic or slowness to the one call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures_util::FutureExt;
use toolrack_core::{Error, Result};

/// Runs plugin code under a deadline, with panics caught.
pub(crate) async fn guarded<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    within(limit, work).await.unwrap_or_else(|| Err(overrun(limit)))
}

/// As [`guarded`], with `None` for an overrun.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Option<Result<T>> {
    let outcome = tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await.ok()?;
    Some(outcome.unwrap_or_else(|panic| Err(Error::panicked(panic))))
}

/// Runs plugin code that does not wait, with panics caught.
pub(crate) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(Error::panicked)?
}

pub(crate) fn overrun(limit: Duration) -> Error {
    Error::unavailable(format!(
        "The call took longer than {} s (limits.timeout_seconds) and was stopped; it changed nothing. \
         Ask for less, or try again.",
        limit.as_secs()
    ))
}
