//! Runs admitted methods: the queries together, on this task, and then the mutations in turn.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use toolrack_core::{Error, ErrorKind};
use toolrack_engine::{Admitted, CallResult, Failure, Request};

use super::plan::Step;
use super::projection::Fault;
use super::reply::Outcome;

/// The outcome of each step. Neither the queries' values nor the mutations' exceed `limit` bytes.
pub(super) async fn run(request: &Request, steps: &[Step], calls: Vec<Admitted>, limit: usize) -> Vec<Outcome> {
    let mut outcomes: Vec<Outcome> = steps.iter().map(|_| Outcome::Skipped).collect();
    let mut mutations = Vec::new();
    let mut queries = Vec::with_capacity(steps.len());
    for ((step, call), outcome) in steps.iter().zip(calls).zip(&mut outcomes) {
        if step.method.writes() {
            mutations.push((step, call, outcome));
        } else {
            queries.push((step, call, outcome));
        }
    }
    let room = &AtomicUsize::new(limit);
    join_all(queries.into_iter().map(|(step, call, outcome)| async move {
        *outcome = settle(request, step, request.run(call).await, room);
    }))
    .await;

    // Room of their own, since the reply gives up the queries' values before it does theirs.
    room.store(limit, Ordering::Relaxed);
    mutations.sort_by_key(|(step, ..)| step.position);
    for (step, call, outcome) in mutations {
        *outcome = settle(request, step, request.run(call).await, room);
        if matches!(outcome, Outcome::Failed(_) | Outcome::Held(_)) {
            break;
        }
    }
    outcomes
}

/// Projects a value at once, so that a query never holds more than `room` bytes of them.
fn settle(request: &Request, step: &Step, result: Result<CallResult, Failure>, room: &AtomicUsize) -> Outcome {
    let value = match result {
        Ok(CallResult::Value(value)) => value,
        Ok(CallResult::Held { approval_id }) => return Outcome::Held(approval_id),
        Err(failure) => return Outcome::Failed(explain(&failure)),
    };
    match step.projection.apply(&value, room.load(Ordering::Relaxed)) {
        Ok(text) => {
            room.fetch_sub(text.len(), Ordering::Relaxed);
            Outcome::Value(text)
        }
        Err(Fault::TooLarge) => {
            // The queries' values are all given up now, so spend nothing on writing the others.
            if !step.method.writes() {
                room.store(0, Ordering::Relaxed);
            }
            Outcome::TooLarge
        }
        Err(Fault::Mismatch(cause)) => {
            let error = Error::internal(format!("the value of {} does not fit its schema: {cause}", step.method.path));
            Outcome::Unreadable(explain(&request.conceal(error)))
        }
    }
}

fn explain(failure: &Failure) -> Error {
    match failure.kind() {
        ErrorKind::Question => Error::invalid(
            "It needs an answer from a person, which a compose query cannot ask for. \
             Call it as a tool of its own, if the app exposes one.",
        ),
        kind => Error::new(kind, failure.to_string()),
    }
}
