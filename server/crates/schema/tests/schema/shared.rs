//! Definitions that a plugin's tools share.

use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use toolrack_schema::{Definitions, Schema, hosts};

use crate::admit;

fn definitions(named: impl IntoIterator<Item = (String, Value)>) -> Definitions {
    Definitions::default().with(named.into_iter().map(|(name, json)| (name, to_raw_value(&json).unwrap())))
}

fn taking(name: &str, shared: &Definitions) -> Schema {
    let field = json!({ "$ref": format!("#/$defs/{name}") });
    Schema::strict(json!({ "type": "object", "properties": { "where": field } })).sharing(shared)
}

/// 500 types, each of which refers to the 20 after it.
fn connected() -> Definitions {
    definitions((0..500).map(|index| {
        let mut json =
            json!({ "type": "object", "properties": { "id": { "type": "integer" } }, "additionalProperties": false });
        for step in 1..=20 {
            json["properties"][format!("to{step}")] = json!({ "$ref": format!("#/$defs/T{}", (index + step) % 500) });
        }
        (format!("T{index}"), json)
    }))
}

#[test]
fn a_value_is_coerced_and_explained_through_them() {
    let schema = taking("T0", &connected());
    let nested = |leaf| json!({ "where": { "to3": { "to20": leaf } } });
    assert_eq!(admit(&schema, nested(json!({ "id": "1" }))), Ok(nested(json!({ "id": 1 }))));
    assert_eq!(
        admit(&schema, nested(json!({ "id": true }))),
        Err(r#"Invalid argument `where.to3.to20.id`: it is not of type "integer"."#.into())
    );
    assert_eq!(
        admit(&schema, nested(json!({ "ids": 1 }))),
        Err("Invalid argument `where.to3.to20.ids`: unknown name; did you mean `id`?".into())
    );
}

#[test]
fn a_host_is_shown_only_the_nearest_of_them() {
    let schema = taking("T0", &connected());
    let plain = hosts::input_schema(&schema);
    assert_eq!(hosts::problems(&plain), [""; 0]);
    assert_eq!(plain["properties"]["where"]["properties"]["to1"]["properties"]["id"]["type"], "integer");
    assert!(plain.to_string().len() < 50_000);
    assert_eq!(schema.bundle().definitions.len(), 500);
}

#[test]
fn one_that_is_made_of_itself_is_an_error_and_no_endless_check() {
    let made_of = |other| json!({ "allOf": [{ "$ref": format!("#/$defs/{other}") }] });
    let shared = definitions([("A".into(), made_of("B")), ("B".into(), made_of("A"))]);
    assert_eq!(shared.check().len(), 2);
    let told = admit(&taking("A", &shared), json!({ "where": {} })).unwrap_err();
    assert!(told.contains("definition `A` is not valid"), "{told}");
}
