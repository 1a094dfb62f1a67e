//! The schema of a tool's structured content, which older revisions of MCP take only as an object.

use serde_json::{Value, json};

use super::private_format;
use crate::references::{definition_name, visit};
use crate::{Bundle, Schema, Types, Variant};

/// What MCP does with a tool's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Sent as it is.
    Object,
    /// Sent as `{"result": value}`.
    Wrapped,
    /// Sent as pieces of content, with no structured result.
    Content,
}

impl Output {
    /// What becomes of the values that an output schema describes.
    pub fn of(output: &Schema) -> Self {
        *output.as_output.get_or_init(|| Self::find(output))
    }

    fn find(output: &Schema) -> Self {
        let is_content = |variants: &[Variant<'_>]| {
            !variants.is_empty() && variants.iter().all(|variant| variant.keyword("x-content").is_some())
        };
        let variants = output.root().variants();
        match &variants[..] {
            [list] if list.types() == Types::ARRAY && is_content(&list.items().variants()) => Self::Content,
            _ if is_content(&variants) => Self::Content,
            [object] if object.types() == Types::OBJECT => Self::Object,
            // A struct with an enum flattened into it is an object. An enum by itself is wrapped.
            [first, ..] if says_object(first, &variants) => Self::Object,
            _ => Self::Wrapped,
        }
    }
}

/// Whether a node that all the variants share has the type `object`.
fn says_object(first: &Variant<'_>, variants: &[Variant<'_>]) -> bool {
    let mut objects = first.nodes.iter().filter(|node| node.types == Some(Types::OBJECT));
    objects.any(|node| variants.iter().all(|other| other.nodes.iter().any(|own| std::ptr::eq(*own, *node))))
}

/// The schema of a tool's structured content, if it has any. `otherwise` is another object that
/// it may answer with.
pub fn output_schema(output: &Schema, otherwise: Option<Value>) -> Option<Value> {
    let Bundle { mut root, mut definitions } = output.bundle();
    match Output::of(output) {
        Output::Content => return None,
        Output::Wrapped => root = json!({ "type": "object", "properties": { "result": root }, "required": ["result"] }),
        Output::Object => {
            let name = root["$ref"].as_str().filter(|_| root.get("properties").is_none()).and_then(definition_name);
            root = name.and_then(|name| definitions.get(&name).cloned()).filter(Value::is_object).unwrap_or(root);
            root["type"] = "object".into();
        }
    }
    if let Some(otherwise) = otherwise {
        root = json!({ "type": "object", "anyOf": [root, otherwise] });
    }
    if root.get("properties").is_none() {
        root["properties"] = json!({});
    }
    // The root's own definition was written out above, and is needed again only by recursion.
    root["$defs"] = std::mem::take(&mut definitions).into();
    let mut schema = Bundle::of(&root, |_| None).into_json();
    visit(&mut schema, &mut |schema| {
        if private_format(schema).is_some() {
            schema.shift_remove("format");
        }
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        fields.for_each(|(_, field)| spell_as_object(field));
        schema.get_mut("items").into_iter().for_each(spell_as_object);
    });
    Some(schema)
}

fn spell_as_object(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
}
