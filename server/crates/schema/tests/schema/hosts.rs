//! The plainer schemas that hosts are given.

use serde_json::json;
use toolrack_schema::Schema;
use toolrack_schema::hosts::{Output, input_schema, output_schema, problems};

#[test]
fn a_choice_at_the_root_becomes_one_object() {
    let by = |name: &str| json!({ "type": "object", "properties": { "kind": {"type": "string"}, name: { "type": "integer" } }, "required": ["kind", name] });
    let plain = input_schema(&Schema::new(json!({ "oneOf": [by("id"), by("number")] })));
    assert_eq!(problems(&plain), [""; 0]);
    assert_eq!(Vec::from_iter(plain["properties"].as_object().unwrap().keys()), ["kind", "id", "number"]);
    assert_eq!(plain["required"], json!(["kind"]));
}

#[test]
fn a_type_that_contains_itself_is_written_once() {
    let tree = json!({ "type": "object", "properties": { "children": { "type": "array", "items": { "$ref": "#/$defs/Tree" } } } });
    let schema =
        json!({ "type": "object", "properties": { "tree": { "$ref": "#/$defs/Tree" } }, "$defs": { "Tree": tree } });
    let plain = input_schema(&Schema::new(schema));
    let inner = &plain["properties"]["tree"]["properties"]["children"]["items"];
    assert_eq!(*inner, json!({ "type": "object", "properties": {}, "description": "Another Tree." }));
}

#[test]
fn null_and_private_formats_go_but_a_forms_labels_stay() {
    let labelled =
        json!({ "type": "string", "oneOf": [{ "const": "a", "title": "A" }, { "const": "b", "title": "B" }] });
    let documented =
        json!({ "oneOf": [{ "const": "a", "description": "First." }, { "type": "string", "enum": ["b"] }] });
    let count = json!({ "type": ["integer", "null"], "format": "uint32", "default": null });
    let schema =
        json!({ "type": "object", "properties": { "labelled": labelled, "documented": documented, "count": count } });
    assert_eq!(
        input_schema(&Schema::new(schema))["properties"],
        json!({ "labelled": labelled, "documented": { "type": "string", "enum": ["a", "b"] }, "count": { "type": "integer" } })
    );
}

#[test]
fn a_wrapped_output_keeps_its_references() {
    let nested =
        Schema::new(json!({ "type": "array", "items": { "anyOf": [{ "type": "integer" }, { "$ref": "#" }] } }));
    assert_eq!(Output::of(&nested), Output::Wrapped);
    let listed = output_schema(&nested, None).unwrap();
    assert!(jsonschema::is_valid(&listed, &json!({ "result": [1, [2, [3]]] })));
    assert!(!jsonschema::is_valid(&listed, &json!({ "result": [1, ["2"]] })));
}

#[test]
fn nested_choices_are_not_written_out_without_end() {
    let choice = json!([{ "minProperties": 1 }, { "maxProperties": 9 }]);
    let nest = |inner, _| json!({ "type": "object", "properties": { "a": inner }, "anyOf": choice });
    let plain = input_schema(&Schema::new((0..40).fold(json!({ "type": "string" }), nest)));
    assert_eq!(plain, json!({ "type": "object", "properties": {} }));
}

#[test]
fn an_output_may_refer_to_the_schema_true() {
    let output = Schema::new(json!({ "type": "object", "$ref": "#/$defs/Any", "$defs": { "Any": true } }));
    assert_eq!(output_schema(&output, None).unwrap()["type"], "object");
}
