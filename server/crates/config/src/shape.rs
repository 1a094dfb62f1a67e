//! Holds a file to its schema. Unlike serde, this goes on past the first fault and never quotes a
//! value that might be a secret. It knows the few keywords that the file's own schema uses.

use serde_json::{Map, Value};

use crate::Problems;
use crate::problems::child;

/// Reports each fault inside `value` and takes it out. False if `value` itself has to go.
pub(crate) fn conform(key: &str, value: &mut Value, schema: &Value, problems: &mut Problems) -> bool {
    if let Some(variants) = schema["oneOf"].as_array() {
        return is_choice(key, value, variants, problems);
    }
    let expected = match (schema["type"].as_str(), &mut *value) {
        (Some("object"), Value::Object(table)) => {
            conform_table(key, table, schema, problems);
            return true;
        }
        (Some("array"), Value::Array(items)) => {
            items.retain_mut(|item| conform(key, item, &schema["items"], problems));
            return true;
        }
        (Some("integer"), number) => {
            let (least, most) = (&schema["minimum"], &schema["maximum"]);
            if (least.as_u64()..=most.as_u64()).contains(&number.as_u64()) {
                return true;
            }
            format!("a whole number from {least} to {most}")
        }
        (Some("string"), Value::String(_)) | (Some("boolean"), Value::Bool(_)) | (None, _) => {
            return true;
        }
        (Some("object"), _) => "a table".to_owned(),
        (Some("array"), _) => "a list in [brackets]".to_owned(),
        (Some("boolean"), _) => "true or false, without quotes".to_owned(),
        (Some(_), _) => "a string in quotes".to_owned(),
    };
    problems.push(key, format!("expected {expected}"));
    false
}

fn conform_table(key: &str, table: &mut Map<String, Value>, schema: &Value, problems: &mut Problems) {
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if !table.contains_key(name) {
            problems.push(child(key, name), "this key is required");
        }
    }
    table.retain(|name, value| {
        let key = child(key, name);
        let inner = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
        if inner == false {
            let known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
            problems.unknown(key, "key", name, known);
            return false;
        }
        conform(&key, value, inner, problems)
    });
}

fn is_choice(key: &str, value: &Value, variants: &[Value], problems: &mut Problems) -> bool {
    let choices: Vec<&str> = variants.iter().filter_map(|variant| variant["const"].as_str()).collect();
    match value.as_str() {
        Some(word) if choices.contains(&word) => return true,
        Some(word) => problems.unknown(key, "value", word, choices),
        None => problems.push(key, format!("expected one of {}, in quotes", choices.join(", "))),
    }
    false
}
