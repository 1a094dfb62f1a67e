//! The result of a statement, and reading its rows into the caller's types.

use std::any::type_name;
use std::iter::Zip;
use std::slice;
use std::sync::Arc;

use serde::de::{
    DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor, value,
};
use serde::{Deserialize, Deserializer, Serialize};

use super::Value;
use crate::{Error, Result};

/// The rows of one statement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    /// The column names.
    pub columns: Arc<[String]>,
    /// Every cell, row after row.
    pub values: Vec<Value>,
}

impl Rows {
    /// The cells of each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Value]> {
        self.values.chunks_exact(self.columns.len().max(1))
    }

    /// Reads each row as a `T`, as [`Db::all`](super::Db::all) does.
    pub fn deserialize<T: DeserializeOwned>(mut self) -> impl Iterator<Item = Result<T>> {
        let (width, height) = (self.columns.len(), self.iter().len());
        (0..height).map(move |index| {
            let row = Row { cells: self.columns.iter().zip(&mut self.values[index * width..][..width]), named: None };
            T::deserialize(row).map_err(|error| {
                Error::internal(format!("a row of {:?} is not a {}: {error}", self.columns, type_name::<T>()))
            })
        })
    }
}

/// A column's name, and its value in one row.
type Cell<'a> = (&'a String, &'a mut Value);

/// One row: a map to a struct, a sequence to a tuple, and its first cell to anything else.
struct Row<'a> {
    cells: Zip<slice::Iter<'a, String>, slice::IterMut<'a, Value>>,
    /// The cell whose name was read last, and whose value is read next.
    named: Option<Cell<'a>>,
}

/// Reads a cell as a `T`. A failure names the column and both types.
fn read<T>(cell: Option<Cell<'_>>, as_type: impl FnOnce(Value) -> Result<T, value::Error>) -> Result<T, value::Error> {
    let (column, value) = cell.ok_or_else(|| value::Error::custom("the row has no more columns"))?;
    let held = value.type_name();
    as_type(std::mem::take(value)).map_err(|error| {
        value::Error::custom(format_args!(
            "the column `{column}` holds {held}, which cannot be read as {}: {error}",
            type_name::<T>()
        ))
    })
}

impl<'de> MapAccess<'de> for Row<'_> {
    type Error = value::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, value::Error> {
        self.named = self.cells.next();
        self.named.as_ref().map(|(column, _)| seed.deserialize(column.as_str().into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, value::Error> {
        read(self.named.take(), |value| seed.deserialize(value))
    }
}

impl<'de> SeqAccess<'de> for Row<'_> {
    type Error = value::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, value::Error> {
        self.cells.next().map(|cell| read(Some(cell), |value| seed.deserialize(value))).transpose()
    }
}

macro_rules! from_first_cell {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(mut self, $($name: $type,)* visitor: V) -> Result<V::Value, value::Error> {
            read(self.cells.next(), |value| value.$method($($name,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = value::Error;

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, value::Error> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        visitor.visit_map(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, value::Error> {
        match self.cells.len() {
            columns if columns > length => Err(value::Error::invalid_length(columns, &visitor)),
            _ => visitor.visit_seq(self),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        self.deserialize_tuple(length, visitor)
    }

    from_first_cell! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_seq()
        deserialize_option() deserialize_unit() deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}
