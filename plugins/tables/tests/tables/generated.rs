//! Random schemas, rows, rules and queries.

use fastrand::Rng;

use super::*;
use crate::evaluation::is_visible;

/// The caller's value for `:me`.
pub(crate) const ME: i64 = 1;

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) name: &'static str,
    /// The name and SQL type of each column, starting with the key's.
    pub(crate) columns: Vec<(String, &'static str)>,
    pub(crate) key: Vec<String>,
    pub(crate) parent: Option<Parent>,
    pub(crate) rule: Rule,
    pub(crate) rows: Vec<Value>,
    has_indexes: bool,
}

#[derive(Clone)]
pub(crate) struct Parent {
    pub(crate) table: usize,
    pub(crate) relation: &'static str,
    pub(crate) columns: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    All,
    Owner,
    Through,
}

/// A relation of some table, in either direction.
pub(crate) struct Link {
    pub(crate) name: String,
    pub(crate) target: usize,
    pub(crate) is_list: bool,
}

/// The fields of a row that a query selects.
pub(crate) struct Fields {
    pub(crate) columns: Vec<String>,
    pub(crate) relations: Vec<(Link, Value, Fields)>,
}

const TYPES: [&str; 5] = ["INTEGER", "TEXT", "NUMERIC(6, 2)", "BOOLEAN", "DATE"];

fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

/// One of few values, so that there are many ties.
fn value(random: &mut Rng, kind: &str) -> Value {
    match kind {
        "INTEGER" => json!(random.i64(-1..3)),
        "TEXT" => json!(pick(random, &["", "a", "A", "ab", "b%", "_B", "é", "王", "10", "9"])),
        "BOOLEAN" => json!(random.bool()),
        "DATE" => json!(pick(random, &["2025-12-31", "2026-01-01", "2026-01-31", "2026-02-01"])),
        _ => json!(pick(random, &["-0.10", "0.00", "0.20", "9.99", "10.00"])),
    }
}

fn cell(random: &mut Rng, kind: &str) -> Value {
    if random.u8(..4) == 0 { Value::Null } else { value(random, kind) }
}

fn set_key(row: &mut Value, table: &Table, number: usize) {
    match (table.key.len(), table.columns[0].1) {
        (2, _) => (row["id"], row["part"]) = (json!(number / 3), json!(format!("p{}", number % 3))),
        (_, "TEXT") => row["id"] = json!(format!("k{number}")),
        _ => row["id"] = json!(number),
    }
}

/// Four tables, each with the hidden columns `owner`, which a rule may read, and `secret`.
pub(crate) fn tables(random: &mut Rng) -> Vec<Table> {
    let mut tables: Vec<Table> = Vec::new();
    for name in ["a", "b", "c", "d"] {
        let key = pick(random, &[&[("id", "INTEGER")][..], &[("id", "TEXT")], &[("id", "INTEGER"), ("part", "TEXT")]]);
        let mut columns: Vec<_> = key.iter().map(|&(name, kind)| (name.to_owned(), kind)).collect();
        let key: Vec<_> = columns.iter().map(|(name, _)| name.clone()).collect();
        columns.extend((0..3).map(|number| (format!("v{number}"), pick(random, &TYPES))));
        let parent = (!tables.is_empty()).then(|| {
            let table = random.usize(..tables.len());
            let parts = &tables[table].columns[..tables[table].key.len()];
            let own: Vec<_> = parts.iter().map(|&(ref name, kind)| (format!("up_{name}"), kind)).collect();
            columns.extend(own.clone());
            let relation = if own.len() == 1 { "up" } else { tables[table].name };
            Parent { table, relation, columns: own.into_iter().map(|(name, _)| name).collect() }
        });
        let rule =
            pick(random, if parent.is_some() { &[Rule::All, Rule::Owner, Rule::Through][..] } else { &[Rule::Owner] });
        let mut table = Table { name, columns, key, parent, rule, rows: Vec::new(), has_indexes: random.bool() };
        for number in 0..random.usize(8..24) {
            let mut row: Value = table.columns.iter().map(|(name, kind)| (name.clone(), cell(random, kind))).collect();
            set_key(&mut row, &table, number);
            (row["owner"], row["secret"]) =
                (pick(random, &[json!(ME), json!(ME), json!(2), Value::Null]), json!(random.u8(..)));
            if let Some(parent) = &table.parent {
                let other = pick(random, &tables[parent.table].rows);
                for (own, key) in parent.columns.iter().zip(&tables[parent.table].key) {
                    row[own] = if random.u8(..8) == 0 { Value::Null } else { other[key].clone() };
                }
            }
            table.rows.push(row);
        }
        tables.push(table);
    }
    tables
}

/// The same for the caller, but with other secrets, other values in hidden rows, and more hidden rows.
pub(crate) fn twin(random: &mut Rng, tables: &[Table]) -> Vec<Table> {
    let mut twin = tables.to_vec();
    for (position, table) in twin.iter_mut().enumerate() {
        let mut rows = Vec::new();
        for (number, mut row) in table.rows.iter().cloned().enumerate() {
            row["secret"] = json!(random.u8(..));
            if !is_visible(tables, position, &row) {
                for (name, kind) in table.columns.iter().filter(|(name, _)| name.starts_with('v')) {
                    row[name] = cell(random, kind);
                }
                let mut extra = row.clone();
                set_key(&mut extra, table, 100 + number);
                rows.push(extra);
            }
            rows.push(row);
        }
        random.shuffle(&mut rows);
        table.rows = rows;
    }
    twin
}

pub(crate) async fn serve(tables: &[Table]) -> TestApp {
    let (mut script, mut settings) = (String::new(), json!({}));
    for table in tables {
        let Table { name, columns, key, .. } = table;
        let collation = |kind| if kind == "TEXT" && on_postgres() { " COLLATE \"C\"" } else { "" };
        let mut parts: Vec<_> =
            columns.iter().map(|(name, kind)| format!("{name} {kind}{}", collation(*kind))).collect();
        parts.push(format!("owner INTEGER, secret INTEGER, PRIMARY KEY ({})", key.join(", ")));
        let mut indexes = vec!["v0".to_owned(), "secret, v1, v2, id".into()];
        if let Some(Parent { table, columns, .. }) = &table.parent {
            parts.push(format!("FOREIGN KEY ({}) REFERENCES {}", columns.join(", "), tables[*table].name));
            indexes.push(columns.join(", "));
        }
        script += &format!("CREATE TABLE {name} ({});\n", parts.join(", "));
        for (number, columns) in indexes.iter().enumerate().filter(|_| table.has_indexes) {
            script += &format!("CREATE INDEX {name}_{number} ON {name} ({columns});\n");
        }
        for row in &table.rows {
            let cells: Vec<_> =
                row.as_object().unwrap().values().map(|cell| cell.to_string().replace('"', "'")).collect();
            script += &format!("INSERT INTO {name} VALUES ({});\n", cells.join(", "));
        }
        let rows = match table.rule {
            Rule::All => json!("all"),
            Rule::Owner => json!("owner = :me"),
            Rule::Through => json!({ "through": table.parent.as_ref().unwrap().relation }),
        };
        settings[name] = json!({ "columns": Vec::from_iter(columns.iter().map(|(name, _)| name)), "rows": rows });
    }
    setup(&script, settings).claims(json!({ "me": ME })).await
}

pub(crate) fn links(tables: &[Table], table: usize) -> Vec<Link> {
    let up = tables[table].parent.iter().map(|parent| Link {
        name: parent.relation.into(),
        target: parent.table,
        is_list: false,
    });
    let children =
        (0..tables.len()).filter(|&child| tables[child].parent.as_ref().is_some_and(|parent| parent.table == table));
    up.chain(children.map(|target| Link { name: format!("{}_list", tables[target].name), target, is_list: true }))
        .collect()
}

fn filter(random: &mut Rng, tables: &[Table], table: usize, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 1 } else { 7 }) {
        0..=2 => {
            let (name, kind) = pick(random, &tables[table].columns);
            let operators = ["eq", "ne", "lt", "lte", "gt", "gte", "in", "is_null", "contains", "starts_with"];
            let operator = pick(random, &operators[..if kind == "TEXT" { 10 } else { 8 }]);
            let operand = match operator {
                "in" => (0..random.u8(..4)).map(|_| value(random, kind)).collect(),
                "is_null" => json!(random.bool()),
                _ => value(random, kind),
            };
            json!({ name: { operator: operand } })
        }
        3 => {
            let word = pick(random, &["and", "or"]);
            json!({ word: [filter(random, tables, table, depth - 1), filter(random, tables, table, depth - 1)] })
        }
        4 => json!({ "not": filter(random, tables, table, depth - 1) }),
        _ => {
            let Link { name, target, .. } = random.choice(links(tables, table)).unwrap();
            json!({ name: filter(random, tables, target, depth - 1) })
        }
    }
}

/// `where`, `order_by` and `limit`, any of which may be left out.
pub(crate) fn arguments(random: &mut Rng, tables: &[Table], table: usize) -> Value {
    let terms =
        (0..random.u8(..3)).map(|_| format!("{}{}", pick(random, &["", "-"]), pick(random, &tables[table].columns).0));
    let mut arguments = json!({ "order_by": Vec::from_iter(terms) });
    if random.bool() {
        arguments["where"] = filter(random, tables, table, 3);
    }
    if random.bool() {
        arguments["limit"] = json!(random.u8(1..5));
    }
    arguments
}

pub(crate) fn fields(random: &mut Rng, tables: &[Table], table: usize, depth: u8) -> Fields {
    let mut columns: Vec<_> = tables[table].columns.iter().map(|(name, _)| name.clone()).collect();
    random.shuffle(&mut columns);
    columns.truncate(random.usize(1..4));
    let mut relations = Vec::new();
    for link in links(tables, table) {
        if depth > 0 && random.bool() {
            let arguments = if link.is_list { arguments(random, tables, link.target) } else { json!({}) };
            let fields = fields(random, tables, link.target, depth - 1);
            relations.push((link, arguments, fields));
        }
    }
    Fields { columns, relations }
}

pub(crate) fn aggregate(random: &mut Rng, tables: &[Table], table: usize) -> Value {
    let (mut measures, mut groups) = (vec!["count".to_owned()], Vec::new());
    for (name, kind) in tables[table].columns.iter().filter(|(name, _)| name.starts_with('v')) {
        let functions = match *kind {
            "BOOLEAN" => &["count_distinct"][..],
            "TEXT" | "DATE" => &["count_distinct", "min", "max"],
            _ => &["count_distinct", "min", "max", "sum"],
        };
        measures.push(format!("{}({name})", pick(random, functions)));
        match (random.u8(..4), *kind) {
            (0, _) => groups.push(name.clone()),
            (1 | 2, "DATE") => groups.push(format!("{}({name})", pick(random, &["year", "month", "day"]))),
            _ => {}
        }
    }
    groups
        .extend(tables[table].parent.iter().filter(|_| random.bool()).map(|parent| format!("{}.v0", parent.relation)));
    json!({ "measures": measures, "group_by": groups, "where": filter(random, tables, table, 1) })
}

/// JSON as GraphQL writes it.
fn literal(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, field)| format!("{name}: {}", literal(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

pub(crate) fn with_arguments(name: &str, arguments: &Value) -> String {
    match literal(arguments).as_str() {
        "{}" => name.into(),
        text => format!("{name}({})", &text[1..text.len() - 1]),
    }
}

impl std::fmt::Display for Fields {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{{ {}", self.columns.join(" "))?;
        for (link, arguments, fields) in &self.relations {
            write!(formatter, " {} {fields}", with_arguments(&link.name, arguments))?;
        }
        write!(formatter, " }}")
    }
}
