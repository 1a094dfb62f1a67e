//! The few types that cross into and out of a database.

use serde::{Deserialize, Serialize, Serializer};

use super::JsonType;
use crate::{Error, Result};

/// The names under which a [`Value`] serializes what serde has no type for, so that it binds as itself.
pub(super) const DECIMAL: &str = "toolrack::Decimal";
pub(super) const JSON: &str = "toolrack::Json";
pub(super) const LIST: &str = "toolrack::List";

/// A double holds every whole number up to this one.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// A parameter or a cell.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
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

impl Value {
    /// What any Rust value binds as. The [module](super) lists the types.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        super::bind::value(value)
    }

    /// This value as JSON for a database to read, with numbers of any size as numbers. For a
    /// caller to read, use [`JsonType::show`].
    pub fn to_json_text(&self) -> Result<String> {
        Ok(match self {
            Self::Integer(integer) => integer.to_string(),
            Self::Decimal(text) | Self::Json(text) => text.clone(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::to_json_text).collect::<Result<Vec<_>>>()?.join(","))
            }
            other => serde_json::to_string(&JsonType::Any.show(other))?,
        })
    }

    /// Its type in words, for errors.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Boolean(_) => "a boolean",
            Self::Integer(_) => "an integer",
            Self::Real(_) => "a float",
            Self::Text(_) => "text",
            Self::Bytes(_) => "a blob",
            Self::Decimal(_) => "a decimal",
            Self::Json(_) => "JSON",
            Self::List(_) => "a list",
        }
    }
}

/// Whether a reader that holds every number in a double, as JavaScript does, keeps this one.
pub(super) fn fits_a_double(integer: i64) -> bool {
    integer.unsigned_abs() <= MAX_EXACT_INTEGER
}

/// The double that has the same digits as a decimal, if there is one.
pub(super) fn exact_double(digits: &str) -> Option<f64> {
    let significant = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
    digits.parse().ok().filter(|real: &f64| real.abs() <= MAX_EXACT_INTEGER as f64 && real.to_string() == significant)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Boolean(boolean) => serializer.serialize_bool(*boolean),
            Self::Integer(integer) => serializer.serialize_i64(*integer),
            Self::Real(real) => serializer.serialize_f64(*real),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::Decimal(digits) => serializer.serialize_newtype_struct(DECIMAL, digits),
            Self::Json(text) => serializer.serialize_newtype_struct(JSON, text),
            Self::List(items) => serializer.serialize_newtype_struct(LIST, items),
        }
    }
}

impl TryFrom<serde_json::Value> for Value {
    type Error = Error;

    fn try_from(json: serde_json::Value) -> Result<Self> {
        Self::of(&json)
    }
}
