//! The apps that one view shows through compose.
//!
//! This lives in the view. Every graph, hint and cached document is made from what the caller may
//! use, so there is no hidden name in them to leak.

use std::sync::{Arc, OnceLock};

use apollo_compiler::schema::ExtendedType;
use toolrack_config::Expose;
use toolrack_engine::{App, AppView, ToolEntry, View, ViewSize};

use crate::answer::{ErrorType, Refusal};
use crate::graph::Graph;
use crate::query::Documents;

pub(crate) struct Apps(pub(crate) Vec<ComposeApp>);

pub(crate) struct ComposeApp {
    pub(crate) app: Arc<App>,
    pub(crate) tools: Vec<Arc<ToolEntry>>,
    pub(crate) documents: Documents,
    size: ViewSize,
    graph: OnceLock<Result<Graph, Vec<String>>>,
}

/// The apps of a view that expose compose.
pub(crate) fn composed(view: &View) -> impl Iterator<Item = &AppView> {
    view.apps.iter().filter(|shown| shown.app.exposes(Expose::Compose))
}

impl Apps {
    pub(crate) fn of(view: &View) -> Arc<Self> {
        let app = |shown: &AppView| ComposeApp {
            app: shown.app.clone(),
            tools: shown.tools.clone(),
            documents: Documents::new(view.size.clone()),
            size: view.size.clone(),
            graph: OnceLock::new(),
        };
        view.cached(|| Self(composed(view).map(app).collect()))
    }

    /// An app by name, in any letter case.
    pub(crate) fn find(&self, name: &str) -> Result<&ComposeApp, Refusal> {
        self.0.iter().find(|known| known.app.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = self.0.iter().map(|known| &*known.app.name);
            Refusal::unknown(ErrorType::AppNotFound, "this server", "app", name, known)
        })
    }
}

impl ComposeApp {
    /// Built on first use. It fails only on a server that was started without [`check`](crate::check).
    pub(crate) fn graph(&self) -> Result<&Graph, Refusal> {
        let graph = self.graph.get_or_init(|| {
            let graph = Graph::new(&self.app, &self.tools);
            self.size.add(graph.as_ref().map_or(0, estimate_bytes));
            graph
        });
        graph.as_ref().map_err(|problems| Refusal::new(ErrorType::Internal, problems.join("; ")))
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
