//! Moves the named types of each tool's schemas into one OpenAPI `components.schemas`.

use serde_json::Value;
use toolrack_core::Object;

const PREFIX: &str = "#/components/schemas/";

#[derive(Default)]
pub(super) struct Components(pub(super) Object);

impl Components {
    /// Returns `schema` without its `$defs`, which join the components under their own names.
    ///
    /// If a name is taken by a different type, or cannot be a component's, the whole schema
    /// becomes the component `own_name` instead, and keeps its definitions to itself.
    pub(super) fn adopt(&mut self, schema: &Value, own_name: &str) -> Value {
        let mut shared = schema.clone();
        let is_portable = repoint(&mut shared, &|target| Some(format!("{PREFIX}{}", target.strip_prefix("#/$defs/")?)));
        let definitions = take_definitions(&mut shared);
        let fits = |(name, definition): (&String, &Value)| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
                && self.0.get(name).is_none_or(|taken| taken == definition)
        };
        if is_portable && definitions.iter().all(fits) {
            self.0.extend(definitions);
            return shared;
        }
        let mut private = schema.clone();
        repoint(&mut private, &|target| Some(format!("{PREFIX}{own_name}{}", target.strip_prefix('#')?)));
        self.0.insert(own_name.into(), private.clone());
        take_definitions(&mut private);
        private
    }
}

fn take_definitions(schema: &mut Value) -> Object {
    match schema.as_object_mut().and_then(|schema| schema.shift_remove("$defs")) {
        Some(Value::Object(definitions)) => definitions,
        _ => Object::new(),
    }
}

/// Changes each `$ref`. False if `change` had no answer for one.
fn repoint(schema: &mut Value, change: &dyn Fn(&str) -> Option<String>) -> bool {
    match schema {
        Value::Array(items) => items.iter_mut().all(|item| repoint(item, change)),
        Value::Object(fields) => fields.iter_mut().all(|(keyword, field)| match field {
            Value::String(target) if keyword == "$ref" => change(target).map(|changed| *target = changed).is_some(),
            _ => repoint(field, change),
        }),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn two_types_of_one_name_each_keep_their_meaning() {
        let list_of = |kind| json!({ "items": { "$ref": "#/$defs/Row" }, "$defs": { "Row": { "$ref": "#/$defs/Id" }, "Id": { "type": kind } } });
        let mut components = Components::default();
        let kinds = ["integer", "string", "integer"];
        let adopted = kinds.map(|kind| components.adopt(&list_of(kind), kind));
        assert_eq!(Vec::from_iter(components.0.keys()), ["Row", "Id", "string"]);

        let document = json!({ "components": { "schemas": components.0 } });
        for (schema, kind) in adopted.iter().zip(kinds) {
            assert_eq!(toolrack_core::schema::resolve(&document, &schema["items"])["type"], kind);
        }
    }
}
