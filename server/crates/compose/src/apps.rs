//! The apps that one view shows through compose, or at `/graphql`.
//!
//! This lives in the view. Every graph, hint and cached document is made from what the caller may
//! use, so there is no hidden name in them to leak.

use std::sync::{Arc, OnceLock};

use apollo_compiler::schema::ExtendedType;
use toolrack_engine::{App, AppView, RelationEntry, ToolEntry, View, ViewSize};

use crate::answer::{ErrorType, Refusal};
use crate::graph::{Dialect, Graph};
use crate::query::Documents;

pub(crate) struct Apps {
    pub(crate) compose: Vec<GraphApp>,
    graphql: Vec<GraphApp>,
}

/// One app in one dialect.
pub(crate) struct GraphApp {
    pub(crate) app: Arc<App>,
    pub(crate) tools: Vec<Arc<ToolEntry>>,
    pub(crate) documents: Documents,
    relations: Vec<Arc<RelationEntry>>,
    dialect: Dialect,
    size: ViewSize,
    graph: OnceLock<Result<Graph, Vec<String>>>,
}

/// The apps of a view that expose a dialect.
pub(crate) fn exposing(view: &View, dialect: Dialect) -> impl Iterator<Item = &AppView> {
    view.apps.iter().filter(move |shown| shown.app.exposes(dialect.surface()))
}

impl Apps {
    pub(crate) fn of(view: &View) -> Arc<Self> {
        let apps = |dialect| {
            let app = |shown: &AppView| GraphApp {
                app: shown.app.clone(),
                tools: shown.tools.clone(),
                documents: Documents::new(view.size.clone()),
                relations: shown.relations.clone(),
                dialect,
                size: view.size.clone(),
                graph: OnceLock::new(),
            };
            exposing(view, dialect).map(app).collect()
        };
        view.cached(|| Self { compose: apps(Dialect::Compose), graphql: apps(Dialect::Graphql) })
    }

    /// An app by name, in any letter case.
    pub(crate) fn find(&self, dialect: Dialect, name: &str) -> Result<&GraphApp, Refusal> {
        let apps = if dialect == Dialect::Compose { &self.compose } else { &self.graphql };
        apps.iter().find(|known| known.app.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = apps.iter().map(|known| &*known.app.name);
            Refusal::unknown(ErrorType::AppNotFound, "this server", "app", name, known)
        })
    }
}

impl GraphApp {
    /// Built on first use. It fails only for an app that [`check`](crate::check) has not looked at.
    pub(crate) fn graph(&self) -> Result<&Graph, Refusal> {
        let graph = self.graph.get_or_init(|| {
            let graph = Graph::new(self.dialect, &self.app, &self.tools, &self.relations);
            self.size.add(graph.as_ref().map_or(0, estimate_bytes));
            graph
        });
        graph.as_ref().map_err(|problems| {
            let first = problems.first().map_or("", String::as_str);
            Refusal::new(
                ErrorType::Internal,
                format!("This app cannot be queried: {first}. `toolrack check` says more."),
            )
        })
    }
}

/// The memory of a graph, which is nearly all in the definitions of its types, fields and arguments.
fn estimate_bytes(graph: &Graph) -> usize {
    const DEFINITION_BYTES: usize = 512;
    let definitions = graph.schema.types.values().map(|definition| match definition {
        ExtendedType::Object(object) => object.fields.values().map(|field| 1 + field.arguments.len()).sum(),
        ExtendedType::InputObject(input) => input.fields.len(),
        ExtendedType::Enum(choices) => choices.values.len(),
        _ => 0,
    });
    definitions.map(|members| (1 + members) * DEFINITION_BYTES).sum()
}
