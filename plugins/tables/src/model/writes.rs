//! Reads each table's `create`, `preset`, `update`, `delete` and `cascade`.

use std::collections::HashMap;
use std::sync::Arc;

use super::build::Listed;
use super::{Table, Writes};
use crate::catalogue::StoredTable;
use crate::column::Column;
use crate::settings::Problems;

pub(super) fn add(tables: &mut [Table], listed: &[Listed<'_>], catalogue: &[StoredTable], problems: &mut Problems) {
    for (table, listed) in tables.iter_mut().zip(listed) {
        table.writes = writes(table, listed, problems);
    }
    refuse_cascades(listed, catalogue, problems);
}

fn writes(table: &Table, &Listed { name, settings, stored, .. }: &Listed<'_>, problems: &mut Problems) -> Writes {
    let asked =
        [("create", !settings.create.is_empty()), ("update", !settings.update.is_empty()), ("delete", settings.delete)];
    for (key, _) in asked.into_iter().filter(|(_, is_asked)| *is_asked) {
        if !stored.is_table {
            problems.add(
                name,
                key,
                "only an ordinary table can be written; list the one behind this, or use a SQL tool",
            );
        } else if key != "create" && table.key.is_empty() {
            problems.add(name, key, "the table has no key to find a row by; declare its `key`");
        }
    }
    if settings.create.is_empty() && !settings.preset.is_empty() {
        problems.add(name, "preset", "it fills in new rows, so it needs `create`");
    }

    let mut presets = Vec::new();
    for (column, context) in &settings.preset {
        match assignable(table, column) {
            Ok(_) if settings.create.contains(column) => {
                problems.add(
                    name,
                    "create",
                    format!("`{column}` is filled from context; remove it here or from `preset`"),
                );
            }
            Ok(column) => presets.push((column, context.strip_prefix(':').unwrap_or(context).into())),
            Err(problem) => problems.add(name, "preset", problem),
        }
    }
    let mut given = |key: &str, names: &[String]| {
        for column in names {
            match assignable(table, column) {
                Ok(found) if found.is_visible() => {}
                Ok(_) => {
                    problems.add(name, key, format!("`{column}` is hidden; remove it here, or add it to `columns`"))
                }
                Err(problem) => problems.add(name, key, problem),
            }
        }
        table.columns.values().filter(|column| names.contains(&column.name)).cloned().collect()
    };
    Writes {
        create: given("create", &settings.create),
        presets,
        update: given("update", &settings.update),
        delete: settings.delete,
        cascade: settings.cascade,
        has_conflict_clause: stored.has_conflict_clause,
        constraints: stored.constraints.iter().cloned().collect(),
    }
}

fn assignable(table: &Table, name: &str) -> Result<Arc<Column>, String> {
    let column = table.column(name)?;
    if column.is_generated { Err(format!("the database computes `{name}`; remove it")) } else { Ok(column) }
}

/// The children may be in any table, listed or not, and no rule holds for them.
fn refuse_cascades(listed: &[Listed<'_>], catalogue: &[StoredTable], problems: &mut Problems) {
    let careful: HashMap<_, _> =
        listed.iter().filter(|listed| !listed.settings.cascade).map(|listed| (listed.position, listed)).collect();
    for child in catalogue {
        for key in &child.foreign_keys {
            let Some(Listed { name, settings, .. }) = careful.get(&key.parent) else { continue };
            let mut refuse = |setting: &str, write: &str| {
                let effect = format!("also changes the rows of `{}` that refer to it", child.name);
                problems.add(name, setting, format!("{write} {effect}; if it should, set `cascade = true`"));
            };
            if key.cascades_delete && settings.delete {
                refuse("delete", "deleting a row");
            }
            if let Some(column) = key.references.iter().find(|it| key.cascades_update && settings.update.contains(it)) {
                refuse("update", &format!("changing `{column}` of a row"));
            }
        }
    }
}
