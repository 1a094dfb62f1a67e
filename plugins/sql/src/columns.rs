//! The columns of a tool's result: their schema, and rows written as JSON that fits it.

use serde::Serializer;
use serde::ser::{Error as _, SerializeMap};
use serde_json::{Value as JsonValue, json};
use toolrack_core::db::{Column, JsonType, Rows, Value};
use toolrack_core::prelude::*;
use toolrack_core::{Json, Object};

/// The type of a result column. Any column may also be null.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SqlColumnType")]
pub(crate) enum ColumnType {
    String,
    Integer,
    Number,
    Decimal,
    Boolean,
    Json,
    Any,
}

/// The type that the config states for a column, or else the one that the database reports.
pub(crate) fn json_type(column: &Column, stated: Option<ColumnType>) -> JsonType {
    match stated {
        None => column.value_type.into(),
        Some(ColumnType::String) => JsonType::String,
        Some(ColumnType::Integer) => JsonType::Integer,
        Some(ColumnType::Number) => JsonType::Number,
        Some(ColumnType::Decimal) => JsonType::Decimal { scale: column.scale },
        Some(ColumnType::Boolean) => JsonType::Boolean,
        Some(ColumnType::Json) => JsonType::Json,
        Some(ColumnType::Any) => JsonType::Any,
    }
}

/// The names and types that a statement's columns had at start-up.
pub(crate) struct Columns(pub(crate) Vec<(String, JsonType)>);

impl Columns {
    /// The schema of `{result: [row, …]}`. Its types are named after the tool, for compose.
    pub(crate) fn schema(&self, tool: &str) -> JsonValue {
        let capitalized =
            |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
        let stem: String = tool.split(['_', '-']).map::<String, _>(capitalized).collect();
        let (row, result) = (format!("{stem}Row"), format!("{stem}Result"));
        let fields: Object = self.0.iter().map(|(name, kind)| (name.clone(), kind.schema())).collect();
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
        struct Output<'a> {
            result: Vec<Row<'a>>,
        }

        // By name, since a table may have changed under `SELECT *`. A column that is new stays hidden.
        let find = |(name, kind): &(String, JsonType)| match rows.columns.iter().position(|column| column == name) {
            Some(position) => Ok((position, *kind)),
            None => Err(Error::internal(format!("the statement no longer has the column `{name}`; reload the config"))),
        };
        let positions = self.0.iter().map(find).collect::<Result<Vec<_>>>()?;
        let result = rows.iter().map(|cells| Row { names: &rows.columns, positions: &positions, cells }).collect();
        Ok(serde_json::value::to_raw_value(&Output { result })?)
    }
}

struct Row<'a> {
    names: &'a [String],
    positions: &'a [(usize, JsonType)],
    cells: &'a [Value],
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_map(Some(self.positions.len()))?;
        for &(position, kind) in self.positions {
            let name = &self.names[position];
            row.serialize_entry(name, &kind.show(&self.cells[position])).map_err(|error| {
                S::Error::custom(format!("the column `{name}`: {error}; set `columns.{name}`, or use CAST"))
            })?;
        }
        row.end()
    }
}
