//! Reads one cell into a Rust type.
//!
//! rust_decimal and chrono ask for "anything" and "a string", so only the name of the type that
//! is being read says that a decimal should keep its digits, or which form a timestamp should take.

use std::any::type_name;

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use rust_decimal::Decimal;
use serde::de::value::Error;
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::Value;
use super::value::exact_double;

fn is_same<A, B>() -> bool {
    type_name::<A>() == type_name::<B>()
}

/// Calls a method of serde_json's deserializer on the whole of a text.
macro_rules! from_json {
    ($text:expr, $method:ident($($argument:expr),*)) => {{
        // A reader, since the visitor must not borrow from text that ends here.
        let mut json = serde_json::Deserializer::from_reader($text.as_bytes());
        (&mut json).$method($($argument),*).and_then(|value| json.end().map(|()| value)).map_err(Error::custom)
    }};
}

/// SQLite keeps JSON as text, so text is read as JSON for a type that it could not otherwise be.
macro_rules! compounds {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Error> {
            match self {
                Self::Text(text) | Self::Json(text) => from_json!(text, $method($($name,)* visitor)),
                other => other.deserialize_any(visitor),
            }
        }
    )*};
}

macro_rules! from_digits {
    ($($method:ident => $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match &self {
                Self::Decimal(digits) if let Ok(number) = digits.parse() => visitor.$visit(number),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Value {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Boolean(boolean) => visitor.visit_bool(boolean),
            Self::Integer(integer) => visitor.visit_i64(integer),
            Self::Real(real) => visitor.visit_f64(real),
            Self::Text(text) => visitor.visit_string(text),
            Self::Bytes(bytes) => bytes.into_deserializer().deserialize_any(visitor),
            Self::Decimal(digits) if is_same::<V::Value, Decimal>() => visitor.visit_string(digits),
            Self::Decimal(digits) if let Ok(integer) = digits.parse() => visitor.visit_i64(integer),
            Self::Decimal(digits) => match exact_double(&digits) {
                Some(real) => visitor.visit_f64(real),
                None => visitor.visit_string(digits),
            },
            Self::Json(text) => from_json!(text, deserialize_any(visitor)),
            Self::List(items) => items.into_deserializer().deserialize_any(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Integer(integer) => visitor.visit_bool(integer != 0),
            Self::Decimal(digits) if let Ok(integer) = digits.parse::<i64>() => visitor.visit_bool(integer != 0),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Text(text) if is_same::<V::Value, NaiveDateTime>() => match timestamp(&text) {
                Some(moment) => visitor.visit_str(&moment.naive_utc().format("%FT%T%.f").to_string()),
                None => visitor.visit_string(text),
            },
            // chrono reads every `DateTime` as this one. A timestamp with no zone is taken as UTC.
            Self::Text(mut text) if is_same::<V::Value, DateTime<FixedOffset>>() => {
                if lacks_zone(&text) {
                    text.push('Z');
                }
                visitor.visit_string(text)
            }
            other => other.deserialize_string(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Text(text) | Self::Decimal(text) | Self::Json(text) => visitor.visit_string(text),
            Self::Integer(integer) if is_same::<V::Value, String>() => visitor.visit_string(integer.to_string()),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Null => visitor.visit_none(),
            other => visitor.visit_some(other),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Text(text) | Self::Json(text) if is_same::<V::Value, crate::Json>() => {
                from_json!(text, deserialize_newtype_struct(name, visitor))
            }
            other => visitor.visit_newtype_struct(other),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Self::Text(variant) if !variant.starts_with('{') => visitor.visit_enum(variant.into_deserializer()),
            Self::Text(text) | Self::Json(text) => from_json!(text, deserialize_enum(name, variants, visitor)),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    from_digits! {
        deserialize_f32 => visit_f32 deserialize_f64 => visit_f64
        deserialize_u64 => visit_u64 deserialize_i128 => visit_i128 deserialize_u128 => visit_u128
    }

    compounds! {
        deserialize_seq() deserialize_map() deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    forward_to_deserialize_any! { i8 i16 i32 i64 u8 u16 u32 char bytes byte_buf unit unit_struct identifier }
}

impl IntoDeserializer<'_> for Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Whether a timestamp ends with its time: `2026-01-31 09:30:00`.
fn lacks_zone(text: &str) -> bool {
    let time = text.get("2026-01-31 ".len()..).filter(|time| !time.is_empty());
    time.is_some_and(|time| time.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')))
}

/// Reads a timestamp as RFC 3339 or a database writes it. One with no zone is taken as UTC.
pub fn timestamp(text: &str) -> Option<DateTime<FixedOffset>> {
    if lacks_zone(text) { format!("{text}Z").parse().ok() } else { text.parse().ok() }
}
