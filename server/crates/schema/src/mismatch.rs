//! Says what is wrong with a value and what would work. It never quotes one, which may be a secret.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;
use toolrack_core::nearest;

use crate::variant::only;
use crate::{Schema, Subschema, Types, Variant};

/// How many unknown fields one message names, and how much of each name.
const UNKNOWN_SHOWN: usize = 5;
const NAME_SHOWN: usize = 64;

/// One thing that is wrong with a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// Where, with dots between the levels; empty for the whole value.
    pub path: String,
    /// What is wrong there, and what would work.
    pub advice: String,
    /// Whether it is about the whole value, wherever it was noticed.
    is_global: bool,
}

impl Mismatch {
    pub(crate) fn at(path: &[String], advice: String) -> Self {
        Self { path: path.iter().map(|name| shown(name)).collect::<Vec<_>>().join("."), advice, is_global: false }
    }

    pub(crate) fn too_deep(limit: usize) -> Self {
        Self { is_global: true, ..Self::at(&[], format!("values may nest at most {limit} deep")) }
    }

    /// The same, as seen from the object or list that holds the value under `name`.
    pub(crate) fn inside(self, name: &str) -> Self {
        match self.path.as_str() {
            _ if self.is_global => self,
            "" => Self { path: shown(name).into(), ..self },
            path => Self { path: format!("{}.{path}", shown(name)), ..self },
        }
    }

    pub(crate) fn sentence(&self) -> String {
        let advice = self.advice.trim_end_matches(['.', '。']);
        let stop = if advice.ends_with('?') { "" } else { "." };
        match self.path.as_str() {
            "" => format!("Invalid arguments: {advice}{stop}"),
            path => format!("Invalid argument `{path}`: {advice}{stop}"),
        }
    }
}

fn shown(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_SHOWN)]
}

/// The validator's error at `pointer` in `value`, with every missing and unknown field beside it.
pub(crate) fn explain(error: &ValidationError<'_>, pointer: &str, value: &Value, schema: &Schema) -> Vec<Mismatch> {
    let path: Vec<String> = pointer.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~")).collect();
    let (place, part) = path.iter().fold((schema.root(), value), |(place, part), name| descend(&place, part, name));
    let mut mismatches = wrong_fields(&[], value, &schema.root());
    let is_about_fields = matches!(
        error.kind(),
        Kind::Required { .. }
            | Kind::AdditionalProperties { .. }
            | Kind::UnevaluatedProperties { .. }
            | Kind::FalseSchema
    );
    if is_about_fields {
        mismatches.extend(if path.is_empty() { Vec::new() } else { wrong_fields(&path, part, &place) });
        if !mismatches.is_empty() {
            return mismatches;
        }
    }
    let constants = place.variants().iter().filter_map(Variant::constants).flatten().collect::<Vec<_>>();
    let advice = match (error.kind(), place.description()) {
        _ if !constants.is_empty() => {
            let choices: Vec<_> = constants.iter().map(|constant| constant.value.to_string()).collect();
            format!("use one of {}", choices.join(", "))
        }
        (Kind::Custom { message: name, .. }, _) => format!("the plugin's definition `{name}` is not valid"),
        (Kind::Pattern { .. }, Some(description)) => format!("{}. {description}", error.masked_with("it")),
        _ => error.masked_with("it").to_string(),
    };
    mismatches.push(Mismatch::at(&path, advice));
    mismatches
}

/// One step down, in the schema and in the value.
fn descend<'a, 'v>(place: &Subschema<'a>, value: &'v Value, name: &str) -> (Subschema<'a>, &'v Value) {
    let variants = place.variants();
    let (child, part) = match name.parse().ok().filter(|_| value.is_array()) {
        Some(index) => (only(&variants, Types::ARRAY).map(|list| list.item(index)), &value[index]),
        None => {
            let object = variants.iter().find(|variant| variant.lists(name)).or(only(&variants, Types::OBJECT));
            (object.map(|object| object.field(name)), &value[name])
        }
    };
    (child.unwrap_or(Subschema { schema: place.schema, nodes: Vec::new() }), part)
}

fn wrong_fields(path: &[String], value: &Value, place: &Subschema<'_>) -> Vec<Mismatch> {
    let variants = place.variants();
    let (Some(given), Some(object)) = (value.as_object(), only(&variants, Types::OBJECT)) else { return Vec::new() };
    let fields = object.fields();
    // The caller is not known here, so a field that only some callers have is never named.
    let common = fields.iter().filter(|field| field.schema.required_tools().next().is_none());
    let known: Vec<&str> = common.map(|field| field.name).collect();
    let verb = if known.len() < fields.len() { "include" } else { "are" };
    let mismatch = |name: &str, advice| Mismatch::at(&[path, &[name.into()]].concat(), advice);
    let unknown =
        given.keys().filter(|name| object.is_closed() && !object.lists(name)).take(UNKNOWN_SHOWN).map(|name| {
            let advice = match nearest(name, known.iter().copied()) {
                Some(near) => format!("unknown name; did you mean `{near}`?"),
                None if known.is_empty() => "unknown name; none is taken here".into(),
                None => format!("unknown name; the known ones {verb} `{}`", known.join("`, `")),
            };
            mismatch(name, advice)
        });
    let missing = fields.iter().filter(|field| field.is_required && !given.contains_key(field.name));
    unknown.chain(missing.map(|field| mismatch(field.name, "it is required".into()))).collect()
}
