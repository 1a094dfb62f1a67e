//! From a config and the registry to an instance: build the plugins, check the whole, open the databases.

mod app;
mod check;
mod names;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use toolrack_config::{Config, Draft, Problems};
use toolrack_core::db::Schema;
use toolrack_core::server::registry::Factory;

pub(crate) use app::{PlannedApp, PlannedPlugin};

use crate::rack::Shared;
use crate::store::{Opening, Stores};
use crate::{App, Instance, Options, records};

/// The plugins that are linked or loaded.
pub type Factories = [Arc<dyn Factory>];

/// A config whose plugins are built and in which nothing is wrong, as far as can be told without
/// a database. Nothing has been opened or created yet.
pub struct Plan {
    /// The config.
    pub config: Config,
    /// Every app, served or not: sample data and claims concern them all.
    apps: Vec<PlannedApp>,
    framework: Schema,
    /// Empty, but it knows which values to keep out of messages.
    problems: Problems,
}

impl Plan {
    /// Builds each app's plugins and reports every problem at once, the draft's own included.
    pub fn new(draft: Draft, factories: &Factories) -> Result<Self, Problems> {
        let Draft { config, mut problems } = draft;
        names::check_plugins(factories, &mut problems);
        let apps: Vec<_> =
            config.apps.keys().map(|name| PlannedApp::new(name, &config, factories, &mut problems)).collect();
        check::all(&config, &apps, &mut problems);
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(Self { config, apps, framework: records::schema(), problems })
    }

    /// The schemas that live in a database, the framework's first, in the order to migrate them.
    pub fn schemas(&self, database: &str) -> Vec<&Schema> {
        let own = self.apps.iter().filter(|app| app.uses(database)).flat_map(PlannedApp::schemas);
        toolrack_db::distinct(&[&self.framework].into_iter().chain(own).collect::<Vec<_>>())
    }

    pub(crate) async fn open(
        mut self,
        options: Options,
        shared: Arc<Shared>,
        previous: Option<&Instance>,
    ) -> Result<Instance, Problems> {
        let mut stores = self.open_stores(options, previous.map(|previous| &previous.stores)).await?;
        if self.apps.iter().any(|app| app.is_served && app.awaits_database()) {
            for app in self.apps.iter_mut().filter(|app| app.is_served) {
                if app.awaits_database() && stores.values().any(|store| store.awaits_tables && app.uses(&store.name)) {
                    tracing::warn!(
                        app = app.name,
                        "its database has no tables yet, so its statements were not checked"
                    );
                } else {
                    app.finish(&stores, &mut self.problems).await;
                }
            }
            check::all(&self.config, &self.apps, &mut self.problems);
            self.stop_at_problems()?;
            // What the plugins added may be the first thing that writes.
            stores = self.open_stores(options, Some(&stores)).await?;
        }
        let served = self.apps.into_iter().filter(|app| app.is_served);
        let apps = served.map(|app| Arc::new(App::new(app, &stores, options))).collect();
        let instance = Instance::new(self.config, apps, stores, shared, previous);
        let problems = (options.check)(&instance);
        if problems.is_empty() { Ok(instance) } else { Err(problems) }
    }

    async fn open_stores(&mut self, options: Options, previous: Option<&Stores>) -> Result<Stores, Problems> {
        let mut stores = Stores::new();
        for (name, config) in &self.config.databases {
            let users: Vec<_> = self.apps.iter().filter(|app| app.is_served && app.uses(name)).collect();
            if users.is_empty() {
                continue;
            }
            let opening = Opening {
                name,
                config,
                schemas: self.schemas(name),
                served_schemas: users.iter().flat_map(|app| app.schemas()).collect(),
                writable: users.iter().any(|app| app.writes_database()),
                statement_timeout: Duration::from_secs(self.config.limits.timeout_seconds),
            };
            let store = match options.inspect_only {
                true => opening.inspect().await,
                false => opening.open(previous.and_then(|stores| stores.get(name)).map(Arc::as_ref)).await,
            };
            match store {
                Ok(store) => drop(stores.insert(name.clone(), Arc::new(store))),
                // A path from a variable is no secret, and the message is of little use without it.
                Err(error) => self.problems.push_unmasked(format!("databases.{name}"), error.message()),
            }
        }
        self.stop_at_problems().map(|()| stores)
    }

    fn stop_at_problems(&self) -> Result<(), Problems> {
        if self.problems.is_empty() { Ok(()) } else { Err(self.problems.clone()) }
    }
}
