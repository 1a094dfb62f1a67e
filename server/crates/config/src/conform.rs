//! Holds a file to its schema. Unlike serde, this goes on past the first problem, and never quotes a
//! value that might be a secret.

use serde_json::{Map, Value};
use toolrack_schema::{Subschema, Types, Variant};

use crate::Problems;
use crate::problems::child;

/// Reports each problem inside `value` and takes it out. False if `value` itself has to go.
pub(crate) fn conform(key: &str, value: &mut Value, schema: &Subschema<'_>, problems: &mut Problems) -> bool {
    let variants = schema.non_null_variants();
    match (variants.iter().find(|variant| variant.types().has(Types::of(value))), &mut *value) {
        (Some(variant), _) if variant.types() == Types::ANY => true,
        (Some(variant), Value::Object(table)) => {
            conform_table(key, table, variant, problems);
            true
        }
        (Some(variant), Value::Array(items)) => {
            items.retain_mut(|item| conform(key, item, &variant.items(), problems));
            true
        }
        (Some(variant), Value::String(word)) if !choices(variant).is_empty() => {
            let is_choice = choices(variant).contains(&word.as_str());
            if !is_choice {
                problems.unknown(key, "value", word, choices(variant));
            }
            is_choice
        }
        (Some(variant), other)
            if !other.is_number() || other.as_u64().is_some_and(|it| range(variant).contains(&it)) =>
        {
            true
        }
        _ => {
            problems.push(key, format!("expected {}", Vec::from_iter(variants.iter().map(expected)).join(", or ")));
            false
        }
    }
}

fn conform_table(key: &str, table: &mut Map<String, Value>, schema: &Variant<'_>, problems: &mut Problems) {
    let fields = schema.fields();
    for field in fields.iter().filter(|field| field.is_required && !table.contains_key(field.name)) {
        problems.push(child(key, field.name), "this key is required");
    }
    table.retain(|name, value| {
        let key = child(key, name);
        if schema.is_closed() && !schema.lists(name) {
            problems.unknown(key, "key", name, fields.iter().map(|field| field.name));
            return false;
        }
        conform(&key, value, &schema.field(name), problems)
    });
}

fn expected(variant: &Variant<'_>) -> String {
    match variant.types() - Types::NULL {
        Types::OBJECT => "a table".into(),
        Types::ARRAY => "a list in [brackets]".into(),
        Types::BOOLEAN => "true or false, without quotes".into(),
        Types::INTEGER => format!("a whole number from {} to {}", range(variant).start(), range(variant).end()),
        _ if choices(variant).is_empty() => "a string in quotes".into(),
        _ => format!("one of {}, in quotes", choices(variant).join(", ")),
    }
}

fn choices<'a>(variant: &Variant<'a>) -> Vec<&'a str> {
    variant.constants().into_iter().flatten().filter_map(|constant| constant.value.as_str()).collect()
}

fn range(variant: &Variant<'_>) -> std::ops::RangeInclusive<u64> {
    let bound = |name| variant.keyword(name).and_then(Value::as_u64);
    bound("minimum").unwrap_or(0)..=bound("maximum").unwrap_or(u64::MAX)
}
