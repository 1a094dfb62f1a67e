//! Validation, which the `jsonschema` crate does.
//!
//! Each shared definition is compiled by itself, when a value first reaches it. Compiled into every
//! tool that refers to it, it would bring all the others along.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use crate::definitions::Definition;
use crate::references::{definition_name, find, visit};
use crate::{Definitions, Mismatch, Schema, mismatch};

/// The keyword that stands in for a `$ref` to a shared definition.
const SHARED: &str = "x-shared-definition";

pub(crate) struct Validator(jsonschema::Validator);

impl Validator {
    pub(crate) fn compile(json: &Value, shared: &Definitions) -> Result<Self, String> {
        let mut rewritten = json.clone();
        visit(&mut rewritten, &mut |schema| {
            let foreign = schema.get("$ref").and_then(Value::as_str).filter(|target| find(json, target).is_none());
            if let Some(name) = foreign.and_then(definition_name).filter(|name| shared.0.contains_key(name)) {
                schema.shift_remove("$ref");
                schema.insert(SHARED.into(), name.into());
            }
        });
        // The definitions own their validators, so a strong pointer here would never let them go.
        let definitions = Arc::downgrade(&shared.0);
        let options = jsonschema::options().with_keyword(SHARED, move |_, name, _| {
            Ok(Box::new(Shared { definitions: definitions.clone(), name: name.as_str().unwrap_or_default().into() }))
        });
        let located = |error: ValidationError<'_>| match error.instance_path().as_str() {
            "" => error.to_string(),
            place => format!("{error} (at {place})"),
        };
        options.build(&rewritten).map(Self).map_err(located)
    }

    pub(crate) fn accepts(&self, value: &Value) -> bool {
        self.0.is_valid(value)
    }

    /// What is wrong with a value of `schema`, if anything. Only the first error is explained:
    /// collecting them all would cost memory for each item of a long list.
    pub(crate) fn mismatches(&self, value: &Value, schema: &Schema) -> Option<Vec<Mismatch>> {
        let (mut first, mut pointer) = (self.0.validate(value).err()?, String::new());
        loop {
            let error = innermost(&first);
            pointer += error.instance_path().as_str();
            let inside = match error.kind() {
                Kind::Custom { message: name, .. } => of_definition(&schema.shared, name).zip(value.pointer(&pointer)),
                _ => None,
            };
            match inside.and_then(|(validator, part)| validator.0.validate(part).err()) {
                Some(cause) => first = cause,
                None => return Some(mismatch::explain(error, &pointer, value, schema)),
            }
        }
    }
}

/// An optional value is "this, or null": the error worth telling is that of "this".
fn innermost<'e, 'a>(error: &'e ValidationError<'a>) -> &'e ValidationError<'a> {
    match error.kind() {
        Kind::AnyOf { context } if context.len() == 2 => context[0].first().map_or(error, innermost),
        _ => error,
    }
}

fn of_definition<'a>(shared: &'a Definitions, name: &str) -> Option<&'a Validator> {
    let definition = shared.0.get(name)?;
    definition.validator.get_or_init(|| shared.compile(name, definition)).as_ref().ok()
}

struct Shared {
    definitions: Weak<HashMap<String, Definition>>,
    name: String,
}

impl<'i> Keyword<'i> for Shared {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom(&self.name)) }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let shared = self.definitions.upgrade().map(Definitions);
        shared.is_some_and(|shared| of_definition(&shared, &self.name).is_some_and(|it| it.accepts(value)))
    }
}
