//! Schemas as schemars, OpenAPI documents and other MCP servers write them.

mod hosts;
mod numbers;
mod reading;
mod shared;

use serde_json::Value;
use toolrack_schema::Schema;

/// The arguments as a handler gets them, or what its caller is told.
fn admit(schema: &Schema, arguments: Value) -> Result<Value, String> {
    schema.arguments(serde_json::from_value(arguments).unwrap()).map(Value::Object).map_err(|error| error.to_string())
}
