//! Turns the database's names into ones that GraphQL and MCP hosts accept.

use std::collections::HashSet;

use heck::ToSnakeCase;
use toolrack_core::nearest;

/// The words of a filter, which no column or relation may have as its name.
pub(crate) const LOGIC: [&str; 3] = ["and", "or", "not"];

/// The types of GraphQL and of compose. A service is a type too.
const BUILT_IN_TYPES: [&str; 13] = [
    "Query",
    "Mutation",
    "Subscription",
    "String",
    "Int",
    "Float",
    "Boolean",
    "ID",
    "BigInt",
    "Decimal",
    "Date",
    "DateTime",
    "JSON",
];

/// How many of the known names an error lists.
const MOST_LISTED: usize = 30;

pub(crate) fn is_spellable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && !name.starts_with("__")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// `order date` becomes `order_date`, and `名称` becomes `Ming_Cheng`.
pub(crate) fn spell(name: &str) -> String {
    if is_spellable(name) {
        return name.into();
    }
    let ascii = deunicode::deunicode(name);
    let words: Vec<_> =
        ascii.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words.join("_") {
        joined if joined.is_empty() => "unnamed".into(),
        joined if is_spellable(&joined) => joined,
        joined => format!("_{joined}"),
    }
}

pub(crate) fn snake_case(name: &str) -> String {
    spell(&spell(name).to_snake_case())
}

pub(crate) fn service(table: &str) -> String {
    let name = spell(table);
    if BUILT_IN_TYPES.contains(&name.as_str()) { name + "_" } else { name }
}

/// A set of names in which each is given out once.
#[derive(Default)]
pub(crate) struct Namespace(HashSet<String>);

impl Namespace {
    pub(crate) fn of<'a>(taken: impl IntoIterator<Item = &'a str>) -> Self {
        Self(taken.into_iter().map(String::from).collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// `name`, or if that is taken `name_2`, and so on.
    pub(crate) fn take(&mut self, name: &str) -> String {
        let (mut free, mut number) = (name.to_owned(), 1);
        while !self.0.insert(free.clone()) {
            number += 1;
            free = format!("{name}_{number}");
        }
        free
    }
}

/// What to write in place of an unknown name: the nearest that is known, or else the first few.
pub(crate) fn advice<'a>(name: &str, known: impl Iterator<Item = &'a String> + Clone) -> String {
    if let Some(nearest) = nearest(name, known.clone()) {
        return format!("use `{nearest}`, if that is what you meant");
    }
    let more = if known.clone().count() > MOST_LISTED { ", …" } else { "" };
    match listed(known.take(MOST_LISTED)) {
        none if none.is_empty() => "there is none to choose from".into(),
        some => format!("use one of {some}{more}"),
    }
}

pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}
