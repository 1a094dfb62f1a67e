//! One form that a value may take, with no reference or choice left in it.

use std::hash::{Hash, Hasher};
use std::ptr;

use indexmap::IndexSet;
use serde_json::Value;

use crate::node::Node;
use crate::{Constant, Schema, Subschema, Types};

/// One of the [`variants`](Subschema::variants) of a place in a schema.
///
/// Two are equal if they describe the same fields, items or constants by the same nodes, which is how
/// a walk notices that a type contains itself.
#[derive(Clone)]
pub struct Variant<'a> {
    pub(crate) schema: &'a Schema,
    /// All of them hold. The outermost is first, so its words win.
    pub(crate) nodes: Vec<&'a Node>,
}

/// A field that an object lists.
#[derive(Clone)]
pub struct Field<'a> {
    /// Its name.
    pub name: &'a str,
    /// What its value may be.
    pub schema: Subschema<'a>,
    /// Whether it must be there.
    pub is_required: bool,
}

impl<'a> Variant<'a> {
    /// The types that it allows.
    pub fn types(&self) -> Types {
        let allowed = |node: &&Node| {
            let constants = node.constants.iter().flatten().map(|constant| Types::of(&constant.value));
            node.types.unwrap_or(Types::ANY) & if node.constants.is_some() { constants.collect() } else { Types::ANY }
        };
        self.nodes.iter().map(allowed).fold(Types::ANY, |all, one| all & one)
    }

    /// The values other than null that it allows, if it lists them.
    pub fn constants(&self) -> Option<Vec<&'a Constant>> {
        let mut lists = self.nodes.iter().filter_map(|node| node.constants.as_ref());
        let first = lists.next()?.iter().filter(|constant| !constant.value.is_null());
        let is_in_all = |value: &Value| lists.clone().all(|list| list.iter().any(|other| other.value == *value));
        Some(first.filter(|constant| is_in_all(&constant.value)).collect())
    }

    /// A keyword that holds no schema, such as `maximum`.
    pub fn keyword(&self, name: &str) -> Option<&'a Value> {
        self.nodes.iter().find_map(|node| node.keyword(name))
    }

    /// Its `format`.
    pub fn format(&self) -> Option<&'a str> {
        self.keyword("format")?.as_str()
    }

    /// The fields that it lists, in order.
    pub fn fields(&self) -> Vec<Field<'a>> {
        let names: IndexSet<&String> = self.nodes.iter().flat_map(|node| node.properties.keys()).collect();
        let field = |name: &'a String| Field { name, schema: self.field(name), is_required: self.requires(name) };
        names.into_iter().map(field).filter(|field| !field.schema.is_withheld()).collect()
    }

    /// Whether it lists any field.
    pub fn has_fields(&self) -> bool {
        self.nodes.iter().any(|node| !node.properties.is_empty())
    }

    /// What the value of a field may be, whether or not it is listed.
    pub fn field(&self, name: &str) -> Subschema<'a> {
        match self.lists(name) {
            true => self.child(|node| node.properties.get(name)),
            false => self.child(|node| match node.possible_field_schemas(name)[..] {
                // A pattern is known to match only if no other field is allowed.
                [only] if node.pattern_properties.is_empty() => Some(only),
                [only, Node { types: Some(Types::NONE), .. }] => Some(only),
                _ => None,
            }),
        }
    }

    /// Whether it lists a field.
    pub fn lists(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.properties.contains_key(name))
    }

    /// Whether a field must be there.
    pub fn requires(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.required.iter().any(|required| required == name))
    }

    /// Whether it refuses every field that it does not list.
    pub fn is_closed(&self) -> bool {
        self.other_fields().any(|other| other.types == Some(Types::NONE))
            && self.nodes.iter().all(|node| node.pattern_properties.is_empty())
    }

    /// Whether it says that there are fields besides those that it lists, as for a map.
    pub fn has_unlisted_fields(&self) -> bool {
        let has_patterns = self.nodes.iter().any(|node| !node.pattern_properties.is_empty());
        !self.is_closed() && (has_patterns || self.other_fields().next().is_some())
    }

    /// What the item at `index` of a list may be.
    pub fn item(&self, index: usize) -> Subschema<'a> {
        self.child(|node| node.item(index))
    }

    /// How many items have a schema of their own, as those of a tuple do.
    pub fn tuple_length(&self) -> usize {
        self.nodes.iter().map(|node| node.prefix_items.len()).max().unwrap_or(0)
    }

    /// What every item after those of the [`tuple_length`](Self::tuple_length) may be.
    pub fn items(&self) -> Subschema<'a> {
        self.item(usize::MAX)
    }

    pub(crate) fn child(&self, pick: impl Fn(&'a Node) -> Option<&'a Node>) -> Subschema<'a> {
        Subschema { schema: self.schema, nodes: self.nodes.iter().copied().filter_map(pick).collect() }
    }

    fn other_fields(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter_map(|node| node.other_properties.as_deref())
    }

    fn structure(&self) -> impl Iterator<Item = *const Node> {
        let structured = self.nodes.iter().filter(|node| node.has_structure() || node.other_properties.is_some());
        structured.map(|node| ptr::from_ref(*node))
    }
}

impl PartialEq for Variant<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.structure().eq(other.structure())
    }
}

impl Eq for Variant<'_> {}

impl Hash for Variant<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.structure().for_each(|node| node.hash(state));
    }
}

/// The one variant that allows a type, unless several or none do.
pub(crate) fn only<'v, 'a>(variants: &'v [Variant<'a>], types: Types) -> Option<&'v Variant<'a>> {
    let mut matching = variants.iter().filter(|variant| variant.types().has(types));
    matching.next().filter(|_| matching.next().is_none())
}
