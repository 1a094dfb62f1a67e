//! The subset of JSON Schema that every known MCP host handles.
//!
//! A tool keeps its true schema, which validation, compose and OpenAPI use. Hosts get a plainer copy.

mod input;
mod output;
mod problems;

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

fn private_format(schema: &toolrack_core::Object) -> Option<&str> {
    schema.get("format")?.as_str().filter(|format| !FORMATS.contains(format))
}
