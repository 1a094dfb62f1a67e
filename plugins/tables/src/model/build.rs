//! Finds each listed table in the catalogue, and settles its names, columns and key.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use heck::ToUpperCamelCase;
use indexmap::IndexSet;
use toolrack_core::prelude::*;

use super::{Model, Rule, Table, TypeNames, links, rules, writes};
use crate::catalogue::{self, StoredTable};
use crate::names::{self, LOGIC, Namespace, advice, is_spellable, spell};
use crate::probe::{self, Probe};
use crate::schemas;
use crate::settings::{Problems, Settings, TableSettings};

/// A listed table, with what the settings and the database say of it.
pub(super) struct Listed<'a> {
    pub(super) name: &'a str,
    pub(super) settings: &'a TableSettings,
    pub(super) stored: &'a StoredTable,
    /// Its position in the catalogue.
    pub(super) position: usize,
}

/// What only the database can check, each with the table and the key that a refusal is about.
pub(super) type Probes<'a> = Vec<((&'a str, String), Probe)>;

impl Model {
    pub(crate) async fn build(db: &Db, settings: &Settings) -> Result<Self> {
        let is_listed = |name: &String| settings.tables.contains_key(name);
        let catalogue = catalogue::read(db, |table| is_listed(&table.name) || is_listed(&table.full_name)).await?;
        let (engine, mut problems) = (db.engine(), Problems::default());
        let listed = find(settings, &catalogue, &mut problems);
        let mut tables: Vec<_> = listed.iter().map(|listed| table(listed, &mut problems)).collect();
        name_types(&mut tables, &mut problems);
        // What follows would blame the settings that refer to a missing table.
        if listed.len() < settings.tables.len() {
            problems.stop_at_any()?;
        }

        let views = listed.iter().filter(|listed| !listed.stored.is_table);
        let mut probes: Probes =
            views.map(|view| ((view.name, String::new()), Probe(vec![view.stored.sql.clone()]))).collect();
        links::add(&mut tables, &listed, engine, &mut probes, &mut problems);
        rules::add(&mut tables, &listed, engine, &mut probes, &mut problems);
        writes::add(&mut tables, &listed, &catalogue, &mut problems);

        let (keys, probes): (Vec<_>, Vec<_>) = probes.into_iter().unzip();
        for ((name, key), refusal) in keys.iter().zip(probe::refusals(db, &probes).await?) {
            refusal.into_iter().for_each(|refusal| problems.add(name, key, refusal));
        }
        problems.stop_at_any()?;

        let mut context = IndexSet::new();
        for table in &tables {
            if let Rule::Condition { context: own, .. } = &table.rule {
                context.extend(own.iter().cloned());
            }
        }
        Ok(Self { engine, tables, context })
    }
}

fn find<'a>(settings: &'a Settings, catalogue: &'a [StoredTable], problems: &mut Problems) -> Vec<Listed<'a>> {
    let full_names = catalogue.iter().map(|table| &table.full_name).zip(0..);
    let positions: HashMap<_, usize> = full_names.chain(catalogue.iter().map(|table| &table.name).zip(0..)).collect();
    let (mut listed, mut seen) = (Vec::new(), HashSet::new());
    for (name, settings) in &settings.tables {
        let problem = match positions.get(name).map(|&position| (position, &catalogue[position])) {
            None => {
                let known = catalogue.iter().filter(|table| !table.holds_records).map(|table| &table.name);
                format!("the database has no such table or view; {}", advice(name, known))
            }
            Some((_, stored)) if stored.holds_records => {
                "the toolrack_* tables, and views of them, are never served; remove it".into()
            }
            Some((_, StoredTable { failure: Some(cause), .. })) => format!("it cannot be read: {cause}"),
            Some((position, _)) if !seen.insert(position) => {
                "the same table is listed under another name; remove one, or serve it from another app".into()
            }
            Some((position, stored)) => {
                listed.push(Listed { name, settings, stored, position });
                continue;
            }
        };
        problems.add(name, "", problem);
    }
    listed
}

fn table(&Listed { name, settings, stored, .. }: &Listed<'_>, problems: &mut Problems) -> Table {
    let service = names::service(settings.name.as_deref().unwrap_or(name));
    let description = settings.description.as_ref().or(stored.comment.as_ref()).map(|text| text.trim());
    let mut table = Table {
        name: name.into(),
        sql: stored.sql.clone(),
        stem: names::snake_case(&service),
        service,
        description: description
            .filter(|text| !text.is_empty())
            .map_or_else(|| format!("The table {name}."), Into::into),
        row_id: if stored.is_table { stored.row_id.clone() } else { Vec::new() },
        ..Table::default()
    };

    let chosen: Option<HashSet<_>> = settings.columns.as_ref().map(|names| names.iter().collect());
    let is_visible = |name: &String| chosen.as_ref().is_none_or(|chosen| chosen.contains(name));
    // A column that can keep its name does, whatever the others' turn into.
    let keeps = |name: &str| is_spellable(name) && !LOGIC.contains(&name);
    let kept = stored.columns.iter().map(|column| &column.name).filter(|name| is_visible(name) && keeps(name));
    let mut fields = Namespace::of(kept.map(String::as_str).chain(LOGIC));
    for mut column in stored.columns.iter().cloned() {
        if !is_visible(&column.name) {
            table.hidden_columns.push(Arc::new(column));
            continue;
        }
        column.field = match column.name.as_str() {
            name if keeps(name) => name.into(),
            name if LOGIC.contains(&name) => fields.take(&format!("{name}_")),
            name => fields.take(&spell(name)),
        };
        table.columns.insert(column.field.clone(), Arc::new(column));
    }
    for problem in settings.columns.iter().flatten().filter_map(|column| table.column(column).err()) {
        problems.add(name, "columns", problem);
    }
    if table.columns.is_empty() {
        problems.add(name, "columns", "list at least one column");
    }

    for column in settings.key.as_ref().unwrap_or(&stored.primary_key) {
        match table.column(column) {
            Ok(part) if !part.is_visible() => {
                problems.add(
                    name,
                    "columns",
                    format!("it must include the key; add `{column}`, or declare another `key`"),
                );
            }
            Ok(part) if part.is_comparable() => table.key.push(part),
            // A primary key of JSON or of an array cannot be an argument, so the table has no key.
            Ok(_) if settings.key.is_none() => {
                table.key.clear();
                break;
            }
            Ok(_) => problems.add(name, "key", format!("`{column}` holds JSON or a list; choose other columns")),
            Err(problem) => problems.add(name, "key", problem),
        }
    }
    table
}

/// A clash of methods is not settled here, since `[apps.NAME.tools]` could then pass to the wrong table.
fn name_types(tables: &mut [Table], problems: &mut Problems) {
    let mut types = Namespace::of(schemas::shared_names());
    let mut owners = HashMap::new();
    for table in tables.iter_mut() {
        table.service = types.take(&table.service);
        if let Some(other) = owners.insert(table.stem.clone(), table.name.clone()) {
            let problem = format!("`{other}` has a `{}` too; give one of the two a `name`", table.list_method());
            problems.add(&table.name, "name", problem);
        }
    }
    for table in tables {
        let stem = spell(&table.service.to_upper_camel_case());
        let [row, page, filter, create, update] =
            ["Row", "Page", "Where", "Create", "Update"].map(|ending| types.take(&format!("{stem}{ending}")));
        table.types = TypeNames { row, page, filter, create, update };
    }
}
