//! Reading the audit trail.

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat};
use serde::Deserialize;
use toolrack_core::{Error, Result};

use crate::approver::Approver;
use crate::records::Pager;
use crate::records::audit::{self, RowFilter};
use crate::{AuditRow, Failure, Listing, Request};

const OUTCOMES: [&str; 6] = ["ok", "failed", "unknown", "held", "approved", "rejected"];

/// The audit trail, as one request may see it.
pub struct Audit<'a> {
    request: &'a Request,
}

/// Which rows to list. Each field that is set must match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditFilter {
    /// One app.
    pub app: Option<String>,
    /// The row of this number, which is then not abridged.
    pub id: Option<i64>,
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

impl<'a> Audit<'a> {
    /// The trail of the apps that the request's caller may approve for.
    pub fn of(request: &'a Request) -> Self {
        Self { request }
    }

    /// One page of it, newest first.
    pub async fn list(self, filter: AuditFilter) -> Result<Listing<AuditRow>, Failure> {
        self.request.on_behalf().scope(self.page(filter)).await.map_err(|failure| self.request.conceal(failure))
    }

    async fn page(&self, filter: AuditFilter) -> Result<Listing<AuditRow>, Failure> {
        let apps = Approver(self.request).records(filter.app.as_deref()).await?;
        let since = &filter.since.as_deref().map(timestamp).transpose()?.unwrap_or_default();
        let [tool, caller, outcome] = &[filter.tool, filter.caller, filter.outcome].map(Option::unwrap_or_default);
        if !outcome.is_empty() && !OUTCOMES.contains(&outcome.as_str()) {
            return Err(Error::invalid(format!("`outcome` must be one of {}.", OUTCOMES.join(", "))).into());
        }
        let mut pager = Pager::new(filter.limit, filter.cursor.as_deref())?;
        for records in &apps {
            if !records.has_tables {
                continue;
            }
            let (source, database) = (records.source(), &records.database);
            let ids = filter.id.unwrap_or(i64::MIN)..=filter.id.unwrap_or(i64::MAX).min(pager.up_to(&source));
            let selection =
                RowFilter { app: &records.name, visibility: &records.visibility, ids, tool, caller, outcome, since };
            let rows = audit::list(&database.reader(), selection, pager.to_fetch()).await?;
            pager.add(&source, rows.into_iter().map(|row| (row.id, row.at.clone(), (database, row))));
        }
        while let Some((database, row)) = pager.next_row() {
            let Some(row) = row.load(&database.reader()).await? else { continue };
            let bytes = row.bytes;
            pager.push(if filter.id.is_some() { row } else { row.abridge() }, bytes)?;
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
