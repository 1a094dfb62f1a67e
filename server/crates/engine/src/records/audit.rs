//! The audit trail: a row for each mutation and each decision.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use toolrack_core::db::{Db, Tx};
use toolrack_core::{CallId, Result};

use super::now;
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
    pub(crate) confinement: String,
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
        let detail = detail.map(storable);
        tx.one(sql, (now(), request_id, actor.caller, surface, app, tool, arguments, confinement, outcome, detail))
            .await
    }
}

/// Fills in the outcome of a row that was written before its call ran.
pub(crate) async fn amend(tx: &Tx, id: i64, outcome: &str, detail: Option<&str>) -> Result<()> {
    let sql = "UPDATE toolrack_audit SET outcome = $2, detail = $3 WHERE id = $1";
    tx.execute(sql, (id, outcome, detail.map(storable))).await.map(drop)
}

/// Removes the row of a call that stopped, before it acted, to ask a question.
pub(crate) async fn withdraw(tx: &Tx, id: i64) -> Result<()> {
    tx.execute("DELETE FROM toolrack_audit WHERE id = $1", id).await.map(drop)
}

/// An error may quote its caller, who must not keep a call off the record by sending a NUL.
pub(super) fn storable(text: &str) -> String {
    text.replace('\0', "\u{FFFD}")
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
}

/// Which rows of one app to read. An empty text matches all.
pub(crate) struct Selection<'a> {
    pub(crate) app: &'a str,
    pub(crate) confinement: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) caller: &'a str,
    pub(crate) outcome: &'a str,
    pub(crate) since: &'a str,
}

pub(crate) async fn list(db: &Db, selection: Selection<'_>, up_to: i64, limit: u32) -> Result<Vec<AuditRow>> {
    let Selection { app, confinement, tool, caller, outcome, since } = selection;
    let sql = "SELECT id, at, request_id, caller, surface, app, tool, arguments, outcome, detail FROM toolrack_audit
               WHERE app = $1 AND id <= $2 AND $3 IN ('', confinement) AND $4 IN ('', tool)
                 AND $5 IN ('', caller) AND $6 IN ('', outcome) AND at >= $7
               ORDER BY id DESC LIMIT $8";
    db.all(sql, (app, up_to, confinement, tool, caller, outcome, since, limit)).await
}

/// Reads a column that holds JSON.
pub(super) fn json_text<'de, D: Deserializer<'de>>(column: D) -> Result<Value, D::Error> {
    let text = Option::<String>::deserialize(column)?;
    text.map_or(Ok(Value::Null), |text| serde_json::from_str(&text).map_err(serde::de::Error::custom))
}
