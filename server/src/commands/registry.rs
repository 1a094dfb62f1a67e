//! `toolrack plugins` and `toolrack schema`: what a config can name.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, json};
use toolrack_config::{Draft, Options, Problems};
use toolrack_core::server::registry::Factory;
use toolrack_schema::{Schema, rewrite_references};

use crate::error::Result;
use crate::output::{self, Format, table};
use crate::setup;

#[derive(Serialize)]
struct PluginLine<'a> {
    name: &'a str,
    source: &'a str,
    description: &'a str,
    settings: Vec<String>,
}

pub(super) fn list_plugins(format: Format, options: &Options) -> Result {
    let factories = factories(options)?;
    let lines = factories.iter().map(|factory| PluginLine {
        name: factory.name(),
        source: factory.source(),
        description: factory.description(),
        settings: Schema::new(factory.settings_schema())
            .root()
            .fields()
            .iter()
            .map(|field| field.name.into())
            .collect(),
    });
    format.print(&lines.collect::<Vec<_>>(), |lines| {
        let rows = lines.iter().map(|line| {
            let summary = line.description.lines().next().unwrap_or_default();
            [line.name.to_owned(), line.source.to_owned(), line.settings.join(", "), summary.to_owned()]
        });
        table("", [["PLUGIN", "FROM", "SETTINGS", "DESCRIPTION"].map(String::from)].into_iter().chain(rows))
    })
}

pub(super) fn print_schema(options: &Options) -> Result {
    let factories = factories(options)?;
    let mut schema = toolrack_config::schema();
    let mut settings = Map::new();
    for factory in &factories {
        // Two plugins may each have a type of one name, so each keeps its definitions under its own.
        let mut own = factory.settings_schema();
        rewrite_references(&mut own, &mut |target| {
            target.replacen('#', &format!("#/definitions/{}", factory.name()), 1)
        });
        for (name, setting) in own["properties"].as_object().into_iter().flatten() {
            let merged = match settings.get(name) {
                Some(other) if other != setting => json!({ "anyOf": [other, setting] }),
                _ => setting.clone(),
            };
            settings.insert(name.clone(), merged);
        }
        schema["definitions"][factory.name()] = own;
    }
    let app = &mut schema["properties"]["apps"]["additionalProperties"]["properties"];
    app["plugins"]["items"]["examples"] = factories.iter().map(|factory| factory.name()).collect();
    app["settings"]["properties"] = settings.into();
    app["settings"]["additionalProperties"] = false.into();
    output::print_json(&schema)
}

/// These commands help to mend a config, so only a problem with its libraries stops them.
fn factories(options: &Options) -> Result<Vec<Arc<dyn Factory>>> {
    let mut problems = Problems::default();
    let factories = setup::factories(&Draft::load(options)?.config, &mut problems);
    if problems.is_empty() { Ok(factories) } else { Err(problems.into()) }
}
