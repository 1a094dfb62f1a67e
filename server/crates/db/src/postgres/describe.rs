//! What a statement would do, read from the locks that PostgreSQL takes while preparing it.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use toolrack_core::Error;
use toolrack_core::db::{Access, Column, Description, Value};

use super::connection::Connection;
use super::errors::DriverResult;
use super::prepare::Kind;
use super::statement::Statement;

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

static FIND_TOUCHED: LazyLock<Statement> = LazyLock::new(|| Statement::internal(TOUCHED));

impl Connection {
    pub(super) async fn describe(&mut self, sql: &str) -> DriverResult<Description> {
        if Kind::of(sql).map_err(Error::invalid)? != Kind::Data {
            return Err(Error::invalid("only a statement that reads or changes rows is allowed here").into());
        }
        // So a reload notices what fails no call, such as a `real` column that has become `numeric`.
        if let Some(cached) = self.server.cache.statements.get(sql) {
            cached.may_be_outdated.store(true, Ordering::Relaxed);
        }
        let statement = self.prepare(sql).await?;
        let touched = self.after_parsing(&statement, &FIND_TOUCHED, &[Value::Text(sql.into())]).await?;
        let (touched, _) = touched.as_chunks::<2>();
        let columns = statement.columns.fields.iter().zip(&statement.columns.decoders);
        Ok(Description {
            columns: columns
                .map(|(field, decoder)| Column {
                    name: field.name.clone(),
                    scale: field.scale(),
                    value_type: decoder.value_type(),
                })
                .collect(),
            parameters: statement.parameters.len(),
            access: if touched.iter().any(|[_, writes]| writes == "t") { Access::Write } else { Access::Read },
            tables: touched.iter().map(|[table, _]| table.clone()).collect(),
        })
    }
}
