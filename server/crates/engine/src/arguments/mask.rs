//! Hides the `Secret` parts of a call's arguments.

use serde_json::Value;
use toolrack_core::schema::resolve;
use toolrack_core::{Object, Secret};

/// The arguments as the audit trail and the inbox show them.
pub(crate) fn mask(arguments: &Object, input: &Value) -> Value {
    let mut shown = Value::Object(arguments.clone());
    hide(&mut shown, &[input], input);
    shown
}

/// A value is hidden if it is secret under any schema that might apply to it.
fn hide(value: &mut Value, schemas: &[&Value], root: &Value) {
    let shapes = applicable(schemas, root);
    if shapes.iter().any(|shape| shape["writeOnly"] == true) && !value.is_null() {
        *value = Secret::MASK.into();
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let schemas = shapes.iter().filter_map(|shape| shape["prefixItems"].get(index).or(shape.get("items")));
                hide(item, &schemas.collect::<Vec<_>>(), root);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                hide(field, &shapes.iter().flat_map(|shape| field_schemas(shape, name)).collect::<Vec<_>>(), root);
            }
        }
        _ => {}
    }
}

/// The schemas, with all that they refer to or combine.
fn applicable<'a>(schemas: &[&'a Value], root: &'a Value) -> Vec<&'a Value> {
    let (mut found, mut open) = (Vec::<&Value>::new(), schemas.to_vec());
    while let Some(schema) = open.pop() {
        if !found.iter().any(|known| std::ptr::eq(*known, schema)) {
            found.push(schema);
            open.push(resolve(root, schema));
            open.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
        }
    }
    found
}

fn field_schemas<'a>(object: &'a Value, name: &str) -> Vec<&'a Value> {
    if let Some(listed) = object["properties"].get(name) {
        return vec![listed];
    }
    let patterns = object["patternProperties"].as_object().into_iter().flat_map(Object::values);
    patterns.chain(object.get("additionalProperties")).chain(object.get("unevaluatedProperties")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_secret_is_found_under_every_keyword_that_schemars_writes() {
        let secret = json!({ "type": "string", "writeOnly": true });
        for holder in [
            json!({ "patternProperties": { "^\\d+$": secret } }),
            json!({ "unevaluatedProperties": secret }),
            json!({ "allOf": [{ "oneOf": [{ "properties": { "1": { "$ref": "#/$defs/Pin" } } }] }] }),
        ] {
            let input = json!({ "properties": { "pins": holder, "name": {} }, "$defs": { "Pin": secret } });
            let arguments = json!({ "pins": { "1": "hunter2" }, "name": "Ada" });
            let shown = super::mask(arguments.as_object().unwrap(), &input);
            assert_eq!(shown, json!({ "pins": { "1": "********" }, "name": "Ada" }));
        }
    }
}
