//! What a tool would do with a call, so that a held call never runs as something else.

use std::sync::Arc;

use serde_json::{Value, json};
use toolrack_core::Object;
use toolrack_core::server::registry::Factory;

use super::ToolEntry;
use crate::json::digest;

/// What a plugin was built from. It stands in for the definition of a tool that gives none.
pub(crate) struct PluginSource {
    factory: Arc<dyn Factory>,
    settings: Object,
}

impl PluginSource {
    pub(crate) fn new(factory: Arc<dyn Factory>, settings: Object) -> Self {
        Self { factory, settings }
    }

    fn describe(&self) -> Value {
        json!([self.factory.name(), self.factory.revision(), self.settings])
    }
}

impl ToolEntry {
    /// A hash of the tool's definition. The database's URL is no part of it: a held call is stored
    /// in the database that it would run on, and goes with it if that is copied or moved.
    pub(crate) fn definition_digest(&self) -> String {
        let definition = self.spec.definition.clone().unwrap_or_else(|| self.source.describe());
        let mut input = self.spec.input.clone();
        remove_descriptions(&mut input);
        digest(json!([definition, input, self.spec.kind, self.callable.state.db.is_some()]))
    }
}

/// Rewording changes nothing that runs. An argument named `description` has a schema, not a text.
fn remove_descriptions(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| keyword != "description" || !value.is_string());
            keywords.values_mut().for_each(remove_descriptions);
        }
        Value::Array(schemas) => schemas.iter_mut().for_each(remove_descriptions),
        _ => {}
    }
}
