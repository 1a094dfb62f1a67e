//! The named schemas that all the tools of one plugin share.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolrack_core::Json;

use crate::node::Node;
use crate::validate::Validator;

/// Schemas that `#/$defs/NAME` finds when a document lacks that name. Clones share them.
///
/// A database of 500 tables, or a large API, has types that all refer to one another. If each tool
/// carried those that it reaches, they would take the square of the memory.
#[derive(Clone, Default)]
pub struct Definitions(pub(crate) Arc<HashMap<String, Definition>>);

/// It stays text until something asks about it.
pub(crate) struct Definition {
    pub(crate) text: Json,
    node: OnceLock<Box<Node>>,
    pub(crate) validator: OnceLock<Result<Validator, String>>,
}

impl Definition {
    pub(crate) fn json(&self) -> Value {
        // Text that nests deeper than the parser goes allows anything.
        serde_json::from_str(self.text.get()).unwrap_or(Value::Bool(true))
    }

    pub(crate) fn node(&self) -> &Node {
        self.node.get_or_init(|| Node::parse(&self.json()).into())
    }
}

impl Definitions {
    /// These definitions, and some more.
    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = (String, Json)>) -> Self {
        let named = self.0.iter().map(|(name, definition)| (name.clone(), definition.text.clone())).chain(more);
        let definition = |text| Definition { text, node: OnceLock::new(), validator: OnceLock::new() };
        Self(Arc::new(named.map(|(name, text)| (name, definition(text))).collect()))
    }

    /// Why each definition that is not a valid JSON Schema is not. It compiles them all, which is slow.
    pub fn check(&self) -> Vec<String> {
        let check = |(name, definition): (&String, &Definition)| {
            let cause = self.compile(name, definition).err()?;
            Some(format!("the definition `{name}` is not valid: {cause}"))
        };
        let mut problems: Vec<_> = self.0.iter().filter_map(check).collect();
        problems.sort();
        problems
    }

    pub(crate) fn compile(&self, name: &str, definition: &Definition) -> Result<Validator, String> {
        if self.is_endless(name, definition) {
            return Err("it is made of itself, with no field or item in between".into());
        }
        Validator::compile(&definition.json(), self)
    }

    /// Whether checking a value against a definition leads to checking the same value against it again.
    fn is_endless(&self, name: &str, definition: &Definition) -> bool {
        let (mut unread, mut reached) = (vec![definition.node()], HashSet::new());
        while let Some(node) = unread.pop() {
            let target = node.reference.as_deref().filter(|target| reached.insert(*target));
            unread.extend(target.and_then(|target| self.0.get(target)).map(Definition::node));
            unread.extend(node.parts());
        }
        reached.contains(name)
    }
}
