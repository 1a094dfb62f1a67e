//! An in-memory MCP client for the unit tests of toolrack plugins.
//!
//! One line gives a test its own instance on a fresh sample database. Calls pass through the real
//! protocol and pipeline, and each result is checked against the tool's output schema.
//!
//! ```
//! use toolrack_core::prelude::*;
//! use toolrack_testkit::{TestApp, json};
//!
//! /// Greets people.
//! #[plugin]
//! fn greeter() -> Result<Plugin> {
//!     Ok(Plugin::new().service(GreetingService))
//! }
//!
//! struct GreetingService;
//!
//! /// Makes greetings.
//! #[service]
//! impl GreetingService {
//!     /// Greets one person.
//!     #[query]
//!     fn greet(#[doc = "Who to greet."] name: String) -> Result<String> {
//!         Ok(format!("Hello, {name}"))
//!     }
//! }
//!
//! # #[tokio::main] async fn main() {
//! let app = TestApp::with(["greeter"]).await;
//! assert_eq!(app.call("greet", json!({ "name": "Ada" })).await["result"], "Hello, Ada");
//! assert!(app.fails("greet", json!({})).await.contains("name"));
//! app.check();
//! # }
//! ```
//!
//! The database is SQLite, or PostgreSQL if `TOOLRACK_TEST_POSTGRES` holds a server's URL, which needs
//! the feature `postgres`. A method that meets something other than what its name promises panics
//! with the cause, that of an internal error included.

#![warn(missing_docs)]

mod causes;
mod client;
mod operator;
mod rules;
mod setup;

use std::sync::Arc;

pub use serde_json::{Value, json};
pub use setup::Setup;
use toolrack_core::server::registry::Factory;
use toolrack_db::Database;
use toolrack_db::testing::Scratch;
use toolrack_engine::Rack;
use toolrack_mcp::Endpoint;

/// The name of the app under test.
const APP: &str = "app";

/// An instance with one app, named `app`, that is exposed on every surface.
pub struct TestApp {
    rack: Rack,
    endpoint: Endpoint,
    /// A connection apart from the instance's.
    database: Database,
    factories: Vec<Arc<dyn Factory>>,
    /// Last, so that the connections close before the database is removed.
    scratch: Arc<Scratch>,
}

impl TestApp {
    /// Prepares an app with these plugins. Await it, after any options, to start it.
    pub fn with(plugins: impl IntoIterator<Item = impl Into<String>>) -> Setup {
        Setup::new(plugins, toolrack_core::server::registry::linked(), None)
    }

    /// Prepares a second instance on the same database, such as one for another caller.
    pub fn also(&self, plugins: impl IntoIterator<Item = impl Into<String>>) -> Setup {
        Setup::new(plugins, self.factories.clone(), Some(self.scratch.clone()))
    }
}

/// This crate's manifest and `src` folder, which `toolrack new --library` copies.
pub const SOURCES: (&str, include_dir::Dir<'_>) =
    (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src"));
