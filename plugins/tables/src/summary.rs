//! What operators and approvers are told of a table.

use std::sync::Arc;

use serde_json::{Value as JsonValue, json};
use toolrack_core::Object;

use crate::column::Column;
use crate::model::{Model, Rule, Table};
use crate::sql::joined;
use crate::write::Action;

/// The table's line in `toolrack check`: what is visible, confined and writable.
pub(crate) fn note(model: &Model, table: &Table) -> String {
    let mut parts = vec![format!("shows {}", names(table.columns.values()))];
    parts.extend((!table.hidden_columns.is_empty()).then(|| format!("hides {}", names(&table.hidden_columns))));
    parts.push(rows(model, table));
    parts.extend(table.key.is_empty().then(|| "no key".into()));
    parts.extend((!table.links.is_empty()).then(|| format!("relations {}", joined(table.links.keys(), ", "))));

    let (writes, before_writes) = (&table.writes, parts.len());
    if !writes.create.is_empty() {
        let presets = writes.presets.iter().map(|(column, name)| format!(", {} from :{name}", column.name));
        parts.push(format!("creates with {}{}", names(&writes.create), joined(presets, "")));
        let is_set = |column: &Arc<Column>| {
            writes
                .create
                .iter()
                .chain(writes.presets.iter().map(|(preset, _)| preset))
                .any(|set| Arc::ptr_eq(set, column))
        };
        let lacking =
            names(table.all_columns().filter(|column| !column.is_nullable && !column.has_default && !is_set(column)));
        parts.extend((!lacking.is_empty()).then(|| format!("but a new row also needs {lacking}")));
    }
    parts.extend((!writes.update.is_empty()).then(|| format!("updates {}", names(&writes.update))));
    parts.extend(writes.delete.then(|| "deletes".into()));
    if parts.len() == before_writes {
        parts.push("read-only".into());
    } else if writes.cascade {
        parts.push("writes cascade".into());
    }
    format!("table {}: {}", table.name, parts.join("; "))
}

/// All that decides the effect of a write, so that a held call does not run once any of it has changed.
pub(crate) fn definition(model: &Model, table: &Table, action: Action) -> JsonValue {
    let mut definition =
        json!({ "table": table.name, "rows": rows(model, table), "shows": names(table.columns.values()) });
    if action == Action::Create {
        let presets = table.writes.presets.iter().map(|(column, name)| (column.name.clone(), json!(name)));
        definition["preset"] = presets.collect::<Object>().into();
    } else {
        definition["key"] = names(&table.key).into();
        definition["cascade"] = table.writes.cascade.into();
    }
    if action != Action::Delete {
        let parents = table.parents.iter().map(|(name, link)| (name.clone(), json!(rows(model, model.target(link)))));
        definition["parents"] = parents.collect::<Object>().into();
    }
    definition
}

fn rows(model: &Model, table: &Table) -> String {
    let step = |table: &Table| match &table.rule {
        Rule::All => "all rows".into(),
        Rule::Condition { text, .. } => format!("rows where {text}"),
        Rule::Through(name) => {
            let link = &table.parents[name];
            format!("rows whose {} is in {},", names(link.pairs.iter().map(|pair| &pair.from)), model.target(link).name)
        }
    };
    joined(model.rule_chain(table).map(step), " among ")
}

fn names<'a>(columns: impl IntoIterator<Item = &'a Arc<Column>>) -> String {
    joined(columns.into_iter().map(|column| &column.name), ", ")
}
