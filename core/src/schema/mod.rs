//! JSON Schemas: making them from types, and reading them.
//!
//! A spec keeps the true schema, with `$defs` and nullable types. Validation, compose and OpenAPI
//! work from that; MCP hosts get the plainer one of [`for_hosts`].

mod hosts;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

pub use hosts::{for_hosts, host_problems, tool_name_problem, without_null, without_private_formats};

/// Marks an argument for which null means something other than leaving it out.
pub const CLEARABLE: &str = "x-clearable";

/// The schema of what deserializes as `T`, with `T` itself at the root.
pub fn input_of<T: JsonSchema>() -> Value {
    let mut generator = input_generator();
    let root = T::json_schema(&mut generator).to_value();
    with_definitions(root, &mut generator)
}

/// The schema of what `T` serializes as. A named type is a `$ref`, so that it keeps its name.
pub fn output_of<T: JsonSchema>() -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let root = generator.subschema_for::<T>().to_value();
    with_definitions(root, &mut generator)
}

pub(crate) fn input_generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().for_deserialize().into_generator()
}

pub(crate) fn with_definitions(root: Value, generator: &mut SchemaGenerator) -> Value {
    let mut root = as_object(root);
    let definitions = generator.take_definitions(true);
    if !definitions.is_empty() {
        root["$defs"] = definitions.into();
    }
    root
}

/// Spells the schema `true` as `{}`, which can take keywords.
pub(crate) fn as_object(schema: Value) -> Value {
    if schema == true { json!({}) } else { schema }
}

/// The name of the definition that `schema` refers to, if it is a `$ref`.
pub fn reference(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix("#/$defs/")
}

/// What `schema` stands for: its definition in `root` if it is a `$ref`, else itself.
pub fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let target = |schema: &&'a Value| root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?);
    // The bound ends a cycle of bare references, which only a hand-written schema can have.
    std::iter::successors(Some(schema), target).take(16).last().unwrap_or(schema)
}

/// The fields of an object schema, in order.
pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Whether an object schema requires a field.
pub fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// The names under `type`, whether it is one or a list.
pub fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let types = &schema["type"];
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The shapes that `schema` allows, with `$ref`, `anyOf` and `oneOf` followed.
pub fn alternatives<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let mut found = Vec::new();
    let mut seen: Vec<&Value> = Vec::new();
    let mut open = vec![schema];
    while let Some(schema) = open.pop() {
        let schema = resolve(root, schema);
        if seen.iter().any(|earlier| std::ptr::eq(*earlier, schema)) {
            continue;
        }
        seen.push(schema);
        let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        open.extend(branches.into_iter().flatten().rev());
        if branches.is_none() || schema.get("properties").is_some() {
            found.push(schema);
        }
    }
    found
}

/// Whether a tool's output is [`Content`](crate::Content), or a list of it.
pub fn is_content(output: &Value) -> bool {
    resolve(output, output.get("items").unwrap_or(output))["x-content"] == true
}
