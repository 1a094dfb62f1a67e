//! `[apps.NAME.settings.tables]`. The doc comments are also what an editor shows for each key.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use toolrack_core::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Settings {
    /// The tables and views to serve, by name. Write "sales.orders" to name a schema.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, TableSettings>", extend("x-reload" = "parts"))]
    pub(crate) tables: IndexMap<String, TableSettings>,
}

/// One table or view.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TableSettings {
    /// What a model reads about the table. The default is the database's comment.
    pub(crate) description: Option<String>,
    /// The name that callers use, if not the table's own.
    #[schemars(extend("x-reload" = "fixed"))]
    pub(crate) name: Option<String>,
    /// The columns that callers see. The default is all of them.
    #[schemars(extend("x-reload" = "selects"))]
    pub(crate) columns: Option<Vec<String>>,
    /// The columns that tell the rows apart, if not those of the primary key.
    #[schemars(extend("x-reload" = "fixed"))]
    pub(crate) key: Option<Vec<String>>,
    /// The rows that a caller sees: a SQL condition with `:name` for a context value, "all", or { through = "RELATION" }.
    #[schemars(extend("x-reload" = "confines"))]
    pub(crate) rows: Option<RowsSetting>,
    /// Foreign keys that the database does not know, by the name of the relation to the parent.
    #[serde(default)]
    #[schemars(extend("x-reload" = "fixed"))]
    pub(crate) relations: BTreeMap<String, RelationSettings>,
    /// The columns that may be given for a new row.
    #[serde(default)]
    #[schemars(extend("x-reload" = "grants"))]
    pub(crate) create: Vec<String>,
    /// The columns of a new row that are filled from context, each with the name of its value.
    #[serde(default)]
    #[schemars(extend("x-reload" = "fixed"))]
    pub(crate) preset: BTreeMap<String, String>,
    /// The columns that may be changed.
    #[serde(default)]
    #[schemars(extend("x-reload" = "grants"))]
    pub(crate) update: Vec<String>,
    /// Whether rows may be deleted.
    #[serde(default)]
    #[schemars(extend("x-reload" = "grants"))]
    pub(crate) delete: bool,
    /// Allows a write that a foreign key carries on to other rows, which the caller may not see.
    #[serde(default)]
    #[schemars(extend("x-reload" = "grants"))]
    pub(crate) cascade: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a SQL condition, \"all\", or { through = \"RELATION\" }")]
#[schemars(rename = "TableRows")]
pub(crate) enum RowsSetting {
    Condition(String),
    Through {
        /// The relation to a parent. A caller who sees the parent sees the row.
        through: String,
    },
}

/// A foreign key that the database does not know.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TableRelation")]
pub(crate) struct RelationSettings {
    /// The parent, as it is listed under `tables`.
    pub(crate) table: String,
    /// The columns of this table that name the parent's row.
    pub(crate) columns: Vec<String>,
    /// The parent's columns that they match, which must be unique. The default is its key.
    pub(crate) references: Option<Vec<String>>,
}

/// What is wrong with the settings, gathered so that one run of `check` shows all of it.
#[derive(Default)]
pub(crate) struct Problems(Vec<(String, String)>);

impl Problems {
    /// `key` is below the table's entry, or empty for the entry itself.
    pub(crate) fn add(&mut self, table: &str, key: &str, message: impl Into<String>) {
        let dot = if key.is_empty() { "" } else { "." };
        self.0.push((format!("tables.{table}{dot}{key}"), message.into()));
    }

    pub(crate) fn stop_at_any(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::settings(self.0.clone())) }
    }
}
