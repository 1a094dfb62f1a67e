//! What one set of scopes is shown. Every listing is made from a view, so none can show more.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::RwLock;

use crate::{App, Caller, PromptEntry, ResourceEntry, ToolEntry};

/// The part of an instance that a caller may use. Callers with the same scopes share one.
pub struct View {
    /// The apps in which the caller may use anything.
    pub apps: Vec<AppView>,
    /// What a model is told of this server.
    pub instructions: String,
    cache: RwLock<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// The part of one app that a caller may use.
pub struct AppView {
    /// The app. Its own lists are not filtered: use those beside it.
    pub app: Arc<App>,
    /// Its tools, on whichever surfaces the app exposes.
    pub tools: Vec<Arc<ToolEntry>>,
    /// Its resources, less those that an earlier app lists.
    pub resources: Vec<Arc<ResourceEntry>>,
    /// Its prompts.
    pub prompts: Vec<Arc<PromptEntry>>,
}

impl View {
    pub(crate) fn new<'a>(apps: impl Iterator<Item = &'a Arc<App>>, caller: &Caller) -> Self {
        let mut uris = HashSet::new();
        let apps: Vec<_> = apps
            .filter(|app| caller.has(&app.read_scope()))
            .map(|app| AppView {
                app: app.clone(),
                tools: app.tools.iter().filter(|tool| caller.has_all(&tool.scopes)).cloned().collect(),
                resources: app.resources.iter().filter(|resource| uris.insert(&resource.spec.uri)).cloned().collect(),
                prompts: app.prompts.clone(),
            })
            .collect();
        let paragraphs: IndexSet<&str> = apps.iter().flat_map(AppView::instructions).collect();
        let instructions = Vec::from_iter(paragraphs).join("\n");
        Self { apps, instructions, cache: RwLock::default() }
    }

    /// The one `T` of this view, made on first use. A surface keeps its listing here, so that it
    /// is never shared with a caller who sees something else, and ends with the config.
    pub fn cached<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let find = |cache: &[Arc<dyn Any + Send + Sync>]| {
            cache.iter().find(|value| value.is::<T>()).and_then(|value| value.clone().downcast().ok())
        };
        if let Some(value) = find(&self.cache.read()) {
            return value;
        }
        // Made outside the lock, since `make` may use the cache for another type.
        let made = Arc::new(make());
        let mut cache = self.cache.write();
        find(&cache).unwrap_or_else(|| {
            cache.push(made.clone());
            made
        })
    }
}

impl AppView {
    fn instructions(&self) -> impl Iterator<Item = &str> {
        let is_visible = |name: &str| self.app.is_on_mcp() && self.tools.iter().any(|tool| tool.spec.name == name);
        self.app.instructions.iter().filter(move |(tool, _)| is_visible(tool)).map(|(_, text)| text.as_str())
    }
}
