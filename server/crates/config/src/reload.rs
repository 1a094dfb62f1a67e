//! What a new config would change in a running server, sorted by what it takes to apply.
//!
//! A file caught half-written can be valid TOML, and what is cut off falls back to its default.
//! So a file watcher must not apply a config that grants more than the one before.

use serde_json::{Map, Value};

use crate::{App, Auth, Config, ContextSource, Expose, Limits, ToolOverride};

/// The differences between two configs that stand in the way of a plain reload, as dotted keys.
#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    /// Restrictions that the new config lifts. These take a deliberate reload.
    pub lifted: Vec<String>,
    /// Whether `[auth]` is gone. No reload may do that.
    pub removes_auth: bool,
    /// What only a restart can change.
    pub need_restart: Vec<String>,
}

impl Changes {
    /// Compares the config in force with a new one.
    pub fn between(old: &Config, new: &Config) -> Self {
        let mut changes = Self::default();
        changes.transports(old, new);
        changes.claims("local", &old.local.claims, &new.local.claims);
        changes.limits(&old.limits, &new.limits);
        for (name, old) in &old.databases {
            // A `.env` that is cut short would send callers back to the sample data.
            let moved = new.databases.get(name).is_some_and(|new| new.url != old.url);
            changes.lift_if(moved, format_args!("databases.{name}.url"));
        }
        for (name, old) in &old.apps {
            if let Some(new) = new.apps.get(name) {
                changes.app(&format!("apps.{name}"), old, new);
            }
        }
        match (&old.auth, &new.auth) {
            (Some(old), Some(new)) => changes.auth(old, new),
            (Some(_), None) => changes.removes_auth = true,
            (None, _) => {}
        }
        changes
    }

    fn transports(&mut self, old: &Config, new: &Config) {
        let (old, new) = (&old.transports, &new.transports);
        let mut differing = vec![("stdio", old.stdio != new.stdio)];
        match (&old.http, &new.http) {
            (Some(old), Some(new)) => differing.extend([
                ("http.bind", old.bind != new.bind),
                ("http.public_url", old.public_url != new.public_url),
                ("http.sessions", old.sessions != new.sessions),
            ]),
            (old, new) => differing.push(("http", old != new)),
        }
        let keys = differing.into_iter().filter(|(_, differs)| *differs);
        self.need_restart.extend(keys.map(|(key, _)| format!("transports.{key}")));
    }

    /// A limit that is raised to a number was typed so; one that rose to its default may be cut off.
    fn limits(&mut self, old: &Limits, new: &Limits) {
        let sizes = |limits: &Limits| {
            [
                ("timeout_seconds", limits.timeout_seconds),
                ("request_bytes", limits.request_bytes as u64),
                ("result_bytes", limits.result_bytes as u64),
                ("bytes_in_flight", limits.bytes_in_flight as u64),
                ("compose_calls", limits.compose_calls as u64),
                ("compose_depth", limits.compose_depth as u64),
                ("calls_per_minute", limits.calls_per_minute.map_or(u64::MAX, |rate| rate.get().into())),
            ]
        };
        let defaults = sizes(&Limits::default());
        for (((name, old), (_, new)), (_, default)) in sizes(old).into_iter().zip(sizes(new)).zip(defaults) {
            self.lift_if(new > old && new == default, format_args!("limits.{name}"));
        }
    }

    fn app(&mut self, key: &str, old: &App, new: &App) {
        self.lift_if(new.enable_mutation && !old.enable_mutation, format_args!("{key}.enable_mutation"));
        let fell_to_default = new.expose == [Expose::Tools] && !old.expose.contains(&Expose::Tools);
        self.lift_if(fell_to_default, format_args!("{key}.expose"));

        let plain = ToolOverride::default();
        for (name, old) in &old.tools {
            let new = new.tools.get(name).unwrap_or(&plain);
            self.lift_if(new.enabled && !old.enabled, format_args!("{key}.tools.{name}.enabled"));
            self.lift_if(old.approval && !new.approval, format_args!("{key}.tools.{name}.approval"));
            self.lift_if(!is_subset(&old.scopes, &new.scopes), format_args!("{key}.tools.{name}.scopes"));
        }
        for (name, old) in &old.context {
            let is_kept = new
                .context
                .get(name)
                .is_some_and(|new| new.source(name) == old.source(name) && new.confines >= old.confines);
            self.lift_if(!is_kept, format_args!("{key}.context.{name}"));
        }
        // A value that was not listed had a rule too: it came from the claim of its name.
        for (name, rule) in new.context.iter().filter(|(name, _)| !old.context.contains_key(*name)) {
            let is_same = rule.source(name) == ContextSource::Claim(name) && rule.confines;
            self.lift_if(!is_same, format_args!("{key}.context.{name}"));
        }
        let replaced = old.context_extractor != new.context_extractor;
        self.lift_if(replaced, format_args!("{key}.context_extractor"));
        self.settings(&format!("{key}.settings"), &old.settings, &new.settings);
    }

    /// Only a plugin knows which settings restrict, so any value that is gone counts. A table that
    /// is gone as a whole, such as a SQL tool, does not.
    fn settings(&mut self, key: &str, old: &Map<String, Value>, new: &Map<String, Value>) {
        for (name, old) in old {
            match (old, new.get(name)) {
                (Value::Object(old), Some(Value::Object(new))) => self.settings(&format!("{key}.{name}"), old, new),
                (old, new) => self.lift_if(new.is_none() && !old.is_object(), format_args!("{key}.{name}")),
            }
        }
    }

    fn auth(&mut self, old: &Auth, new: &Auth) {
        for (name, key) in &new.keys {
            let renamed = || old.keys.values().find(|old| old.sha256 == key.sha256);
            if let Some(old) = old.keys.get(name).or_else(renamed) {
                self.lift_if(!grants_no_more(&key.scopes, &old.scopes), format_args!("auth.keys.{name}.scopes"));
                self.claims(&format!("auth.keys.{name}"), &old.claims, &key.claims);
            }
        }
        let anonymous = |auth: &Auth| auth.anonymous.clone().unwrap_or_default().scopes;
        self.lift_if(!is_subset(&anonymous(new), &anonymous(old)), format_args!("auth.anonymous.scopes"));
    }

    /// A claim can confine its caller, and a number that is cut short is another number.
    fn claims(&mut self, key: &str, old: &Map<String, Value>, new: &Map<String, Value>) {
        for (name, value) in old {
            self.lift_if(new.get(name) != Some(value), format_args!("{key}.claims.{name}"));
        }
    }

    fn lift_if(&mut self, lifted: bool, key: std::fmt::Arguments<'_>) {
        if lifted {
            self.lifted.push(key.to_string());
        }
    }
}

impl Config {
    /// This config, plus the databases, apps, keys and tables of settings that only `earlier` has.
    ///
    /// A watcher compares with the result. Otherwise one cut could drop an app, and the next bring
    /// it back as a new one, without its restrictions.
    #[must_use]
    pub fn remembering(mut self, earlier: Self) -> Self {
        for (name, database) in earlier.databases {
            self.databases.entry(name).or_insert(database);
        }
        for (name, app) in earlier.apps {
            match self.apps.get_mut(&name) {
                Some(current) => remember_tables(&mut current.settings, app.settings),
                None => drop(self.apps.insert(name, app)),
            }
        }
        if let (Some(auth), Some(earlier)) = (&mut self.auth, earlier.auth) {
            for (name, key) in earlier.keys {
                auth.keys.entry(name).or_insert(key);
            }
        }
        self
    }
}

fn remember_tables(current: &mut Map<String, Value>, earlier: Map<String, Value>) {
    for (name, value) in earlier {
        if let Value::Object(earlier) = value {
            match current.get_mut(&name) {
                Some(Value::Object(current)) => remember_tables(current, earlier),
                Some(_) => {}
                None => drop(current.insert(name, earlier.into())),
            }
        }
    }
}

fn is_subset(some: &[String], all: &[String]) -> bool {
    some.iter().all(|item| all.contains(item))
}

/// Like [`is_subset`], except that `APP:write` has granted `APP:read` all along.
fn grants_no_more(new: &[String], old: &[String]) -> bool {
    new.iter().all(|scope| {
        old.contains(scope) || scope.strip_suffix(":read").is_some_and(|app| old.contains(&format!("{app}:write")))
    })
}
