//! Runs the calls that arrive together side by side, on the reading thread.
//!
//! A SQLite read yields once so that others can join it in a snapshot. Polled in turn, the calls of
//! a pipelining client do that, which saves each several system calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use rmcp::model::RequestId;
use tokio::sync::OwnedSemaphorePermit;
use toolrack_core::BoxFuture;

use crate::fast_path::Response;

/// All of a group's replies are in memory at once.
const MOST_CALLS: usize = 16;

/// A call that is still yielding after this many polls moves to a task, so that input is read again.
const MOST_POLLS: usize = 16;

pub(super) struct Call {
    pub(super) id: RequestId,
    pub(super) permit: OwnedSemaphorePermit,
    pub(super) future: BoxFuture<'static, Response>,
}

#[derive(Default)]
pub(super) struct Group {
    calls: Vec<(Call, Option<Response>)>,
    woken: Arc<Woken>,
}

impl Group {
    pub(super) fn add(&mut self, call: Call) {
        self.calls.push((call, None));
    }

    pub(super) fn is_full(&self) -> bool {
        self.calls.len() >= MOST_CALLS
    }

    /// Runs the calls as far as they go without waiting. Gives them back in order, each with its
    /// response if it has finished.
    pub(super) fn run(&mut self) -> Vec<(Call, Option<Response>)> {
        let waker = Waker::from(self.woken.clone());
        for _ in 0..MOST_POLLS {
            for (call, response) in self.calls.iter_mut().filter(|(_, response)| response.is_none()) {
                if let Poll::Ready(ready) = call.future.as_mut().poll(&mut Context::from_waker(&waker)) {
                    *response = Some(ready);
                }
            }
            if !self.woken.0.swap(false, Ordering::Relaxed) {
                break;
            }
        }
        std::mem::take(&mut self.calls)
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
