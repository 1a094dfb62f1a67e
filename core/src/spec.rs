//! What tools, resources and prompts have in common: a name, a description and what they take.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Describes a tool, resource or prompt to the server, once, at start-up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// The service that it belongs to, such as `TaskService`.
    pub service: String,
    /// The name that callers use.
    pub name: String,
    /// What a model reads to decide whether to use it.
    pub description: String,
    /// A JSON Schema of the arguments, with an object root. The pipeline checks every call against
    /// it, refuses arguments that it does not list, and fills in each `default`.
    pub input: Value,
    /// The context values that it reads.
    #[serde(default)]
    pub context: Vec<ContextSpec>,
    /// Whether its app must have a database.
    #[serde(default)]
    pub uses_database: bool,
    /// Whether it may report progress, log to the client or ask questions.
    #[serde(default)]
    pub interactive: bool,
}

/// A value that comes from the caller's identity, never from its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextSpec {
    /// The key under `[apps.NAME.context]`, and by default the claim that supplies it.
    pub name: String,
    /// A JSON Schema of the value.
    pub schema: Value,
    /// Whether a call without it is refused.
    pub required: bool,
    /// Whether it confines its holder to a part of the data. See [`Confined`](crate::Confined).
    #[serde(default)]
    pub confines: bool,
}

impl Spec {
    /// A spec with no arguments, context or database.
    pub fn new(service: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            service: service.into(),
            name: name.into(),
            description: description.into(),
            input: json!({ "type": "object", "properties": {} }),
            context: Vec::new(),
            uses_database: false,
            interactive: false,
        }
    }

    /// The name and schema of each argument, in order.
    pub fn arguments(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input["properties"].as_object().into_iter().flatten()
    }
}
