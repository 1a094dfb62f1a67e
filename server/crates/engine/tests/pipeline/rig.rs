//! A rack that serves the bank on a scratch database.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use toolrack_config::{Draft, Problems};
use toolrack_core::server::registry::linked;
use toolrack_db::testing::Scratch;
use toolrack_engine::{Audit, AuditFilter, CallResult, Caller, Failure, Options, Rack, Request, Surface};

use crate::bank::{World, world};

/// Keys for the tests that need several callers. A key's secret is its name, padded.
pub(crate) fn keys(keys: &[(&str, &str)]) -> String {
    keys.iter().map(|(name, rest)| format!("[auth.keys.{name}]\nkey = '{name:x<24}'\n{rest}\n")).collect()
}

pub(crate) struct Rig {
    pub(crate) rack: Rack,
    pub(crate) world: Arc<World>,
    scratch: Scratch,
}

impl Rig {
    /// `more` goes on inside `[apps.bank]`.
    pub(crate) async fn start(more: &str) -> Self {
        Self::try_start(more).await.unwrap()
    }

    pub(crate) async fn try_start(more: &str) -> Result<Self, Problems> {
        let scratch = Scratch::new().await;
        let rack = Rack::start(draft(&scratch, more)?, &linked(), Options::default()).await?;
        Ok(Self { rack, world: world(&scratch.url()), scratch })
    }

    pub(crate) async fn reload(&self, more: &str) {
        self.rack.reload(draft(&self.scratch, more).unwrap(), &linked()).await.unwrap();
    }

    /// Stops, and starts again on the same database.
    pub(crate) async fn restart(&mut self, more: &str) {
        self.rack.shutdown().await;
        self.rack = Rack::start(draft(&self.scratch, more).unwrap(), &linked(), Options::default()).await.unwrap();
    }

    /// A request from `local`, `operator`, or the holder of a key.
    pub(crate) fn from(&self, who: &str) -> Request {
        let instance = self.rack.instance();
        let caller = match who {
            "local" => instance.local(),
            "operator" => Arc::new(Caller::operator("ann")),
            name => instance.key(&format!("{name:x<24}")).unwrap(),
        };
        Request::new(instance, caller, Surface::Rest)
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Failure> {
        call(self.from("local"), tool, arguments).await
    }

    pub(crate) async fn balance(&self) -> Value {
        self.call("balance", json!({})).await.unwrap()
    }

    /// The outcome of each audit row, oldest first.
    pub(crate) async fn outcomes(&self) -> Vec<String> {
        let rows = Audit::of(&self.from("operator"))
            .list(AuditFilter { limit: Some(500), ..AuditFilter::default() })
            .await
            .unwrap();
        rows.items.into_iter().rev().map(|row| row.outcome).collect()
    }

    /// Runs a statement as another program would.
    pub(crate) async fn execute(&self, sql: &str) {
        let transaction = self.scratch.open().await.begin().await.unwrap();
        transaction.tx().execute(sql, ()).await.unwrap();
        transaction.commit().await.unwrap();
    }

    pub(crate) async fn count(&self, rows: &str) -> i64 {
        self.scratch.open().await.reader().one(&format!("SELECT COUNT(*) FROM {rows}"), ()).await.unwrap()
    }

    pub(crate) async fn until_paused(&self) {
        self.world.paused.acquire().await.unwrap().forget();
    }
}

/// The value of a call, or `{"held": id}`.
pub(crate) async fn call(request: Request, tool: &str, arguments: Value) -> Result<Value, Failure> {
    let tool = request.tool(tool).unwrap_or_else(|| panic!("no tool `{tool}`"));
    Ok(match request.call(tool, serde_json::from_value(arguments).unwrap()).await? {
        CallResult::Value(value) => serde_json::from_str(value.get()).unwrap(),
        CallResult::Held { approval_id } => json!({ "held": approval_id }),
    })
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, text: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(text), "expected `{text}` in: {message}");
}

fn draft(scratch: &Scratch, more: &str) -> Result<Draft, Problems> {
    let url = scratch.url();
    let text = format!(
        "[transports.stdio]\n[databases.main]\nurl = '{url}'\nsample_data = true\n\
         [apps.bank]\nplugins = ['bank']\ndatabase = 'main'\nsettings.world = '{url}'\n{more}"
    );
    Draft::parse(&text, Path::new("."))
}
