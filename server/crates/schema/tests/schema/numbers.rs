//! A number is rounded only where the schema asks for a float.

use serde_json::{Value, json};
use toolrack_schema::Schema;
use toolrack_schema::numbers::{protect, protect_arguments};

use crate::admit;

fn read(field: Value, text: &str) -> Result<Value, String> {
    let schema = Schema::new(json!({ "type": "object", "properties": { "a": field } }));
    let arguments = serde_json::from_slice(&protect(format!(r#"{{"a": {text}}}"#).as_bytes())).unwrap();
    admit(&schema, arguments).map(|arguments| arguments["a"].clone())
}

#[test]
fn a_long_number_is_kept_refused_or_rounded_as_its_type_says() {
    const LONG: &str = "9.999999999999999999";
    let amount = || json!({ "type": "number", "format": "decimal" });
    for text in [LONG, &format!("\"{LONG}\"")] {
        assert!(read(amount(), text).unwrap_err().contains("`a`: it has too many digits"), "{text}");
    }
    assert_eq!(read(json!({ "type": ["string", "number"] }), LONG), Ok(json!(LONG)));
    assert_eq!(read(json!({ "type": "number" }), LONG), Ok(json!(10.0)));
    assert!(read(json!({ "type": "integer" }), LONG).unwrap_err().contains("too many digits"));
    assert!(read(json!({ "type": "string" }), LONG).unwrap_err().contains("not of type"));
    assert!(read(json!({}), &format!("[{{\"b\": {LONG}}}]")).unwrap_err().contains("`a.0.b`: it has too many digits"));
    assert_eq!(read(json!({}), "0.10000000000000001"), Ok(json!(0.1)));
    assert_eq!(read(json!({ "type": ["string", "number"] }), "0.10000000000000001"), Ok(json!(0.1)));
    assert_eq!(read(json!({ "type": ["string", "number"], "format": "double" }), LONG), Ok(json!(10.0)));
    assert_eq!(read(amount(), "19.990000000000000000"), Ok(json!(19.99)));
    assert_eq!(read(json!({ "type": "integer" }), "1915883588174806058"), Ok(json!(1_915_883_588_174_806_058_i64)));
    assert_eq!(read(json!({ "type": ["integer", "string"], "format": "int64" }), "\"12\""), Ok(json!(12)));
}

#[test]
fn only_the_numbers_in_a_requests_arguments_are_touched() {
    for padding in 0..20 {
        let (long, blanks) = ("1.00000000000000000001", " ".repeat(padding));
        let request =
            format!(r#"{blanks}{{"id": {long}, "params": {{"arguments": {{"s": "\\\" {long}", "n": {long}}}}}}}"#);
        let parsed: Value = serde_json::from_slice(&protect_arguments(request.as_bytes())).unwrap();
        let arguments = &parsed["params"]["arguments"];
        assert!(parsed["id"].is_number() && arguments["n"].is_object(), "{parsed}");
        assert_eq!(arguments["s"], format!("\\\" {long}"));
    }
}
