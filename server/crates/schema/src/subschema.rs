//! A place in a schema: the whole value, a field, or the items of a list.

use std::collections::HashSet;
use std::ptr;

use indexmap::IndexMap;
use serde_json::Value;

use crate::node::Node;
use crate::{Field, Schema, Types, Variant};

/// Choices under `allOf` multiply, so the work of writing them out needs a bound.
const EXPANSION_STEPS: usize = 2048;

/// What a schema says of the value at one place.
#[derive(Clone)]
pub struct Subschema<'a> {
    pub(crate) schema: &'a Schema,
    /// All of them hold. With none, any value will do.
    pub(crate) nodes: Vec<&'a Node>,
}

impl<'a> Subschema<'a> {
    /// The forms that a value may take, with references followed and `allOf` merged. If there are
    /// too many to list, there is one, which allows more than the schema does.
    pub fn variants(&self) -> Vec<Variant<'a>> {
        let mut expansion = Expansion { schema: self.schema, variants: Vec::new(), steps_left: EXPANSION_STEPS };
        match expansion.expand(self.nodes.clone(), Vec::new(), Vec::new()) {
            Some(()) => expansion.variants,
            None => vec![Variant { schema: self.schema, nodes: self.nodes.clone() }],
        }
    }

    /// The variants other than null.
    pub fn non_null_variants(&self) -> Vec<Variant<'a>> {
        self.variants().into_iter().filter(|variant| variant.types() != Types::NULL).collect()
    }

    /// The types that a value may have.
    pub fn types(&self) -> Types {
        self.variants().iter().map(Variant::types).collect()
    }

    /// The fields that an object here may have. One is required if every variant requires it.
    pub fn fields(&self) -> Vec<Field<'a>> {
        let objects: Vec<_> =
            self.variants().into_iter().filter(|variant| variant.types().has(Types::OBJECT)).collect();
        let mut fields = IndexMap::new();
        for field in objects.iter().flat_map(Variant::fields) {
            let is_required = objects.iter().all(|object| object.requires(field.name));
            fields.entry(field.name).or_insert(Field { is_required, ..field });
        }
        fields.into_values().collect()
    }

    /// The description that is written at this place, and not that of a type which it refers to.
    pub fn description(&self) -> Option<&'a str> {
        self.nodes.iter().find_map(|node| node.keyword("description")?.as_str())
    }

    /// The default that is written at this place, unless it is null.
    pub fn default(&self) -> Option<&'a Value> {
        self.nodes.iter().find_map(|node| node.keyword("default")).filter(|default| !default.is_null())
    }

    /// Whether null here means something other than leaving the value out.
    pub fn is_clearable(&self) -> bool {
        self.nodes.iter().any(|node| node.is_clearable)
    }

    /// The named type that this place refers to, perhaps as "that, or null". A title counts as a name.
    pub fn named_type(&self) -> Option<(&'a str, Self)> {
        let [mut node] = self.nodes[..] else { return None };
        let (mut name, mut seen) = (None, HashSet::new());
        while let Some(inner) = self.wrapped(node).filter(|inner| seen.insert(ptr::from_ref(*inner))) {
            name = node.reference.as_deref().filter(|name| self.schema.is_type_name(name)).or(name);
            node = inner;
        }
        Some((name.or_else(|| node.keyword("title")?.as_str())?, Self { schema: self.schema, nodes: vec![node] }))
    }

    /// The one schema that `node` stands for, if it adds nothing to it but null, limits or words.
    fn wrapped(&self, node: &'a Node) -> Option<&'a Node> {
        let target = node.reference.as_deref().and_then(|name| self.schema.definition(name));
        let branches = node.choices.iter().flatten().filter(|branch| branch.types != Some(Types::NULL));
        let parts = node.all_of.iter().filter(|part| {
            part.has_structure() || part.reference.is_some() || !part.all_of.is_empty() || !part.choices.is_empty()
        });
        let mut inner = target.into_iter().chain(branches).chain(parts);
        inner.next().filter(|_| inner.next().is_none() && !node.has_structure())
    }
}

struct Expansion<'a> {
    schema: &'a Schema,
    variants: Vec<Variant<'a>>,
    steps_left: usize,
}

impl<'a> Expansion<'a> {
    /// Adds the `unread` nodes to those `taken`, then tries each branch of the first open choice.
    fn expand(&mut self, mut unread: Vec<&'a Node>, mut taken: Vec<&'a Node>, mut open: Vec<&'a [Node]>) -> Option<()> {
        unread.reverse();
        while let Some(node) = unread.pop() {
            self.steps_left = self.steps_left.checked_sub(1)?;
            if !taken.iter().any(|known| ptr::eq(*known, node)) {
                taken.push(node);
                unread.extend(node.all_of.iter().rev());
                unread.extend(node.reference.as_deref().and_then(|name| self.schema.definition(name)));
                open.extend(node.choices.iter().map(Vec::as_slice));
            }
        }
        let variant = Variant { schema: self.schema, nodes: taken };
        match open.split_first() {
            _ if variant.types() == Types::NONE => {}
            None => self.variants.push(variant),
            Some((branches, rest)) => {
                for branch in *branches {
                    self.expand(vec![branch], variant.nodes.clone(), rest.to_vec())?;
                }
            }
        }
        Some(())
    }
}
