//! One schema object, parsed. Parsing never fails: [`Schema::check`](crate::Schema::check) finds what is invalid.

use indexmap::IndexMap;
use serde_json::Value;
use toolrack_core::Object;
use toolrack_core::server::CLEARABLE;

use crate::Types;
use crate::references::definition_name;

/// Keywords that hold one schema, which only the validator applies.
const CONDITIONS: [&str; 6] = ["not", "if", "then", "else", "contains", "propertyNames"];

#[derive(Default)]
pub(crate) struct Node {
    /// `None` allows every type.
    pub(crate) types: Option<Types>,
    /// The definition that `$ref` names.
    pub(crate) reference: Option<String>,
    pub(crate) all_of: Vec<Node>,
    /// The branches of `anyOf`, and those of `oneOf`.
    pub(crate) choices: Vec<Vec<Node>>,
    /// From `enum`, `const`, or a choice among constants.
    pub(crate) constants: Option<Vec<Constant>>,
    pub(crate) properties: IndexMap<String, Node>,
    pub(crate) required: Vec<String>,
    pub(crate) pattern_properties: Vec<(String, Node)>,
    /// From `additionalProperties` or `unevaluatedProperties`.
    pub(crate) other_properties: Option<Box<Node>>,
    pub(crate) prefix_items: Vec<Node>,
    pub(crate) items: Option<Box<Node>>,
    /// The schemas under [`CONDITIONS`] and `dependentSchemas`, each with its keyword.
    pub(crate) conditions: Vec<(&'static str, Node)>,
    pub(crate) is_clearable: bool,
    /// The keywords that hold no schema, such as `description` and `maxLength`, as they were written.
    pub(crate) keywords: Object,
}

/// One of the fixed values that a schema allows.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// The value.
    pub value: Value,
    /// What it means, as from the doc comment of an enum's variant.
    pub description: Option<String>,
}

impl Node {
    /// Parses a schema whose references all have the form `#/$defs/NAME`.
    pub(crate) fn parse(json: &Value) -> Self {
        let mut node = Self { types: (json == false).then_some(Types::NONE), ..Self::default() };
        for (keyword, value) in json.as_object().into_iter().flatten() {
            node.add(keyword, value);
        }
        let description = node.keywords.get("description").and_then(Value::as_str);
        if let (Some(_), Some([constant])) = (json.get("const"), node.constants.as_deref_mut()) {
            constant.description = description.map(String::from);
        }
        node
    }

    fn add(&mut self, keyword: &str, value: &Value) {
        let list = || value.as_array().into_iter().flatten();
        let nodes = || list().map(Self::parse).collect::<Vec<_>>();
        let named = || value.as_object().into_iter().flatten().map(|(name, json)| (name.clone(), Self::parse(json)));
        let constant = |value: &Value| Constant { value: value.clone(), description: None };
        match keyword {
            "type" => self.types = Some(Types::parse(value)),
            "$ref" => self.reference = value.as_str().and_then(definition_name),
            "allOf" => self.all_of = nodes(),
            "anyOf" | "oneOf" => self.add_choice(keyword, value, nodes()),
            "enum" => self.constants = Some(list().map(constant).collect()),
            "const" => self.constants = Some(vec![constant(value)]),
            "properties" => self.properties = named().collect(),
            "required" => self.required = list().filter_map(Value::as_str).map(String::from).collect(),
            "patternProperties" => self.pattern_properties = named().collect(),
            // Beside `additionalProperties` or one schema for all items, these apply to nothing.
            "unevaluatedProperties" if self.other_properties.is_some() => {}
            "additionalItems" | "unevaluatedItems" if self.items.is_some() => {}
            "additionalProperties" | "unevaluatedProperties" => self.other_properties = Some(Self::parse(value).into()),
            "prefixItems" => self.prefix_items = nodes(),
            // Before the draft of 2020, a tuple was a list under `items`.
            "items" if value.is_array() => self.prefix_items = nodes(),
            "items" | "additionalItems" | "unevaluatedItems" => self.items = Some(Self::parse(value).into()),
            "dependentSchemas" | "dependencies" => {
                self.conditions.extend(named().map(|(_, node)| ("dependentSchemas", node)));
            }
            CLEARABLE => self.is_clearable = true,
            "$defs" | "definitions" | "$schema" | "$id" | "$anchor" => {}
            _ => match CONDITIONS.iter().find(|known| **known == keyword) {
                Some(keyword) => self.conditions.push((keyword, Self::parse(value))),
                None => drop(self.keywords.insert(keyword.into(), value.clone())),
            },
        }
    }

    /// An enum whose variants have doc comments is written as a choice, and is read as the enum.
    fn add_choice(&mut self, keyword: &str, json: &Value, branches: Vec<Self>) {
        let is_label = |keyword: &String| matches!(keyword.as_str(), "title" | "description");
        let is_constant = |branch: &Self| branch.constants.is_some() && branch.keywords.keys().all(is_label);
        if !branches.iter().all(is_constant) {
            return self.choices.push(branches);
        }
        // An `enum` has no place for the titles, which are the labels of a form.
        if branches.iter().any(|branch| branch.keywords.contains_key("title")) {
            self.keywords.insert(keyword.into(), json.clone());
        }
        self.constants = Some(branches.into_iter().filter_map(|branch| branch.constants).flatten().collect());
    }

    pub(crate) fn keyword(&self, name: &str) -> Option<&Value> {
        self.keywords.get(name)
    }

    /// Whether it says anything of a value's form, beyond its type and its limits.
    pub(crate) fn has_structure(&self) -> bool {
        !self.properties.is_empty() || self.items.is_some() || self.constants.is_some()
    }

    /// The schemas inside it that may apply to the same value as it does.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        let conditions =
            self.conditions.iter().filter(|(keyword, _)| !matches!(*keyword, "contains" | "propertyNames"));
        self.all_of.iter().chain(self.choices.iter().flatten()).chain(conditions.map(|(_, node)| node))
    }

    /// The schemas that it gives for one field of an object. A pattern is not matched, so the
    /// result for an unlisted field is every schema that might apply.
    pub(crate) fn possible_field_schemas(&self, name: &str) -> Vec<&Self> {
        match self.properties.get(name) {
            Some(listed) => vec![listed],
            None => {
                self.pattern_properties.iter().map(|(_, node)| node).chain(self.other_properties.as_deref()).collect()
            }
        }
    }

    pub(crate) fn item(&self, index: usize) -> Option<&Self> {
        self.prefix_items.get(index).or(self.items.as_deref())
    }
}
