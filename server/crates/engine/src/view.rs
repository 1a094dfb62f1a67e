//! What one set of scopes is shown. Every listing is made from a view, so none can show more.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use indexmap::IndexSet;
use parking_lot::RwLock;
use quick_cache::sync::Cache;
use toolrack_schema::Schema;

use crate::caller::Grant;
use crate::{App, Caller, PromptEntry, RelationEntry, ResourceEntry, ToolEntry};

/// Tokens can carry any mix of scopes, so both the number of views and their memory have a cap.
const MOST_VIEWS: usize = 256;
const MOST_BYTES: usize = 64 << 20;

/// The views of one instance that were used lately.
pub(crate) struct Views {
    by_key: Cache<Key, Arc<View>>,
    has_grown: Arc<AtomicBool>,
    common: Arc<TypeMap>,
}

/// The scopes, and the one app if the view is of no more.
type Key = (Grant, Option<Arc<str>>);

impl Default for Views {
    fn default() -> Self {
        Self { by_key: Cache::new(MOST_VIEWS), has_grown: Arc::default(), common: Arc::default() }
    }
}

impl Views {
    pub(crate) fn get(&self, apps: &[Arc<App>], caller: &Caller, only: Option<&App>) -> Arc<View> {
        let key = (caller.grant.clone(), only.map(|app| app.name.clone()));
        let view = self.by_key.get(&key).unwrap_or_else(|| {
            let apps = apps.iter().filter(|app| only.is_none_or(|only| only.name == app.name));
            let view = Arc::new(View::new(apps, caller, self));
            self.by_key.insert(key, view.clone());
            view
        });
        if self.has_grown.load(Ordering::Relaxed) && self.has_grown.swap(false, Ordering::Relaxed) {
            self.trim(&view);
        }
        view
    }

    /// Evicts the largest views until the rest fit. The one in use stays, however large it is.
    fn trim(&self, in_use: &Arc<View>) {
        let others = self.by_key.iter().filter(|(_, view)| !Arc::ptr_eq(view, in_use));
        let mut others: Vec<_> = others.map(|(key, view)| (view.size.bytes(), key, view)).collect();
        others.sort_by_key(|(bytes, ..)| *bytes);
        let mut total = 0;
        for (bytes, key, view) in others {
            total += bytes;
            if total > MOST_BYTES {
                self.by_key.remove(&key);
                // An open stream may keep the view itself.
                view.cache.0.write().clear();
            }
        }
    }
}

/// The memory of one view, as estimated by those who keep something in it.
#[derive(Clone, Default)]
pub struct ViewSize {
    bytes: Arc<AtomicUsize>,
    has_grown: Arc<AtomicBool>,
}

impl ViewSize {
    /// Counts something that was added to the view.
    pub fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.has_grown.store(true, Ordering::Relaxed);
    }

    fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}

/// The part of an instance that a caller may use. Callers with the same scopes share one.
pub struct View {
    /// The apps in which the caller may use anything.
    pub apps: Vec<AppView>,
    /// What a model is told of this server.
    pub instructions: String,
    /// Whatever is [`cached`](Self::cached) adds its size here.
    pub size: ViewSize,
    cache: TypeMap,
    common: Arc<TypeMap>,
}

/// The part of one app that a caller may use.
pub struct AppView {
    /// The app. Its own lists are not filtered: use those beside it.
    pub app: Arc<App>,
    /// Its tools, on whichever surfaces the app exposes.
    pub tools: Vec<Arc<ToolEntry>>,
    /// Its relations.
    pub relations: Vec<Arc<RelationEntry>>,
    /// Its resources, less those that an earlier app lists.
    pub resources: Vec<Arc<ResourceEntry>>,
    /// Its prompts.
    pub prompts: Vec<Arc<PromptEntry>>,
    /// The names of the queries whose scopes the caller lacks.
    withheld: Arc<HashSet<String>>,
}

impl View {
    fn new<'a>(apps: impl Iterator<Item = &'a Arc<App>>, caller: &Caller, views: &Views) -> Self {
        let mut uris = HashSet::new();
        let apps: Vec<_> = apps
            .filter(|app| caller.has(&app.read_scope()))
            .map(|app| AppView {
                app: app.clone(),
                tools: app.tools.iter().filter(|tool| caller.has_all(&tool.scopes)).cloned().collect(),
                relations: app
                    .relations
                    .iter()
                    .filter(|entry| caller.has_all(&entry.callable.scopes))
                    .cloned()
                    .collect(),
                resources: app.resources.iter().filter(|resource| uris.insert(&resource.spec.uri)).cloned().collect(),
                prompts: app.prompts.clone(),
                withheld: Arc::new(withheld_queries(app, caller)),
            })
            .collect();
        let paragraphs: IndexSet<&str> = apps.iter().flat_map(AppView::instructions).collect();
        let instructions = Vec::from_iter(paragraphs).join("\n");
        let size = ViewSize { bytes: Arc::default(), has_grown: views.has_grown.clone() };
        let entries =
            apps.iter().map(|app| app.tools.len() + app.relations.len() + app.resources.len() + app.prompts.len());
        size.add(instructions.len() + entries.sum::<usize>() * size_of::<usize>());
        Self { apps, instructions, size, cache: TypeMap::default(), common: views.common.clone() }
    }

    /// The one `T` of this view, made on first use. A surface keeps its listing here, so that it
    /// is never shared with a caller who sees something else, and ends with the config.
    pub fn cached<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        self.cache.get_or_make(make)
    }

    /// The one `T` of all the instance's views, for what depends on a tool and not on who sees it.
    pub fn common<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.common.get_or_make(T::default)
    }
}

/// At most one value of each type.
#[derive(Default)]
struct TypeMap(RwLock<Vec<Arc<dyn Any + Send + Sync>>>);

impl TypeMap {
    fn get_or_make<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let find = |cache: &[Arc<dyn Any + Send + Sync>]| {
            cache.iter().find(|value| value.is::<T>()).and_then(|value| value.clone().downcast().ok())
        };
        if let Some(value) = find(&self.0.read()) {
            return value;
        }
        // Made outside the lock, since `make` may use the cache for another type.
        let made = Arc::new(make());
        let mut cache = self.0.write();
        find(&cache).unwrap_or_else(|| {
            cache.push(made.clone());
            made
        })
    }
}

fn withheld_queries(app: &App, caller: &Caller) -> HashSet<String> {
    let withheld = app.tools.iter().filter(|tool| !tool.spec.kind.writes() && !caller.has_all(&tool.scopes));
    withheld.map(|tool| tool.spec.name.clone()).collect()
}

impl AppView {
    /// A tool's input as this caller may be told of it, if that can be less than [`ToolEntry::input`].
    pub fn narrowed_input(&self, tool: &ToolEntry) -> Option<Schema> {
        (!self.withheld.is_empty() && tool.input().has_shared_definitions())
            .then(|| tool.input().withholding(&self.withheld))
    }

    fn instructions(&self) -> impl Iterator<Item = &str> {
        let is_visible = |name: &str| self.app.is_on_mcp() && self.tools.iter().any(|tool| tool.spec.name == name);
        self.app.instructions.iter().filter(move |(tool, _)| is_visible(tool)).map(|(_, text)| text.as_str())
    }
}
