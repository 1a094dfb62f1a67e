//! A whole JSON Schema document.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolrack_core::{Error, Object, Result};

use crate::coerce::{coerce, is_plain};
use crate::definitions::Definition;
use crate::hosts::Output;
use crate::node::Node;
use crate::references::is_named;
use crate::requires::remove_properties;
use crate::validate::Validator;
use crate::{Bundle, Definitions, Mismatch, Subschema, strict};

/// How deep a value may nest.
pub(crate) const DEPTH: usize = 64;

/// A JSON Schema. It is parsed and compiled on first use, so a tool that is never called costs nothing.
pub struct Schema {
    json: Value,
    pub(crate) shared: Definitions,
    /// The tools whose properties it does not describe.
    pub(crate) withheld: Option<Arc<HashSet<String>>>,
    tree: OnceLock<Box<Tree>>,
    validator: OnceLock<Result<Validator, String>>,
    pub(crate) as_output: OnceLock<Output>,
}

struct Tree {
    root: Node,
    definitions: HashMap<String, Node>,
    /// The references to places that have no name of their own, by the name that was made up for each.
    places: HashMap<String, String>,
    /// Those of the root's fields, but for null, on which every variant of the root agrees.
    defaults: OnceLock<Vec<(String, Value)>>,
}

impl Schema {
    /// The schema as it is written.
    pub fn new(json: Value) -> Self {
        let (shared, tree, validator, as_output) = Default::default();
        Self { json, shared, withheld: None, tree, validator, as_output }
    }

    /// A schema whose root and named structs refuse the fields that they do not list. Serde would
    /// ignore those, and a misspelt filter must be an error, not a longer list.
    pub fn strict(mut json: Value) -> Self {
        strict::close(&mut json);
        Self::new(json)
    }

    /// Lets it refer to its plugin's definitions.
    #[must_use]
    pub fn sharing(self, shared: &Definitions) -> Self {
        Self { shared: shared.clone(), ..Self::new(self.json) }
    }

    /// Whether its plugin has definitions that it may refer to.
    pub fn has_shared_definitions(&self) -> bool {
        !self.shared.0.is_empty()
    }

    /// A copy for describing it to a caller who cannot call these tools. Its fields and its bundle lack
    /// the properties that [require](Subschema::required_tools) one of them.
    #[must_use]
    pub fn withholding(&self, tools: &Arc<HashSet<String>>) -> Self {
        Self { withheld: Some(tools.clone()), ..Self::new(self.json.clone()).sharing(&self.shared) }
    }

    /// The document, without the shared definitions that it refers to.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The document with all that it refers to.
    pub fn bundle(&self) -> Bundle {
        let described = |mut json: Value| {
            if let Some(withheld) = &self.withheld {
                remove_properties(&mut json, &|tool| !withheld.contains(tool));
            }
            json
        };
        Bundle::of(&self.json, |name| self.shared.0.get(name).map(Definition::json).map(described))
    }

    /// What it says of a whole value.
    pub fn root(&self) -> Subschema<'_> {
        Subschema { schema: self, nodes: vec![&self.tree().root] }
    }

    /// Says why it is not a valid JSON Schema, if it is not.
    pub fn check(&self) -> Result<(), String> {
        Validator::compile(&self.json, &self.shared).map(drop)
    }

    /// Checks a call's arguments, as [`conform`](Self::conform) does, and fills in the defaults.
    pub fn arguments(&self, arguments: Object) -> Result<Object> {
        let mut value = Value::Object(arguments);
        let conformed = self.conform(&mut value);
        let (Ok(()), Value::Object(mut arguments)) = (&conformed, value) else {
            let sentences: Vec<_> = conformed.err().into_iter().flatten().map(|mismatch| mismatch.sentence()).collect();
            return Err(Error::invalid(sentences.join(" ")));
        };
        for (name, default) in self.defaults() {
            if !arguments.contains_key(name) {
                arguments.insert(name.clone(), default.clone());
            }
        }
        Ok(arguments)
    }

    /// Makes `value` fit, where the schema leaves one reading of it, or says what is wrong.
    pub fn conform(&self, value: &mut Value) -> Result<(), Vec<Mismatch>> {
        let validator = self.validator.get_or_init(|| Validator::compile(&self.json, &self.shared));
        let invalid = |cause| vec![Mismatch::at(&[], format!("the plugin's schema is not valid: {cause}"))];
        let validator = validator.as_ref().map_err(invalid)?;
        if is_plain(value, DEPTH) && validator.accepts(value) {
            return Ok(());
        }
        coerce(value, &self.root().variants(), DEPTH).map_err(|mismatch| vec![mismatch])?;
        validator.mismatches(value, self).map_or(Ok(()), Err)
    }

    pub(crate) fn definition(&self, name: &str) -> Option<&Node> {
        let tree = self.tree();
        let root = tree.places.get(name).filter(|reference| *reference == "#").map(|_| &tree.root);
        root.or(tree.definitions.get(name)).or_else(|| self.shared.0.get(name).map(Definition::node))
    }

    /// Whether a definition's name is its author's.
    pub(crate) fn is_type_name(&self, name: &str) -> bool {
        !self.tree().places.contains_key(name)
    }

    fn defaults(&self) -> &[(String, Value)] {
        self.tree().defaults.get_or_init(|| {
            let (variants, fields) = (self.root().non_null_variants(), self.root().fields());
            let defaults = fields.iter().filter_map(|field| Some((field.name, field.schema.default()?)));
            defaults
                .filter(|(name, default)| variants.iter().all(|one| one.field(name).default() == Some(*default)))
                .map(|(name, default)| (name.into(), default.clone()))
                .collect()
        })
    }

    fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| {
            let (Bundle { root, definitions }, names) = Bundle::with_names(&self.json, |_| None);
            let places = names.into_iter().filter(|(reference, _)| !is_named(reference));
            let places = places.map(|(reference, name)| (name, reference)).collect();
            let definitions = definitions.into_iter().map(|(name, json)| (name, Node::parse(&json))).collect();
            Box::new(Tree { root: Node::parse(&root), definitions, places, defaults: OnceLock::new() })
        })
    }
}
