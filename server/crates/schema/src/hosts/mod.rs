//! The subset of JSON Schema that every known MCP host handles.
//!
//! A tool keeps its true schema, which validation, compose and OpenAPI use. Hosts get a plainer copy.

mod input;
mod output;
mod problems;

use serde_json::Value;
use toolrack_core::Object;

pub use input::input_schema;
pub use output::{Output, output_schema};
pub use problems::{name_problem, problems};

/// The formats that JSON Schema itself defines. Hosts refuse others, such as `uint32`.
const FORMATS: [&str; 19] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "idn-email",
    "idn-hostname",
    "ipv4",
    "ipv6",
    "iri",
    "iri-reference",
    "json-pointer",
    "regex",
    "relative-json-pointer",
    "time",
    "uri",
    "uri-reference",
    "uri-template",
    "uuid",
];

/// Whether clients copy an argument into an `Mcp-Param-*` header. Every tool is asked this on the
/// first call, so it looks for the keyword without parsing the schema.
pub fn mirrors_arguments(input: &Value) -> bool {
    let mut fields = input["properties"].as_object().into_iter().flat_map(Object::values);
    fields.any(|field| field.get("x-mcp-header").is_some() || mirrors_arguments(field))
}

fn private_format(schema: &Object) -> Option<&str> {
    schema.get("format")?.as_str().filter(|format| !FORMATS.contains(format))
}
