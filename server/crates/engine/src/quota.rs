//! Shares out the calls in flight, so that one caller cannot take them all.

use std::collections::HashMap;
use std::sync::Arc;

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

type Counts = Arc<Mutex<HashMap<CallerId, usize>>>;

/// What each caller has taken, in this process.
#[derive(Default)]
pub(crate) struct Quotas {
    calls: Counts,
}

/// One call in flight. Shutdown waits until it is dropped.
pub(crate) struct Permit {
    _tracked: TaskTrackerToken,
    counted: Option<Box<(Counts, CallerId)>>,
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
    }
}
