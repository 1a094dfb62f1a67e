//! The config as the rest of toolrack sees it: variables filled in, paths absolute, flags applied.

use std::fmt;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::Environment;

/// One instance. Maps keep the order of the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Where the text came from.
    pub origin: Origin,
    /// The variables that the text could read, and those that it did.
    pub environment: Environment,
    /// `[server]`.
    pub server: Server,
    /// The transports that run, after the command line has had its say.
    pub transports: Transports,
    /// `[local]`.
    pub local: Local,
    /// `[databases.NAME]`.
    pub databases: IndexMap<String, Database>,
    /// `[apps.NAME]`, including those that [`Config::only_app`] leaves unserved.
    pub apps: IndexMap<String, App>,
    /// `[auth]`.
    pub auth: Option<Auth>,
    /// `[limits]`.
    pub limits: Limits,
    /// The one app to serve, from `--app`.
    pub only_app: Option<String>,
    /// Whether `--read-only` or `TOOLRACK_ENABLE_MUTATION` turned every write off.
    pub read_only: bool,
}

impl Config {
    /// The apps that this run serves.
    pub fn served_apps(&self) -> impl Iterator<Item = (&String, &App)> {
        let only = self.only_app.as_ref();
        self.apps.iter().filter(move |(name, _)| only.is_none_or(|only| only == *name))
    }
}

/// Where a config came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// A file, by its absolute path.
    File(PathBuf),
    /// The built-in copy of the default config.
    Demo,
}

impl Origin {
    /// The file, unless this is the built-in demo.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Demo => None,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Demo => f.write_str("the built-in demo config"),
        }
    }
}

/// What concerns the whole instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// The name that clients see.
    pub name: String,
    /// Plugins built apart, by absolute path.
    pub libraries: Vec<PathBuf>,
    /// The database that holds approvals and audit for apps that have none.
    pub state: Option<String>,
}

/// The transports that run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transports {
    /// MCP, REST and the console over HTTP.
    pub http: Option<Http>,
    /// MCP on standard input and output.
    pub stdio: Option<Stdio>,
}

/// The HTTP transport.
#[derive(Clone, Debug, PartialEq)]
pub struct Http {
    /// The address to listen on.
    pub bind: SocketAddr,
    /// The URL that callers use, behind a proxy.
    pub public_url: Option<Url>,
    /// Whether clients that start with `initialize` get a session.
    pub sessions: bool,
}

/// MCP on standard input and output.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stdio {}

/// The caller on stdio, or on loopback without `[auth]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Local {
    /// Facts about the caller, which methods read as context values.
    pub claims: Map<String, Value>,
}

/// A database that apps can name.
#[derive(Clone, Debug, PartialEq)]
pub struct Database {
    /// Where it is.
    pub url: DatabaseUrl,
    /// The file's `sample_data`.
    pub sample_data: bool,
    /// Whether a variable supplied any of the URL. Such a database is never filled unasked.
    pub url_from_environment: bool,
}

/// Where a database is. `Debug` leaves out a URL, which may hold credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum DatabaseUrl {
    /// A SQLite file, by absolute path.
    Sqlite(PathBuf),
    /// A `postgres://` URL, which may hold a password.
    Postgres(String),
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => fmt::Debug::fmt(path, f),
            Self::Postgres(_) => f.write_str("postgres://…"),
        }
    }
}

/// A set of plugins under one name and one policy.
#[derive(Clone, PartialEq)]
pub struct App {
    /// What the app is for, as models and people read it.
    pub description: Option<String>,
    /// Plugin names, or `plugin.Service` for one service.
    pub plugins: Vec<String>,
    /// A key of [`Config::databases`].
    pub database: Option<String>,
    /// The surfaces that serve it.
    pub expose: Vec<Expose>,
    /// Whether it may write, after `--read-only` and `TOOLRACK_ENABLE_MUTATION`.
    pub enable_mutation: bool,
    /// Goes before its tool and prompt names.
    pub tool_prefix: String,
    /// The settings that its plugins declare.
    pub settings: Map<String, Value>,
    /// Overrides, by tool name.
    pub tools: IndexMap<String, ToolOverride>,
    /// Where each listed context value comes from.
    pub context: IndexMap<String, ContextSource>,
    /// A registered function that supplies the context instead.
    pub context_extractor: Option<String>,
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App")
            .field("description", &self.description)
            .field("plugins", &self.plugins)
            .field("database", &self.database)
            .field("expose", &self.expose)
            .field("enable_mutation", &self.enable_mutation)
            .field("tool_prefix", &self.tool_prefix)
            // Only a plugin knows which of its settings are secret.
            .field("settings", &self.settings.keys().collect::<Vec<_>>())
            .field("tools", &self.tools)
            .field("context", &self.context)
            .field("context_extractor", &self.context_extractor)
            .finish()
    }
}

/// A way to reach an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expose {
    /// Each method is an MCP tool.
    Tools,
    /// Each method is a field of a compose query.
    Compose,
    /// Each method is a REST route.
    Rest,
}

impl Expose {
    /// The word that the file uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Compose => "compose",
            Self::Rest => "rest",
        }
    }
}

/// What the operator changes about one tool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolOverride {
    /// False hides the tool on every surface.
    pub enabled: bool,
    /// Replaces the tool's own description.
    pub description: Option<String>,
    /// Scopes that a caller needs on top of the app's own.
    pub scopes: Vec<String>,
    /// Holds each call until a person approves it.
    pub approval: bool,
}

impl Default for ToolOverride {
    fn default() -> Self {
        Self { enabled: true, description: None, scopes: Vec::new(), approval: false }
    }
}

/// Where a context value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum ContextSource {
    /// The caller's claim of this name.
    Claim(String),
    /// The request header of this name, which a trusted proxy sets.
    Header(String),
}

/// Who may call over HTTP.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Auth {
    /// API keys, by name.
    pub keys: IndexMap<String, Key>,
    /// The issuer whose access tokens are accepted.
    pub oauth: Option<OAuth>,
    /// What a caller with no credential may read.
    pub anonymous: Option<Anonymous>,
}

/// An API key.
#[derive(Clone, PartialEq)]
pub struct Key {
    /// The SHA-256 of the key. All zeros, which no key matches, if HTTP is off and the variable
    /// that holds the key is unset: the calls that its owner left waiting can still be approved.
    pub sha256: [u8; 32],
    /// What its holder may do.
    pub scopes: Vec<String>,
    /// Facts about its holder, which methods read as context values.
    pub claims: Map<String, Value>,
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("scopes", &self.scopes).field("claims", &self.claims).finish_non_exhaustive()
    }
}

/// Accepts OAuth 2.1 access tokens.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["issuer", "audience"]))]
pub struct OAuth {
    /// The authorization server, exactly as tokens name it in `iss`.
    pub issuer: String,
    /// What tokens must name in `aud`.
    pub audience: String,
}

/// Lets callers with no credential read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["scopes"]))]
pub struct Anonymous {
    /// Scopes of the form `APP:read`.
    pub scopes: Vec<String>,
}

/// Bounds on one call and one caller.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How long a handler may run.
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: u64,
    /// The size of a request.
    #[schemars(range(min = 1, max = 1_073_741_824))]
    pub request_bytes: usize,
    /// The size of a result.
    #[schemars(range(min = 1, max = 1_073_741_824))]
    pub result_bytes: usize,
    /// The methods in one compose query.
    #[schemars(range(min = 1, max = 100_000))]
    pub compose_calls: usize,
    /// The nesting of one compose query.
    #[schemars(range(min = 1, max = 100))]
    pub compose_depth: usize,
    /// The calls that each caller may make in a minute. Unlimited if unset.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub calls_per_minute: Option<NonZeroU32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_seconds: 30,
            request_bytes: 4 << 20,
            result_bytes: 4 << 20,
            compose_calls: 100,
            compose_depth: 20,
            calls_per_minute: None,
        }
    }
}
