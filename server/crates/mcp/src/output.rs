//! How a tool's bare value becomes an MCP result, and the output schema that describes that.

use std::fmt;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolrack_core::{Content, Json, schema};
use toolrack_engine::{held_reply, held_schema};

use crate::content;

/// What MCP does with a tool's values. Older revisions take only an object as structured content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Sent as it is.
    Object,
    /// Sent as `{"result": value}`.
    Wrapped,
    /// Sent as pieces of content, with no structured result.
    Content,
}

impl Shape {
    pub(crate) fn of(output: &Value) -> Self {
        if schema::is_content(output) {
            Self::Content
        } else if schema::resolve(output, output)["type"] == "object" {
            Self::Object
        } else {
            Self::Wrapped
        }
    }
}

/// The schema of a tool's structured content, if it has any. `holds` adds the answer of a held call.
pub(crate) fn output_schema(output: &Value, holds: bool) -> Option<Value> {
    let mut root = match Shape::of(output) {
        Shape::Content => return None,
        Shape::Object => without_definitions(schema::resolve(output, output)),
        Shape::Wrapped => {
            json!({ "type": "object", "properties": { "result": without_definitions(output) }, "required": ["result"] })
        }
    };
    if holds {
        let mut held = held_schema();
        held["description"] = "The call waits for a person. Pass the id to get_approval for the outcome.".into();
        root = json!({ "type": "object", "anyOf": [root, held] });
    }
    if root.get("properties").is_none() {
        root["properties"] = json!({});
    }
    let mut definitions = output["$defs"].as_object().cloned().unwrap_or_default();
    // The root's own definition was written out above, and is needed again only by recursion.
    if let Some(name) = schema::reference(output)
        && schema::resolve(output, output)["type"] == "object"
        && !output["$defs"].to_string().contains(&output["$ref"].to_string())
    {
        definitions.shift_remove(name);
    }
    if !definitions.is_empty() {
        root["$defs"] = definitions.into();
    }
    Some(schema::without_private_formats(root))
}

fn without_definitions(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(schema) = schema.as_object_mut() {
        schema.retain(|keyword, _| !matches!(keyword.as_str(), "$defs" | "$schema"));
    }
    schema
}

/// The result of a `tools/call`.
pub(crate) enum ToolResult {
    Structured {
        value: Structured,
        is_error: bool,
    },
    Content(Vec<ContentBlock>),
    /// An error has no structured content, which a client would check against the output schema.
    Error(String),
}

impl ToolResult {
    pub(crate) fn of(json: Json, shape: Shape) -> Self {
        if shape == Shape::Content {
            let text = json.get();
            let pieces = match text.starts_with('[') {
                true => serde_json::from_str(text),
                false => serde_json::from_str::<Content>(text).map(|piece| vec![piece]),
            };
            // The call may have written, so a value that belies its schema is still delivered.
            let pieces = pieces.unwrap_or_else(|_| vec![Content::text(text)]);
            return Self::Content(pieces.into_iter().map(content::block).collect());
        }
        Self::Structured { value: Structured { json, wrapped: shape == Shape::Wrapped }, is_error: false }
    }

    pub(crate) fn held(approval_id: &str) -> Self {
        Self::object(&held_reply(approval_id))
    }

    pub(crate) fn object(value: &Value) -> Self {
        Self::of(serde_json::value::to_raw_value(value).expect("a JSON value serializes"), Shape::Object)
    }

    /// Adds the result's fields to a reply, with no tree in between.
    pub(crate) fn write_fields<M: SerializeMap>(&self, reply: &mut M) -> Result<(), M::Error> {
        let is_error = match self {
            Self::Structured { value, is_error } => {
                reply.serialize_entry("content", &[Text { r#type: "text", text: format_args!("{value}") }])?;
                reply.serialize_entry("structuredContent", value)?;
                *is_error
            }
            Self::Content(blocks) => {
                reply.serialize_entry("content", blocks)?;
                false
            }
            Self::Error(text) => {
                reply.serialize_entry("content", &[Text { r#type: "text", text }])?;
                true
            }
        };
        reply.serialize_entry("isError", &is_error)
    }
}

impl From<ToolResult> for CallToolResult {
    fn from(result: ToolResult) -> Self {
        match result {
            ToolResult::Structured { value, is_error } => {
                let text = value.to_string();
                let structured = serde_json::from_str(&text).ok();
                let mut result = Self::success(vec![ContentBlock::text(text)]);
                result.structured_content = structured;
                result.is_error = Some(is_error);
                result
            }
            ToolResult::Content(blocks) => Self::success(blocks),
            ToolResult::Error(text) => Self::error(vec![ContentBlock::text(text)]),
        }
    }
}

#[derive(Serialize)]
struct Text<T> {
    r#type: &'static str,
    text: T,
}

/// Structured content. It serializes as the object, and displays as that object's JSON.
pub(crate) struct Structured {
    pub(crate) json: Json,
    pub(crate) wrapped: bool,
}

impl Serialize for Structured {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json: &RawValue = &self.json;
        if self.wrapped { serializer.collect_map([("result", json)]) } else { json.serialize(serializer) }
    }
}

impl fmt::Display for Structured {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = self.json.get();
        if self.wrapped { write!(formatter, r#"{{"result":{json}}}"#) } else { formatter.write_str(json) }
    }
}
