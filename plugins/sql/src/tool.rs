//! A checked statement as a tool.

use indexmap::IndexMap;
use serde_json::Value as JsonValue;
use toolrack_core::db::{Rows, Value};
use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, ContextSpec, Json, Kind, Object, Spec, Tool, ToolSpec};

use crate::SERVICE;
use crate::columns::{ColumnType, Columns};
use crate::parameter::Parameter;
use crate::placeholders::Numbered;

/// The one column of a mutation that returns no rows of its own.
const ROWS_CHANGED: &str = "rows_changed";

pub(crate) struct SqlTool {
    spec: ToolSpec,
    sql: String,
    /// In the order of their placeholders.
    parameters: IndexMap<String, Parameter>,
    columns: Columns,
    returns_rows: bool,
}

impl SqlTool {
    pub(crate) fn new(
        name: &str,
        description: &str,
        mutation: bool,
        statement: Numbered,
        mut parameters: IndexMap<String, Parameter>,
        mut columns: Columns,
    ) -> Self {
        let mut spec = Spec { uses_database: true, ..Spec::new(SERVICE, name, description.trim()) };
        let mut required = Vec::new();
        for (name, parameter) in &parameters {
            if parameter.context {
                spec.context.push(ContextSpec {
                    name: name.clone(),
                    schema: parameter.schema(),
                    required: true,
                    confines: true,
                });
            } else {
                spec.input["properties"][name] = parameter.schema();
                required.extend(parameter.is_required().then(|| name.clone()));
            }
        }
        if !required.is_empty() {
            spec.input["required"] = required.into();
        }
        parameters.sort_by_cached_key(|name, _| statement.names.iter().position(|used| used == name));

        let returns_rows = !columns.0.is_empty();
        if !returns_rows {
            columns.0.push((ROWS_CHANGED.into(), ColumnType::Integer));
        }
        let spec = ToolSpec::new(spec, if mutation { Kind::Mutation } else { Kind::Query }, columns.schema(name));
        Self { spec, sql: statement.sql, parameters, columns, returns_rows }
    }

    async fn run(&self, call: Call) -> Result<Json> {
        let bind = |(name, parameter): (&String, &Parameter)| match parameter.context {
            true => context_value(&call, name, parameter),
            false => argument(call.arguments(), name, parameter),
        };
        let values = self.parameters.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let rows = match self.spec.kind {
            Kind::Query => call.db()?.rows(&self.sql, &values).await?,
            _ if self.returns_rows => call.tx()?.rows(&self.sql, &values).await?,
            _ => {
                let changed = call.tx()?.execute(&self.sql, values).await?;
                Rows { columns: [ROWS_CHANGED.into()].into(), values: vec![Value::Integer(changed.try_into()?)] }
            }
        };
        self.columns.write(&rows)
    }
}

impl Tool for SqlTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn check(&self, arguments: &Object) -> Result<()> {
        let mut own = self.parameters.iter().filter(|(_, parameter)| !parameter.context);
        own.try_for_each(|(name, parameter)| argument(arguments, name, parameter).map(drop))
    }

    fn call(&self, call: Call) -> BoxFuture<'_, Result<Json>> {
        Box::pin(self.run(call))
    }
}

fn argument(arguments: &Object, name: &str, parameter: &Parameter) -> Result<Value> {
    let value = parameter.bind(arguments.get(name).unwrap_or(&JsonValue::Null));
    value.map_err(|rule| Error::invalid(format!("Invalid argument `{name}`: {rule}.")))
}

fn context_value(call: &Call, name: &str, parameter: &Parameter) -> Result<Value> {
    parameter.bind(&call.context(name)?).map_err(|rule| {
        Error::forbidden(format!("Your context value `{name}` is not valid: {rule}. Ask the operator to correct it."))
    })
}
