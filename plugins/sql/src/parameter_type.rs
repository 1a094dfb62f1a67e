//! The types of parameters: the schema of each, and the value that an argument binds as.

use chrono::{Datelike, SecondsFormat};
use serde_json::{Value as JsonValue, json};
use toolrack_core::db::{Engine, Value, is_decimal, timestamp};
use toolrack_core::prelude::*;

/// The type of a parameter. A date is written YYYY-MM-DD, and a datetime as in RFC 3339.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SqlParameterType")]
pub(crate) enum ParameterType {
    String,
    Integer,
    Number,
    Decimal,
    Boolean,
    Date,
    Datetime,
    Json,
}

impl ParameterType {
    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number | Self::Decimal)
    }

    /// `may_be_large` offers an integer as a string too, which a JavaScript host does not round.
    pub(crate) fn schema(self, may_be_large: bool) -> JsonValue {
        match self {
            Self::String => json!({ "type": "string" }),
            Self::Integer if may_be_large => {
                json!({ "type": ["integer", "string"], "format": "int64", "pattern": r"^-?\d+$" })
            }
            Self::Integer => json!({ "type": "integer" }),
            Self::Number => json!({ "type": "number" }),
            Self::Decimal => {
                json!({ "type": ["string", "number"], "format": "decimal", "pattern": r"^-?\d+(\.\d+)?$" })
            }
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Date => json!({ "type": "string", "format": "date" }),
            Self::Datetime => json!({ "type": "string", "format": "date-time" }),
            Self::Json => json!({}),
        }
    }

    /// The value to bind, or what it should have been.
    pub(crate) fn bind(self, value: &JsonValue, engine: Engine) -> Result<Value, &'static str> {
        let text = value.as_str();
        match self {
            Self::String => text.map(|text| Value::Text(text.into())).ok_or("it must be a string"),
            Self::Integer => {
                let integer = value.as_i64().or_else(|| text?.parse().ok());
                integer.map(Value::Integer).ok_or("it must be a whole number of 64 bits")
            }
            Self::Number => value.as_f64().map(Value::Real).ok_or("it must be a number"),
            Self::Decimal => digits(value).map(Value::Decimal).ok_or("it must be a decimal, written as in \"19.90\""),
            Self::Boolean => value.as_bool().map(Value::Boolean).ok_or("it must be true or false"),
            Self::Date => {
                // SQLite compares dates as text, so only the one spelling will do.
                let is_date = |text: &&str| {
                    text.len() == 10 && text.parse().is_ok_and(|date: NaiveDate| date.to_string() == *text)
                };
                let date = text.filter(is_date).map(|text| Value::Text(text.into()));
                date.ok_or("it must be a date, written as in \"2026-01-31\"")
            }
            Self::Datetime => {
                let moment = text.and_then(|text| in_utc(text, engine)).map(Value::Text);
                moment.ok_or("it must be a date and time, written as in \"2026-01-31T09:30:00Z\"")
            }
            Self::Json => Ok(Value::Json(value.to_string())),
        }
    }
}

/// A number, or a string that is a decimal, as digits with no exponent.
pub(crate) fn digits(value: &JsonValue) -> Option<String> {
    match value {
        JsonValue::String(text) if is_decimal(text) => Some(text.clone()),
        JsonValue::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string()),
        JsonValue::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// PostgreSQL drops the offset of a `timestamp`, and SQLite compares text, so both need UTC.
fn in_utc(text: &str, engine: Engine) -> Option<String> {
    let moment = timestamp(text)?.to_utc();
    (1..=9999).contains(&moment.year()).then(|| match engine {
        // As SQLite's own `datetime()` and `CURRENT_TIMESTAMP` write it.
        Engine::Sqlite => moment.naive_utc().to_string(),
        Engine::Postgres => moment.to_rfc3339_opts(SecondsFormat::AutoSi, true),
    })
}
