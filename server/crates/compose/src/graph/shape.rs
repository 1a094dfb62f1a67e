//! Reads a JSON Schema as the nearest thing that GraphQL has.

use serde_json::Value;
use toolrack_core::schema::{alternatives, properties, reference, resolve, types};

use super::scalar::Scalar;

/// What GraphQL can say of a schema.
pub(super) struct Reading<'a> {
    pub(super) shape: Shape<'a>,
    pub(super) nullable: bool,
    /// The schema itself, past its references and its `null` branch.
    pub(super) schema: &'a Value,
    /// The name of its Rust type, or its title.
    pub(super) name: Option<&'a str>,
}

pub(super) enum Shape<'a> {
    Scalar(Scalar),
    List(&'a Value),
    Enum(Vec<&'a str>),
    Object,
}

/// Reads `schema`, whose references point into `root`.
pub(super) fn read<'a>(root: &'a Value, mut schema: &'a Value) -> Reading<'a> {
    let mut name = None;
    let mut nullable = false;
    // The bound ends a cycle of wrappers, which only a hand-written schema can have.
    for _ in 0..16 {
        let Some(inner) = unwrap(root, schema) else { break };
        name = reference(schema).or(name);
        nullable |= branches(schema).len() > 1;
        schema = inner;
    }
    let choices = alternatives(root, schema);
    nullable |= choices.iter().any(|choice| admits_null(choice));
    let choices: Vec<&Value> = choices.into_iter().filter(|choice| !is_null(choice)).collect();
    let name = name.or(schema["title"].as_str());
    let shape = match (words(&choices), choices.as_slice()) {
        (Some(words), _) if words.len() > 1 || name.is_some() => Shape::Enum(words),
        (Some(_), _) => Shape::Scalar(Scalar::String),
        (None, [only]) if std::ptr::eq(*only, schema) => shape_of(schema),
        (None, _) => Shape::Scalar(scalar_of(&choices)),
    };
    Reading { shape, nullable, schema, name }
}

/// The schema that a reference points to, or the one branch of a choice that is not null.
fn unwrap<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Value> {
    if schema.get("properties").is_some() {
        return None;
    }
    if let Some(target) = schema["$ref"].as_str() {
        return root.pointer(target.strip_prefix('#')?);
    }
    let mut others = branches(schema).iter().filter(|branch| !is_null(resolve(root, branch)));
    others.next().filter(|_| others.next().is_none())
}

fn branches(schema: &Value) -> &[Value] {
    ["anyOf", "oneOf", "allOf"].iter().find_map(|keyword| schema[keyword].as_array()).map_or(&[], Vec::as_slice)
}

fn is_null(schema: &Value) -> bool {
    schema["type"] == "null" || schema.get("const").is_some_and(Value::is_null)
}

fn admits_null(schema: &Value) -> bool {
    match constants(schema) {
        Some(values) => values.contains(&Value::Null),
        None => schema.get("type").is_none() || types(schema).any(|name| name == "null"),
    }
}

fn constants(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

/// Every value that the choices allow, if they allow a fixed set of strings.
fn words<'a>(choices: &[&'a Value]) -> Option<Vec<&'a str>> {
    let values: Vec<&[Value]> = choices.iter().map(|choice| constants(choice)).collect::<Option<_>>()?;
    let values = values.into_iter().flatten().filter(|value| !value.is_null());
    values.map(Value::as_str).collect::<Option<Vec<_>>>().filter(|words| !words.is_empty())
}

fn shape_of(schema: &Value) -> Shape<'_> {
    // Fields that come from a flattened map or enum are not known by name, so none may be dropped.
    let is_open = ["additionalProperties", "patternProperties", "unevaluatedProperties", "$ref"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some_and(|value| value != false));
    let has_fields = properties(schema).next().is_some() && branches(schema).is_empty();
    match kinds(&[schema])[..] {
        ["object"] if has_fields && !is_open => Shape::Object,
        ["array"] if schema.get("prefixItems").is_none() => Shape::List(&schema["items"]),
        _ => Shape::Scalar(scalar_of(&[schema])),
    }
}

fn scalar_of(choices: &[&Value]) -> Scalar {
    let only = if let [only] = choices { *only } else { &Value::Null };
    match (&kinds(choices)[..], only["format"].as_str()) {
        (["boolean"], _) => Scalar::Boolean,
        (["integer"], _) if fits_32_bits(only) => Scalar::Int,
        (["integer"], _) => Scalar::BigInt,
        (["number" | "string"], Some("decimal")) => Scalar::Decimal,
        (["number"] | ["integer", "number"], _) => Scalar::Float,
        (["number", "string"], _) => Scalar::Decimal,
        // A decimal that is only ever written has nothing but its pattern to tell it by.
        (["string"], _) if only["pattern"] == r"^-?\d+(\.\d+)?$" => Scalar::Decimal,
        (["string"], Some("date")) => Scalar::Date,
        (["string"], Some("date-time")) => Scalar::DateTime,
        (["string"], _) => Scalar::String,
        _ => Scalar::Json,
    }
}

/// The JSON types other than null that the choices allow, sorted. None if one allows anything.
fn kinds<'a>(choices: &[&'a Value]) -> Vec<&'a str> {
    if choices.iter().any(|choice| choice.get("type").is_none()) {
        return Vec::new();
    }
    let mut kinds: Vec<&str> = choices.iter().flat_map(|choice| types(choice)).filter(|name| *name != "null").collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

fn fits_32_bits(schema: &Value) -> bool {
    let fits = |bound: &str| schema[bound].as_i64().is_some_and(|bound| i32::try_from(bound).is_ok());
    matches!(schema["format"].as_str(), Some("int8" | "int16" | "int32" | "uint8" | "uint16"))
        || fits("minimum") && fits("maximum")
}
