//! What the generated queries should give, worked out plainly in memory.

use std::cmp::Ordering;

use super::*;
use crate::generated::{Fields, Link, ME, Rule, Table, links};

pub(crate) fn is_visible(tables: &[Table], table: usize, row: &Value) -> bool {
    match tables[table].rule {
        Rule::All => true,
        Rule::Owner => row["owner"] == ME,
        Rule::Through => !related(tables, table, row, &links(tables, table)[0]).is_empty(),
    }
}

pub(crate) fn visible_rows(tables: &[Table], table: usize) -> Vec<&Value> {
    tables[table].rows.iter().filter(|row| is_visible(tables, table, row)).collect()
}

fn related<'a>(tables: &'a [Table], table: usize, row: &Value, link: &Link) -> Vec<&'a Value> {
    let refers = |child_table: usize, child: &Value, parent: &Value| {
        let reference = tables[child_table].parent.as_ref().unwrap();
        reference.columns.iter().zip(&tables[reference.table].key).all(|(own, key)| child[own] == parent[key])
    };
    let is_related =
        |other: &&Value| if link.is_list { refers(link.target, other, row) } else { refers(table, row, other) };
    tables[link.target].rows.iter().filter(is_related).filter(|other| is_visible(tables, link.target, other)).collect()
}

/// The value of a decimal, which no generated text looks like.
fn cents(value: &Value) -> Option<i64> {
    value.as_str().filter(|text| text.contains('.'))?.replace('.', "").parse().ok()
}

/// Nulls come last.
fn compare(a: &Value, b: &Value) -> Ordering {
    fn rank(value: &Value) -> (bool, Option<i64>, Option<bool>, Option<&str>) {
        (value.is_null(), value.as_i64().or(cents(value)), value.as_bool(), value.as_str())
    }
    rank(a).cmp(&rank(b))
}

fn passes(tables: &[Table], table: usize, row: &Value, filter: &Value) -> bool {
    filter.as_object().into_iter().flatten().all(|(name, part)| match name.as_str() {
        "and" => part.as_array().unwrap().iter().all(|branch| passes(tables, table, row, branch)),
        "or" => part.as_array().unwrap().iter().any(|branch| passes(tables, table, row, branch)),
        "not" => !passes(tables, table, row, part),
        _ => match links(tables, table).iter().find(|link| link.name == *name) {
            Some(link) => {
                related(tables, table, row, link).iter().any(|other| passes(tables, link.target, other, part))
            }
            None => part.as_object().unwrap().iter().all(|(operator, operand)| test(&row[name], operator, operand)),
        },
    })
}

fn test(cell: &Value, operator: &str, operand: &Value) -> bool {
    let lowercase = |value: &Value| value.as_str().unwrap().to_ascii_lowercase();
    match operator {
        "is_null" => *operand == cell.is_null(),
        _ if cell.is_null() => false,
        "in" => operand.as_array().unwrap().contains(cell),
        "contains" => lowercase(cell).contains(&lowercase(operand)),
        "starts_with" => lowercase(cell).starts_with(&lowercase(operand)),
        "eq" => cell == operand,
        "ne" => cell != operand,
        "lt" => compare(cell, operand).is_lt(),
        "lte" => compare(cell, operand).is_le(),
        "gt" => compare(cell, operand).is_gt(),
        _ => compare(cell, operand).is_ge(),
    }
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|item| item.as_str().unwrap()).collect()
}

/// Every row that passes `where`, in order.
pub(crate) fn list(
    tables: &[Table],
    table: usize,
    mut rows: Vec<&Value>,
    arguments: &Value,
    fields: &Fields,
) -> Vec<Value> {
    let mut terms: Vec<(&str, bool)> = Vec::new();
    for term in strings(&arguments["order_by"]) {
        if terms.iter().all(|(name, _)| *name != term.trim_start_matches('-')) {
            terms.push((term.trim_start_matches('-'), term.starts_with('-')));
        }
    }
    let is_descending = terms.last().is_some_and(|last| last.1);
    terms.extend(tables[table].key.iter().map(|name| (name.as_str(), is_descending)));
    rows.retain(|row| passes(tables, table, row, &arguments["where"]));
    rows.sort_by(|a, b| {
        let order = |&(name, is_descending): &(&str, bool)| match is_descending {
            true => compare(&b[name], &a[name]),
            false => compare(&a[name], &b[name]),
        };
        terms.iter().map(order).fold(Ordering::Equal, Ordering::then)
    });
    rows.iter().map(|row| select(tables, table, row, fields)).collect()
}

pub(crate) fn select(tables: &[Table], table: usize, row: &Value, fields: &Fields) -> Value {
    let mut selected: Value = fields.columns.iter().map(|name| (name.clone(), row[name].clone())).collect();
    for (link, arguments, fields) in &fields.relations {
        let mut rows = list(tables, link.target, related(tables, table, row, link), arguments, fields);
        rows.truncate(arguments["limit"].as_u64().map_or(usize::MAX, |limit| limit as usize));
        selected[&link.name] = if link.is_list { rows.into() } else { rows.pop().unwrap_or_default() };
    }
    selected
}

fn split(text: &str) -> (&str, &str) {
    text.trim_end_matches(')').split_once('(').unwrap_or(("", text))
}

pub(crate) fn aggregate(tables: &[Table], table: usize, arguments: &Value) -> Vec<Value> {
    let group_of = |row: &Value, text: &str| match split(text) {
        ("", path) if let Some((_, name)) = path.split_once('.') => {
            related(tables, table, row, &links(tables, table)[0])
                .first()
                .map_or(Value::Null, |parent| parent[name].clone())
        }
        (function, name) => match (function, row[name].as_str()) {
            ("year", Some(day)) => json!(day[..4].parse::<i64>().unwrap()),
            ("month", Some(day)) => json!(day[..7]),
            _ => row[name].clone(),
        },
    };
    let names = strings(&arguments["group_by"]);
    let mut groups: Vec<(Vec<Value>, Vec<&Value>)> = Vec::from_iter(names.is_empty().then(Default::default));
    for row in visible_rows(tables, table).into_iter().filter(|row| passes(tables, table, row, &arguments["where"])) {
        let key: Vec<_> = names.iter().map(|text| group_of(row, text)).collect();
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, rows)) => rows.push(row),
            None => groups.push((key, vec![row])),
        }
    }
    groups.sort_by(|a, b| a.0.iter().zip(&b.0).map(|(a, b)| compare(a, b)).fold(Ordering::Equal, Ordering::then));
    let row = |(key, rows): (Vec<Value>, Vec<&Value>)| {
        let measures = strings(&arguments["measures"]).into_iter().map(|text| (text, measure(text, &rows)));
        names.iter().copied().zip(key).chain(measures).collect()
    };
    groups.into_iter().map(row).collect()
}

fn measure(text: &str, rows: &[&Value]) -> Value {
    let (function, name) = split(text);
    let mut cells: Vec<_> = rows.iter().map(|row| row[name].clone()).filter(|cell| !cell.is_null()).collect();
    cells.sort_by(compare);
    match function {
        "" => json!(rows.len()),
        "count_distinct" => json!(cells.chunk_by(|a, b| a == b).count()),
        _ if cells.is_empty() => Value::Null,
        "min" => cells.swap_remove(0),
        "max" => cells.pop().unwrap(),
        _ if cells[0].is_i64() => json!(cells.iter().filter_map(Value::as_i64).sum::<i64>()),
        _ => json!(Decimal::new(cells.iter().filter_map(cents).sum(), 2).to_string()),
    }
}
