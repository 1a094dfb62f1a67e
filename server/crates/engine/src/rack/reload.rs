//! Replaces the instance in force: with a whole new one, or with a narrower copy of itself.

use std::sync::Arc;
use std::time::SystemTime;

use toolrack_config::{Config, Draft, Problems};

use super::Rack;
use crate::plan::OpenReason;
use crate::{Factories, Instance, Plan};

/// The config on disk is not the one in force. What it takes away has been applied all the same.
#[derive(Clone, Debug, PartialEq)]
pub struct UnappliedConfig {
    /// When the two began to differ.
    pub since: SystemTime,
    /// Why they still do.
    pub reason: UnappliedReason,
}

/// What keeps a config from being in force.
#[derive(Clone, Debug, PartialEq)]
pub enum UnappliedReason {
    /// Its plugins or databases are still being opened.
    InProgress,
    /// Something is wrong with it, or with a library or database that it names.
    Problems(Problems),
    /// It lifts the restrictions under these keys, and waits for the operator to confirm that.
    LiftsRestrictions(Vec<String>),
    /// It has no `[auth]`, which only a restart can remove.
    RemovesAuth,
    /// All of it is in force but these keys, which only a restart can change.
    NeedsRestart(Vec<String>),
}

impl Rack {
    /// Swaps in another config in one step. Calls in flight finish under the old one, which also
    /// goes on serving if this fails.
    pub async fn reload(&self, draft: Draft, factories: &Factories) -> Result<(), Problems> {
        self.install(self.prepare(Plan::new(draft, factories)?).await?);
        Ok(())
    }

    /// The slow half of a reload, which may be given up at any point: it opens and migrates the databases.
    pub async fn prepare(&self, plan: Plan) -> Result<Instance, Problems> {
        let previous = self.instance();
        plan.open(OpenReason::Reload(&previous), self.0.options, previous.shared.clone()).await
    }

    /// Serves `instance` from the next request on, and tells the connections that stay open.
    pub fn install(&self, instance: Instance) {
        self.0.current.store(Arc::new(instance));
        self.0.changes.send_replace(());
    }

    /// Serves the plugins and databases of `from` under `config`, which [`Config::restrict`] has made
    /// of its own. It cannot fail or wait. Returns whether anything changed.
    pub fn restrict(&self, from: &Instance, config: Config) -> bool {
        let current = self.instance();
        if config == current.config {
            return false;
        }
        let plan = from.plan.restricted(config);
        self.install(plan.into_instance(from.stores.clone(), self.0.options, from.shared.clone(), Some(&current)));
        true
    }

    /// Why the config on disk is not the one in force, if it is not.
    pub fn unapplied_config(&self) -> Option<UnappliedConfig> {
        self.0.unapplied.lock().clone()
    }

    /// Notes how a reload stands, for [`Rack::unapplied_config`] and the metrics. `None` is success.
    pub fn record_reload(&self, reason: Option<UnappliedReason>) {
        let outcome = match reason {
            None | Some(UnappliedReason::NeedsRestart(_)) => Some("applied"),
            Some(UnappliedReason::Problems(_)) => Some("failed"),
            Some(UnappliedReason::LiftsRestrictions(_) | UnappliedReason::RemovesAuth) => Some("refused"),
            Some(UnappliedReason::InProgress) => None,
        };
        if let Some(outcome) = outcome {
            self.instance().shared.metrics.record_reload(outcome);
        }
        let mut unapplied = self.0.unapplied.lock();
        let since = unapplied.as_ref().map_or_else(SystemTime::now, |earlier| earlier.since);
        *unapplied = reason.map(|reason| UnappliedConfig { since, reason });
    }
}
