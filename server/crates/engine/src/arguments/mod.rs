//! Holds a value to its JSON Schema: arguments, settings and context values alike.

mod coerce;
mod explain;
mod mask;

use std::collections::HashSet;
use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;
use toolrack_core::schema::{properties, reference};
use toolrack_core::{Error, Object, Result};

pub(crate) use coerce::whole;
pub(crate) use explain::Fault;
pub(crate) use mask::mask;

/// How deep a value may nest.
const DEPTH: usize = 64;

/// A schema, ready to check values.
pub(crate) struct Shape {
    schema: Value,
    defaults: Vec<(String, Value)>,
    /// Compiled on first use, so that start-up does not pay for tools that are never called.
    validator: OnceLock<Result<Validator, String>>,
}

impl Shape {
    /// A shape that refuses fields which the schema does not list.
    pub(crate) fn new(mut schema: Value) -> Self {
        close(&mut schema);
        Self::exact(schema)
    }

    pub(crate) fn exact(schema: Value) -> Self {
        let defaults =
            properties(&schema).filter_map(|(name, field)| Some((name.clone(), field.get("default")?.clone())));
        let defaults = defaults.filter(|(_, default)| !default.is_null()).collect();
        Self { schema, defaults, validator: OnceLock::new() }
    }

    pub(crate) fn is_for(&self, schema: &Value) -> bool {
        self.schema == *schema
    }

    /// Checks a call's arguments and fills in the defaults.
    pub(crate) fn admit(&self, arguments: Object) -> Result<Object> {
        let mut value = Value::Object(arguments);
        let fitted = self.fit(&mut value);
        let (Ok(()), Value::Object(mut arguments)) = (&fitted, value) else {
            let sentences: Vec<_> = fitted.err().into_iter().flatten().map(|fault| fault.sentence()).collect();
            return Err(Error::invalid(sentences.join(" ")));
        };
        for (name, default) in &self.defaults {
            if !arguments.contains_key(name) {
                arguments.insert(name.clone(), default.clone());
            }
        }
        Ok(arguments)
    }

    /// Makes `value` fit, where the schema leaves one reading of it, or says what is wrong.
    pub(crate) fn fit(&self, value: &mut Value) -> Result<(), Vec<Fault>> {
        let validator =
            self.validator.get_or_init(|| jsonschema::validator_for(&self.schema).map_err(|error| error.to_string()));
        let validator =
            validator.as_ref().map_err(|why| vec![Fault::whole(format!("the plugin's schema is not valid: {why}"))])?;
        if is_plain(value, DEPTH) && validator.is_valid(value) {
            return Ok(());
        }
        if !coerce::coerce(value, &self.schema, &self.schema, DEPTH) {
            return Err(vec![Fault::whole(format!("values may nest at most {DEPTH} deep"))]);
        }
        validator.validate(value).map_err(|first| explain::faults(&first, value, &self.schema))
    }
}

/// False if `value` nests too deep, or has a number such as `6.0`, which is an integer to JSON
/// Schema but not to serde.
fn is_plain(value: &Value, depth: usize) -> bool {
    match value {
        Value::Number(number) => whole(number).is_none(),
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_plain(item, depth - 1)),
        Value::Object(fields) => depth > 0 && fields.values().all(|field| is_plain(field, depth - 1)),
        _ => true,
    }
}

/// Makes the root and each named struct refuse unknown fields, which serde would ignore: a
/// misspelt filter must be an error, not a longer list.
pub(crate) fn close(root: &mut Value) {
    let mut extended = HashSet::new();
    find_extended(root, &mut extended);
    let definitions = root.get_mut("$defs").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, definition) in
        definitions.filter(|(name, definition)| !extended.contains(*name) && definition.get("properties").is_some())
    {
        close_object(definition);
    }
    close_object(root);
}

fn close_object(schema: &mut Value) {
    const OPEN: [&str; 7] =
        ["additionalProperties", "unevaluatedProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref"];
    if schema["type"] == "object" && OPEN.iter().all(|keyword| schema.get(keyword).is_none()) {
        schema["additionalProperties"] = false.into();
    }
}

/// The definitions to which some use adds fields, as an internally tagged enum adds its tag.
fn find_extended(schema: &Value, extended: &mut HashSet<String>) {
    extended.extend(reference(schema).filter(|_| schema.get("properties").is_some()).map(String::from));
    match schema {
        Value::Array(items) => items.iter().for_each(|item| find_extended(item, extended)),
        Value::Object(fields) => fields.values().for_each(|field| find_extended(field, extended)),
        _ => {}
    }
}
