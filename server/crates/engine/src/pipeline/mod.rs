//! The one path from any surface to a handler, in the order that it runs:
//!
//! 1. **Admit**: scopes, rate limit, context, arguments. Nothing has happened yet, so compose can
//!    admit a whole document before it runs any of it.
//! 2. **Run**: a query goes straight to its handler. A mutation goes through idempotent replay,
//!    approval, the handler and the audit trail; see [`mutation`].
//!
//! Every handler runs under the deadline, with panics caught, and every outcome is logged and counted.

mod documents;
mod guard;
pub(crate) mod held;
pub(crate) mod mutation;
pub(crate) mod outside;

use std::sync::Arc;
use std::time::Instant;

use tokio_util::task::task_tracker::TaskTrackerToken;
use toolrack_core::server::CallParts;
use toolrack_core::{Error, Json, Object, Result, Selection};

pub use documents::CompletionTarget;
pub(crate) use guard::{caught, guarded};
use mutation::Mutation;

use crate::catalogue::Callable;
use crate::{Failure, IDEMPOTENCY_KEY, Request, ToolEntry};

/// Past this many calls in flight the server says "try again", rather than queue without bound.
const CALLS_IN_FLIGHT: usize = 4096;

/// A call that the caller may make, with arguments that fit. Only a [`Request`] makes one.
pub struct Admitted {
    tool: Arc<ToolEntry>,
    arguments: Object,
    context: Object,
    idempotency_key: Option<String>,
    selection: Selection,
}

impl Admitted {
    fn new(tool: &Arc<ToolEntry>, arguments: Object, context: Object) -> Result<Self> {
        let mut arguments = tool.callable.input.admit(arguments)?;
        let key = tool.spec.kind.writes().then(|| arguments.shift_remove(IDEMPOTENCY_KEY)).flatten();
        let idempotency_key = key.and_then(|key| serde_json::from_value(key).ok());
        Ok(Self { tool: tool.clone(), arguments, context, idempotency_key, selection: Selection::all() })
    }

    fn checked(self) -> Result<Self> {
        caught(|| self.tool.handler.check(&self.arguments)).map(|()| self)
    }

    /// Tells a query which fields are wanted. A mutation always makes them all, for its replay.
    #[must_use]
    pub fn select(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }
}

/// What a call that did not fail answers.
#[derive(Debug)]
pub enum CallResult {
    /// The tool's bare value.
    Value(Json),
    /// The call waits for a person.
    Held {
        /// Its id in the inbox.
        approval_id: String,
    },
}

impl Request {
    /// Admits and runs one call.
    pub async fn call(&self, tool: &Arc<ToolEntry>, arguments: Object) -> Result<CallResult, Failure> {
        let admitted = self.authorize(&tool.callable, 1).and_then(|context| {
            let admitted = Admitted::new(tool, arguments, context)?;
            // A query that runs at once, and alone, gains nothing from an early check.
            Ok(if tool.spec.kind.writes() { admitted.checked()? } else { admitted })
        });
        self.run(admitted.map_err(|failure| self.failed(&tool.callable, Instant::now(), failure))?).await
    }

    /// Checks all that can be checked of several calls without running any. They count against the
    /// rate limit together or not at all. A failure comes with the index of its call, if it has one.
    pub fn admit_all(&self, calls: Vec<(&Arc<ToolEntry>, Object)>) -> Result<Vec<Admitted>, (Option<usize>, Failure)> {
        let mut uncounted = calls.len();
        let admit = |(index, (tool, arguments)): (usize, (&Arc<ToolEntry>, Object))| {
            let refuse = |index, failure| (index, self.failed(&tool.callable, Instant::now(), failure));
            self.count(std::mem::take(&mut uncounted)).map_err(|failure| refuse(None, failure))?;
            let context = self.authorize(&tool.callable, 0);
            let admitted = context.and_then(|context| Ok(Admitted::new(tool, arguments, context)?.checked()?));
            admitted.map_err(|failure| refuse(Some(index), failure))
        };
        calls.into_iter().enumerate().map(admit).collect()
    }

    /// Runs an admitted call. If this future is dropped, a query stops and a mutation finishes.
    pub async fn run(&self, admitted: Admitted) -> Result<CallResult, Failure> {
        let started = Instant::now();
        let Admitted { tool, arguments, context, idempotency_key, selection } = admitted;
        let permit = self.take_permit().map_err(|error| self.failed(&tool.callable, started, error.into()))?;
        if tool.spec.kind.writes() {
            let mutation = Mutation { request: self.clone(), tool, arguments, context, idempotency_key };
            // Boxed, so that the far commoner query does not carry this state around.
            return Box::pin(self.run_mutation(mutation, permit, started)).await;
        }
        let mut parts = CallParts { selection, ..self.call_parts(&tool.callable, arguments, context) };
        let _cancel_on_drop = tool.spec.interactive.then(|| {
            parts.cancellation = parts.cancellation.child_token();
            parts.cancellation.clone().drop_guard()
        });
        let value = guarded(self.instance.timeout(), async { tool.handler.call(parts.into()).await }).await;
        let value = value.and_then(|value| self.check_size(value.get().len()).map(|()| CallResult::Value(value)));
        self.finished(&tool.callable, started, value.map_err(Failure::from))
    }

    async fn run_mutation(
        &self,
        mut mutation: Mutation,
        permit: TaskTrackerToken,
        started: Instant,
    ) -> Result<CallResult, Failure> {
        mutation.request.cancellation = self.cancellation.child_token();
        let caller_waits = mutation.request.cancellation.clone().drop_guard();
        let reply = self.detach(permit, async move {
            let (request, callable) = (&mutation.request, &mutation.tool.callable);
            match mutation.run().await {
                Ok((reply, outcome)) => {
                    request.observe(callable, started, outcome, None);
                    Ok(reply)
                }
                Err(error) => Err(request.failed(callable, started, error.into())),
            }
        });
        let reply = reply.await;
        caller_waits.disarm();
        reply
    }

    /// Runs a write in a task of its own, so that it finishes though its caller leaves.
    pub(crate) async fn detach<T: Send + 'static>(
        &self,
        permit: TaskTrackerToken,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let task = tokio::spawn(async move {
            let _permit = permit;
            work.await
        });
        task.await.unwrap_or_else(|error| Err(self.conceal(Error::from(error))))
    }

    /// Checks scopes, counts `calls` against the rate limit, and finds the caller's context.
    fn authorize(&self, callable: &Callable, calls: usize) -> Result<Object, Failure> {
        if !self.caller.has_all(&callable.scopes) {
            return Err(Failure::Scopes(callable.scopes.clone()));
        }
        self.count(calls)?;
        Ok(callable.state.context.resolve(&callable.context, self)?)
    }

    pub(crate) fn count(&self, calls: usize) -> Result<(), Failure> {
        self.instance.rate_limit.as_ref().map_or(Ok(()), |rate_limit| rate_limit.count(&self.caller, calls))
    }

    pub(crate) fn take_permit(&self) -> Result<TaskTrackerToken> {
        let calls = &self.instance.shared.calls;
        if calls.len() >= CALLS_IN_FLIGHT || calls.is_closed() {
            return Err(Error::unavailable("The server cannot take more calls just now. Try again."));
        }
        Ok(calls.token())
    }

    fn call_parts(&self, callable: &Callable, arguments: Object, context: Object) -> CallParts {
        CallParts {
            id: self.id,
            arguments,
            context,
            selection: Selection::all(),
            answers: self.answers.clone(),
            db: callable.state.db.clone(),
            tx: None,
            client: self.client.clone(),
            cancellation: self.cancellation.clone(),
        }
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.instance.config.limits.result_bytes;
        if bytes > limit { Err(Error::too_large(limit)) } else { self.reserve_result(bytes) }
    }

    fn finished<T>(&self, callable: &Callable, started: Instant, result: Result<T, Failure>) -> Result<T, Failure> {
        result
            .inspect(|_| self.observe(callable, started, "ok", None))
            .map_err(|failure| self.failed(callable, started, failure))
    }

    fn failed(&self, callable: &Callable, started: Instant, failure: Failure) -> Failure {
        let failure = self.conceal(failure);
        self.observe(callable, started, failure.outcome(), Some(&failure));
        failure
    }

    /// A success is logged at the debug level only: a line would cost as much as the call.
    fn observe(&self, callable: &Callable, started: Instant, outcome: &'static str, failure: Option<&Failure>) {
        let duration = started.elapsed();
        self.instance.shared.metrics.record(callable, self.surface, outcome, duration);
        macro_rules! log {
            ($level:ident, $($rest:tt)*) => {
                tracing::$level!(
                    request_id = %self.id,
                    traceparent = self.traceparent(),
                    caller = %self.caller.id,
                    surface = self.surface.as_str(),
                    app = &*callable.state.name,
                    tool = &*callable.name,
                    outcome,
                    micros = duration.as_micros() as u64,
                    $($rest)*
                )
            };
        }
        match failure {
            None => log!(debug, "call"),
            Some(failure) => log!(info, error = failure.to_string(), "call"),
        }
    }
}
