//! Applies an app's config to what its plugins offer.

use std::sync::Arc;

use serde_json::json;
use toolrack_core::{Kind, Spec, Tool, ToolSpec};
use toolrack_schema::{Definitions, Schema};

use super::Options;
use super::{PlannedApp, PlannedPlugin};
use crate::catalogue::{
    App, AppState, Callable, IDEMPOTENCY_KEY, InboxEntry, PluginSource, PromptEntry, ResourceEntry, ToolEntry, route_of,
};
use crate::context::ContextRules;
use crate::metrics::Series;
use crate::store::Stores;

impl App {
    pub(crate) fn new(planned: &PlannedApp, stores: &Stores, options: Options) -> Self {
        let config = &planned.config;
        let store = planned.records_database().and_then(|name| stores.get(name));
        let state = Arc::new(AppState {
            name: planned.name.as_str().into(),
            context: ContextRules::new(config, &planned.extractors, planned.context()),
            db: store.filter(|_| config.database.is_some()).map(|store| store.database.reader()),
            store: store.cloned(),
        });
        let descriptions: Vec<_> = planned.plugins.iter().map(|planned| planned.factory.description()).collect();
        let mut app = Self {
            name: state.name.clone(),
            description: config.description.clone().unwrap_or_else(|| descriptions.join(" ")),
            writable: config.enable_mutation,
            services: Default::default(),
            tools: Vec::new(),
            resources: Vec::new(),
            prompts: Vec::new(),
            notes: planned.plugins.iter().flat_map(|planned| planned.plugin.notes.clone()).collect(),
            instructions: Vec::new(),
            inboxes: Vec::new(),
            expose: config.expose.clone(),
            state,
        };
        for plugin in &planned.plugins {
            app.add(plugin, planned, options);
        }
        app
    }

    fn add(&mut self, PlannedPlugin { source, plugin, .. }: &PlannedPlugin, planned: &PlannedApp, options: Options) {
        for handler in &plugin.inboxes {
            let spec = handler.spec();
            let tool = plugin.tools.iter().filter(|(tool, _)| tool.spec.name == spec.tool);
            let context = tool.flat_map(|(tool, _)| tool.spec.context.clone()).collect();
            self.inboxes.push(InboxEntry { spec, context, handler: handler.clone() });
        }
        for (tool, handler) in &plugin.tools {
            if planned.shows(tool) && (options.outside_writes || tool.kind != Kind::OutsideMutation) {
                let service = &tool.spec.service;
                self.services
                    .entry(service.clone())
                    .or_insert_with(|| plugin.services.get(service).cloned().unwrap_or_default());
                self.tools.push(Arc::new(self.tool(
                    tool.clone(),
                    handler.clone(),
                    source.clone(),
                    &plugin.definitions,
                    planned,
                )));
            }
        }
        if !self.is_on_mcp() {
            return;
        }
        self.instructions.extend(plugin.instructions.iter().cloned());
        for (spec, handler) in plugin.resources.iter().cloned() {
            self.resources.push(Arc::new(ResourceEntry {
                callable: self.callable(&spec.spec, "read", &[], &plugin.definitions),
                spec,
                handler,
            }));
        }
        for (spec, handler) in plugin.prompts.iter().cloned() {
            let name = format!("{}{}", planned.config.tool_prefix, spec.name);
            self.prompts.push(Arc::new(PromptEntry {
                name,
                callable: self.callable(&spec, "read", &[], &plugin.definitions),
                spec,
                handler,
            }));
        }
    }

    fn tool(
        &self,
        mut tool: ToolSpec,
        handler: Arc<dyn Tool>,
        source: Arc<PluginSource>,
        shared: &Definitions,
        planned: &PlannedApp,
    ) -> ToolEntry {
        let overrides = planned.config.tools.get(&tool.spec.name).cloned().unwrap_or_default();
        if let Some(description) = overrides.description {
            tool.spec.description = description;
        }
        if tool.kind.writes() {
            tool.spec.input["properties"][IDEMPOTENCY_KEY] = json!({
                "type": "string",
                "minLength": 1,
                "maxLength": 255,
                "description": "Any unique text. A retry with the same key returns the first result and writes nothing.",
            });
        }
        tool.hints.open_world |= tool.kind == Kind::OutsideMutation;
        let callable =
            self.callable(&tool.spec, if tool.kind.writes() { "write" } else { "read" }, &overrides.scopes, shared);
        ToolEntry {
            name: format!("{}{}", planned.config.tool_prefix, tool.spec.name),
            app: self.name.clone(),
            route: route_of(&tool),
            holds: overrides.approval,
            scopes: callable.scopes.clone(),
            inbox: self.inboxes.iter().map(|inbox| &inbox.spec).find(|inbox| inbox.tool == tool.spec.name).cloned(),
            output: Schema::new(tool.output.clone()).sharing(shared),
            spec: tool,
            callable,
            source,
            handler,
        }
    }

    fn callable(&self, spec: &Spec, verb: &str, extra_scopes: &[String], shared: &Definitions) -> Callable {
        Callable {
            state: self.state.clone(),
            scopes: [&[format!("{}:{verb}", self.name)], extra_scopes].concat(),
            input: Schema::strict(spec.input.clone()).sharing(shared),
            context: spec.context.clone(),
            series: Series::new(self.name.clone(), spec.name.as_str().into()),
        }
    }
}
