//! From [`Value`] to text, which the server reads as whatever type the statement needs.

use std::fmt::{self, Write};

use bytes::BytesMut;
use postgres_protocol::{IsNull, Oid};
use toolrack_core::db::Value;

use super::decode::Decoder;
use super::oid;
use super::statement::Statement;

/// `layout` is how the server would print the type, which for an array is also how it reads it.
pub(super) fn parameter(
    value: &Value,
    type_oid: Oid,
    layout: &Decoder,
    output: &mut BytesMut,
) -> Result<IsNull, fmt::Error> {
    match (value, type_oid) {
        (Value::Null, _) => return Ok(IsNull::Yes),
        (Value::Boolean(_) | Value::List(_), oid::JSON | oid::JSONB) => {
            output.write_str(&value.to_json_text().map_err(|_| fmt::Error)?)
        }
        // In Rust, an empty blob and an empty list look alike.
        (Value::List(elements), oid::BYTEA) if elements.is_empty() => Ok(()),
        (Value::List(elements), _) => write_array(elements, layout, output),
        _ => write_text(value, output),
    }?;
    Ok(IsNull::No)
}

/// Writes a value as the server reads it. A boolean is 0 or 1, which suits a number's column too.
pub(super) fn write_text(value: &Value, output: &mut dyn Write) -> fmt::Result {
    match value {
        Value::Null => Ok(()),
        Value::Boolean(boolean) => write!(output, "{}", u8::from(*boolean)),
        Value::Integer(integer) => write!(output, "{integer}"),
        Value::Real(real) => write!(output, "{real}"),
        Value::Text(text) | Value::Decimal(text) | Value::Json(text) => output.write_str(text),
        Value::Bytes(bytes) => write!(output, "\\x{}", hex::encode(bytes)),
        Value::List(elements) => write_array(elements, &Decoder::Text, output),
    }
}

fn write_array(elements: &[Value], layout: &Decoder, output: &mut dyn Write) -> fmt::Result {
    let (held, delimiter) = match layout {
        Decoder::Array(held, delimiter) => (&**held, *delimiter),
        _ => (layout, ','),
    };
    output.write_char('{')?;
    for (index, element) in elements.iter().enumerate() {
        if index > 0 {
            output.write_char(delimiter)?;
        }
        match element {
            Value::Null => output.write_str("NULL")?,
            // An inner list is another dimension, unless the array is of a domain that is an array itself.
            Value::List(inner) if !matches!(held, Decoder::Array(..)) => write_array(inner, layout, output)?,
            _ => {
                let mut text = String::new();
                match element {
                    Value::List(inner) => write_array(inner, held, &mut text)?,
                    _ => write_text(element, &mut text)?,
                }
                write!(output, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))?;
            }
        }
    }
    output.write_char('}')
}

/// The types to send `values` as, if those that the statement was described with would change or refuse one.
pub(super) fn other_types(statement: &Statement, values: &[Value]) -> Option<Vec<Oid>> {
    let suited = |(index, (&described, value))| match statement.untyped.contains(&index) {
        true => own_type(value),
        false => wider_type(described, value).unwrap_or(described),
    };
    let types = || statement.parameters.iter().zip(values).enumerate().map(suited);
    types().ne(statement.parameters.iter().copied()).then(|| types().collect())
}

fn own_type(value: &Value) -> Oid {
    match value {
        Value::Null | Value::Text(_) => oid::TEXT,
        Value::Boolean(_) => oid::BOOL,
        Value::Integer(_) => oid::INT8,
        Value::Real(_) => oid::FLOAT8,
        Value::Decimal(_) => oid::NUMERIC,
        Value::Bytes(_) => oid::BYTEA,
        Value::Json(_) | Value::List(_) => oid::JSON,
    }
}

/// Compared with a column that cannot hold it, a number should match nothing, as on SQLite.
fn wider_type(inferred: Oid, value: &Value) -> Option<Oid> {
    let limit = match inferred {
        oid::INT2 | oid::INT2_ARRAY => i16::MAX.into(),
        oid::INT4 | oid::INT4_ARRAY => i32::MAX.into(),
        oid::INT8 | oid::INT8_ARRAY => i64::MAX,
        _ => return None,
    };
    let fits = |integer: i64| (-limit - 1..=limit).contains(&integer);
    match value {
        Value::Integer(integer) if !fits(*integer) => Some(oid::INT8),
        Value::Real(real) if real.fract() != 0.0 || real.abs() >= limit as f64 => Some(oid::FLOAT8),
        Value::Decimal(digits) if !digits.parse().is_ok_and(fits) => Some(oid::NUMERIC),
        Value::List(elements) => {
            // Of these three, the one with the highest id holds the most.
            let arrays = elements.iter().filter_map(|element| wider_type(inferred, element)).map(|wider| match wider {
                oid::INT8 => oid::INT8_ARRAY,
                oid::FLOAT8 => oid::FLOAT8_ARRAY,
                oid::NUMERIC => oid::NUMERIC_ARRAY,
                array => array,
            });
            arrays.max()
        }
        _ => None,
    }
}
