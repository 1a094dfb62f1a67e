//! Equal text and hashes for equal JSON.

use serde_json::Value;
use sha2::{Digest, Sha256};
use toolrack_schema::numbers::whole;

/// JSON text that is equal for equal values, whatever the order of their fields, and for 5 and 5.0.
pub(crate) fn canonical(mut value: Value) -> String {
    fn respell(value: &mut Value) {
        match value {
            Value::Number(number) => *number = whole(number).unwrap_or_else(|| number.clone()),
            Value::Array(items) => items.iter_mut().for_each(respell),
            Value::Object(fields) => fields.values_mut().for_each(respell),
            _ => {}
        }
    }
    respell(&mut value);
    value.sort_all_objects();
    value.to_string()
}

/// A hash of [`canonical`] JSON, in hexadecimal.
pub(crate) fn digest(value: Value) -> String {
    hex::encode(Sha256::digest(canonical(value)))
}
