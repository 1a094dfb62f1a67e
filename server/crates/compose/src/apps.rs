//! The apps that one view shows through compose.
//!
//! This lives in the view. Every graph, hint and cached document is made from what the caller may
//! use, so there is no hidden name in them to leak.

use std::sync::{Arc, OnceLock};

use toolrack_config::Expose;
use toolrack_engine::{App, AppView, ToolEntry, View};

use crate::answer::{ErrorType, Refusal};
use crate::graph::Graph;
use crate::query::Documents;

pub(crate) struct Apps(pub(crate) Vec<ComposeApp>);

pub(crate) struct ComposeApp {
    pub(crate) app: Arc<App>,
    pub(crate) tools: Vec<Arc<ToolEntry>>,
    pub(crate) documents: Documents,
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
            documents: Documents::default(),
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
        let graph = self.graph.get_or_init(|| Graph::new(&self.app, &self.tools));
        graph.as_ref().map_err(|problems| Refusal::new(ErrorType::Internal, problems.join("; ")))
    }
}
