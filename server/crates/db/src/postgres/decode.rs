//! From the text that the server prints to [`Value`]. A type that is not named here stays text.

use std::sync::Arc;

use fallible_iterator::FallibleIterator;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::DataRowBody;
use toolrack_core::db::{Value, ValueType};
use toolrack_core::{Error, Result};

use super::connection::Reply;
use super::oid;
use crate::failure;
use crate::statement::RESULT_BYTES;

#[derive(Clone, Debug)]
pub(super) enum Decoder {
    Boolean,
    Integer,
    Real,
    Decimal,
    /// A `numeric` straight from a table. If a double cannot hold its fraction it is text, so that
    /// a plugin that reads a float gets an error rather than a rounded amount.
    StoredDecimal,
    Bytes,
    Json,
    Time,
    TimeInUtc,
    Void,
    Text,
    /// The decoder of the elements, and the character between them.
    Array(Arc<Decoder>, char),
}

/// The cells of a reply, row after row.
pub(super) fn rows(reply: &Reply, decoders: &[Decoder]) -> Result<Vec<Value>> {
    let mut values = Vec::with_capacity(reply.rows.len() * decoders.len());
    let mut elements_left = RESULT_BYTES.saturating_sub(reply.bytes) / size_of::<Value>();
    for body in &reply.rows {
        row(body, decoders, &mut values, &mut elements_left)?;
    }
    Ok(values)
}

/// Appends a row's cells to `values`. Its arrays may have `elements_left` elements in all.
pub(super) fn row(
    row: &DataRowBody,
    decoders: &[Decoder],
    values: &mut Vec<Value>,
    elements_left: &mut usize,
) -> Result<()> {
    let mut ranges = row.ranges();
    for decoder in decoders {
        let Some(range) = ranges.next()?.flatten() else {
            values.push(Value::Null);
            continue;
        };
        match decoder.decode(str::from_utf8(&row.buffer()[range])?, elements_left) {
            Some(value) => values.push(value),
            None if *elements_left == 0 => return Err(failure::too_much()),
            None => return Err(Error::internal(format!("the server sent a value that is not {decoder:?}"))),
        }
    }
    Ok(())
}

impl Decoder {
    /// The decoder of a built-in type, unless the catalogue must be asked.
    pub(super) fn of(type_oid: Oid) -> Option<Self> {
        Some(match type_oid {
            oid::BOOL => Self::Boolean,
            oid::INT2 | oid::INT4 | oid::INT8 | oid::OID => Self::Integer,
            oid::FLOAT4 | oid::FLOAT8 => Self::Real,
            oid::NUMERIC => Self::Decimal,
            oid::BYTEA => Self::Bytes,
            oid::JSON | oid::JSONB => Self::Json,
            oid::TIME | oid::TIMESTAMP => Self::Time,
            oid::TIMESTAMPTZ => Self::TimeInUtc,
            oid::VOID => Self::Void,
            oid::TEXT => Self::Text,
            _ => return None,
        })
    }

    pub(super) fn value_type(&self) -> Option<ValueType> {
        Some(match self {
            Self::Boolean => ValueType::Boolean,
            Self::Integer => ValueType::Integer,
            Self::Real => ValueType::Real,
            Self::Decimal | Self::StoredDecimal => ValueType::Decimal,
            Self::Bytes => ValueType::Bytes,
            Self::Json => ValueType::Json,
            Self::Time | Self::TimeInUtc | Self::Text => ValueType::Text,
            Self::Array(..) => ValueType::List,
            Self::Void => return None,
        })
    }

    fn decode(&self, text: &str, elements_left: &mut usize) -> Option<Value> {
        Some(match self {
            Self::Boolean => Value::Boolean(text == "t"),
            Self::Integer => Value::Integer(text.parse().ok()?),
            Self::Real => Value::Real(text.parse().ok()?),
            Self::Decimal | Self::StoredDecimal if matches!(text, "NaN" | "Infinity" | "-Infinity") => {
                Value::Real(text.parse().ok()?)
            }
            Self::StoredDecimal
                if text.contains('.') && text.parse::<f64>().ok()?.to_string() != without_scale(text) =>
            {
                Value::Text(text.into())
            }
            Self::Decimal | Self::StoredDecimal => Value::Decimal(text.into()),
            Self::Bytes => Value::Bytes(hex::decode(text.strip_prefix("\\x")?).ok()?),
            Self::Json => Value::Json(text.into()),
            Self::Time => Value::Text(with_whole_fraction(text)),
            // The infinities and the years before Christ have no form in RFC 3339.
            Self::TimeInUtc => Value::Text(match text.strip_suffix("+00") {
                Some(time) => with_whole_fraction(time).replacen(' ', "T", 1) + "Z",
                None => text.into(),
            }),
            Self::Void => Value::Null,
            Self::Text => Value::Text(text.into()),
            // An array whose indexes do not start at 1 has them in front: `[0:1]={a,b}`.
            Self::Array(element, delimiter) => {
                element.array(&mut &text[text.find('{')?..], *delimiter, elements_left)?
            }
        })
    }

    /// Reads `{a,"b c",NULL}` or `{{a},{b}}` off the front of `rest`. The server allows six levels.
    fn array(&self, rest: &mut &str, delimiter: char, elements_left: &mut usize) -> Option<Value> {
        *rest = rest.strip_prefix('{')?;
        let mut elements = Vec::new();
        while !rest.starts_with('}') {
            *elements_left = elements_left.checked_sub(1)?;
            elements.push(if rest.starts_with('{') {
                self.array(rest, delimiter, elements_left)?
            } else if rest.starts_with('"') {
                self.decode(&unquote(rest)?, elements_left)?
            } else {
                let text;
                (text, *rest) = rest.split_at(rest.find([delimiter, '}'])?);
                if text == "NULL" { Value::Null } else { self.decode(text, elements_left)? }
            });
            *rest = rest.strip_prefix(delimiter).unwrap_or(rest);
        }
        *rest = &rest[1..];
        Some(Value::List(elements))
    }
}

fn unquote(rest: &mut &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), rest[1..].chars());
    loop {
        match characters.next()? {
            '"' => break,
            '\\' => text.push(characters.next()?),
            character => text.push(character),
        }
    }
    *rest = characters.as_str();
    Some(text)
}

/// A decimal's digits without the zeros that end its fraction.
pub(super) fn without_scale(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// Pads a fraction of a second to milliseconds or microseconds, as chrono writes it.
fn with_whole_fraction(time: &str) -> String {
    let fraction = time.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    let digits = if fraction.bytes().all(|byte| byte.is_ascii_digit()) { fraction.len() } else { 0 };
    [time, &"00"[..digits.next_multiple_of(3) - digits]].concat()
}
