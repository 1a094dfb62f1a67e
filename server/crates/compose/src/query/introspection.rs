//! Answers `__schema` and `__type`.
//!
//! The library can too, but it builds the whole answer before anything could measure it, and types
//! that refer to one another multiply. Here the text is written under `limits.result_bytes`.

use apollo_compiler::ast::{DirectiveDefinition, EnumValueDefinition, FieldDefinition, InputValueDefinition, Type};
use apollo_compiler::schema::ExtendedType;
use apollo_compiler::{Name, Node, Schema};
use serde_json::Value;

use super::arguments::Binder;
use super::plan::Introspection;
use super::projection::{Pick, Projection, close, open_key};
use super::reply::too_large;
use crate::answer::{ErrorType, Refusal};

/// The JSON of each, if together they take no more than `limit` bytes.
pub(super) fn answer_all(
    schema: &Schema,
    introspections: &[Introspection],
    binder: &mut Binder<'_>,
    limit: usize,
) -> Result<Vec<String>, Refusal> {
    let (mut answers, mut bytes_left) = (Vec::new(), limit);
    for Introspection { field, arguments, projection } in introspections {
        let element = match field.name.as_str() {
            "__schema" => Element::Schema,
            _ => named(schema, binder.arguments(field, arguments)?.get("name").and_then(Value::as_str)),
        };
        let mut output = Output { schema, text: String::new(), limit: bytes_left };
        output
            .write(element, projection)
            .ok_or_else(|| Refusal::new(ErrorType::Execution, too_large(limit).message()))?;
        bytes_left -= output.text.len();
        answers.push(output.text);
    }
    Ok(answers)
}

/// A value of one of the introspection types.
enum Element<'a> {
    Scalar(Value),
    List(Vec<Element<'a>>),
    Schema,
    NamedType(&'a ExtendedType),
    /// A list or a non-null type.
    WrappingType(Type),
    Field(&'a FieldDefinition),
    InputValue(&'a InputValueDefinition),
    EnumValue(&'a EnumValueDefinition),
    Directive(&'a DirectiveDefinition),
}

const NULL: Element<'_> = Element::Scalar(Value::Null);

struct Output<'a> {
    schema: &'a Schema,
    text: String,
    limit: usize,
}

impl<'a> Output<'a> {
    /// `None` once the text is past the limit.
    fn write(&mut self, element: Element<'a>, projection: &Projection) -> Option<()> {
        match element {
            Element::Scalar(value) => self.text += &value.to_string(),
            Element::List(items) => {
                self.text.push('[');
                for item in items {
                    self.write(item, projection)?;
                    self.text.push(',');
                }
                close(&mut self.text, ']');
            }
            object => {
                self.text.push('{');
                for (key, pick) in &projection.picks {
                    open_key(&mut self.text, key);
                    match pick {
                        Pick::Field { source, within, .. } => {
                            let name = &projection.sources.as_deref().unwrap_or_default()[*source];
                            self.write(object.field(self.schema, name), within)?;
                        }
                        Pick::TypeName(name) => self.text.extend(["\"", name, "\""]),
                        Pick::Relation { .. } => self.text.push_str("null"),
                    }
                    self.text.push(',');
                }
                close(&mut self.text, '}');
            }
        }
        (self.text.len() <= self.limit).then_some(())
    }
}

impl<'a> Element<'a> {
    /// A graph has no interface or union, and nothing in it is deprecated.
    fn field(&self, schema: &'a Schema, name: &str) -> Self {
        let root = |operation: Option<&Name>| named(schema, operation.map(Name::as_str));
        match (self, name) {
            (Self::Schema, "types") => list(schema.types.values(), Self::NamedType),
            (Self::Schema, "queryType") => root(schema.schema_definition.query.as_deref()),
            (Self::Schema, "mutationType") => root(schema.schema_definition.mutation.as_deref()),
            (Self::Schema, "directives") => list(schema.directive_definitions.values(), |it| Self::Directive(it)),

            (Self::NamedType(definition), _) => named_type_field(definition, name),
            (Self::WrappingType(ty), "kind") => scalar(if ty.is_non_null() { "NON_NULL" } else { "LIST" }),
            (Self::WrappingType(ty), "ofType") if ty.is_non_null() => type_of(schema, &ty.clone().nullable()),
            (Self::WrappingType(ty), "ofType") => type_of(schema, ty.item_type()),

            (Self::Field(field), "name") => scalar(field.name.as_str()),
            (Self::Field(field), "description") => scalar(field.description.as_deref()),
            (Self::Field(field), "args") => input_values(&field.arguments),
            (Self::Field(field), "type") => type_of(schema, &field.ty),

            (Self::InputValue(input), "name") => scalar(input.name.as_str()),
            (Self::InputValue(input), "description") => scalar(input.description.as_deref()),
            (Self::InputValue(input), "type") => type_of(schema, &input.ty),
            (Self::InputValue(input), "defaultValue") => {
                scalar(input.default_value.as_ref().map(|value| value.serialize().no_indent().to_string()))
            }

            (Self::EnumValue(value), "name") => scalar(value.value.as_str()),
            (Self::EnumValue(value), "description") => scalar(value.description.as_deref()),

            (Self::Directive(directive), "name") => scalar(directive.name.as_str()),
            (Self::Directive(directive), "description") => scalar(directive.description.as_deref()),
            (Self::Directive(directive), "args") => input_values(&directive.arguments),
            (Self::Directive(directive), "locations") => list(&directive.locations, |location| scalar(location.name())),
            (Self::Directive(directive), "isRepeatable") => scalar(directive.repeatable),

            (_, "isDeprecated") => scalar(false),
            _ => NULL,
        }
    }
}

fn named_type_field<'a>(definition: &'a ExtendedType, name: &str) -> Element<'a> {
    match (definition, name) {
        (_, "name") => scalar(definition.name().as_str()),
        (_, "description") => scalar(definition.description().map(|text| &**text)),
        (ExtendedType::Object(_), "kind") => scalar("OBJECT"),
        (ExtendedType::Object(object), "fields") => list(object.fields.values(), |field| Element::Field(field)),
        (ExtendedType::Object(_), "interfaces") => Element::List(Vec::new()),
        (ExtendedType::InputObject(_), "kind") => scalar("INPUT_OBJECT"),
        (ExtendedType::InputObject(input), "inputFields") => list(input.fields.values(), |it| Element::InputValue(it)),
        (ExtendedType::Enum(_), "kind") => scalar("ENUM"),
        (ExtendedType::Enum(choices), "enumValues") => list(choices.values.values(), |it| Element::EnumValue(it)),
        (_, "kind") => scalar("SCALAR"),
        _ => NULL,
    }
}

fn type_of<'a>(schema: &'a Schema, ty: &Type) -> Element<'a> {
    if let Type::Named(name) = ty { named(schema, Some(name)) } else { Element::WrappingType(ty.clone()) }
}

fn named<'a>(schema: &'a Schema, name: Option<&str>) -> Element<'a> {
    name.and_then(|name| schema.types.get(name)).map_or(NULL, Element::NamedType)
}

fn input_values(arguments: &[Node<InputValueDefinition>]) -> Element<'_> {
    list(arguments, |argument| Element::InputValue(argument))
}

fn list<'a, T>(items: impl IntoIterator<Item = T>, element: impl Fn(T) -> Element<'a>) -> Element<'a> {
    Element::List(items.into_iter().map(element).collect())
}

fn scalar<'a>(value: impl Into<Value>) -> Element<'a> {
    Element::Scalar(value.into())
}
