//! Turns Rust values into a statement's parameters.
//!
//! To serde, a `Vec<u8>`, a `Vec<i32>` and a JSON array are all sequences, and empty ones are
//! alike. Only the name of the Rust type tells a blob from a list from JSON.

use std::any::type_name;
use std::fmt::{self, Display};

use serde::ser::{self, Impossible};
use serde::{Serialize, Serializer};

use super::Value;
use super::value::{DECIMAL, JSON, LIST};
use crate::{Error, Result};

/// Spreads `()`, one value, or a tuple or list into positional parameters.
pub(super) fn parameters<P: Serialize>(parameters: P) -> Result<Vec<Value>> {
    Ok(match or_json(parameters.serialize(Binder { type_name: None }), &parameters)? {
        // `()` and a lone `None` both serialize as null; only the first has no size.
        Value::Null if size_of::<P>() == 0 => Vec::new(),
        Value::List(values) => values,
        value => vec![value],
    })
}

/// One parameter, or one item of a list.
pub(super) fn value<T: Serialize + ?Sized>(value: &T) -> Result<Value> {
    or_json(value.serialize(Binder { type_name: Some(type_name::<T>()) }), value)
}

fn or_json(bound: Result<Value, Unbound>, value: &(impl Serialize + ?Sized)) -> Result<Value> {
    match bound {
        Ok(value) => Ok(value),
        Err(Unbound::IsJson) => Ok(Value::Json(serde_json::to_string(value)?)),
        Err(Unbound::Failed(error)) => Err(error),
    }
}

/// Why [`Binder`] gave no value.
#[derive(Debug)]
enum Unbound {
    /// It is a struct, a map or the like, which serde_json writes.
    IsJson,
    Failed(Error),
}

impl Display for Unbound {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IsJson => formatter.write_str("the value is JSON"),
            Self::Failed(error) => error.fmt(formatter),
        }
    }
}

impl std::error::Error for Unbound {}

impl ser::Error for Unbound {
    fn custom<T: Display>(message: T) -> Self {
        Self::Failed(Error::internal(message.to_string()))
    }
}

struct Binder {
    /// The Rust type of the value. `None` for the parameters as a whole, which are never a blob.
    type_name: Option<&'static str>,
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, integer: $type) -> Result<Value, Unbound> {
            to_integer(integer)
        }
    )*};
}

fn to_integer(integer: impl TryInto<i64> + Display + Copy) -> Result<Value, Unbound> {
    integer.try_into().map(Value::Integer).map_err(|_| {
        Unbound::Failed(Error::invalid(format!("{integer} is too large to store. Use at most {}.", i64::MAX)))
    })
}

impl Serializer for Binder {
    type Ok = Value;
    type Error = Unbound;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Impossible<Value, Unbound>;
    type SerializeMap = Impossible<Value, Unbound>;
    type SerializeStruct = Impossible<Value, Unbound>;
    type SerializeStructVariant = Impossible<Value, Unbound>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }

    fn serialize_bool(self, boolean: bool) -> Result<Value, Unbound> {
        Ok(Value::Boolean(boolean))
    }

    fn serialize_f32(self, real: f32) -> Result<Value, Unbound> {
        Ok(Value::Real(real.into()))
    }

    fn serialize_f64(self, real: f64) -> Result<Value, Unbound> {
        Ok(Value::Real(real))
    }

    fn serialize_char(self, character: char) -> Result<Value, Unbound> {
        Ok(Value::Text(character.into()))
    }

    fn serialize_str(self, text: &str) -> Result<Value, Unbound> {
        Ok(Value::Text(text.into()))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value, Unbound> {
        Ok(Value::Bytes(bytes.into()))
    }

    fn serialize_none(self) -> Result<Value, Unbound> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<Value, Unbound> {
        inner.serialize(Self { type_name: self.type_name.and(Some(type_name::<T>())) })
    }

    fn serialize_unit(self) -> Result<Value, Unbound> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value, Unbound> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<Value, Unbound> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, inner: &T) -> Result<Value, Unbound> {
        if name == LIST {
            return inner.serialize(Self { type_name: None });
        }
        Ok(match (name, self.serialize_some(inner)?) {
            (DECIMAL, Value::Text(digits)) => Value::Decimal(digits),
            (JSON, Value::Text(text)) => Value::Json(text),
            (_, value) => value,
        })
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Items, Unbound> {
        // Without references, so that `&&T` is `T`.
        let name = self.type_name.map(|name| name.trim_start_matches('&'));
        if name == Some(type_name::<serde_json::Value>()) {
            return Err(Unbound::IsJson);
        }
        // An empty `Vec<i32>` or `[String]` names its items. One that does not is taken for bytes.
        let names_other_items = |name: &str| {
            let has_bytes = name.split(['<', '>', '[', ']', ';', '&']).any(|part| part == "u8");
            let is_nested = name.matches("Vec<").count() + name.matches('[').count() > 1;
            name.ends_with(['>', ']']) && (is_nested || !has_bytes)
        };
        let is_blob = name.is_some_and(|name| length != Some(0) || !names_other_items(name));
        Ok(Items { values: Vec::with_capacity(length.unwrap_or(0)), is_blob })
    }

    fn serialize_tuple(self, length: usize) -> Result<Items, Unbound> {
        self.serialize_seq(Some(length))
    }

    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<Items, Unbound> {
        self.serialize_seq(Some(length))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Result<Value, Unbound> {
        Err(Unbound::IsJson)
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, _: &'static str, _: usize) -> NoCompound {
        Err(Unbound::IsJson)
    }

    fn serialize_map(self, _: Option<usize>) -> NoCompound {
        Err(Unbound::IsJson)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> NoCompound {
        Err(Unbound::IsJson)
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, _: &'static str, _: usize) -> NoCompound {
        Err(Unbound::IsJson)
    }
}

type NoCompound = Result<Impossible<Value, Unbound>, Unbound>;

/// A sequence, which is a blob until it has an item that is not a `u8`.
struct Items {
    values: Vec<Value>,
    is_blob: bool,
}

macro_rules! sequences {
    ($($trait:ident::$method:ident)*) => {$(
        impl ser::$trait for Items {
            type Ok = Value;
            type Error = Unbound;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Unbound> {
                self.is_blob = self.is_blob && type_name::<T>().trim_start_matches('&') == "u8";
                self.values.push(value(item).map_err(Unbound::Failed)?);
                Ok(())
            }

            fn end(self) -> Result<Value, Unbound> {
                let byte = |value: &Value| if let Value::Integer(byte) = *value { byte.try_into().ok() } else { None };
                Ok(match self.is_blob {
                    true => Value::Bytes(self.values.iter().filter_map(byte).collect()),
                    false => Value::List(self.values),
                })
            }
        }
    )*};
}

sequences! { SerializeSeq::serialize_element SerializeTuple::serialize_element SerializeTupleStruct::serialize_field }
