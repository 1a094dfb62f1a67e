//! Moves the named types of each tool's schemas into one OpenAPI `components.schemas`.

use serde_json::Value;
use toolrack_core::Object;
use toolrack_schema::{Bundle, rewrite_references};

const PREFIX: &str = "#/components/schemas/";

#[derive(Default)]
pub(super) struct Components(pub(super) Object);

impl Components {
    /// Returns the root of `bundle`, whose definitions join the components under their own names.
    ///
    /// If a name is taken by a different type, or cannot be a component's, the whole schema
    /// becomes the component `own_name` instead, and keeps its definitions to itself.
    pub(super) fn adopt(&mut self, bundle: Bundle, own_name: &str) -> Value {
        let shared = moved(bundle.clone(), PREFIX);
        let fits = |(name, definition): (&String, &Value)| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
                && self.0.get(name).is_none_or(|taken| taken == definition)
        };
        if shared.definitions.iter().all(fits) {
            self.0.extend(shared.definitions);
            return shared.root;
        }
        let private = moved(bundle, &format!("{PREFIX}{own_name}/$defs/"));
        self.0.insert(own_name.into(), private.clone().into_json());
        private.root
    }
}

/// Points every reference to the definitions' new place.
fn moved(mut bundle: Bundle, prefix: &str) -> Bundle {
    for schema in bundle.definitions.values_mut().chain([&mut bundle.root]) {
        rewrite_references(schema, &mut |target| target.replacen("#/$defs/", prefix, 1));
    }
    bundle
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolrack_schema::Schema;

    use super::*;

    #[test]
    fn two_types_of_one_name_each_keep_their_meaning() {
        let list_of = |kind| json!({ "items": { "$ref": "#/$defs/Row" }, "$defs": { "Row": { "$ref": "#/$defs/Id" }, "Id": { "type": kind } } });
        let mut components = Components::default();
        let kinds = ["integer", "string", "integer"];
        let adopted = kinds.map(|kind| components.adopt(Schema::new(list_of(kind)).bundle(), kind));
        assert_eq!(Vec::from_iter(components.0.keys()), ["Id", "Row", "string"]);

        for (mut schema, kind) in adopted.into_iter().zip(kinds) {
            schema["components"] = json!({ "schemas": components.0 });
            assert_eq!(jsonschema::is_valid(&schema, &json!([1])), kind == "integer");
        }
    }
}
