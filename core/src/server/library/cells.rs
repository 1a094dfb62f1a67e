//! Parameters and rows as bytes. JSON would be slower, and has no blobs and no infinity.
//!
//! A cell is a tag byte and a little-endian 64-bit word. For text and bytes the word is a length,
//! and the data follows, as it does for a decimal and for JSON. For a list the word is the number
//! of cells that follow. Rows are the number of columns, their names, and then every value.

use crate::db::{Description, Rows, Value, ValueType};
use crate::{Error, Result};

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const INTEGER: u8 = 2;
const REAL: u8 = 3;
const TEXT: u8 = 4;
const BYTES: u8 = 5;
const DECIMAL: u8 = 6;
const JSON: u8 = 7;
const LIST: u8 = 8;

/// How deep lists may nest. PostgreSQL's arrays have at most six dimensions.
const MAX_DEPTH: usize = 16;

/// A guess at the size of a cell, so that most buffers never grow.
const USUAL_SIZE: usize = 24;

pub fn write(values: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.len() * USUAL_SIZE);
    values.iter().for_each(|value| write_value(&mut bytes, value));
    bytes
}

pub fn read(mut bytes: &[u8]) -> Result<Vec<Value>> {
    let mut values = Vec::with_capacity(2 * bytes.len() / USUAL_SIZE);
    while !bytes.is_empty() {
        values.push(read_value(&mut bytes, MAX_DEPTH).ok_or_else(malformed)?);
    }
    Ok(values)
}

pub fn write_rows(rows: &Rows) -> Vec<u8> {
    let mut bytes = Vec::with_capacity((1 + rows.columns.len() + rows.values.len()) * USUAL_SIZE);
    write_cell(&mut bytes, INTEGER, rows.columns.len() as u64, &[]);
    rows.columns.iter().for_each(|name| write_cell(&mut bytes, TEXT, name.len() as u64, name.as_bytes()));
    rows.values.iter().for_each(|value| write_value(&mut bytes, value));
    bytes
}

pub fn read_rows(mut bytes: &[u8]) -> Result<Rows> {
    let Some(Value::Integer(width @ 0..)) = read_value(&mut bytes, MAX_DEPTH) else { return Err(malformed()) };
    let names = (0..width).map(|_| match read_value(&mut bytes, MAX_DEPTH) {
        Some(Value::Text(name)) => Ok(name),
        _ => Err(malformed()),
    });
    let rows = Rows { columns: names.collect::<Result<_>>()?, values: read(bytes)? };
    if rows.values.len().is_multiple_of(rows.columns.len()) { Ok(rows) } else { Err(malformed()) }
}

/// Rows as a library of interface 1 reads them. It knows no decimal, JSON or list.
pub fn rows_for_interface_1(mut rows: Rows) -> Result<Rows> {
    for cell in &mut rows.values {
        *cell = match std::mem::take(cell) {
            // Such a library reads an average into a float, which it cannot do from text.
            Value::Decimal(digits) if digits.contains('.') => Value::Real(digits.parse()?),
            Value::Decimal(digits) => digits.parse().map_or(Value::Text(digits), Value::Integer),
            Value::Json(text) => Value::Text(text),
            list @ Value::List(_) => Value::Text(list.to_json_text()?),
            other => other,
        };
    }
    Ok(rows)
}

/// A description with the types of [`rows_for_interface_1`].
pub fn description_for_interface_1(mut description: Description) -> Description {
    for column in &mut description.columns {
        column.value_type = match column.value_type {
            Some(ValueType::Decimal) => None,
            Some(ValueType::Json | ValueType::List) => Some(ValueType::Text),
            other => other,
        };
    }
    description
}

fn write_value(bytes: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => write_cell(bytes, NULL, 0, &[]),
        Value::Boolean(boolean) => write_cell(bytes, BOOLEAN, u64::from(*boolean), &[]),
        Value::Integer(integer) => write_cell(bytes, INTEGER, integer.cast_unsigned(), &[]),
        Value::Real(real) => write_cell(bytes, REAL, real.to_bits(), &[]),
        Value::Text(text) => write_cell(bytes, TEXT, text.len() as u64, text.as_bytes()),
        Value::Bytes(data) => write_cell(bytes, BYTES, data.len() as u64, data),
        Value::Decimal(digits) => write_cell(bytes, DECIMAL, digits.len() as u64, digits.as_bytes()),
        Value::Json(text) => write_cell(bytes, JSON, text.len() as u64, text.as_bytes()),
        Value::List(items) => {
            write_cell(bytes, LIST, items.len() as u64, &[]);
            items.iter().for_each(|item| write_value(bytes, item));
        }
    }
}

fn write_cell(bytes: &mut Vec<u8>, tag: u8, word: u64, data: &[u8]) {
    bytes.push(tag);
    bytes.extend_from_slice(&word.to_le_bytes());
    bytes.extend_from_slice(data);
}

fn read_value(bytes: &mut &[u8], depth: usize) -> Option<Value> {
    let tag = *bytes.split_off_first()?;
    let word = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
    let mut data = || bytes.split_off(..usize::try_from(word).ok()?);
    Some(match tag {
        NULL => Value::Null,
        BOOLEAN => Value::Boolean(word != 0),
        INTEGER => Value::Integer(word.cast_signed()),
        REAL => Value::Real(f64::from_bits(word)),
        TEXT => Value::Text(str::from_utf8(data()?).ok()?.into()),
        BYTES => Value::Bytes(data()?.into()),
        DECIMAL => Value::Decimal(str::from_utf8(data()?).ok()?.into()),
        JSON => Value::Json(str::from_utf8(data()?).ok()?.into()),
        LIST => Value::List((0..word).map(|_| read_value(bytes, depth.checked_sub(1)?)).collect::<Option<_>>()?),
        _ => return None,
    })
}

fn malformed() -> Error {
    Error::internal("malformed cells")
}
