//! A library's plugins, as the factories that the registry holds.

use std::sync::Arc;

use serde_json::Value;
use toolrack_core::server::PluginParts;
use toolrack_core::server::library::message::Listing;
use toolrack_core::server::library::{Handle, Operation, Request};
use toolrack_core::server::registry::{ContextExtractor, Factory, NoSettings, Settings};
use toolrack_core::{Object, Result};

use crate::{Build, Factories, Problem, context, plugin};

pub(crate) fn list(library: Handle, build: Build) -> Result<Factories, Problem> {
    let response = library.send_now(Request::new(Operation::LIST_PLUGINS, 0, &[]));
    let listings: Vec<Listing> =
        response.and_then(|response| response.read()).map_err(|error| Problem::Failed(error.to_string()))?;
    if listings.is_empty() {
        return Err(Problem::NotAPlugin("it has no `#[plugin]` function".into()));
    }
    let (library, build) = (Arc::new(library), Arc::new(build));
    let extractors = context::extractors(&library, &listings);
    let factory = |(index, listing)| {
        Arc::new(Loaded { library: library.clone(), build: build.clone(), index, listing, extractors })
    };
    Ok((0..).zip(listings).map(|entry| factory(entry) as _).collect())
}

struct Loaded {
    library: Arc<Handle>,
    build: Arc<Build>,
    index: u32,
    listing: Listing,
    extractors: &'static [ContextExtractor],
}

impl Factory for Loaded {
    fn name(&self) -> &str {
        &self.listing.name
    }

    fn description(&self) -> &str {
        &self.listing.description
    }

    fn source(&self) -> &str {
        &self.build.source
    }

    fn revision(&self) -> Option<&str> {
        Some(&self.build.revision)
    }

    fn settings_schema(&self) -> Value {
        self.listing.settings.clone().map_or_else(NoSettings::schema, Value::Object)
    }

    fn context_extractors(&self) -> &'static [ContextExtractor] {
        self.extractors
    }

    fn build(&self, settings: Object) -> Result<PluginParts> {
        let response =
            self.library.send_now(Request::new(Operation::BUILD, self.index, &serde_json::to_vec(&settings)?))?;
        plugin::import(response, &self.build).map(Into::into)
    }
}

#[cfg(test)]
mod tests;
