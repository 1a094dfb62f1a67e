//! Whether the role may run a statement on PostgreSQL and, if not, the `GRANT` that would let it.
//!
//! The server decides: `EXPLAIN` checks privileges and runs nothing. But its refusal names one object
//! and no privilege, so the fix is worked out from the names in the statement.

use std::collections::BTreeSet;

use serde::Deserialize;
use toolrack_core::db::{Db, Engine, Value};
use toolrack_core::{Error, ErrorKind, Result};

use crate::Database;
use crate::tokens::{Token, names, tokens};

/// After a name and `=`: whether it is one of the lines of `$1`.
const NAMED: &str = "ANY (string_to_array($1, chr(10)))";

/// A column of a table that a statement names, and what the role may do with it.
#[derive(Deserialize)]
struct Column {
    table_name: String,
    /// The table as SQL spells it.
    table_sql: String,
    name: String,
    name_sql: String,
    may_select: bool,
    may_insert: bool,
    may_update: bool,
    may_delete: bool,
}

impl Database {
    /// Why the role could not run `sql`, with the statements that would let it. It runs nothing.
    pub async fn missing_privileges(&self, sql: &str) -> Result<Option<String>> {
        if self.engine() == Engine::Sqlite {
            return Ok(None);
        }
        let (db, tokens) = (self.reader(), tokens(sql));
        let highest = tokens.iter().filter_map(|token| token.text.strip_prefix('$')?.parse::<u16>().ok()).max();
        let nulls = vec![Value::Null; highest.unwrap_or(0).into()];
        let plan = match db.rows(&format!("EXPLAIN (VERBOSE) {sql}"), &nulls).await {
            Ok(rows) => Some(rows.deserialize::<String>().collect::<Result<String>>()?),
            Err(error) if error.kind() == ErrorKind::Forbidden => None,
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            // It cannot be planned without its arguments, which says nothing of privileges.
            Err(_) => Some(String::new()),
        };

        let mut needed = if plan.is_none() { on_tables(&db, &tokens).await? } else { Vec::new() };
        needed.extend(on_sequences(&db, &tokens, plan.as_deref()).await?);
        needed.extend(on_functions(&db, &tokens).await?);
        if needed.is_empty() && plan.is_some() {
            return Ok(None);
        }
        let role = role(&db).await?;
        let problem = format!("the role {role} may not run its statement");
        Ok(Some(match needed.is_empty() {
            true => {
                format!("{problem}; look at the privileges of the views, functions and policies that it goes through")
            }
            false => with_fix(&problem, &grants(&needed, &role)),
        }))
    }
}

/// Adds the fix to an error from preparing `sql`, if the role cannot use a schema that it needs. The
/// server may only say that a table does not exist.
pub(crate) async fn add_schema_grants(db: &Db, sql: &str, error: Error) -> Error {
    let query = format!(
        "SELECT 'USAGE ON SCHEMA ' || quote_ident(nspname) FROM pg_namespace
         WHERE NOT has_schema_privilege(oid, 'USAGE') AND (nspname = {NAMED}
             OR quote_ident(nspname) = ANY (regexp_split_to_array(current_setting('search_path'), ' *, *'))
             AND EXISTS (SELECT 1 FROM pg_class WHERE relnamespace = pg_namespace.oid AND relname = {NAMED}))"
    );
    if error.kind() == ErrorKind::Invalid
        && let Ok(needed) = db.all::<String>(&query, names(&tokens(sql))).await
        && !needed.is_empty()
        && let Ok(role) = role(db).await
    {
        let problem = format!("the role {role} cannot use a schema that it needs ({})", error.message());
        return Error::invalid(with_fix(&problem, &grants(&needed, &role)));
    }
    error
}

/// The role's name, as SQL spells it.
pub(crate) async fn role(db: &Db) -> Result<String> {
    db.one("SELECT quote_ident(current_user)", ()).await
}

/// A problem with the SQL that mends it, which comes last so that it is easy to copy.
pub(crate) fn with_fix(problem: &str, sql: &str) -> String {
    format!("{problem}; as an administrator, run: {sql}")
}

fn grants(needed: &[String], role: &str) -> String {
    needed.iter().map(|what| format!("GRANT {what} TO {role};")).collect::<Vec<_>>().join(" ")
}

async fn on_tables(db: &Db, tokens: &[Token]) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT relname::text AS table_name, class.oid::regclass::text AS table_sql,
                attname::text AS name, quote_ident(attname) AS name_sql,
                has_column_privilege(class.oid, attnum, 'SELECT') AS may_select,
                has_column_privilege(class.oid, attnum, 'INSERT') AS may_insert,
                has_column_privilege(class.oid, attnum, 'UPDATE') AS may_update,
                has_table_privilege(class.oid, 'DELETE') AS may_delete
         FROM pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace
         JOIN pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped
         WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relname = {NAMED}
           AND (pg_table_is_visible(class.oid) OR nspname = {NAMED})
         ORDER BY 2, attnum"
    );
    let columns: Vec<Column> = db.all(&sql, names(tokens)).await?;
    let (usage, mut needed) = (Usage::of(tokens), Vec::new());
    for table in columns.chunk_by(|one, other| one.table_sql == other.table_sql) {
        let Column { table_name, table_sql, may_delete, .. } = &table[0];
        let is = |tables: &BTreeSet<&str>| tables.contains(table_name.as_str());
        let mut missing = Vec::new();
        let mut need = |privilege: &str, used: &BTreeSet<&str>, has: fn(&Column) -> bool| {
            let lacking = table.iter().filter(|it| !has(it) && (used.contains("*") || used.contains(it.name.as_str())));
            let lacking: Vec<_> = lacking.map(|column| column.name_sql.as_str()).collect();
            // Where privileges are given by column, they stay that way.
            if !table.iter().any(has) {
                missing.push(privilege.to_owned());
            } else if !lacking.is_empty() {
                missing.push(format!("{privilege} ({})", lacking.join(", ")));
            }
        };
        let is_written = is(&usage.inserted) || is(&usage.updated) || is(&usage.deleted);
        let has_read_column =
            usage.read.contains("*") || table.iter().any(|column| usage.read.contains(column.name.as_str()));
        if is(&usage.selected) || is_written && has_read_column {
            need("SELECT", &usage.read, |column| column.may_select);
        }
        if is(&usage.inserted) {
            need("INSERT", &usage.given, |column| column.may_insert);
        }
        if is(&usage.updated) {
            need("UPDATE", &usage.assigned, |column| column.may_update);
        }
        missing.extend((is(&usage.deleted) && !may_delete).then(|| "DELETE".to_owned()));
        needed.extend((!missing.is_empty()).then(|| format!("{} ON {table_sql}", missing.join(", "))));
    }
    Ok(needed)
}

/// The server asks for a sequence's privilege only when it takes a number. The plan shows which it
/// will use; without one, those of the columns that an `INSERT` leaves out are assumed.
async fn on_sequences(db: &Db, tokens: &[Token], plan: Option<&str>) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT 'USAGE ON SEQUENCE ' || sequence.oid::regclass::text FROM pg_class AS sequence
         WHERE CASE relkind WHEN 'S' THEN NOT has_sequence_privilege(sequence.oid, 'USAGE, UPDATE') ELSE false END
         AND (strpos($2, format('nextval(%L::regclass)', sequence.oid::regclass)) > 0 OR EXISTS (
             SELECT 1 FROM pg_depend JOIN pg_attrdef ON pg_attrdef.oid = objid JOIN pg_class ON pg_class.oid = adrelid
             JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
             WHERE classid = 'pg_attrdef'::regclass AND refobjid = sequence.oid AND pg_class.relname = {NAMED}
             AND attname <> ALL (string_to_array($3, chr(10)))))
         ORDER BY 1"
    );
    let usage = if plan.is_none() { Usage::of(tokens) } else { Usage::default() };
    let [tables, given] = [usage.inserted, usage.given].map(|names| Vec::from_iter(names).join("\n"));
    db.all(&sql, (tables, plan.unwrap_or_default(), given)).await
}

/// The plan leaves out a function whose arguments are null, so these are found by name. A name is
/// refused only if all the functions that have it are.
async fn on_functions(db: &Db, tokens: &[Token]) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT 'EXECUTE ON FUNCTION ' || string_agg(pg_proc.oid::regprocedure::text, ', ')
         FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
         WHERE proname = {NAMED} AND (pg_function_is_visible(pg_proc.oid) OR nspname = ANY (string_to_array($2, chr(10))))
         GROUP BY proname HAVING NOT bool_or(has_function_privilege(pg_proc.oid, 'EXECUTE')) ORDER BY 1"
    );
    let calls =
        tokens.windows(3).filter(|near| near[2].is(&["("]) && !near[0].is(&["into", "with", "as", "recursive"]));
    db.all(&sql, (names(calls.map(|near| &near[1])), names(tokens))).await
}

/// The names in a statement, by what it does with them. `*` stands for every column.
#[derive(Default)]
struct Usage<'a> {
    selected: BTreeSet<&'a str>,
    inserted: BTreeSet<&'a str>,
    updated: BTreeSet<&'a str>,
    deleted: BTreeSet<&'a str>,
    /// The columns that are read, those that `INSERT` lists, and those that `SET` assigns.
    read: BTreeSet<&'a str>,
    given: BTreeSet<&'a str>,
    assigned: BTreeSet<&'a str>,
}

impl<'a> Usage<'a> {
    fn of(tokens: &'a [Token]) -> Self {
        let is = |index: usize, choices: &[&str]| tokens.get(index).is_some_and(|token| token.is(choices));
        let (mut usage, mut in_insert_list) = (Self::default(), false);
        for (index, token) in tokens.iter().enumerate().skip(1) {
            let name = token.text.as_str();
            in_insert_list &= !token.is(&[")"]);
            if token.is(&["*"]) && is(index - 1, &["select", "distinct", "returning", ",", "."]) {
                usage.read.insert("*");
            }
            if !token.is_name() || is(index + 1, &["."]) {
                continue;
            }
            // The token before the name, and before its schema if it has one.
            let before = index.wrapping_sub(if is(index - 1, &["."]) { 3 } else { 1 });
            if token.is(&["update"]) && is(before, &["do", "for", "then"]) {
                // An upsert, a merge or a row lock.
                usage.updated.extend(if is(before, &["for"]) {
                    usage.selected.clone()
                } else {
                    usage.inserted.clone()
                });
            } else if in_insert_list {
                usage.given.insert(name);
            } else if is(before, &["into"]) {
                usage.inserted.insert(name);
                in_insert_list = is(index + 1, &["("]);
                usage.given.extend((!in_insert_list).then_some("*"));
            } else if is(before, &["update"]) {
                usage.updated.insert(name);
            } else if is(before, &["from"]) && is(before.wrapping_sub(1), &["delete"]) {
                usage.deleted.insert(name);
            } else if is(index - 1, &["set", ","]) && is(index + 1, &["="]) {
                usage.assigned.insert(name);
            } else {
                usage.selected.extend(is(before, &["from", "join", "using", ",", "only"]).then_some(name));
                usage.read.insert(name);
            }
        }
        usage
    }
}
