//! A parameter of a statement: its settings, its schema, and the value that a call binds to it.

use std::cmp::Ordering;

use serde_json::{Number, Value as JsonValue, json};
use toolrack_core::db::{Engine, Value};
use toolrack_core::prelude::*;

use crate::parameter_type::{ParameterType, digits};

/// One parameter of a SQL tool.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SqlParameter")]
pub(crate) struct Parameter {
    #[serde(rename = "type")]
    kind: ParameterType,
    /// Takes a list of such values. The bounds and choices hold for each.
    #[serde(default)]
    list: bool,
    /// What a model reads to choose a value.
    description: Option<String>,
    /// The value when the caller gives none.
    default: Option<JsonValue>,
    /// Lets the caller give no value, which binds NULL.
    #[serde(default)]
    optional: bool,
    /// The lowest number allowed.
    min: Option<Number>,
    /// The highest number allowed.
    max: Option<Number>,
    /// The fewest characters allowed.
    min_length: Option<usize>,
    /// The most characters allowed.
    max_length: Option<usize>,
    /// The only values allowed.
    choices: Option<Vec<JsonValue>>,
    /// Takes the context value of the same name, so that callers can neither see nor set it.
    #[serde(default)]
    #[schemars(extend("x-reload" = "requires"))]
    pub(crate) context: bool,
}

impl Parameter {
    pub(crate) fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    /// The settings that a held call is bound to: all but the description and those left unset.
    pub(crate) fn definition(&self) -> JsonValue {
        let JsonValue::Object(settings) = json!(self) else { unreachable!("a struct is an object") };
        let is_set = |key: &str, value: &JsonValue| !value.is_null() && (*value != false || key == "default");
        settings.into_iter().filter(|(key, value)| key != "description" && is_set(key, value)).collect()
    }

    /// The pipeline holds each call to this, and fills in the default.
    pub(crate) fn schema(&self) -> JsonValue {
        let is_small = self.max.as_ref().and_then(Number::as_f64).is_some_and(|max| max < 2_f64.powi(53));
        let mut schema = self.kind.schema(!is_small && self.choices.is_none() && !self.context);
        let set = |schema: &mut JsonValue, keyword: &str, value: JsonValue| {
            if !value.is_null() {
                schema[keyword] = value;
            }
        };
        set(&mut schema, "minimum", json!(self.min));
        set(&mut schema, "maximum", json!(self.max));
        set(&mut schema, "minLength", json!(self.min_length));
        set(&mut schema, "maxLength", json!(self.max_length));
        set(&mut schema, "enum", json!(self.choices));
        if self.list {
            schema = json!({ "type": "array", "items": schema });
        }
        set(&mut schema, "description", json!(self.description));
        set(&mut schema, "default", json!(self.default));
        if self.optional {
            match schema.get_mut("type") {
                Some(JsonValue::Array(types)) => types.push("null".into()),
                Some(only) => *only = json!([only.take(), "null"]),
                None => {}
            }
            if let Some(choices) = schema.get_mut("enum").and_then(JsonValue::as_array_mut) {
                choices.push(JsonValue::Null);
            }
        }
        schema
    }

    /// The value to bind, or what it should have been.
    pub(crate) fn bind(&self, value: &JsonValue, engine: Engine) -> Result<Value, String> {
        match value {
            JsonValue::Null if self.optional => Ok(Value::Null),
            JsonValue::Array(items) if self.list => {
                items.iter().map(|item| self.bind_one(item, engine)).collect::<Result<_, _>>().map(Value::List)
            }
            _ if self.list => Err("it must be a list".into()),
            _ => self.bind_one(value, engine),
        }
    }

    /// A schema's bounds do not reach a number that is written as a string, so they are checked here.
    fn bind_one(&self, value: &JsonValue, engine: Engine) -> Result<Value, String> {
        let bound = self.kind.bind(value, engine)?;
        if self.kind.is_numeric() {
            for (limit, beyond, word) in [(&self.min, Ordering::Less, "least"), (&self.max, Ordering::Greater, "most")]
            {
                if let Some(limit) = limit.as_ref().filter(|limit| compare(value, limit).is_none_or(|is| is == beyond))
                {
                    return Err(format!("it must be within the bounds: at {word} {limit}"));
                }
            }
        }
        Ok(bound)
    }

    /// Each setting that does not suit the others, by its key.
    pub(crate) fn problems(&self, engine: Engine) -> Vec<(&'static str, String)> {
        const ONLY_NUMBERS: &str = "only an integer or a number takes this, or a decimal";
        let (is_number, is_string) = (self.kind.is_numeric(), self.kind == ParameterType::String);
        let min = self.min.clone().map(JsonValue::Number);
        let min_to_max = min.zip(self.max.as_ref()).and_then(|(min, max)| compare(&min, max));
        let rules = [
            ("min", self.min.is_some() && !is_number, ONLY_NUMBERS),
            ("max", self.max.is_some() && !is_number, ONLY_NUMBERS),
            ("min_length", self.min_length.is_some() && !is_string, "only a string takes this"),
            ("max_length", self.max_length.is_some() && !is_string, "only a string takes this"),
            ("min", min_to_max == Some(Ordering::Greater), "it is above the upper bound, so no value fits"),
            ("min_length", self.lengths().is_empty(), "it is above the upper bound, so no value fits"),
            ("choices", self.choices.as_ref().is_some_and(Vec::is_empty), "list at least one, or remove the key"),
            ("optional", self.optional && self.default.is_some(), "remove it: `default` already makes this optional"),
            (
                "context",
                self.context && !self.is_required(),
                "a context value is always required: remove `default` and `optional`",
            ),
        ];
        let mut problems: Vec<_> =
            rules.iter().filter(|rule| rule.1).map(|&(key, _, problem)| (key, problem.into())).collect();
        let mut values: Vec<_> = self.choices.iter().flatten().map(|choice| ("choices", choice)).collect();
        match &self.default {
            Some(JsonValue::Array(items)) if self.list => values.extend(items.iter().map(|item| ("default", item))),
            Some(default) if self.list => problems.push(("default", format!("write a list, such as [{default}]"))),
            default => values.extend(default.iter().map(|default| ("default", default))),
        }
        for (key, value) in values {
            problems.extend(self.allow(value, engine).err().map(|rule| (key, format!("{value} does not fit: {rule}"))));
        }
        problems
    }

    /// Checks a default or a choice, as the pipeline and [`bind`](Self::bind) would an argument.
    fn allow(&self, value: &JsonValue, engine: Engine) -> Result<(), String> {
        self.bind_one(value, engine)?;
        if self.kind == ParameterType::Integer && value.is_string() {
            return Err("it must be a whole number, without quotes".into());
        }
        if value.as_str().is_some_and(|text| !self.lengths().contains(&text.chars().count())) {
            return Err("it must be within the bounds".into());
        }
        match &self.choices {
            Some(choices) if !choices.contains(value) => Err("it must be one of the choices".into()),
            _ => Ok(()),
        }
    }

    fn lengths(&self) -> std::ops::RangeInclusive<usize> {
        self.min_length.unwrap_or(0)..=self.max_length.unwrap_or(usize::MAX)
    }
}

/// Compares a number with a bound exactly, however many digits it has.
fn compare(value: &JsonValue, bound: &Number) -> Option<Ordering> {
    if let Some((value, bound)) = value.as_i64().zip(bound.as_i64()) {
        return Some(value.cmp(&bound));
    }
    /// What orders decimals without their signs: the length of the whole part, then the digits.
    fn magnitude(digits: &str) -> (usize, &str, &str) {
        let unsigned = digits.trim_start_matches(['-', '0']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        (whole.len(), whole, fraction.trim_end_matches('0'))
    }
    let (value, bound) = (digits(value)?, digits(&bound.clone().into())?);
    let is_negative = |digits: &str| digits.starts_with('-') && magnitude(digits) != (0, "", "");
    Some(match (is_negative(&value), is_negative(&bound)) {
        (false, false) => magnitude(&value).cmp(&magnitude(&bound)),
        (true, true) => magnitude(&bound).cmp(&magnitude(&value)),
        (value, bound) => bound.cmp(&value),
    })
}
