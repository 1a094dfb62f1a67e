//! Says what is wrong with a value and what would work. It never quotes one, which may be a secret.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;
use toolrack_config::nearest;
use toolrack_core::schema::{alternatives, is_required, properties};

use super::coerce::would_round;

/// How many unknown fields one message names, and how much of each name.
const UNKNOWN_SHOWN: usize = 5;
const NAME_SHOWN: usize = 64;

/// One thing that is wrong.
pub(crate) struct Fault {
    /// Where, with dots between the levels; empty for the whole value.
    pub(crate) path: String,
    pub(crate) advice: String,
}

impl Fault {
    pub(super) fn whole(advice: String) -> Self {
        Self { path: String::new(), advice }
    }

    pub(super) fn sentence(&self) -> String {
        let advice = self.advice.trim_end_matches(['.', '。']);
        let stop = if advice.ends_with('?') { "" } else { "." };
        match self.path.as_str() {
            "" => format!("Invalid arguments: {advice}{stop}"),
            path => format!("Invalid argument `{path}`: {advice}{stop}"),
        }
    }
}

/// The first fault that the validator found, with every missing and unknown field beside it.
/// Collecting all of its errors would cost memory for each item of a long list.
pub(super) fn faults(first: &ValidationError<'_>, value: &Value, root: &Value) -> Vec<Fault> {
    let error = innermost(first);
    let pointer = error.instance_path().as_str();
    let path: Vec<String> = pointer.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~")).collect();
    let schema = path.iter().fold(root, |schema, name| child(root, schema, name));
    let mut faults = field_faults(&[], value, root, root);
    if matches!(error.kind(), Kind::Required { .. } | Kind::AdditionalProperties { .. } | Kind::FalseSchema) {
        if !path.is_empty() {
            faults.extend(field_faults(&path, value.pointer(pointer).unwrap_or(value), schema, root));
        }
        if !faults.is_empty() {
            return faults;
        }
    }
    let choices: Vec<_> =
        alternatives(root, schema).into_iter().flat_map(choices).filter(|choice| !choice.is_null()).collect();
    let text = value.pointer(pointer).and_then(Value::as_str);
    let advice = match (error.kind(), schema["description"].as_str()) {
        _ if !choices.is_empty() => {
            format!("use one of {}", choices.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
        }
        (Kind::Type { .. }, _) if text.is_some_and(|text| would_round(text, &alternatives(root, schema))) => {
            "it has too many digits, and nothing is rounded; send fewer decimals".into()
        }
        (Kind::Pattern { .. }, Some(description)) => format!("{}. {description}", error.masked_with("it")),
        _ => error.masked_with("it").to_string(),
    };
    faults.push(Fault { path: dotted(&path), advice });
    faults
}

/// An optional value is "this, or null": the fault worth telling is that of "this".
fn innermost<'a>(error: &'a ValidationError<'a>) -> &'a ValidationError<'a> {
    match error.kind() {
        Kind::AnyOf { context } if context.len() == 2 => context[0].first().map_or(error, innermost),
        _ => error,
    }
}

fn field_faults(path: &[String], value: &Value, schema: &Value, root: &Value) -> Vec<Fault> {
    let shapes = alternatives(root, schema);
    let (Some(fields), Some(object)) = (value.as_object(), shapes.iter().find(|shape| shape["type"] == "object"))
    else {
        return Vec::new();
    };
    let known: Vec<&str> = properties(object).map(|(name, _)| name.as_str()).collect();
    let fault = |name: &str, advice| Fault { path: dotted(&[path, &[name.into()]].concat()), advice };
    let is_unknown = |name: &&String| object["additionalProperties"] == false && !known.contains(&name.as_str());
    let unknown = fields.keys().filter(is_unknown).take(UNKNOWN_SHOWN).map(|name| {
        let advice = match nearest(name, known.iter().copied()) {
            Some(near) => format!("unknown name; did you mean `{near}`?"),
            None if known.is_empty() => "unknown name; none is taken here".into(),
            None => format!("unknown name; the known ones are `{}`", known.join("`, `")),
        };
        fault(name, advice)
    });
    let missing = known.iter().filter(|name| is_required(object, name) && !fields.contains_key(**name));
    unknown.chain(missing.map(|name| fault(name, "it is required".into()))).collect()
}

fn child<'a>(root: &'a Value, schema: &'a Value, name: &str) -> &'a Value {
    let children =
        |shape: &'a Value| shape["properties"].get(name).or(shape.get("items")).or(shape.get("additionalProperties"));
    alternatives(root, schema).into_iter().find_map(children).unwrap_or(&Value::Null)
}

fn choices(shape: &Value) -> impl Iterator<Item = &Value> {
    shape["enum"].as_array().into_iter().flatten().chain(shape.get("const"))
}

fn dotted(path: &[String]) -> String {
    path.iter().map(|name| &name[..name.floor_char_boundary(NAME_SHOWN)]).collect::<Vec<_>>().join(".")
}
