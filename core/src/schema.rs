//! Makes JSON Schemas from types. `toolrack-schema` reads them.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

/// Marks an argument for which null means something other than leaving it out.
pub const CLEARABLE: &str = "x-clearable";

/// The schema of what deserializes as `T`, with `T` itself at the root.
pub(crate) fn input_of<T: JsonSchema>() -> Value {
    let mut generator = input_generator();
    let root = T::json_schema(&mut generator).to_value();
    with_definitions(root, &mut generator)
}

/// The schema of what `T` serializes as. A named type is a `$ref`, so that it keeps its name.
pub(crate) fn output_of<T: JsonSchema>() -> Value {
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
