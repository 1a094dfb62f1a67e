//! The keyword `x-requires`: a property that is there only for a caller who can call certain tools.

use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::definitions::Definition;
use crate::{Definitions, Subschema};

const REQUIRES: &str = "x-requires";

impl<'a> Subschema<'a> {
    /// The tools that a caller must be able to call for this property to exist.
    pub fn required_tools(&self) -> impl Iterator<Item = &'a str> {
        self.nodes.iter().flat_map(|node| names(node.keyword(REQUIRES)))
    }

    pub(crate) fn is_withheld(&self) -> bool {
        self.schema.withheld.as_ref().is_some_and(|withheld| self.required_tools().any(|tool| withheld.contains(tool)))
    }
}

impl Definitions {
    /// These definitions without the properties that require a tool which does not exist.
    #[must_use]
    pub fn for_tools(&self, exists: impl Fn(&str) -> bool) -> Self {
        let narrowed = |(name, definition): (&String, &Definition)| {
            let mut json = definition.text.get().contains(REQUIRES).then(|| definition.json())?;
            remove_properties(&mut json, &exists);
            Some((name.clone(), to_raw_value(&json).expect("a JSON value serializes")))
        };
        self.with(self.0.iter().filter_map(narrowed))
    }
}

pub(crate) fn remove_properties(schema: &mut Value, exists: &impl Fn(&str) -> bool) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| names(property.get(REQUIRES)).all(exists));
    }
    match schema {
        Value::Object(keywords) => keywords.values_mut().for_each(|inner| remove_properties(inner, exists)),
        Value::Array(schemas) => schemas.iter_mut().for_each(|inner| remove_properties(inner, exists)),
        _ => {}
    }
}

fn names(keyword: Option<&Value>) -> impl Iterator<Item = &str> {
    keyword.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}
