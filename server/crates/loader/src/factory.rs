//! A library's plugins, as the factories that the registry holds.

use std::sync::Arc;

use serde_json::Value;
use toolrack_core::abi::message::Listing;
use toolrack_core::abi::{Handle, Operation, Request};
use toolrack_core::registry::{Factory, NoSettings, Settings};
use toolrack_core::{Object, Plugin, Result};

use crate::{Problem, plugin};

pub(crate) fn list(library: Handle, source: &str) -> Result<Vec<Arc<dyn Factory>>, Problem> {
    let answer = library.ask_now(Request::new(Operation::LIST_PLUGINS, 0, &[]));
    let listings: Vec<Listing> =
        answer.and_then(|answer| answer.read()).map_err(|error| Problem::Failed(error.to_string()))?;
    if listings.is_empty() {
        return Err(Problem::NotAPlugin("it has no `#[plugin]` function".into()));
    }
    let (library, source) = (Arc::new(library), Arc::<str>::from(source));
    let factory =
        |(index, listing)| Arc::new(Loaded { library: library.clone(), source: source.clone(), index, listing });
    Ok((0..).zip(listings).map(|entry| factory(entry) as _).collect())
}

struct Loaded {
    library: Arc<Handle>,
    source: Arc<str>,
    index: u32,
    listing: Listing,
}

impl Factory for Loaded {
    fn name(&self) -> &str {
        &self.listing.name
    }

    fn description(&self) -> &str {
        &self.listing.description
    }

    fn source(&self) -> &str {
        &self.source
    }

    fn settings_schema(&self) -> Value {
        self.listing.settings.clone().map_or_else(NoSettings::schema, Value::Object)
    }

    fn build(&self, settings: Object) -> Result<Plugin> {
        let answer =
            self.library.ask_now(Request::new(Operation::BUILD, self.index, &serde_json::to_vec(&settings)?))?;
        plugin::import(answer, &self.source)
    }
}

#[cfg(test)]
mod tests;
