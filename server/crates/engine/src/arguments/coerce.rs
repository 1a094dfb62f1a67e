//! Reads what models really send, such as `"6"` for 6, wherever the schema leaves one reading.

use serde_json::{Number, Value};
use toolrack_core::schema::{alternatives, is_required, types};

/// Rewrites `value` in place. False if it nests deeper than `depth`.
pub(super) fn coerce(value: &mut Value, schema: &Value, root: &Value, depth: usize) -> bool {
    let shapes = alternatives(root, schema);
    match value {
        Value::String(text) if !allows(&shapes, "string") && !would_round(text, &shapes) => {
            if let Ok(parsed) = serde_json::from_str::<Value>(text)
                && !parsed.is_string()
            {
                *value = parsed;
                return coerce(value, schema, root, depth);
            }
        }
        Value::Number(number) if shapes.iter().any(|shape| types(shape).any(|name| name == "integer")) => {
            *number = whole(number).unwrap_or_else(|| number.clone());
        }
        Value::Array(_) | Value::Object(_) if depth == 0 => return false,
        Value::Array(items) => {
            let array = only(&shapes, "array");
            return items.iter_mut().enumerate().all(|(index, item)| {
                coerce(item, array["prefixItems"].get(index).unwrap_or(&array["items"]), root, depth - 1)
            });
        }
        Value::Object(fields) => {
            let object = only(&shapes, "object");
            // Null for an optional field that cannot be null means that it was left out.
            fields.retain(|name, field| {
                let cannot_be_null = |schema| !allows(&alternatives(root, schema), "null");
                !(field.is_null()
                    && !is_required(object, name)
                    && object["properties"].get(name).is_some_and(cannot_be_null))
            });
            return fields.iter_mut().all(|(name, field)| {
                coerce(
                    field,
                    object["properties"].get(name).unwrap_or(&object["additionalProperties"]),
                    root,
                    depth - 1,
                )
            });
        }
        _ => {}
    }
    true
}

/// The integer that a number such as `6.0` stands for, if a float holds it exactly.
pub(crate) fn whole(number: &Number) -> Option<Number> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let real = number.as_f64().filter(|real| number.is_f64() && real.fract() == 0.0 && real.abs() < EXACT)?;
    Some((real as i64).into())
}

/// Whether `text` stands for an exact decimal, and has digits that a JSON number would lose.
pub(super) fn would_round(text: &str, shapes: &[&Value]) -> bool {
    let digits = |text: &str| {
        let mantissa = text.chars().take_while(|letter| !matches!(letter, 'e' | 'E'));
        mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
    };
    shapes.iter().any(|shape| shape["format"] == "decimal")
        && serde_json::from_str::<Number>(text).is_ok_and(|number| digits(&number.to_string()) != digits(text))
}

/// A shape that names no type allows every one.
fn allows(shapes: &[&Value], wanted: &str) -> bool {
    shapes.iter().any(|shape| shape.get("type").is_none() || types(shape).any(|name| name == wanted))
}

/// The one shape of a type, or else a schema that says nothing.
fn only<'a>(shapes: &[&'a Value], wanted: &str) -> &'a Value {
    let mut matching = shapes.iter().filter(|shape| allows(&[shape], wanted));
    match (matching.next(), matching.next()) {
        (Some(shape), None) => shape,
        _ => &Value::Null,
    }
}
