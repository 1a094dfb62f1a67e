//! What `#[relations]` expands to.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::{BoxFuture, Call, Json, Object, Plugin, Relation, RelationSpec, Result, Spec, schema};

/// A type whose `impl` block has [`#[relations]`](macro@crate::relations) on it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no relations",
    label = "no relations",
    note = "put `#[relations]` on its `impl` block"
)]
pub trait Relations {
    /// Adds each of its relations to a plugin.
    fn add_to(plugin: Plugin) -> Plugin;
}

type Load = fn(Call, Vec<Json>) -> BoxFuture<'static, Result<Vec<Json>>>;

pub struct RelationMethod {
    pub spec: fn() -> RelationSpec,
    pub check: fn(&Object) -> Result<()>,
    pub run: Load,
}

impl Relation for RelationMethod {
    fn spec(&self) -> RelationSpec {
        (self.spec)()
    }

    fn check(&self, arguments: &Object) -> Result<()> {
        (self.check)(arguments)
    }

    fn load(&self, call: Call, keys: Vec<Json>) -> BoxFuture<'_, Result<Vec<Json>>> {
        (self.run)(call, keys)
    }
}

/// The spec of a relation of `P`. `key` has the fields' names in Rust, which `rename_all` may respell.
pub fn relation_spec<P: JsonSchema>(spec: Spec, key: &[&str], output: Value, requires: &[&str]) -> RelationSpec {
    let (parent, schema) = (P::schema_name().into_owned(), schema::output_of::<P>());
    let fields = || schema["$defs"][&parent]["properties"].as_object().into_iter().flat_map(Object::keys);
    let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let serialized = |&name: &&str| {
        let field = fields().find(|field| *field == name);
        field.or_else(|| fields().find(|field| letters(field) == letters(name))).map_or(name.into(), String::clone)
    };
    let key = key.iter().map(serialized).collect();
    RelationSpec { spec, parent, key, output, requires: requires.iter().map(|&name| name.into()).collect() }
}

#[diagnostic::on_unimplemented(
    message = "this key field is `{Self}`, but the relation's keys are `{K}`",
    label = "not the type of the keys",
    note = "take the keys as a `Vec` of the field's type, without its `Option`; for `key = (a, b)`, as a `Vec` of tuples"
)]
pub trait KeyField<K> {}

#[diagnostic::do_not_recommend]
impl<K> KeyField<K> for K {}

#[diagnostic::do_not_recommend]
impl<K> KeyField<K> for Option<K> {}

pub fn check_key_field<K, F: KeyField<K>>(_: &F) {}

pub fn read_keys<K: DeserializeOwned>(keys: &[Json]) -> Result<Vec<K>> {
    keys.iter().map(|key| Ok(serde_json::from_str(key.get())?)).collect()
}

#[diagnostic::on_unimplemented(
    message = "a relation whose keys are `{K}` cannot return `{Self}`",
    label = "not a map from the keys",
    note = "return `Result<HashMap<{K}, T>>`, where `T` has `#[derive(Serialize, JsonSchema)]` or is a `Vec` of such"
)]
pub trait RelationReturn<K> {
    fn schema() -> Value;

    fn convert(self, keys: &[Json]) -> Result<Vec<Json>>;
}

#[diagnostic::do_not_recommend]
impl<K, V, S> RelationReturn<K> for Result<HashMap<K, V, S>>
where
    K: DeserializeOwned + Eq + Hash,
    V: Serialize + JsonSchema,
    S: BuildHasher,
{
    fn schema() -> Value {
        value_schema::<V>()
    }

    fn convert(self, keys: &[Json]) -> Result<Vec<Json>> {
        let values = self?;
        read_keys::<K>(keys)?.iter().map(|key| Ok(to_raw_value(&values.get(key))?)).collect()
    }
}

#[diagnostic::do_not_recommend]
impl<K: DeserializeOwned + Ord, V: Serialize + JsonSchema> RelationReturn<K> for Result<BTreeMap<K, V>> {
    fn schema() -> Value {
        value_schema::<V>()
    }

    fn convert(self, keys: &[Json]) -> Result<Vec<Json>> {
        let values = self?;
        read_keys::<K>(keys)?.iter().map(|key| Ok(to_raw_value(&values.get(key))?)).collect()
    }
}

/// A key that the map lacks gives an empty list, or else null.
fn value_schema<V: JsonSchema>() -> Value {
    let schema = schema::output_of::<V>();
    if schema["type"] == "array" { schema } else { schema::output_of::<Option<V>>() }
}
