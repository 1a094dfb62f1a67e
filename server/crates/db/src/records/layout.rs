//! Which schema of a database has the records, which should, and which has the plugins' tables.

use serde::Deserialize;
use toolrack_core::db::{Db, Engine};
use toolrack_core::{Error, Result};

use super::{MIGRATIONS_TABLE, is_record};
use crate::statement::quoted;
use crate::{Database, Transaction};

/// Begins the comment on the table of migrations, when `records_schema` has placed it. The name of
/// the plugins' schema follows, by which the records are found again if the key changes or goes.
const COMMENT: &str = "The records of toolrack for the schema ";

/// The search path, and after it the schemas that it names but that the role cannot use.
const SEARCH_PATH: &str = r#"
    SELECT name, name = current_user FROM (
        SELECT name::text, 0 AS part, place FROM unnest(current_schemas(false)) WITH ORDINALITY AS path(name, place)
        UNION ALL
        SELECT btrim(name, ' "'), 1, place
        FROM unnest(string_to_array(current_setting('search_path'), ',')) WITH ORDINALITY AS path(name, place)
    ) AS path WHERE name NOT IN ('', '$user') ORDER BY part, place"#;

const ALL_RECORDS: &str = "
    SELECT nspname::text AS schema, obj_description(class.oid, 'pg_class') AS comment,
           has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(class.oid, 'SELECT') AS is_readable,
           pg_has_role(relowner, 'USAGE') AS is_owned
    FROM pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = 'toolrack_migrations' AND relkind = 'r' ORDER BY nspname";

/// Where things are in one database. The one schema of a SQLite file is `main`.
pub(crate) struct Layout {
    /// The schema of the plugins' tables.
    pub(crate) data_schema: String,
    /// The schema in which the records belong.
    pub(crate) records_schema: String,
    /// The records, if there are any yet.
    pub(crate) existing: Option<Records>,
    /// The schemas that have records which are not this config's.
    pub(crate) unrelated: Vec<String>,
    is_configured: bool,
}

/// The records in one schema.
#[derive(Deserialize)]
pub(crate) struct Records {
    pub(crate) schema: String,
    pub(crate) is_readable: bool,
    is_owned: bool,
    comment: Option<String>,
}

impl Records {
    fn data_schema(&self) -> &str {
        self.comment.as_deref().and_then(|comment| comment.strip_prefix(COMMENT)).unwrap_or(&self.schema)
    }
}

impl Database {
    /// Looks for the records through `db`, which is this database's reader or a transaction on it.
    pub(crate) async fn layout(&self, db: &Db) -> Result<Layout> {
        let unreadable = |error| self.explain("Cannot read", error);
        if self.engine() == Engine::Sqlite {
            let records = Records { schema: "main".into(), is_readable: true, is_owned: true, comment: None };
            return Ok(Layout {
                data_schema: "main".into(),
                records_schema: "main".into(),
                existing: db.has_table(MIGRATIONS_TABLE).await.map_err(unreadable)?.then_some(records),
                unrelated: Vec::new(),
                is_configured: false,
            });
        }
        let path = db.all(SEARCH_PATH, ()).await.map_err(unreadable)?;
        let all = db.all(ALL_RECORDS, ()).await.map_err(unreadable)?;
        let layout = Layout::choose(self.records_schema().configured(), &path, all)?;
        self.records_schema().found_in(layout.present_schema());
        Ok(layout)
    }
}

impl Layout {
    /// `path` pairs each schema of the search path with whether it has the role's name.
    fn choose(configured: Option<String>, path: &[(String, bool)], mut all: Vec<Records>) -> Result<Self> {
        let is_on_path = |schema: &str| path.iter().any(|(name, _)| name == schema);
        let mut likely = configured.iter().chain(path.iter().map(|(name, _)| name));
        let index = likely
            .find_map(|schema| all.iter().position(|records| records.schema == *schema))
            .or_else(|| all.iter().position(|records| is_on_path(records.data_schema())));
        let existing = index.map(|index| all.remove(index));
        if let (None, Some(Records { schema, .. })) = (&configured, &existing)
            && !is_on_path(schema)
        {
            let data_schema = existing.as_ref().map_or("public", Records::data_schema);
            return Err(Error::conflict(format!(
                "the approvals and the audit trail are in the schema `{schema}`; set `records_schema = \"{schema}\"` \
                 to go on using them, or `records_schema = \"{data_schema}\"` to move them back"
            )));
        }

        // A schema that has the role's name comes first on the default path. If it is there for the
        // records, it must not draw the plugins' tables too.
        let first =
            path.iter().find(|(name, is_roles)| !is_roles || Some(name) != configured.as_ref()).or(path.first());
        let known = existing.as_ref().map(Records::data_schema).filter(|schema| is_on_path(schema));
        let data_schema = known.or(first.map(|(name, _)| name.as_str())).unwrap_or("public").to_owned();
        let unmoved = existing.as_ref().map_or(&data_schema, |records| &records.schema);
        Ok(Self {
            is_configured: configured.is_some(),
            records_schema: configured.unwrap_or_else(|| unmoved.clone()),
            unrelated: all.into_iter().map(|records| records.schema).collect(),
            data_schema,
            existing,
        })
    }

    /// The schema that has the records now or, if there are none, will have them.
    pub(crate) fn present_schema(&self) -> &str {
        self.existing.as_ref().map_or(&self.records_schema, |records| &records.schema)
    }

    pub(crate) fn moves_from(&self) -> Option<&str> {
        Some(self.present_schema()).filter(|schema| *schema != self.records_schema)
    }

    /// The schema that has a table, or will.
    pub(crate) fn schema_of(&self, table: &str) -> &str {
        if is_record(table) { self.present_schema() } else { &self.data_schema }
    }

    /// A table's name with its schema, safe to put in SQL.
    pub(crate) fn qualified(&self, table: &str) -> String {
        format!("{}.{}", quoted(self.schema_of(table)), quoted(table))
    }

    /// Whether the records lack the comment by which they can be found without `records_schema`.
    pub(crate) fn needs_comment(&self) -> bool {
        let has_none = |records: &Records| !records.comment.as_deref().is_some_and(|text| text.starts_with(COMMENT));
        self.is_configured && self.existing.as_ref().is_some_and(|records| records.is_owned && has_none(records))
    }

    pub(crate) async fn write_comment(&self, transaction: &Transaction) -> Result<()> {
        let sql = "SELECT format('COMMENT ON TABLE %s IS %L', $1::text, $2::text)";
        let parameters = (self.qualified(MIGRATIONS_TABLE), format!("{COMMENT}{}", self.data_schema));
        transaction.script(&transaction.tx().one::<String>(sql, parameters).await?).await
    }

    /// Notes that `transaction` has made the records, or moved them, where they belong.
    pub(crate) fn mark_placed(&mut self) {
        let fresh = Records { schema: String::new(), is_readable: true, is_owned: true, comment: None };
        self.existing.get_or_insert(fresh).schema.clone_from(&self.records_schema);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The role is `agent`. `all` pairs each schema that has records with the one in their comment.
    fn choose(configured: Option<&str>, path: &[&str], all: &[(&str, Option<&str>)]) -> String {
        let path: Vec<_> = path.iter().map(|name| (name.to_string(), *name == "agent")).collect();
        let all = all.iter().map(|(schema, data_schema)| Records {
            schema: schema.to_string(),
            is_readable: true,
            is_owned: true,
            comment: data_schema.map(|name| format!("{COMMENT}{name}")),
        });
        Layout::choose(configured.map(String::from), &path, all.collect()).map_or("refused".into(), |layout| {
            let from = layout.existing.as_ref().map_or("new", |records| &records.schema);
            format!("{from} to {}, data in {}", layout.records_schema, layout.data_schema)
        })
    }

    #[test]
    fn records_are_never_lost_and_another_instance_keeps_its_own() {
        let (plain, placed) = (("public", None), ("own", Some("public")));
        assert_eq!(choose(None, &["public"], &[]), "new to public, data in public");
        assert_eq!(choose(Some("own"), &["public"], &[plain]), "public to own, data in public");
        assert_eq!(choose(Some("other"), &["public"], &[placed]), "own to other, data in public");
        assert_eq!(choose(None, &["public"], &[placed]), "refused");
        assert_eq!(choose(None, &["agent", "public"], &[plain]), "public to public, data in public");
        assert_eq!(choose(Some("agent"), &["agent", "public"], &[]), "new to agent, data in public");
        assert_eq!(choose(Some("public"), &["public", "extensions"], &[]), "new to public, data in public");
        assert_eq!(choose(Some("second"), &["shop"], &[plain, placed]), "new to second, data in shop");
    }
}
