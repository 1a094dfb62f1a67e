//! The running server's handle: the current instance, and what outlives a reload.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use http::{HeaderMap, StatusCode};
use tokio::sync::watch;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use toolrack_config::{Draft, Problems};
use toolrack_core::{CallId, Error, Result};

use crate::metrics::Metrics;
use crate::request::traceparent;
use crate::{Factories, Instance, Plan, upkeep};

/// A database whose host has vanished refuses nothing, and a probe cannot wait as long as a call may.
const READY_WITHIN: Duration = Duration::from_secs(5);

/// A running toolrack. Clones share it.
#[derive(Clone)]
pub struct Rack(Arc<Inner>);

struct Inner {
    current: Arc<ArcSwap<Instance>>,
    changes: watch::Sender<()>,
    options: Options,
    upkeep: AbortOnDropHandle<()>,
}

/// What every instance of one rack shares.
pub(crate) struct Shared {
    pub(crate) metrics: Metrics,
    /// The calls in flight.
    pub(crate) calls: TaskTracker,
}

/// How to build each instance.
#[derive(Clone, Copy)]
pub struct Options {
    /// Create and change nothing, as `toolrack check` must. The instance can be listed, not written to.
    pub inspect_only: bool,
    /// False hides the mutations that act on the outside world, which no copy of the data can absorb.
    pub outside_writes: bool,
    /// What the surfaces demand of an instance before it is served.
    pub check: fn(&Instance) -> Problems,
}

impl Default for Options {
    fn default() -> Self {
        Self { inspect_only: false, outside_writes: true, check: |_| Problems::default() }
    }
}

impl Rack {
    /// Builds the plugins, opens and migrates the databases, and starts their upkeep.
    pub async fn start(draft: Draft, factories: &Factories, options: Options) -> Result<Self, Problems> {
        let shared = Arc::new(Shared { metrics: Metrics::new(), calls: TaskTracker::new() });
        let instance = Plan::new(draft, factories)?.open(options, shared, None).await?;
        let current = Arc::new(ArcSwap::from_pointee(instance));
        let upkeep = AbortOnDropHandle::new(tokio::spawn(upkeep::run(current.clone())));
        Ok(Self(Arc::new(Inner { current, changes: watch::Sender::new(()), options, upkeep })))
    }

    /// Swaps in another config in one step. Calls in flight finish under the old one, which also
    /// goes on serving if this fails.
    pub async fn reload(&self, draft: Draft, factories: &Factories) -> Result<(), Problems> {
        let previous = self.instance();
        let instance =
            Plan::new(draft, factories)?.open(self.0.options, previous.shared.clone(), Some(&previous)).await?;
        self.0.current.store(Arc::new(instance));
        self.0.changes.send_replace(());
        Ok(())
    }

    /// The snapshot to use for the whole of one request.
    pub fn instance(&self) -> Arc<Instance> {
        self.0.current.load_full()
    }

    /// Wakes after each reload.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// The metrics, in the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        self.instance().shared.metrics.render()
    }

    /// Logs and counts a request that was turned away before it had a caller.
    pub fn record_refusal(&self, id: CallId, headers: &HeaderMap, status: StatusCode, reason: &str) {
        let status = status.as_u16();
        self.instance().shared.metrics.record_refusal(status);
        tracing::info!(request_id = %id, traceparent = traceparent(headers), status, reason, "refused");
    }

    /// Whether every database answers. The error names the first that does not, and no more.
    pub async fn ready(&self) -> Result<()> {
        for (name, database) in self.instance().databases() {
            let answer = tokio::time::timeout(READY_WITHIN, database.ping()).await;
            if let Err(error) = answer.unwrap_or_else(|_| Err(Error::unavailable("it is silent"))) {
                tracing::warn!(database = name, cause = error.message(), "not ready");
                return Err(Error::unavailable(format!("The database `{name}` does not answer. Try again.")));
            }
        }
        Ok(())
    }

    /// Waits for the calls in flight, those whose callers left included, and closes the databases.
    pub async fn shutdown(&self) {
        self.0.upkeep.abort();
        let instance = self.instance();
        instance.shared.calls.close();
        instance.shared.calls.wait().await;
        for (_, database) in instance.databases() {
            database.close().await;
        }
    }
}
