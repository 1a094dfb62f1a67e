//! Shares out what all callers draw on: the calls in flight, and room in the records.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota};
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use toolrack_core::{Error, Result};

use crate::CallerId;

/// Past this many calls in flight the server says "try again", rather than queue without bound.
const CALLS_IN_FLIGHT: usize = 4096;
/// Below this many, anybody may start a call, and nobody takes a lock to count it.
const UNCOUNTED_CALLS: usize = CALLS_IN_FLIGHT / 2;
/// How many of the rest one caller may have.
const COUNTED_CALLS_FOR_EACH: usize = 128;

/// A value up to this size is stored without being counted.
const UNCOUNTED_BYTES: usize = 16 << 10;
/// How much of larger values one caller may store at once, and then in each day.
const STORED_KIB_A_DAY: NonZeroU32 = NonZeroU32::new(256 << 10).expect("it is not zero");

type Counts = Arc<Mutex<HashMap<CallerId, usize>>>;

/// What each caller has taken, in this process.
pub(crate) struct Quotas {
    calls: Counts,
    stored: DefaultKeyedRateLimiter<CallerId>,
}

/// One call in flight. Shutdown waits until it is dropped.
pub(crate) struct Permit {
    _tracked: TaskTrackerToken,
    counted: Option<Box<(Counts, CallerId)>>,
}

impl Default for Quotas {
    fn default() -> Self {
        let period = Duration::from_secs(24 * 60 * 60) / STORED_KIB_A_DAY.get();
        let quota = Quota::with_period(period).expect("it is not zero").allow_burst(STORED_KIB_A_DAY);
        Self { calls: Counts::default(), stored: DefaultKeyedRateLimiter::keyed(quota) }
    }
}

impl Quotas {
    pub(crate) fn permit(&self, in_flight: &TaskTracker, caller: &CallerId) -> Result<Permit> {
        let refusal = || Error::unavailable("The server cannot take more calls just now. Try again.");
        let counted = match in_flight.len() {
            _ if in_flight.is_closed() => return Err(refusal()),
            ..UNCOUNTED_CALLS => None,
            CALLS_IN_FLIGHT.. => return Err(refusal()),
            _ => {
                let mut counts = self.calls.lock();
                let count = counts.entry(caller.clone()).or_default();
                if *count == COUNTED_CALLS_FOR_EACH {
                    return Err(refusal());
                }
                *count += 1;
                Some(Box::new((self.calls.clone(), caller.clone())))
            }
        };
        Ok(Permit { _tracked: in_flight.token(), counted })
    }

    /// Whether a value of this size may be stored whole for the caller. If so, it is counted.
    pub(crate) fn may_store(&self, caller: &CallerId, bytes: usize) -> bool {
        let kib = u32::try_from(bytes >> 10).ok().and_then(NonZeroU32::new);
        bytes <= UNCOUNTED_BYTES || kib.is_some_and(|kib| matches!(self.stored.check_key_n(caller, kib), Ok(Ok(()))))
    }

    /// Drops the callers whose allowance is full again, so that the table does not grow for ever.
    pub(crate) fn forget_idle_callers(&self) {
        self.stored.retain_recent();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some((counts, caller)) = self.counted.take().map(|counted| *counted) else { return };
        let mut counts = counts.lock();
        if let Some(count @ 2..) = counts.remove(&caller) {
            counts.insert(caller, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_who_takes_all_it_can_leaves_some_for_the_next() {
        let (quotas, in_flight) = (Quotas::default(), TaskTracker::new());
        let (greedy, other) = (CallerId::Key("greedy".into()), CallerId::Local);
        for _ in 0..2 {
            let permits: Vec<_> = std::iter::from_fn(|| quotas.permit(&in_flight, &greedy).ok()).collect();
            assert_eq!(permits.len(), UNCOUNTED_CALLS + COUNTED_CALLS_FOR_EACH);
            assert!(quotas.permit(&in_flight, &other).is_ok());
        }
        assert_eq!((0..100).filter(|_| quotas.may_store(&greedy, 5 << 20)).count(), 51);
        assert!(quotas.may_store(&greedy, UNCOUNTED_BYTES) && quotas.may_store(&other, 5 << 20));
    }
}
