//! What a statement would do, read from the locks that PostgreSQL takes while preparing it.

use toolrack_core::Error;
use toolrack_core::db::{Access, Column, Description, Value};

use super::errors::Fault;
use super::link::Link;
use super::prepare::Kind;
use super::values::value_type;

/// Each table that is locked, and whether for more than reading.
///
/// The locks reach through views. The server does not look inside a function until it runs, so a
/// table counts too if the source of a trigger that may fire, or of a function that the statement
/// (`$1`) or such source names, has its name.
const TOUCHED: &str = r"
    WITH RECURSIVE named(oid, name, source) AS (
        SELECT oid, lower(relname), NULL FROM pg_class
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relnamespace <> 'pg_catalog'::regnamespace
        UNION ALL
        SELECT oid, lower(proname), coalesce(pg_get_function_sqlbody(oid), prosrc) FROM pg_proc
        WHERE pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
    ), reached(oid, writes, may_write) AS (
        SELECT relation, mode <> 'AccessShareLock', mode <> 'AccessShareLock' FROM pg_locks
        WHERE pid = pg_backend_pid() AND locktype = 'relation'
        UNION
        SELECT oid, false, true FROM named
        WHERE source IS NOT NULL AND name = ANY (regexp_split_to_array(lower($1), '\W+'))
        UNION
        SELECT next.oid, false, true FROM reached, LATERAL (
            SELECT tgfoid AS oid FROM pg_trigger WHERE tgrelid = reached.oid AND reached.may_write
            UNION ALL
            SELECT inner_one.oid FROM named AS outer_one, named AS inner_one
            WHERE outer_one.oid = reached.oid
            AND inner_one.name = ANY (regexp_split_to_array(lower(outer_one.source), '\W+'))
        ) AS next
    )
    SELECT relname::text, bool_or(writes) FROM reached JOIN pg_class USING (oid) JOIN named USING (oid)
    GROUP BY relname ORDER BY relname";

impl Link {
    pub(super) async fn describe(&mut self, sql: &str) -> Result<Description, Fault> {
        if Kind::of(sql).map_err(Error::invalid)? != Kind::Data {
            return Err(Error::invalid("only a statement that reads or changes rows is allowed here").into());
        }
        // The planner takes the query above for a costly one, and would spend long compiling it.
        self.begin("BEGIN; SET LOCAL jit = off").await?;
        let description = self.inspect(sql).await;
        let _ = self.end("ROLLBACK").await;
        description
    }

    async fn inspect(&mut self, sql: &str) -> Result<Description, Fault> {
        let statement = self.prepare(sql).await?;
        let touched = self.run(TOUCHED, &[Value::Text(sql.into())]).await?.rows;
        let mut description = Description {
            columns: Vec::new(),
            parameters: statement.params().len(),
            access: Access::Read,
            tables: Vec::new(),
        };
        for column in statement.columns() {
            let value_type = value_type(column).map_err(Error::invalid)?;
            description.columns.push(Column { name: column.name().into(), value_type, scale: None });
        }
        for row in touched.iter() {
            if let [Value::Text(table), Value::Boolean(writes)] = row {
                description.tables.push(table.clone());
                if *writes {
                    description.access = Access::Write;
                }
            }
        }
        Ok(description)
    }
}
