//! `get_T`: one row by its key.

use serde_json::value::to_raw_value;
use toolrack_core::prelude::*;
use toolrack_core::{Json, Object};

use crate::model::Table;
use crate::sql::{Access, Projection, Source, Statement, where_clause};

pub(crate) struct Get<'a> {
    statement: Statement<'a>,
    sql: String,
    projection: Projection<'a>,
}

impl<'a> Get<'a> {
    pub(crate) fn plan(
        mut statement: Statement<'a>,
        table: &'a Table,
        arguments: &Object,
        selection: &Selection,
    ) -> Result<Self> {
        let Source { sql, alias } = statement.source(table, [], Access::Lookup)?;
        let (key, projection) = (statement.has_key(table, &alias, arguments)?, Projection::new(table, Some(selection)));
        let sql = format!("SELECT {} FROM {sql}{} LIMIT 2", projection.sql(&alias), where_clause(key));
        Ok(Self { statement, sql, projection })
    }

    pub(crate) async fn run(self, db: &Db) -> Result<Json> {
        let rows = self.statement.run(db, &self.sql).await?;
        if rows.iter().len() > 1 {
            return Err(Error::conflict("Several rows have this key. List them with a filter instead."));
        }
        let row = rows.iter().next().map(|cells| self.projection.row(cells));
        Ok(to_raw_value(&row)?)
    }
}
