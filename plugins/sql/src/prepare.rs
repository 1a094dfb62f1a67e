//! Checks a definition against the database, so that a mistake is found before a model finds it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use toolrack_core::ErrorKind;
use toolrack_core::db::{Access, Column, Description};
use toolrack_core::prelude::*;

use crate::columns::{ColumnType, Columns};
use crate::parameter::Parameter;
use crate::tool::SqlTool;
use crate::{Definition, Faults, placeholders};

/// How a statement that changes rows, and not tables, may begin.
const ROW_VERBS: [&str; 7] = ["INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "WITH", "SELECT"];

/// The tool, or all that is wrong with its definition. The outer error is the database's own trouble.
pub(crate) async fn tool(db: &Db, name: &str, definition: Definition) -> Result<Result<SqlTool, Faults>> {
    let Definition { description, statement, parameters, columns, mutation } = definition;
    let mut faults = Faults::new();
    if description.trim().is_empty() {
        faults.push(("description".into(), "say what the tool does: a model has nothing else to go by".into()));
    }
    for (name, parameter) in &parameters {
        faults.extend(parameter.faults().into_iter().map(|(key, fault)| (format!("parameters.{name}.{key}"), fault)));
    }
    let refused = |mut faults: Faults, fault: String| {
        faults.push(("statement".into(), fault));
        Ok(Err(faults))
    };

    let numbered = match placeholders::number(&statement, db.engine()) {
        Ok(numbered) => numbered,
        Err(fault) => return refused(faults, fault),
    };
    faults.extend(unmatched(&numbered.names, &parameters));
    let report = match db.describe(&numbered.sql).await {
        Ok(report) => report,
        Err(error) if error.kind() == ErrorKind::Invalid => {
            let cause = error.message().replace('\n', " ");
            let lacks_table = cause.contains("no such table") || cause.starts_with("relation ");
            let fix =
                if lacks_table { "; correct the name, create the table, or add the plugin that owns it" } else { "" };
            return refused(faults, format!("the database refuses it: {cause}{fix}"));
        }
        Err(error) => return Err(error),
    };
    faults.extend(overreach(&report, &numbered.verb, mutation).map(|fault| ("statement".into(), fault)));
    let columns = typed(report.columns, columns, &mut faults);
    if !faults.is_empty() {
        return Ok(Err(faults));
    }
    Ok(Ok(SqlTool::new(name, &description, mutation, numbered, parameters, columns)))
}

fn unmatched(used: &[String], declared: &IndexMap<String, Parameter>) -> Faults {
    let undeclared = used.iter().filter(|name| !declared.contains_key(*name)).map(|name| {
        let fix = format!("add `parameters.{name} = {{ type = \"string\" }}`");
        ("statement".into(), format!("`:{name}` is not declared: correct it, or {fix}"))
    });
    // A context parameter that goes unused would leave the rows unfiltered.
    let unused = declared.keys().filter(|name| !used.contains(name));
    let unused = unused
        .map(|name| (format!("parameters.{name}"), format!("the statement has no `:{name}`: use it or remove it")));
    undeclared.chain(unused).collect()
}

/// What the statement would do that its tool may not. At run time the database refuses a query's write as well.
fn overreach(report: &Description, verb: &str, mutation: bool) -> Option<String> {
    if let Some(table) = report.tables.iter().find(|table| table.to_ascii_lowercase().starts_with("toolrack_")) {
        Some(format!("it touches `{table}`, and no tool may use the toolrack_* tables"))
    } else if !mutation && report.access == Access::Write {
        Some("the database says that it writes: set `mutation = true` if it should".into())
    } else if mutation && !ROW_VERBS.contains(&verb) {
        Some("a mutation may only change rows: use INSERT, UPDATE or DELETE".into())
    } else if !mutation && report.columns.is_empty() {
        Some("it gives no columns: use SELECT".into())
    } else {
        None
    }
}

fn typed(reported: Vec<Column>, mut stated: BTreeMap<String, ColumnType>, faults: &mut Faults) -> Columns {
    let mut columns: Vec<(String, ColumnType)> = Vec::new();
    for Column { name, value_type, .. } in reported {
        if columns.iter().any(|(earlier, _)| *earlier == name) {
            faults.push(("statement".into(), format!("two columns are named `{name}`: rename one with AS")));
        } else if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
            faults.push(("statement".into(), format!("the column `{name}` needs a plain name: give it one with AS")));
        }
        let kind = stated.remove(&name).unwrap_or(value_type.into());
        columns.push((name, kind));
    }
    for name in stated.keys() {
        let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        faults.push((format!("columns.{name}"), format!("the statement has no such column; it has: {names}")));
    }
    Columns(columns)
}
