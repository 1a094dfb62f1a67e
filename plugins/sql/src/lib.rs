//! Tools made from the config alone: each is one SQL statement with named parameters.

mod columns;
mod parameter;
mod parameter_type;
mod prepare;
mod tool;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use toolrack_core::prelude::*;

use columns::ColumnType;
use parameter::Parameter;

/// The service that compose and REST show the tools under.
const SERVICE: &str = "SqlService";

/// Makes a tool of each SQL statement under `settings.sql`.
#[plugin]
fn sql(settings: Settings) -> Result<Plugin> {
    Ok(Plugin::new().with_database(|db| async move {
        let mut plugin = Plugin::new().describe_service(SERVICE, "Statements that the operator has prepared.");
        let mut problems = Vec::new();
        for (name, definition) in settings.sql {
            match prepare::tool(&db, &name, definition).await? {
                Ok(tool) => plugin = plugin.tool(tool),
                Err(own) => {
                    problems.extend(own.into_iter().map(|(key, problem)| (format!("sql.{name}.{key}"), problem)))
                }
            }
        }
        if problems.is_empty() { Ok(plugin) } else { Err(Error::settings(problems)) }
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The SQL tools, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Definition>", extend("x-reload" = "entries"))]
    sql: IndexMap<String, Definition>,
}

/// One SQL tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SqlTool")]
struct Definition {
    /// What a model reads to decide whether to use the tool.
    description: String,
    /// One statement, with `:name` where a parameter's value goes.
    #[schemars(extend("x-reload" = "filters"))]
    statement: String,
    /// The statement's parameters, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Parameter>", extend("x-reload" = "restricts"))]
    parameters: IndexMap<String, Parameter>,
    /// The types of result columns, where the database cannot tell or is wrong.
    #[serde(default)]
    columns: BTreeMap<String, ColumnType>,
    /// Must be true for a statement that writes.
    #[serde(default)]
    #[schemars(extend("x-reload" = "restricts"))]
    mutation: bool,
    /// Fails a call, and rolls it back, if the statement returns or changes fewer rows.
    #[schemars(extend("x-reload" = "restricts"))]
    min_rows: Option<u64>,
    /// Fails a call, and rolls it back, if the statement returns or changes more rows.
    #[schemars(extend("x-reload" = "restricts"))]
    max_rows: Option<u64>,
}
