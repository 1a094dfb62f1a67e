//! The columns of a tool's result: their schema, and rows written as JSON that fits it.

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::Serializer;
use serde::ser::{Error as _, SerializeMap};
use serde_json::{Value as JsonValue, json};
use toolrack_core::db::{Rows, Value, ValueType};
use toolrack_core::prelude::*;
use toolrack_core::{Json, Object};

/// The type of a result column. Any column may also be null.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SqlColumnType")]
pub(crate) enum ColumnType {
    String,
    Integer,
    Number,
    Boolean,
    Any,
}

impl From<Option<ValueType>> for ColumnType {
    fn from(reported: Option<ValueType>) -> Self {
        match reported {
            Some(ValueType::Text | ValueType::Bytes) => Self::String,
            Some(ValueType::Integer) => Self::Integer,
            Some(ValueType::Real) => Self::Number,
            Some(ValueType::Boolean) => Self::Boolean,
            Some(ValueType::Decimal | ValueType::Json | ValueType::List) | None => Self::Any,
        }
    }
}

/// The names and types that a statement's columns had at start-up.
pub(crate) struct Columns(pub(crate) Vec<(String, ColumnType)>);

impl Columns {
    /// The schema of `{result: [row, …]}`. Its types are named after the tool, for compose.
    pub(crate) fn schema(&self, tool: &str) -> JsonValue {
        let capitalized =
            |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
        let stem: String = tool.split(['_', '-']).map::<String, _>(capitalized).collect();
        let (row, result) = (format!("{stem}Row"), format!("{stem}Result"));
        let field = |kind| match kind {
            ColumnType::String => json!({ "type": ["string", "null"] }),
            ColumnType::Integer => json!({ "type": ["integer", "null"], "format": "int64" }),
            ColumnType::Number => json!({ "type": ["number", "null"] }),
            ColumnType::Boolean => json!({ "type": ["boolean", "null"] }),
            ColumnType::Any => json!({}),
        };
        let fields: Object = self.0.iter().map(|(name, kind)| (name.clone(), field(*kind))).collect();
        let rows = json!({ "type": "array", "items": { "$ref": format!("#/$defs/{row}") } });
        json!({
            "$ref": format!("#/$defs/{result}"),
            "$defs": {
                result: { "type": "object", "properties": { "result": rows }, "required": ["result"] },
                row: { "type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": fields },
            },
        })
    }

    /// Writes `{result: [row, …]}`.
    pub(crate) fn write(&self, rows: &Rows) -> Result<Json> {
        #[derive(Serialize)]
        struct Reply<'a> {
            result: Vec<Row<'a>>,
        }

        // By name, since a table may have changed under `SELECT *`. A column that is new stays hidden.
        let place = |(name, kind): &'_ (String, ColumnType)| match rows.columns.iter().position(|column| column == name)
        {
            Some(position) => Ok((position, *kind)),
            None => Err(Error::internal(format!("the statement no longer has the column `{name}`; reload the config"))),
        };
        let places = self.0.iter().map(place).collect::<Result<Vec<_>>>()?;
        let result = rows.iter().map(|cells| Row { names: &rows.columns, places: &places, cells }).collect();
        Ok(serde_json::value::to_raw_value(&Reply { result })?)
    }
}

struct Row<'a> {
    names: &'a [String],
    places: &'a [(usize, ColumnType)],
    cells: &'a [Value],
}

impl Serialize for Row<'_> {
    // SQLite lets any column hold any value, so each is held to the type that the schema promises.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use ColumnType::{Any, Boolean, Integer, Number, String};
        let mut row = serializer.serialize_map(Some(self.places.len()))?;
        for &(position, kind) in self.places {
            let (name, cell) = (&self.names[position], &self.cells[position]);
            match (kind, cell) {
                (_, Value::Null)
                | (String | Any, Value::Text(_))
                | (Integer | Number | Any, Value::Integer(_))
                | (Boolean | Any, Value::Boolean(_)) => row.serialize_entry(name, cell),
                (Number | Any, Value::Real(real)) if real.is_finite() => row.serialize_entry(name, real),
                (Integer, &Value::Real(real)) if real.fract() == 0.0 && real.abs() < i64::MAX as f64 => {
                    row.serialize_entry(name, &(real as i64))
                }
                (Boolean, &Value::Integer(bit @ (0 | 1))) => row.serialize_entry(name, &(bit == 1)),
                (String, Value::Integer(integer)) => row.serialize_entry(name, &format_args!("{integer}")),
                (String, Value::Real(real)) => row.serialize_entry(name, &format_args!("{real}")),
                (String | Any, Value::Bytes(bytes)) => {
                    row.serialize_entry(name, &format_args!("{}", Base64Display::new(bytes, &STANDARD)))
                }
                _ => Err(S::Error::custom(format!(
                    "a value in the column `{name}` does not fit its type, {kind:?}; set `columns.{name}`, or use CAST"
                ))),
            }?;
        }
        row.end()
    }
}
