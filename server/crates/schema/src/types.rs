//! Sets of JSON types.

use std::ops::{BitAnd, BitOr, Sub};

use serde_json::Value;

/// A set of JSON types. The integers are a part of the numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Types(u8);

#[expect(missing_docs, reason = "each is the JSON type of its name")]
impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(1 << 1);
    pub const INTEGER: Self = Self(1 << 2);
    pub const NUMBER: Self = Self(1 << 3 | Self::INTEGER.0);
    pub const STRING: Self = Self(1 << 4);
    pub const ARRAY: Self = Self(1 << 5);
    pub const OBJECT: Self = Self(1 << 6);
    pub const ANY: Self = Self((1 << 7) - 1);
}

const NAMES: [(&str, Types); 7] = [
    ("object", Types::OBJECT),
    ("array", Types::ARRAY),
    ("string", Types::STRING),
    ("number", Types::NUMBER),
    ("integer", Types::INTEGER),
    ("boolean", Types::BOOLEAN),
    ("null", Types::NULL),
];

impl Types {
    /// Reads the keyword `type`, which is a name or a list of them.
    pub(crate) fn parse(keyword: &Value) -> Self {
        let names = keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice);
        NAMES.iter().filter(|(name, _)| names.iter().any(|given| given == name)).map(|(_, types)| *types).collect()
    }

    /// The type of a value.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.is_f64() => Self::NUMBER,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// Whether the two sets have a type in common.
    pub fn has(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// The fewest names that spell the set.
    pub(crate) fn names(self) -> Vec<&'static str> {
        let mut rest = self;
        let covered = NAMES.iter().filter(|(_, types)| {
            let is_covered = rest & *types == *types;
            rest = if is_covered { rest - *types } else { rest };
            is_covered
        });
        covered.map(|(name, _)| *name).collect()
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Types {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<Self> for Types {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
