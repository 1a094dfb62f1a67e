//! The audit trail: a row for each mutation and each decision.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use toolrack_core::db::{Db, Tx};
use toolrack_core::{CallId, Result};

use super::listing::{INLINE_BYTES, sized_columns};
use super::{abridge, abridged_text, now};
use crate::confinement::{Confinement, Table, Visibility};
use crate::{CallerId, Surface};

/// Who did something, and in which request.
pub(crate) struct Actor<'a> {
    pub(crate) request_id: CallId,
    pub(crate) caller: &'a CallerId,
    pub(crate) surface: Surface,
}

/// A row to write.
pub(crate) struct Entry<'a> {
    pub(crate) actor: Actor<'a>,
    pub(crate) app: &'a str,
    pub(crate) tool: &'a str,
    /// JSON, with secrets masked.
    pub(crate) arguments: String,
    pub(crate) confinement: &'a Confinement,
    pub(crate) outcome: &'a str,
    pub(crate) detail: Option<&'a str>,
}

impl Entry<'_> {
    /// Returns the row's id.
    pub(crate) async fn write(self, tx: &Tx) -> Result<i64> {
        let Self { actor, app, tool, arguments, confinement, outcome, detail } = self;
        let sql = "INSERT INTO toolrack_audit (at, request_id, caller, surface, app, tool, arguments, confinement, outcome, detail)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id";
        let (request_id, surface) = (actor.request_id.to_string(), actor.surface.as_str());
        let (confinement, detail) = (confinement.to_stored(), detail.map(abridged_text));
        tx.one(sql, (now(), request_id, actor.caller, surface, app, tool, arguments, confinement, outcome, detail))
            .await
    }
}

/// Fills in the outcome of a row that was written before its call ran, and replaces its arguments if some are given.
pub(crate) async fn amend(
    tx: &Tx,
    id: i64,
    outcome: &str,
    detail: Option<&str>,
    arguments: Option<String>,
) -> Result<()> {
    let sql = "UPDATE toolrack_audit SET outcome = $2, detail = $3, arguments = COALESCE($4, arguments) WHERE id = $1";
    tx.execute(sql, (id, outcome, detail.map(abridged_text), arguments)).await.map(drop)
}

/// Removes the row of a call that stopped, before it acted, to ask a question.
pub(crate) async fn withdraw(tx: &Tx, id: i64) -> Result<()> {
    tx.execute("DELETE FROM toolrack_audit WHERE id = $1", id).await.map(drop)
}

/// One row of the trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditRow {
    /// Its number in its database.
    pub id: i64,
    /// When, in UTC.
    pub at: String,
    /// The request, as the log names it.
    pub request_id: String,
    /// Who called or decided.
    pub caller: String,
    /// `mcp`, `compose`, `rest`, `console` or `cli`.
    pub surface: String,
    /// The app.
    pub app: String,
    /// The tool.
    pub tool: String,
    /// The arguments, with secrets masked.
    #[serde(deserialize_with = "json_text")]
    pub arguments: Value,
    /// `ok`, `failed`, `unknown` or `held` for a call; `approved` or `rejected` for a decision.
    pub outcome: String,
    /// The error, or the approval id and any reason.
    pub detail: Option<String>,
    /// Whether this listing has shortened the row. Filter by its `id` for all that is stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
    /// The stored size of its arguments and detail.
    #[serde(skip_serializing)]
    pub(crate) bytes: usize,
}

impl AuditRow {
    pub(crate) fn abridge(mut self) -> Self {
        let detail = self.detail.as_deref().map(abridged_text);
        self.abridged = abridge(&mut self.arguments) || detail != self.detail;
        Self { detail, ..self }
    }

    /// Fetches what [`list`] left out of a large row. `None` if the row has been deleted since.
    pub(crate) async fn load(self, db: &Db) -> Result<Option<Self>> {
        if self.bytes <= INLINE_BYTES {
            return Ok(Some(self));
        }
        db.optional(&format!("{} WHERE id = $1", select(false)), self.id).await
    }
}

/// Which rows of one app to read. An empty text matches all.
pub(crate) struct RowFilter<'a> {
    pub(crate) app: &'a str,
    pub(crate) visibility: &'a Visibility,
    pub(crate) ids: std::ops::RangeInclusive<i64>,
    pub(crate) tool: &'a str,
    pub(crate) caller: &'a str,
    pub(crate) outcome: &'a str,
    pub(crate) since: &'a str,
}

pub(crate) async fn list(db: &Db, selection: RowFilter<'_>, limit: u32) -> Result<Vec<AuditRow>> {
    let RowFilter { app, visibility, ids, tool, caller, outcome, since } = selection;
    let mut parameters = vec![json!(app), json!(ids.start()), json!(ids.end()), json!(limit)];
    parameters.extend([tool, caller, outcome, since].map(Value::from));
    let (select, visible) = (select(true), visibility.condition(db.engine(), Table::Audit, &mut parameters));
    let sql = format!(
        "{select} WHERE app = $1 AND id BETWEEN $2 AND $3 AND $5 IN ('', tool) AND $6 IN ('', caller)
                    AND $7 IN ('', outcome) AND at >= $8 AND {visible}
         ORDER BY id DESC LIMIT $4"
    );
    db.all(&sql, parameters).await
}

fn select(inline: bool) -> String {
    let contents = sized_columns(&["arguments", "detail"], inline);
    format!("SELECT id, at, request_id, caller, surface, app, tool, outcome, {contents} FROM toolrack_audit")
}

/// Reads a column that holds JSON.
pub(super) fn json_text<'de, D: Deserializer<'de>>(column: D) -> Result<Value, D::Error> {
    let text = Option::<String>::deserialize(column)?;
    text.map_or(Ok(Value::Null), |text| serde_json::from_str(&text).map_err(serde::de::Error::custom))
}
