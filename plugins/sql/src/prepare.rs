//! Checks a definition against the database, so that a mistake is found before a model finds it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use toolrack_core::ErrorKind;
use toolrack_core::db::{Access, Column, Description, Engine, statement};
use toolrack_core::prelude::*;

use crate::Definition;
use crate::columns::{ColumnType, Columns, json_type};
use crate::tool::SqlTool;

/// How a statement that changes rows, and not tables, may begin.
const ROW_VERBS: [&str; 7] = ["INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "WITH", "SELECT"];

/// What is wrong with a [`Definition`]: pairs of a key below it and a message.
type Problems = Vec<(String, String)>;

/// The tool, or all that is wrong with its definition. The outer error is a failure of the database.
pub(crate) async fn tool(db: &Db, name: &str, definition: Definition) -> Result<Result<SqlTool, Problems>> {
    let engine = db.engine();
    let mut problems = check_settings(&definition, engine);
    let refused = |mut problems: Problems, problem: String| {
        problems.push(("statement".into(), problem));
        Ok(Err(problems))
    };

    let mut used = IndexSet::new();
    let number_of = |name: &str| used.insert_full(name.to_owned()).0 + 1;
    let sql = match statement::number_placeholders(&definition.statement, engine, number_of) {
        Ok(sql) => sql,
        Err(error) => return refused(problems, error.to_string()),
    };
    problems.extend(unmatched(&used, &definition));
    let report = match db.describe(&sql).await {
        Ok(report) => report,
        Err(error) if error.kind() == ErrorKind::Invalid => {
            let cause = error.message().replace('\n', " ");
            let lacks_table = cause.contains("no such table") || cause.starts_with("relation ");
            let fix =
                if lacks_table { "; correct the name, create the table, or add the plugin that owns it" } else { "" };
            return refused(problems, format!("the database refuses it: {cause}{fix}"));
        }
        Err(error) => return Err(error),
    };
    let forbidden = forbidden_use(&report, statement::first_keyword(&sql, engine), definition.mutation);
    problems.extend(forbidden.map(|problem| ("statement".into(), problem)));
    let columns = typed(&report.columns, &definition.columns, &mut problems);
    if !problems.is_empty() {
        return Ok(Err(problems));
    }
    Ok(Ok(SqlTool::new(name, definition, sql, &used, engine, columns)))
}

/// The problems that need no look at the statement.
fn check_settings(definition: &Definition, engine: Engine) -> Problems {
    let mut problems = Problems::new();
    if definition.description.trim().is_empty() {
        problems.push(("description".into(), "say what the tool does: a model has nothing else to go by".into()));
    }
    if definition.max_rows.is_some_and(|max| definition.min_rows > Some(max)) {
        problems.push(("min_rows".into(), "it is above `max_rows`, so every call would fail".into()));
    }
    for (name, parameter) in &definition.parameters {
        let own = parameter.problems(engine).into_iter();
        problems.extend(own.map(|(key, problem)| (format!("parameters.{name}.{key}"), problem)));
    }
    problems
}

fn unmatched(used: &IndexSet<String>, definition: &Definition) -> Problems {
    let declared = &definition.parameters;
    let undeclared = used.iter().filter(|name| !declared.contains_key(*name)).map(|name| {
        let fix = format!("add `parameters.{name} = {{ type = \"string\" }}`");
        ("statement".into(), format!("`:{name}` is not declared: correct it, or {fix}"))
    });
    // A context parameter that goes unused would leave the rows unfiltered.
    let unused = declared.keys().filter(|name| !used.contains(*name));
    let unused = unused
        .map(|name| (format!("parameters.{name}"), format!("the statement has no `:{name}`: use it or remove it")));
    undeclared.chain(unused).collect()
}

/// What the statement would do that its tool may not. At run time the database refuses a query's write as well.
fn forbidden_use(report: &Description, verb: &str, mutation: bool) -> Option<String> {
    if let Some(table) = report.tables.iter().find(|table| table.to_ascii_lowercase().starts_with("toolrack_")) {
        Some(format!("it touches `{table}`, and no tool may use the toolrack_* tables"))
    } else if !mutation && report.access == Access::Write {
        Some("the database says that it writes: set `mutation = true` if it should".into())
    } else if mutation && !ROW_VERBS.iter().any(|allowed| allowed.eq_ignore_ascii_case(verb)) {
        Some("a mutation may only change rows: use INSERT, UPDATE or DELETE".into())
    } else if !mutation && report.columns.is_empty() {
        Some("it gives no columns: use SELECT".into())
    } else {
        None
    }
}

fn typed(reported: &[Column], stated: &BTreeMap<String, ColumnType>, problems: &mut Problems) -> Columns {
    let mut names = IndexSet::new();
    for Column { name, .. } in reported {
        if !names.insert(name.as_str()) {
            problems.push(("statement".into(), format!("two columns are named `{name}`: rename one with AS")));
        } else if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
            problems.push(("statement".into(), format!("the column `{name}` needs a plain name: give it one with AS")));
        }
    }
    for name in stated.keys().filter(|name| !names.contains(name.as_str())) {
        let names = names.iter().copied().collect::<Vec<_>>().join(", ");
        problems.push((format!("columns.{name}"), format!("the statement has no such column; it has: {names}")));
    }
    let with_type = |column: &Column| (column.name.clone(), json_type(column, stated.get(&column.name).copied()));
    Columns(reported.iter().map(with_type).collect())
}
