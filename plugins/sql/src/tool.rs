//! A checked statement as a tool.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as JsonValue, json};
use toolrack_core::db::{Engine, JsonType, Rows, Value};
use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, ContextSpec, ErrorKind, Json, Kind, Object, Spec, Tool, ToolSpec};

use crate::columns::Columns;
use crate::parameter::Parameter;
use crate::{Definition, SERVICE};

/// The one column of a mutation that returns no rows of its own.
const ROWS_CHANGED: &str = "rows_changed";

pub(crate) struct SqlTool {
    spec: ToolSpec,
    /// The statement, in which `$1` is the first of `parameters`.
    pub(crate) sql: String,
    engine: Engine,
    parameters: IndexMap<String, Parameter>,
    columns: Columns,
    returns_rows: bool,
    min_rows: u64,
    max_rows: u64,
}

impl SqlTool {
    pub(crate) fn new(
        name: &str,
        definition: Definition,
        sql: String,
        placeholders: &IndexSet<String>,
        engine: Engine,
        mut columns: Columns,
    ) -> Self {
        let mut spec = Spec { uses_database: true, ..Spec::new(SERVICE, name, definition.description.trim()) };
        let mut required = Vec::new();
        for (name, parameter) in &definition.parameters {
            let schema = parameter.schema();
            if parameter.context {
                spec.context.push(ContextSpec { name: name.clone(), schema, required: true, confines: true });
            } else {
                spec.input["properties"][name] = schema;
                required.extend(parameter.is_required().then(|| name.clone()));
            }
        }
        if !required.is_empty() {
            spec.input["required"] = required.into();
        }

        let returns_rows = !columns.0.is_empty();
        if !returns_rows {
            columns.0.push((ROWS_CHANGED.into(), JsonType::Integer));
        }
        let kind = if definition.mutation { Kind::Mutation } else { Kind::Query };
        let mut spec = ToolSpec::new(spec, kind, columns.schema(name));
        spec.definition = definition.mutation.then(|| for_approvers(&definition));
        spec.statements.push(sql.clone());
        let (min_rows, max_rows) = (definition.min_rows.unwrap_or(0), definition.max_rows.unwrap_or(u64::MAX));
        let mut parameters = definition.parameters;
        parameters.sort_by_cached_key(|name, _| placeholders.get_index_of(name));
        Self { spec, sql, engine, parameters, columns, returns_rows, min_rows, max_rows }
    }

    async fn run(&self, call: Call) -> Result<Json> {
        let bind = |(name, parameter): (&String, &Parameter)| match parameter.context {
            true => self.context_value(&call, name, parameter),
            false => self.argument(call.arguments(), name, parameter),
        };
        let values = self.parameters.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let rows = match self.spec.kind {
            Kind::Query => call.db()?.rows(&self.sql, &values).await?,
            _ if self.returns_rows => call.tx()?.rows(&self.sql, &values).await?,
            _ => {
                let changed = call.tx()?.execute(&self.sql, values).await?;
                self.check_count(changed)?;
                let values = vec![Value::Integer(changed.try_into()?)];
                return self.columns.write(&Rows { columns: [ROWS_CHANGED.into()].into(), values });
            }
        };
        self.check_count(rows.iter().len() as u64)?;
        self.columns.write(&rows)
    }

    /// The error makes the pipeline roll a mutation back.
    fn check_count(&self, count: u64) -> Result<()> {
        let (rule, limit) = match count {
            _ if count < self.min_rows => ("needs at least", self.min_rows),
            _ if count > self.max_rows => ("allows at most", self.max_rows),
            _ => return Ok(()),
        };
        let kind = if count == 0 { ErrorKind::NotFound } else { ErrorKind::Conflict };
        let rows = if count == 1 { "row" } else { "rows" };
        let undone = if self.spec.kind == Kind::Query { "" } else { ", so nothing was changed" };
        let message =
            format!("The call matched {count} {rows}, but this tool {rule} {limit}{undone}. Check the arguments.");
        Err(Error::new(kind, message))
    }

    fn argument(&self, arguments: &Object, name: &str, parameter: &Parameter) -> Result<Value> {
        let value = parameter.bind(arguments.get(name).unwrap_or(&JsonValue::Null), self.engine);
        value.map_err(|rule| Error::invalid(format!("Invalid argument `{name}`: {rule}.")))
    }

    fn context_value(&self, call: &Call, name: &str, parameter: &Parameter) -> Result<Value> {
        parameter.bind(&call.context(name)?, self.engine).map_err(|rule| {
            Error::forbidden(format!(
                "Your context value `{name}` is not valid: {rule}. Ask the operator to correct it."
            ))
        })
    }
}

/// What a held call is bound to. Descriptions are left out, so that rewording one voids no hold.
fn for_approvers(definition: &Definition) -> JsonValue {
    let mut parameters: Object =
        definition.parameters.iter().map(|(name, parameter)| (name.clone(), parameter.definition())).collect();
    parameters.sort_keys();
    let keys = [
        ("statement", Some(json!(definition.statement.trim()))),
        ("parameters", Some(parameters.into())),
        ("columns", (!definition.columns.is_empty()).then(|| json!(definition.columns))),
        ("min_rows", definition.min_rows.map(JsonValue::from)),
        ("max_rows", definition.max_rows.map(JsonValue::from)),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

impl Tool for SqlTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn check(&self, arguments: &Object) -> Result<()> {
        let mut own = self.parameters.iter().filter(|(_, parameter)| !parameter.context);
        own.try_for_each(|(name, parameter)| self.argument(arguments, name, parameter).map(drop))
    }

    fn call(&self, call: Call) -> BoxFuture<'_, Result<Json>> {
        Box::pin(self.run(call))
    }
}
