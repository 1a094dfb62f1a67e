//! An app has one table of settings; each of its plugins declares some of the keys.

use indexmap::IndexSet;
use serde_json::Value;
use toolrack_config::Problems;
use toolrack_core::Object;
use toolrack_core::schema::properties;
use toolrack_core::server::registry::Factory;

use crate::arguments::{Fault, Shape};

/// Reports the keys that no plugin declares.
pub(super) fn check_keys<'a>(
    key: &str,
    settings: &Object,
    factories: impl Iterator<Item = &'a dyn Factory>,
    problems: &mut Problems,
) {
    if settings.is_empty() {
        return;
    }
    let schemas: Vec<_> = factories.map(Factory::settings_schema).collect();
    let declared: IndexSet<_> = schemas.iter().flat_map(properties).map(|(name, _)| name).collect();
    for name in settings.keys().filter(|name| !declared.contains(name)) {
        problems.unknown(format!("{key}.settings.{name}"), "setting", name, &declared);
    }
}

/// The settings that one plugin declares, if they fit its schema. No message quotes a value.
pub(super) fn of(key: &str, settings: &Object, factory: &dyn Factory, problems: &mut Problems) -> Option<Object> {
    let schema = factory.settings_schema();
    let own = properties(&schema).filter_map(|(name, _)| Some((name.clone(), settings.get(name)?.clone())));
    let mut own = Value::Object(own.collect());
    match Shape::new(schema).fit(&mut own) {
        Ok(()) => serde_json::from_value(own).ok(),
        Err(faults) => {
            for Fault { path, advice } in faults {
                problems.push(format!("{key}.settings.{path}").trim_end_matches('.'), advice);
            }
            None
        }
    }
}
