//! Gathers a method's parameters into its spec.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use crate::{ContextSpec, Kind, Spec, schema};

/// Builds a [`Spec`].
pub struct Signature {
    pub(super) spec: Spec,
    pub(super) takes_transaction: bool,
    required: Vec<String>,
    generator: SchemaGenerator,
}

impl Signature {
    pub fn new(service: &str, name: &str, description: &str) -> Self {
        Self {
            spec: Spec::new(service, name, description),
            takes_transaction: false,
            required: Vec::new(),
            generator: schema::input_generator(),
        }
    }

    pub(super) fn argument<T: JsonSchema>(&mut self, name: &str, required: bool) {
        self.spec.input["properties"][name] = schema::as_object(self.generator.subschema_for::<T>().to_value());
        if required {
            self.required.push(name.into());
        }
    }

    pub(super) fn context(&mut self, context: ContextSpec) {
        self.spec.context.push(context);
    }

    /// Adds a doc comment or an `#[arg]` option to an argument's schema.
    pub fn keyword(&mut self, name: &str, keyword: &str, value: Value) {
        // A doc comment on `Db` or the like has no schema to go to.
        let Some(argument) = self.spec.input["properties"].get_mut(name) else { return };
        // An optional list has the types `["array", "null"]`.
        let is_list = argument["type"] == "array" || argument["type"][0] == "array";
        let keyword = match keyword {
            "minLength" if is_list => "minItems",
            "maxLength" if is_list => "maxItems",
            other => other,
        };
        argument[keyword] = value;
        if keyword == "default" {
            self.required.retain(|required| required != name);
        }
    }

    /// Takes on what a completion method needs, since its calls are prepared by its owner's spec.
    pub fn include(&mut self, completion: Self) {
        self.spec.uses_database |= completion.spec.uses_database;
        for context in completion.spec.context {
            if self.spec.context.iter().all(|known| known.name != context.name) {
                self.spec.context.push(context);
            }
        }
    }

    /// A mutation that takes no transaction acts on the outside world.
    pub fn mutation_kind(&self) -> Kind {
        if self.takes_transaction { Kind::Mutation } else { Kind::OutsideMutation }
    }

    pub fn finish(mut self) -> Spec {
        if !self.required.is_empty() {
            self.spec.input["required"] = self.required.into();
        }
        Spec { input: schema::with_definitions(self.spec.input, &mut self.generator), ..self.spec }
    }
}
