//! The audit trail: a row for each mutation and each decision.

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use toolrack_core::db::Tx;
use toolrack_core::{Error, Result};

use super::{Listing, Pager, now};
use crate::{Failure, Request};

/// A row to write.
pub(crate) struct Entry<'a> {
    pub(crate) request: &'a Request,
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
        let Self { request, app, tool, arguments, confinement, outcome, detail } = self;
        let sql = "INSERT INTO toolrack_audit (at, request_id, caller, surface, app, tool, arguments, confinement, outcome, detail)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id";
        let (request_id, surface) = (request.id.to_string(), request.surface.as_str());
        let detail = detail.map(storable);
        tx.one(
            sql,
            (now(), request_id, &request.caller.id, surface, app, tool, arguments, confinement, outcome, detail),
        )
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

/// Which rows to list. Each field that is set must match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditFilter {
    /// One app.
    pub app: Option<String>,
    /// One tool.
    pub tool: Option<String>,
    /// One caller.
    pub caller: Option<String>,
    /// One outcome.
    pub outcome: Option<String>,
    /// Rows at or after a date or an RFC 3339 time.
    pub since: Option<String>,
    /// The most rows to return.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

impl Request {
    /// The trail of the apps that the caller may approve for, newest first.
    pub async fn audit(&self, filter: AuditFilter) -> Result<Listing<AuditRow>, Failure> {
        self.audit_rows(filter).await.map_err(|failure| self.conceal(failure))
    }

    async fn audit_rows(&self, filter: AuditFilter) -> Result<Listing<AuditRow>, Failure> {
        const OUTCOMES: [&str; 6] = ["ok", "failed", "unknown", "held", "approved", "rejected"];
        const SQL: &str =
            "SELECT id, at, request_id, caller, surface, app, tool, arguments, outcome, detail FROM toolrack_audit
                           WHERE app = $1 AND id <= $2 AND $3 IN ('', confinement) AND $4 IN ('', tool)
                             AND $5 IN ('', caller) AND $6 IN ('', outcome) AND at >= $7
                           ORDER BY id DESC LIMIT $8";
        let apps = self.apps_to_approve(filter.app.as_deref())?;
        let since = filter.since.as_deref().map(timestamp).transpose()?.unwrap_or_default();
        let [tool, caller, outcome] = [filter.tool, filter.caller, filter.outcome].map(Option::unwrap_or_default);
        if !outcome.is_empty() && !OUTCOMES.contains(&outcome.as_str()) {
            return Err(Error::invalid(format!("`outcome` must be one of {}.", OUTCOMES.join(", "))).into());
        }
        let mut pager = Pager::new(filter.limit, filter.cursor.as_deref())?;
        for app in apps {
            let Some(store) = &app.state.store else { continue };
            if super::exist(&store.database).await? {
                let confinement = self.approver_confinement(app)?;
                let parameters = (
                    &app.name,
                    pager.up_to(&app.name),
                    confinement,
                    &tool,
                    &caller,
                    &outcome,
                    &since,
                    pager.to_fetch(),
                );
                let rows: Vec<AuditRow> = store.database.reader().all(SQL, parameters).await?;
                pager.add(&app.name, rows.into_iter().map(|row| (row.id, row.at.clone(), row)));
            }
        }
        Ok(pager.finish())
    }
}

fn timestamp(text: &str) -> Result<String> {
    let time = DateTime::parse_from_rfc3339(text).map(|time| time.to_utc());
    let time = time.or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN).and_utc()));
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true)).map_err(|_| {
        Error::invalid("`since` must be a date such as 2026-10-12, or a time such as 2026-10-12T09:00:00Z.")
    })
}

/// Reads a column that holds JSON.
pub(super) fn json_text<'de, D: Deserializer<'de>>(column: D) -> Result<Value, D::Error> {
    let text = Option::<String>::deserialize(column)?;
    text.map_or(Ok(Value::Null), |text| serde_json::from_str(&text).map_err(serde::de::Error::custom))
}
