//! Turns the tools' JSON Schemas into GraphQL definitions, and notices what cannot be turned.

use apollo_compiler::ast::{
    self, Definition, EnumTypeDefinition, EnumValueDefinition, FieldDefinition, InputObjectTypeDefinition,
    InputValueDefinition, ObjectTypeDefinition, ScalarTypeDefinition, Type,
};
use apollo_compiler::{Name, Node};
use indexmap::IndexMap;
use serde_json::Value;
use toolrack_schema::{Constant, Field, Schema, Subschema, Types as JsonTypes, Variant};

use super::kind::TypeKind;
use super::scalar::Scalar;

/// More lists inside one another than this can only be a list type that contains itself.
const DEEPEST_LIST: usize = 8;

/// The named types of one app. Add every output before any input, since it is an input that gives
/// way when one Rust type is both.
#[derive(Default)]
pub(super) struct Types {
    entries: IndexMap<Name, Entry>,
    pub(super) problems: Vec<String>,
}

struct Entry {
    side: Side,
    /// Who brought it, for the message about a clash.
    owner: String,
    /// What must be equal for two types of one name to be the same type. Descriptions need not be.
    outline: String,
    definition: Option<Definition>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

impl Types {
    /// Keeps a name for a type that the caller defines, or that GraphQL does.
    pub(super) fn reserve(&mut self, name: &Name, owner: &str) {
        self.insert(name, Entry { side: Side::Output, owner: owner.into(), outline: owner.into(), definition: None });
    }

    /// The type of a method's value.
    pub(super) fn output(&mut self, owner: &str, method: &str, schema: &Schema) -> Type {
        let mut walk = Walk { types: self, side: Side::Output, owner, seen: Vec::new() };
        walk.type_of(&schema.root(), &format!("{}Output", pascal_case(method)), 0)
    }

    /// A method's arguments.
    pub(super) fn arguments(&mut self, owner: &str, method: &str, schema: &Schema) -> Vec<Node<InputValueDefinition>> {
        let mut walk = Walk { types: self, side: Side::Input, owner, seen: Vec::new() };
        walk.inputs(schema.root().fields(), &pascal_case(method))
    }

    /// `text` as a GraphQL name. If it cannot be one, that is a problem of `owner`.
    pub(super) fn name(&mut self, owner: &str, what: &str, text: &str) -> Option<Name> {
        let name = spell(text);
        if name.is_none() {
            self.problem(format!(
                "GraphQL cannot spell the {what} `{text}` of {owner}; rename it with ASCII letters, digits and `_`, \
                 not starting with a digit or `__`"
            ));
        }
        name
    }

    pub(super) fn into_definitions(self) -> impl Iterator<Item = Definition> {
        self.entries.into_values().filter_map(|entry| entry.definition)
    }

    fn insert(&mut self, name: &Name, entry: Entry) {
        match self.entries.get(name) {
            None => drop(self.entries.insert(name.clone(), entry)),
            Some(known) if known.outline == entry.outline => {}
            Some(known) => self.problem(format!(
                "two different types are named `{name}`, one from {} and one from {}; \
                 rename one, as with #[schemars(rename = \"…\")]",
                known.owner, entry.owner
            )),
        }
    }

    fn problem(&mut self, problem: String) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

/// One pass over the input or the output of one method.
struct Walk<'a> {
    types: &'a mut Types,
    side: Side,
    owner: &'a str,
    /// The objects met so far, so that a recursive type ends.
    seen: Vec<(Variant<'a>, Name)>,
}

impl<'a> Walk<'a> {
    /// The type of `schema`. An object or enum with no name of its own is called `fallback`.
    fn type_of(&mut self, schema: &Subschema<'a>, fallback: &str, lists: usize) -> Type {
        let nullable = match TypeKind::of(schema) {
            TypeKind::List(_) if lists == DEEPEST_LIST => Type::Named(self.scalar(Scalar::Json)),
            TypeKind::List(items) => self.type_of(&items, fallback, lists + 1).list(),
            TypeKind::Scalar(scalar) => Type::Named(self.scalar(scalar)),
            TypeKind::Enum(words) => Type::Named(self.enumeration(schema, &words, fallback)),
            TypeKind::Object(object) => Type::Named(self.object(schema, object, fallback)),
        };
        if schema.types().has(JsonTypes::NULL) { nullable } else { nullable.non_null() }
    }

    fn scalar(&mut self, scalar: Scalar) -> Name {
        let (name, description) = scalar.definition();
        if let Some(description) = description {
            self.define(&name, "scalar".into(), scalar_definition(&name, description));
        }
        name
    }

    /// An enum or, if GraphQL cannot spell a value, a scalar that lists them. Either way a value is
    /// written just as on every other surface.
    fn enumeration(&mut self, schema: &Subschema<'a>, words: &[&Constant], fallback: &str) -> Name {
        let outline = words.iter().map(|word| word.value.clone()).collect::<Value>().to_string();
        let name = self.type_name(schema, fallback, &outline);
        let description = type_description(schema);
        let value = |word: &&Constant| {
            let (value, description) = (spell_value(&word.value)?, word.description.as_deref().and_then(text));
            Some(Node::new(EnumValueDefinition { description, value, directives: <_>::default() }))
        };
        let definition = match words.iter().map(value).collect() {
            Some(values) => {
                let definition =
                    EnumTypeDefinition { description, name: name.clone(), directives: <_>::default(), values };
                Definition::EnumTypeDefinition(definition.into())
            }
            None => {
                let text = format!("{} One of the strings {outline}.", description.as_deref().unwrap_or_default());
                scalar_definition(&name, text.trim_start())
            }
        };
        self.define(&name, outline, definition);
        name
    }

    fn object(&mut self, schema: &Subschema<'a>, object: Variant<'a>, fallback: &str) -> Name {
        if let Some((_, name)) = self.seen.iter().find(|(seen, _)| *seen == object) {
            return name.clone();
        }
        let name = self.type_name(schema, fallback, "input");
        let (description, fields) = (type_description(schema), object.fields());
        self.seen.push((object, name.clone()));
        match self.side {
            Side::Output => {
                let fields = self.outputs(fields, &name);
                let outline = fields.iter().map(|field| format!("{}: {} ", field.name, field.ty)).collect();
                self.define(&name, outline, object_definition(&name, description, fields));
            }
            Side::Input => {
                let fields = self.inputs(fields, &name);
                let outline = fields.iter().map(|field| {
                    let default = field.default_value.as_ref().map(ToString::to_string).unwrap_or_default();
                    format!("{}: {} = {default} ", field.name, field.ty)
                });
                let outline = outline.collect();
                let definition =
                    InputObjectTypeDefinition { description, name: name.clone(), directives: <_>::default(), fields };
                self.define(&name, outline, Definition::InputObjectTypeDefinition(definition.into()));
            }
        }
        name
    }

    fn outputs(&mut self, fields: Vec<Field<'a>>, parent: &str) -> Vec<Node<FieldDefinition>> {
        let field = |Field { name: key, schema, is_required }: Field<'a>| {
            let name = self.types.name(self.owner, "field", key)?;
            let ty = self.type_of(&schema, &format!("{parent}{}", pascal_case(key)), 0);
            let ty = if is_required { ty } else { ty.nullable() };
            Some(field_definition(name, schema.description().and_then(text), ty).into())
        };
        fields.into_iter().filter_map(field).collect()
    }

    fn inputs(&mut self, fields: Vec<Field<'a>>, parent: &str) -> Vec<Node<InputValueDefinition>> {
        let input = |Field { name: key, schema, is_required }: Field<'a>| {
            let name = self.types.name(self.owner, "argument", key)?;
            let ty = self.type_of(&schema, &format!("{parent}{}", pascal_case(key)), 0);
            let default_value = schema.default().and_then(|default| literal(default, Some(&schema)));
            let ty = if is_required || default_value.is_some() { ty } else { ty.nullable() };
            let description = schema.description().and_then(text);
            Some(
                InputValueDefinition { description, name, ty: ty.into(), default_value, directives: <_>::default() }
                    .into(),
            )
        };
        fields.into_iter().filter_map(input).collect()
    }

    /// The type's own name if it can be spelled, with `Input` added if a different output has it.
    fn type_name(&mut self, schema: &Subschema<'a>, fallback: &str, outline: &str) -> Name {
        let mut name = schema
            .named_type()
            .map(|(name, _)| name)
            .filter(|name| spell(name).is_some())
            .unwrap_or(fallback)
            .to_owned();
        let is_taken = |name: &str| {
            self.types.entries.get(name).is_some_and(|known| known.side == Side::Output && known.outline != outline)
        };
        while self.side == Side::Input && is_taken(&name) {
            name.push_str("Input");
        }
        self.types.name(self.owner, "type", &name).unwrap_or(super::scalar::JSON)
    }

    fn define(&mut self, name: &Name, outline: String, definition: Definition) {
        let entry = Entry { side: self.side, owner: self.owner.into(), outline, definition: Some(definition) };
        self.types.insert(name, entry);
    }
}

pub(super) fn object_definition(
    name: &Name,
    description: Option<Node<str>>,
    fields: Vec<Node<FieldDefinition>>,
) -> Definition {
    let (implements_interfaces, directives) = <_>::default();
    let definition =
        ObjectTypeDefinition { description, name: name.clone(), implements_interfaces, directives, fields };
    Definition::ObjectTypeDefinition(definition.into())
}

pub(super) fn field_definition(name: Name, description: Option<Node<str>>, ty: Type) -> FieldDefinition {
    FieldDefinition { description, name, arguments: Vec::new(), ty, directives: <_>::default() }
}

fn scalar_definition(name: &Name, description: &str) -> Definition {
    let definition =
        ScalarTypeDefinition { description: text(description), name: name.clone(), directives: <_>::default() };
    Definition::ScalarTypeDefinition(definition.into())
}

pub(super) fn text(description: &str) -> Option<Node<str>> {
    (!description.is_empty()).then(|| description.into())
}

/// That of the named type, where `schema` refers to one.
fn type_description(schema: &Subschema<'_>) -> Option<Node<str>> {
    text(schema.named_type().map_or(schema.description(), |(_, definition)| definition.description())?)
}

/// A default as GraphQL writes it, unless it has a key that GraphQL cannot spell.
fn literal(value: &Value, schema: Option<&Subschema<'_>>) -> Option<Node<ast::Value>> {
    let kind = schema.map(TypeKind::of);
    Some(Node::new(match (value, &kind) {
        (Value::Null, _) => ast::Value::Null,
        (Value::Bool(boolean), _) => ast::Value::Boolean(*boolean),
        (Value::Number(number), _) if number.is_f64() => number.as_f64()?.into(),
        (Value::Number(number), _) => ast::Value::Int(ast::IntValue::new_parsed(&number.to_string())),
        (Value::String(_), Some(TypeKind::Enum(words)))
            if words.iter().all(|word| spell_value(&word.value).is_some()) =>
        {
            ast::Value::Enum(spell_value(value)?)
        }
        (Value::String(text), _) => ast::Value::String(text.clone()),
        (Value::Array(items), _) => {
            let schema = if let Some(TypeKind::List(items)) = &kind { Some(items) } else { None };
            ast::Value::List(items.iter().map(|item| literal(item, schema)).collect::<Option<_>>()?)
        }
        (Value::Object(fields), _) => {
            let field = |(key, value): (&String, _)| {
                let schema = if let Some(TypeKind::Object(object)) = &kind { Some(object.field(key)) } else { None };
                Some((Name::new(key).ok()?, literal(value, schema.as_ref())?))
            };
            ast::Value::Object(fields.iter().map(field).collect::<Option<_>>()?)
        }
    }))
}

/// GraphQL keeps names that start with `__` for introspection.
fn spell(text: &str) -> Option<Name> {
    Name::new(text).ok().filter(|name| !name.starts_with("__"))
}

fn spell_value(word: &Value) -> Option<Name> {
    spell(word.as_str()?).filter(|name| !matches!(name.as_str(), "true" | "false" | "null"))
}

fn pascal_case(name: &str) -> String {
    let words = name.split('_').flat_map(|word| {
        word.chars().enumerate().map(|(index, letter)| if index == 0 { letter.to_ascii_uppercase() } else { letter })
    });
    words.collect()
}
