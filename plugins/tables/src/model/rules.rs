//! Reads each table's `rows`.

use toolrack_core::db::Engine;
use toolrack_core::db::statement::{number_placeholders, tokens};

use super::build::{Listed, Probes};
use super::{Rule, Table};
use crate::names::advice;
use crate::probe::Probe;
use crate::settings::{Problems, RowsSetting};

/// The most tables that a rule may go through. Any more is taken for a circle.
const LONGEST_CHAIN: usize = 16;

/// The number that every placeholder gets at first, so that the text can be split at them.
const MARKER: usize = usize::MAX;

pub(super) fn add<'a>(
    tables: &mut [Table],
    listed: &[Listed<'a>],
    engine: Engine,
    probes: &mut Probes<'a>,
    problems: &mut Problems,
) {
    let first_with_rule = listed.iter().find(|listed| listed.settings.rows.is_some());
    for (table, listed) in tables.iter_mut().zip(listed) {
        let rule = match (&listed.settings.rows, first_with_rule) {
            (None, None) => Ok(Rule::All),
            (None, Some(Listed { name, .. })) => Err(format!(
                "`{name}` has `rows`, so each table of the app must say who sees its rows; \
                 give a condition, {{ through = \"RELATION\" }} or \"all\""
            )),
            (Some(RowsSetting::Condition(text)), _) if text == "all" => Ok(Rule::All),
            (Some(RowsSetting::Condition(text)), _) => condition(text, engine),
            (Some(RowsSetting::Through { through }), _) if table.parents.contains_key(through) => {
                Ok(Rule::Through(through.clone()))
            }
            (Some(RowsSetting::Through { through }), _) => Err(format!(
                "`{through}` is not a relation to a listed parent; {}",
                advice(through, table.parents.keys())
            )),
        };
        match rule {
            Ok(rule) => table.rule = rule,
            Err(problem) => problems.add(listed.name, "rows", problem),
        }
        if let Rule::Condition { pieces, .. } = &table.rule {
            let mut pieces = pieces.clone();
            pieces[0] = format!("{} WHERE {}", table.sql, pieces[0]);
            probes.push(((listed.name, "rows".into()), Probe(pieces)));
        }
    }

    let next = |table: &&Table| match &table.rule {
        Rule::Through(name) => Some(&tables[table.parents[name].target]),
        _ => None,
    };
    for table in tables.iter().filter(|table| std::iter::successors(Some(*table), next).nth(LONGEST_CHAIN).is_some()) {
        let problem =
            format!("`through` must lead to a condition or \"all\" within {LONGEST_CHAIN} tables, not in a circle");
        problems.add(&table.name, "rows", problem);
    }
}

fn condition(text: &str, engine: Engine) -> Result<Rule, String> {
    // A condition that closed our parenthesis could undo the rest of a statement's `WHERE`.
    let mut depth = 0_usize;
    for (_, token) in tokens(text, engine) {
        match token {
            "(" => depth += 1,
            ")" => depth = depth.checked_sub(1).ok_or("it has a `)` with no `(` before it")?,
            ";" => return Err("it must be one condition; remove the `;`".into()),
            _ => {}
        }
    }
    let mut context = Vec::new();
    let marked = number_placeholders(text, engine, |name| {
        context.push(name.to_owned());
        MARKER
    });
    let sql = format!("({}\n)", marked.map_err(|error| error.to_string())?);
    let pieces = sql.split(&format!("${MARKER}")).map(String::from).collect();
    Ok(Rule::Condition { text: text.trim().into(), pieces, context })
}
