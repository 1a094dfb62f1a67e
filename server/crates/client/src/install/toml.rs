//! Edits TOML, and leaves alone what it does not change.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let table: ::toml::Table = ::toml::from_str(text).map_err(|error| invalid(text, error.span(), error.message()))?;
    serde_json::to_value(table).map_err(|error| error.to_string())
}

/// `text` with `entry` at `servers.name`.
pub(super) fn set(text: &str, servers: &str, name: &str, entry: &Value) -> Result<String, String> {
    let old = &parse(text)?[servers][name];
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if old.is_null() {
        let table = edit("", servers, name, old, entry)?.replace('\n', newline);
        let gap = if text.is_empty() {
            0
        } else if text.ends_with('\n') {
            1
        } else {
            2
        };
        let appended = format!("{text}{}{table}", newline.repeat(gap));
        // Unless the servers are an inline table, which no later header can add to.
        if parse(&appended).is_ok() {
            return Ok(appended);
        }
    }
    Ok(with_line_endings_of(text, &edit(text, servers, name, old, entry)?, newline))
}

fn edit(text: &str, servers: &str, name: &str, old: &Value, entry: &Value) -> Result<String, String> {
    let mut document = text.parse::<DocumentMut>().map_err(|error| invalid(text, error.span(), error.message()))?;
    let mut headless = Table::new();
    headless.set_implicit(true);
    if let Some(servers) = document.entry(servers).or_insert(headless.into()).as_table_like_mut() {
        assign(servers, name, old, entry);
    }
    Ok(document.to_string())
}

/// Goes key by key, so that comments inside an entry survive.
fn assign(parent: &mut dyn TableLike, key: &str, old: &Value, new: &Value) {
    if old == new {
        return;
    }
    if let (Some(table), Value::Object(members)) = (parent.get_mut(key).and_then(Item::as_table_like_mut), new) {
        let old_keys = old.as_object().into_iter().flat_map(|old| old.keys());
        for key in old_keys.filter(|key| !members.contains_key(*key)) {
            table.remove(key);
        }
        for (key, new) in members {
            assign(table, key, &old[key], new);
        }
    } else if let (Some(Item::Value(slot)), Ok(mut value)) = (parent.get_mut(key), item(new).into_value()) {
        *value.decor_mut() = slot.decor().clone();
        *slot = value;
    } else {
        parent.insert(key, item(new));
    }
}

/// What we write is made of text, lists of text and tables.
fn item(value: &Value) -> Item {
    match value {
        Value::Object(members) => Item::Table(members.iter().map(|(key, value)| (key, item(value))).collect()),
        Value::Array(items) => toml_edit::value(items.iter().filter_map(Value::as_str).collect::<Array>()),
        text => toml_edit::value(text.as_str().unwrap_or_default()),
    }
}

/// toml_edit ends every line with `\n`. This takes the lines around the edit from the original.
fn with_line_endings_of(original: &str, edited: &str, newline: &str) -> String {
    let old: Vec<_> = original.split_inclusive('\n').collect();
    let new: Vec<_> = edited.lines().collect();
    let same = |(old, new): &(&&str, &&str)| old.trim_end_matches(['\r', '\n']) == **new;
    // A last line without a line break cannot be followed by new ones.
    let head = old.iter().zip(&new).take_while(|pair| same(pair) && pair.0.ends_with('\n')).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(same).count();
    let middle = new[head..new.len() - tail].iter().flat_map(|line| [*line, newline]);
    old[..head].iter().copied().chain(middle).chain(old[old.len() - tail..].iter().copied()).collect()
}

/// The parsers' own reports quote the line, which may hold another server's key.
fn invalid(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> String {
    let before = span.and_then(|span| text.get(..span.start)).unwrap_or_default();
    format!("it is not valid TOML. Line {}: {message}", before.matches('\n').count() + 1)
}
