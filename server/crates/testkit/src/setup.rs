//! The options of a test app, and its start.

use std::pin::Pin;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use toolrack_config::Draft;
use toolrack_core::server::registry::Factory;
use toolrack_db::testing::Scratch;
use toolrack_engine::{Options, Rack};
use toolrack_mcp::Endpoint;

use crate::{APP, TestApp, causes};

/// A [`TestApp`] that has not started. Await it.
#[must_use = "await it to start the app"]
pub struct Setup {
    config: Value,
    factories: Vec<Arc<dyn Factory>>,
    scratch: Option<Arc<Scratch>>,
    /// The database to copy, in place of a new one.
    original: Option<String>,
}

impl Setup {
    pub(crate) fn new(
        plugins: impl IntoIterator<Item = impl Into<String>>,
        factories: Vec<Arc<dyn Factory>>,
        scratch: Option<Arc<Scratch>>,
    ) -> Self {
        let plugins: Vec<String> = plugins.into_iter().map(Into::into).collect();
        let config = json!({
            "transports": { "stdio": {} },
            "databases": { "main": { "sample_data": scratch.is_none() } },
            "apps": { APP: { "plugins": plugins, "database": "main", "expose": ["tools", "compose", "rest"] } },
        });
        Self { config, factories, scratch, original: None }
    }

    /// Sets `[apps.app.settings]`.
    pub fn settings(self, settings: Value) -> Self {
        self.with(json!({ "apps": { APP: { "settings": settings } } }))
    }

    /// Sets the caller's claims, which supply context values of the same names.
    pub fn claims(self, claims: Value) -> Self {
        self.with(json!({ "local": { "claims": claims } }))
    }

    /// Lays TOML over the config. It starts inside `[apps.app]`, and may open other tables.
    #[track_caller]
    pub fn config(self, toml: &str) -> Self {
        match toml::from_str(&format!("[apps.{APP}]\n{toml}")) {
            Ok(config) => self.with(config),
            Err(error) => panic!("the test's config is not TOML: {error}"),
        }
    }

    /// Takes plugins from these, such as a loaded library's, in place of the linked ones.
    pub fn factories(self, factories: Vec<Arc<dyn Factory>>) -> Self {
        Self { factories, ..self }
    }

    /// Leaves the tables empty.
    pub fn without_sample_data(self) -> Self {
        self.with(json!({ "databases": { "main": { "sample_data": false } } }))
    }

    /// Runs the app on a copy of an existing database, with no sample data. The original is only read.
    ///
    /// `url` is the path of a SQLite file, or a `postgres://` URL. For the second, `pg_dump` makes the
    /// copy on the server that `TOOLRACK_TEST_POSTGRES` names, without owners or grants.
    pub fn copy_of(self, url: impl Into<String>) -> Self {
        Self { original: Some(url.into()), ..self.without_sample_data() }
    }

    /// Tries to start an app that must not, and gives the problems that `toolrack check` would print.
    pub async fn problems(self) -> String {
        self.start().await.err().expect("the app should not have started")
    }

    async fn start(mut self) -> Result<TestApp, String> {
        let scratch = match (self.original, self.scratch) {
            (Some(url), _) => Arc::new(Scratch::copy_of(&url).await),
            (None, Some(scratch)) => scratch,
            (None, None) => Arc::new(Scratch::new().await),
        };
        let database = scratch.open().await;
        self.config["databases"]["main"]["url"] = scratch.url().into();
        let text = toml::to_string(&self.config).expect("TOML has no null: leave such a setting or claim out");
        let folder = std::env::current_dir().expect("the test has a working directory");
        let draft = Draft::parse(&text, &folder).map_err(|problems| problems.to_string())?;
        let options = Options { check: toolrack_mcp::check, on_cause: causes::record, ..Options::default() };
        let rack = Rack::start(draft, &self.factories, options).await.map_err(|problems| problems.to_string())?;
        let endpoint = Endpoint::new(rack.clone(), CancellationToken::new());
        Ok(TestApp { rack, endpoint, database, factories: self.factories, scratch })
    }

    fn with(mut self, config: Value) -> Self {
        merge(&mut self.config, config);
        self
    }
}

impl IntoFuture for Setup {
    type Output = TestApp;
    type IntoFuture = Pin<Box<dyn Future<Output = TestApp>>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.start().await.unwrap_or_else(|problems| panic!("the app did not start:\n{problems}")) })
    }
}

fn merge(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, top) => *base = top,
    }
}
