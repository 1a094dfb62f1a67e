//! Reads what models really send, such as `"6"` for 6, wherever the schema leaves one reading.

use serde_json::{Number, Value};
use toolrack_core::Object;

use crate::numbers::{self, is_exact, spells_double, whole, wrapped};
use crate::schema::DEPTH;
use crate::variant::only;
use crate::{Mismatch, Types, Variant};

/// Whether a value can be taken as it is, if it is valid: it is not too deep, and has no number
/// that is wrapped, quoted, or like `6.0`, which is an integer to JSON Schema but not to serde.
pub(crate) fn is_plain(value: &Value, depth: usize) -> bool {
    match value {
        Value::Number(number) => whole(number).is_none(),
        Value::String(text) => text.parse::<i64>().is_err(),
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_plain(item, depth - 1)),
        Value::Object(fields) => {
            depth > 0 && fields.iter().all(|(name, field)| name != numbers::WRAPPER && is_plain(field, depth - 1))
        }
        _ => true,
    }
}

/// Rewrites `value` in place. With no variants, nothing is known of what it should be.
pub(crate) fn coerce(value: &mut Value, variants: &[Variant<'_>], depth: usize) -> Result<(), Mismatch> {
    let types = if variants.is_empty() { Types::ANY } else { variants.iter().map(Variant::types).collect() };
    if let Some(text) = wrapped(value) {
        *value = long_number(text, variants, types)?;
    }
    match value {
        Value::String(text) if !types.has(Types::STRING) => {
            if let Ok(parsed) = serde_json::from_slice::<Value>(&numbers::protect(text.as_bytes()))
                && !parsed.is_string()
            {
                *value = parsed;
                return coerce(value, variants, depth);
            }
        }
        // Such an integer may be quoted only because JavaScript would round it.
        Value::String(text) if matches!(variants, [only] if only.format() == Some("int64") && types.has(Types::INTEGER)) => {
            if let Ok(integer) = text.parse::<i64>() {
                *value = integer.into();
            }
        }
        Value::Number(number) if variants.iter().any(|variant| variant.types() & Types::NUMBER == Types::INTEGER) => {
            *number = whole(number).unwrap_or_else(|| number.clone());
        }
        Value::Array(_) | Value::Object(_) if depth == 0 => {
            return Err(Mismatch::too_deep(DEPTH));
        }
        Value::Array(items) => coerce_items(items, only(variants, Types::ARRAY), depth - 1)?,
        Value::Object(fields) => coerce_fields(fields, only(variants, Types::OBJECT), depth - 1)?,
        _ => {}
    }
    Ok(())
}

fn coerce_items(items: &mut [Value], list: Option<&Variant<'_>>, depth: usize) -> Result<(), Mismatch> {
    let usual = list.map(|list| list.items().variants()).unwrap_or_default();
    for (index, item) in items.iter_mut().enumerate() {
        let own = list.filter(|list| index < list.tuple_length()).map(|list| list.item(index).variants());
        coerce(item, own.as_ref().unwrap_or(&usual), depth).map_err(|mismatch| mismatch.inside(&index.to_string()))?;
    }
    Ok(())
}

fn coerce_fields(fields: &mut Object, object: Option<&Variant<'_>>, depth: usize) -> Result<(), Mismatch> {
    // Null for an optional field that cannot be null means that it was left out.
    if let Some(object) = object {
        fields.retain(|name, field| {
            !field.is_null()
                || !object.lists(name)
                || object.requires(name)
                || object.field(name).types().has(Types::NULL)
        });
    }
    for (name, field) in fields {
        let variants = object.map(|object| object.field(name).variants()).unwrap_or_default();
        coerce(field, &variants, depth).map_err(|mismatch| mismatch.inside(name))?;
    }
    Ok(())
}

/// A number that a double cannot hold. Only a float may be rounded: a decimal or an integer goes on
/// as text where the schema takes text, and all else is refused.
fn long_number(text: &str, variants: &[Variant<'_>], types: Types) -> Result<Value, Mismatch> {
    let refuse = |advice| Mismatch::at(&[], format!("it has too many digits, and nothing is rounded; {advice}"));
    let number: Number = text.parse().map_err(|_| Mismatch::at(&[], "it is not a number".into()))?;
    let has_format = |format| variants.iter().any(|variant| variant.format() == Some(format));
    let is_decimal = has_format("decimal");
    let takes_floats = types & Types::NUMBER == Types::NUMBER && !is_decimal;
    let is_free = variants.is_empty() || variants.iter().any(|variant| variant.types() == Types::ANY);
    match types & (Types::NUMBER | Types::STRING) {
        _ if is_exact(&number, text) || !types.has(Types::NUMBER) => Ok(number.into()),
        _ if (is_free || takes_floats) && spells_double(&number, text) => Ok(number.into()),
        // A float may take text only for `NaN` and the infinities.
        _ if takes_floats && (has_format("double") || has_format("float")) => Ok(number.into()),
        _ if is_free => Err(refuse("send it as a string")),
        Types::NUMBER if !is_decimal => Ok(number.into()),
        Types::NUMBER => Err(refuse("send fewer decimals")),
        Types::INTEGER => Err(refuse("send a whole number that fits in 64 bits")),
        _ => Ok(text.into()),
    }
}
