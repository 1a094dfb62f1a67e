//! `$ref`: a document may point anywhere in itself, and is rewritten so that it points only to names.

use std::collections::{HashMap, HashSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use toolrack_core::Object;

const PREFIX: &str = "#/$defs/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.').remove(b'~');

/// A schema with its definitions apart. Every reference in it is `#/$defs/NAME`.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The schema itself.
    pub root: Value,
    /// Each definition that it reaches, and no other.
    pub definitions: Object,
}

impl Bundle {
    /// Gathers all that `document` refers to. What it does not define itself, `shared` may.
    pub(crate) fn of(document: &Value, shared: impl Fn(&str) -> Option<Value>) -> Self {
        Self::with_names(document, shared).0
    }

    /// Also gives the name that each of the document's references has become.
    pub(crate) fn with_names(
        document: &Value,
        shared: impl Fn(&str) -> Option<Value>,
    ) -> (Self, HashMap<String, String>) {
        let mut names = Names { document, by_reference: HashMap::new(), taken: HashSet::new(), unread: Vec::new() };
        let root = names.rewrite(document.clone());
        let mut definitions = Object::new();
        while let Some((name, reference)) = names.unread.pop() {
            if let Some(target) = find(document, &reference).cloned().or_else(|| shared(&name)) {
                definitions.insert(name, names.rewrite(target));
            }
        }
        definitions.sort_keys();
        (Self { root, definitions }, names.by_reference)
    }

    /// One document again.
    pub fn into_json(self) -> Value {
        let Self { mut root, definitions } = self;
        if let (Some(root), false) = (root.as_object_mut(), definitions.is_empty()) {
            root.insert("$defs".into(), definitions.into());
        }
        root
    }
}

struct Names<'a> {
    document: &'a Value,
    by_reference: HashMap<String, String>,
    taken: HashSet<String>,
    /// Pairs of a name and its reference.
    unread: Vec<(String, String)>,
}

impl Names<'_> {
    fn rewrite(&mut self, mut schema: Value) -> Value {
        if let Some(schema) = schema.as_object_mut() {
            schema.retain(|keyword, _| !matches!(keyword.as_str(), "$defs" | "definitions" | "$schema"));
        }
        rewrite_references(&mut schema, &mut |reference| reference_to(&self.name(reference)));
        schema
    }

    fn name(&mut self, reference: &str) -> String {
        if let Some(name) = self.by_reference.get(reference) {
            return name.clone();
        }
        let name = definition_name(reference).unwrap_or_else(|| {
            let mut name = reference.rsplit_once('/').map_or("Root".into(), |(_, last)| unescape(last));
            while self.document["$defs"].get(&name).is_some() || self.taken.contains(&name) {
                name.push('_');
            }
            name
        });
        self.taken.insert(name.clone());
        self.by_reference.insert(reference.into(), name.clone());
        self.unread.push((name.clone(), reference.into()));
        name
    }
}

/// What a reference points to in `document`.
pub(crate) fn find<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    if fragment.is_empty() || fragment.starts_with('/') {
        document.pointer(&fragment)
    } else {
        find_anchor(document, &fragment)
    }
}

fn find_anchor<'a>(part: &'a Value, name: &str) -> Option<&'a Value> {
    let mut inside = part.as_object().into_iter().flat_map(Object::values).chain(part.as_array().into_iter().flatten());
    if part["$anchor"] == name { Some(part) } else { inside.find_map(|part| find_anchor(part, name)) }
}

/// The `NAME` of `#/$defs/NAME`.
pub(crate) fn definition_name(reference: &str) -> Option<String> {
    reference.strip_prefix(PREFIX).filter(|name| !name.contains('/')).map(unescape)
}

/// Whether a reference points to something that its author named, and not just to a place.
pub(crate) fn is_named(reference: &str) -> bool {
    matches!(reference.rsplit_once('/'), Some(("#/$defs" | "#/definitions", _)))
}

fn reference_to(name: &str) -> String {
    format!("{PREFIX}{}", utf8_percent_encode(&name.replace('~', "~0").replace('/', "~1"), ESCAPED))
}

fn unescape(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().replace("~1", "/").replace("~0", "~")
}

/// Replaces each `$ref` of a schema. One inside a default or an example is data, and stays.
pub fn rewrite_references(schema: &mut Value, change: &mut dyn FnMut(&str) -> String) {
    visit(schema, &mut |object| {
        if let Some(Value::String(reference)) = object.get_mut("$ref") {
            *reference = change(reference);
        }
    });
}

/// Calls `action` on a schema and then on every schema inside it.
pub(crate) fn visit(schema: &mut Value, action: &mut dyn FnMut(&mut Object)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| visit(schema, action)),
        Value::Object(object) => {
            action(object);
            for (keyword, value) in object {
                match keyword.as_str() {
                    "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
                    | "definitions" => {
                        value.as_object_mut().into_iter().flatten().for_each(|(_, schema)| visit(schema, action));
                    }
                    "allOf"
                    | "anyOf"
                    | "oneOf"
                    | "not"
                    | "if"
                    | "then"
                    | "else"
                    | "items"
                    | "prefixItems"
                    | "additionalItems"
                    | "unevaluatedItems"
                    | "contains"
                    | "additionalProperties"
                    | "unevaluatedProperties"
                    | "propertyNames" => visit(value, action),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}
