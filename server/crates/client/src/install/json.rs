//! Edits JSON with comments, and leaves alone what it does not change.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

/// What editors allow on top of JSON. Anything looser is a mistake that a host would not read.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn parse(text: &str) -> Result<Value, String> {
    Ok(document(text)?.to_serde_value().unwrap_or(json!({})))
}

/// `text` with `entry` at `servers.name`.
pub(super) fn set(text: &str, servers: &str, name: &str, entry: &Value) -> Result<String, String> {
    let document = document(text)?;
    assign(&document.object_value_or_set().object_value_or_set(servers), name, entry);
    Ok(document.to_string())
}

fn document(text: &str) -> Result<CstRootNode, String> {
    CstRootNode::parse(text, &SYNTAX).map_err(|error| format!("it is not valid JSON. {error}"))
}

/// Goes key by key, so that comments inside an entry survive.
fn assign(parent: &CstObject, key: &str, value: &Value) {
    let Some(property) = parent.get(key) else {
        parent.append(key, input(value));
        return;
    };
    if let (Some(object), Value::Object(members)) = (property.object_value(), value) {
        for old in object.properties() {
            if old.decoded_name().is_some_and(|name| !members.contains_key(&name)) {
                old.remove();
            }
        }
        for (key, value) in members {
            assign(&object, key, value);
        }
    } else if property.to_serde_value().as_ref() != Some(value) {
        property.set_value(input(value));
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
