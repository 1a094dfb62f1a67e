//! The few types that cross into and out of a database.

use serde::de::{self, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, Serialize, forward_to_deserialize_any};

use crate::{Error, Result};

/// A parameter or a cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// SQL `NULL`.
    #[default]
    Null,
    /// A boolean. SQLite stores it as 0 or 1, and returns that unless the column is declared `BOOLEAN`.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// Text, which dates, UUIDs and any type that is not listed here are too.
    Text(String),
    /// A blob.
    Bytes(Vec<u8>),
    /// An exact number as its digits, with its scale and no exponent: `-19.90`. NaN and the infinities are reals.
    Decimal(String),
    /// A JSON document, as its text.
    Json(String),
    /// An array. SQLite has none, and takes a list as a JSON array.
    List(Vec<Value>),
}

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    /// See [`Value::Boolean`].
    Boolean,
    /// See [`Value::Integer`].
    Integer,
    /// See [`Value::Real`].
    Real,
    /// See [`Value::Text`].
    Text,
    /// See [`Value::Bytes`].
    Bytes,
    /// See [`Value::Decimal`].
    Decimal,
    /// See [`Value::Json`].
    Json,
    /// See [`Value::List`].
    List,
}

/// Spreads `()`, one value or a tuple into positional parameters.
pub(super) fn parameters<P: Serialize>(parameters: P) -> Result<Vec<Value>> {
    match serde_json::to_value(parameters)? {
        // `()` and a lone `None` both serialize as null; only the first has no size.
        serde_json::Value::Null if size_of::<P>() == 0 => Ok(Vec::new()),
        serde_json::Value::Array(values) => values.into_iter().map(Value::try_from).collect(),
        value => Ok(vec![value.try_into()?]),
    }
}

impl TryFrom<serde_json::Value> for Value {
    type Error = Error;

    fn try_from(json: serde_json::Value) -> Result<Self> {
        use serde_json::Value as Json;
        match json {
            Json::Null => Ok(Self::Null),
            Json::Bool(boolean) => Ok(Self::Boolean(boolean)),
            Json::String(text) => Ok(Self::Text(text)),
            Json::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(integer), _) => Ok(Self::Integer(integer)),
                (None, Some(real)) if number.is_f64() => Ok(Self::Real(real)),
                _ => Err(Error::invalid(format!("{number} is too large to store. Use at most {}.", i64::MAX))),
            },
            other => serde_json::from_value(other)
                .map(Self::Bytes)
                .map_err(|_| Error::internal("a SQL parameter must be null, a boolean, a number, text or bytes")),
        }
    }
}

impl<'de> Deserializer<'de> for Value {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Boolean(boolean) => visitor.visit_bool(boolean),
            Self::Integer(integer) => visitor.visit_i64(integer),
            Self::Real(real) => visitor.visit_f64(real),
            Self::Text(text) | Self::Decimal(text) | Self::Json(text) => visitor.visit_string(text),
            Self::List(items) => items.into_deserializer().deserialize_any(visitor),
            Self::Bytes(bytes) => bytes.into_deserializer().deserialize_any(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self {
            Self::Integer(integer) => visitor.visit_bool(integer != 0),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self {
            Self::Null => visitor.visit_none(),
            other => visitor.visit_some(other),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        match self {
            Self::Text(variant) => visitor.visit_enum(variant.into_deserializer()),
            other => other.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
