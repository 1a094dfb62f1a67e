//! `limits.stored_bytes_per_day`: what each caller may add to the records, counted in this process.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota};
use toolrack_core::{Error, Result};

use crate::CallerId;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct StorageLimit {
    pub(crate) per_day: usize,
    /// It counts in KiB, since its counts have 32 bits.
    callers: DefaultKeyedRateLimiter<CallerId>,
}

impl StorageLimit {
    pub(crate) fn new(per_day: usize) -> Self {
        let allowance = kib(per_day);
        let quota = Quota::with_period(DAY / allowance.get()).expect("it is not zero").allow_burst(allowance);
        Self { per_day, callers: DefaultKeyedRateLimiter::keyed(quota) }
    }

    /// Takes `bytes` from the caller's allowance, or refuses.
    pub(crate) fn count(&self, caller: &CallerId, bytes: usize) -> Result<()> {
        match self.callers.check_key_n(caller, kib(bytes)) {
            Ok(Ok(())) => Ok(()),
            _ => Err(Error::unavailable(
                "This call's arguments or result are too large for what you may still add to the records today \
                 (limits.stored_bytes_per_day), so nothing was done. Send less, or try again later.",
            )),
        }
    }

    /// Drops the callers whose allowance is full again, so that the table does not grow for ever.
    pub(crate) fn forget_idle_callers(&self) {
        self.callers.retain_recent();
    }
}

fn kib(bytes: usize) -> NonZeroU32 {
    NonZeroU32::new(bytes.div_ceil(1024).try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN)
}
