//! `limits.calls_per_minute`, counted for each caller in this process.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};
use toolrack_core::Error;

use crate::{Caller, CallerId, Failure};

pub(crate) struct RateLimit {
    pub(crate) per_minute: NonZeroU32,
    callers: DefaultKeyedRateLimiter<CallerId>,
}

impl RateLimit {
    pub(crate) fn new(per_minute: NonZeroU32) -> Self {
        Self { per_minute, callers: DefaultKeyedRateLimiter::keyed(Quota::per_minute(per_minute)) }
    }

    /// Counts all of the calls, or none.
    pub(crate) fn count(&self, caller: &Caller, calls: usize) -> Result<(), Failure> {
        let Some(count) = NonZeroU32::new(calls.try_into().unwrap_or(u32::MAX)) else { return Ok(()) };
        let verdict = self.callers.check_key_n(&caller.id, count).map_err(|_| {
            let limit = self.per_minute;
            Error::invalid(format!("That is {calls} calls, and limits.calls_per_minute is {limit}. Split it up."))
        });
        verdict?.map_err(|refusal| {
            // Rounded up, since `Retry-After` has whole seconds.
            let wait = refusal.wait_time_from(self.callers.clock().now());
            Failure::RateLimited(Duration::from_secs(wait.as_secs() + 1))
        })
    }

    /// Drops the callers whose allowance is full again, so that the table does not grow for ever.
    pub(crate) fn forget_idle_callers(&self) {
        self.callers.retain_recent();
        self.callers.shrink_to_fit();
    }
}
