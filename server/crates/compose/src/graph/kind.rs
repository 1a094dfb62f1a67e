//! Reads a JSON Schema as the nearest kind of type that GraphQL has.

use serde_json::Value;
use toolrack_schema::{Constant, Subschema, Types, Variant};

use super::scalar::Scalar;

pub(super) enum TypeKind<'a> {
    Scalar(Scalar),
    List(Subschema<'a>),
    /// Its values are all strings.
    Enum(Vec<&'a Constant>),
    Object(Variant<'a>),
}

impl<'a> TypeKind<'a> {
    /// The kind of what `schema` allows besides null.
    pub(super) fn of(schema: &Subschema<'a>) -> Self {
        let variants = schema.non_null_variants();
        let types = variants.iter().map(Variant::types).collect::<Types>() - Types::NULL;
        let constants = variants.iter().map(Variant::constants).collect::<Option<Vec<_>>>().map(|lists| lists.concat());
        match (types, constants, &variants[..]) {
            (Types::STRING, Some(words), _) if words.len() > 1 || schema.named_type().is_some() => Self::Enum(words),
            // Fields that come from a flattened map or enum are not known by name, so none may be dropped.
            (Types::OBJECT, _, [object]) if object.has_fields() && !object.has_unlisted_fields() => {
                Self::Object(object.clone())
            }
            (Types::ARRAY, _, [list]) if list.tuple_length() == 0 => Self::List(list.items()),
            (_, _, [only]) => Self::Scalar(scalar(types, Some(only))),
            _ => Self::Scalar(scalar(types, None)),
        }
    }
}

fn scalar(types: Types, variant: Option<&Variant<'_>>) -> Scalar {
    let keyword = |name| variant.and_then(|variant| variant.keyword(name)).unwrap_or(&Value::Null);
    let fits = |bound| keyword(bound).as_i64().is_some_and(|bound| i32::try_from(bound).is_ok());
    match (types, keyword("format").as_str()) {
        (Types::BOOLEAN, _) => Scalar::Boolean,
        (Types::INTEGER, Some("int8" | "int16" | "int32" | "uint8" | "uint16")) => Scalar::Int,
        (Types::INTEGER, _) if fits("minimum") && fits("maximum") => Scalar::Int,
        (Types::INTEGER, _) => Scalar::BigInt,
        _ if types == Types::INTEGER | Types::STRING => Scalar::BigInt,
        (Types::NUMBER | Types::STRING, Some("decimal")) => Scalar::Decimal,
        // A database's floats are also strings, for NaN and the infinities.
        (Types::NUMBER, _) | (_, Some("double")) => Scalar::Float,
        _ if types == Types::NUMBER | Types::STRING => Scalar::Decimal,
        // A decimal that is only ever written has nothing but its pattern to tell it by.
        (Types::STRING, _) if keyword("pattern") == r"^-?\d+(\.\d+)?$" => Scalar::Decimal,
        (Types::STRING, Some("date")) => Scalar::Date,
        (Types::STRING, Some("date-time")) => Scalar::DateTime,
        (Types::STRING, _) => Scalar::String,
        _ => Scalar::Json,
    }
}
