//! Makes a schema refuse the fields that it does not list.

use std::collections::HashSet;

use serde_json::Value;

use crate::references::{definition_name, visit};

/// Closes the root and each named struct, unless it says otherwise or something adds fields to it.
pub(crate) fn close(root: &mut Value) {
    let extended = extended_definitions(root);
    let definitions = root.get_mut("$defs").and_then(Value::as_object_mut).into_iter().flatten();
    for (name, definition) in definitions {
        if !extended.contains(name) && definition.get("properties").is_some() {
            close_object(definition);
        }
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

/// The definitions that describe only a part of some object: beside an enum's tag, or under `allOf`.
fn extended_definitions(root: &mut Value) -> HashSet<String> {
    let mut parts = Vec::new();
    visit(root, &mut |schema| {
        let combined = schema.get("allOf").and_then(Value::as_array).map_or(0, Vec::len)
            + ["properties", "$ref", "anyOf", "oneOf"].iter().filter(|keyword| schema.contains_key(**keyword)).count();
        if combined > 1 {
            parts.push(Value::Object(schema.clone()));
        }
    });
    let mut extended = HashSet::new();
    let mut unread: Vec<&Value> = parts.iter().collect();
    while let Some(part) = unread.pop() {
        unread.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|keyword| part[keyword].as_array()).flatten());
        if let Some(name) = part["$ref"].as_str().and_then(definition_name) {
            let definition = &root["$defs"][&name];
            unread.extend(extended.insert(name).then_some(definition));
        }
    }
    extended
}
