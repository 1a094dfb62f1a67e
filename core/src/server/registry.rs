//! What is linked into the binary: plugin factories and context extractors.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::PluginParts;
use crate::{ContextRequest, Error, Object, Plugin, Result};

/// Builds a [`Plugin`] for each app that names it, whether it is linked or loaded.
pub trait Factory: Send + Sync {
    /// The name under `plugins` in the config.
    fn name(&self) -> &str;

    fn description(&self) -> &str;

    /// The crate or file that it came from, for messages.
    fn source(&self) -> &str;

    /// Tells one build of a library from another: the hash of its file. A linked plugin has none.
    fn revision(&self) -> Option<&str> {
        None
    }

    /// A JSON Schema of its settings, with an object root.
    fn settings_schema(&self) -> Value;

    /// Those of the library that it came from.
    fn context_extractors(&self) -> &'static [ContextExtractor] {
        &[]
    }

    /// `settings` has only keys that the schema lists.
    fn build(&self, settings: Object) -> Result<PluginParts>;
}

/// Every linked plugin, by name, so that link order never shows.
pub fn linked() -> Vec<Arc<dyn Factory>> {
    let mut plugins: Vec<_> = inventory::iter::<Linked>().copied().collect();
    plugins.sort_by_key(|plugin| (plugin.name, plugin.package));
    plugins.into_iter().map(|plugin| Arc::new(plugin) as _).collect()
}

/// What `#[plugin]` registers.
#[derive(Clone, Copy)]
pub struct Linked {
    pub name: &'static str,
    pub description: &'static str,
    pub package: &'static str,
    pub settings_schema: fn() -> Value,
    pub build: fn(Object) -> Result<Plugin>,
}

inventory::collect!(Linked);

impl Factory for Linked {
    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        self.description
    }

    fn source(&self) -> &str {
        self.package
    }

    fn settings_schema(&self) -> Value {
        (self.settings_schema)()
    }

    fn build(&self, settings: Object) -> Result<PluginParts> {
        (self.build)(settings).map(Into::into)
    }
}

/// The parameter of a `#[plugin]` function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a plugin's settings",
    label = "not a settings type",
    note = "take a struct with `#[derive(Deserialize, JsonSchema)]`, or no parameter"
)]
pub trait Settings: Sized {
    fn schema() -> Value;

    fn read(settings: Object) -> Result<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Settings for T {
    fn schema() -> Value {
        crate::schema::input_of::<T>()
    }

    fn read(settings: Object) -> Result<Self> {
        serde_path_to_error::deserialize(Value::Object(settings)).map_err(|error| Error::invalid(error.to_string()))
    }
}

/// The settings of a plugin that takes none.
#[derive(serde::Deserialize, JsonSchema)]
pub struct NoSettings {}

/// What `#[context_extractor]` registers.
pub struct ContextExtractor {
    pub name: &'static str,
    pub extract: &'static (dyn Fn(&ContextRequest<'_>) -> Result<Object> + Sync),
}

#[linkme::distributed_slice]
pub static CONTEXT_EXTRACTORS: [ContextExtractor];

/// The linked extractors, then those of these factories' libraries. A crate may be both linked and
/// loaded, so a linked one hides any other of its name.
pub fn context_extractors(factories: &[Arc<dyn Factory>]) -> Vec<&'static ContextExtractor> {
    let mut all: Vec<_> = CONTEXT_EXTRACTORS.iter().collect();
    for loaded in factories.iter().flat_map(|factory| factory.context_extractors()) {
        let is_hidden = CONTEXT_EXTRACTORS.iter().any(|linked| linked.name == loaded.name);
        // The plugins of one library all give the same list.
        if !is_hidden && !all.iter().any(|known| std::ptr::eq(*known, loaded)) {
            all.push(loaded);
        }
    }
    all
}
