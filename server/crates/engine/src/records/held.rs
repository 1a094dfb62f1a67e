//! Calls that wait for a person because of `approval = true`.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolrack_core::db::{Db, Tx};
use toolrack_core::inbox::{Filter, Status};
use toolrack_core::{Error, Object, Result};

use super::audit::{json_text, storable};
use super::{canonical, from_now, now};
use crate::CallerId;
use crate::caller::StoredCaller;

const PENDING_FOR: TimeDelta = TimeDelta::days(7);
/// How long the outcome can be looked up. The audit trail keeps it for good.
const KEPT_FOR: TimeDelta = TimeDelta::days(30);
const PENDING_FOR_EACH_CALLER: i64 = 100;

const COLUMNS: &str = "id, app, tool, caller, arguments, context, confinement, sealed, status, created_at, expires_at, \
                       decided_at, decided_by, result, note";

#[derive(Deserialize)]
pub(crate) struct Held {
    pub(crate) id: i64,
    pub(crate) app: String,
    pub(crate) tool: String,
    pub(crate) caller: String,
    #[serde(deserialize_with = "json_text")]
    pub(crate) arguments: Value,
    /// The requester's context values, as canonical JSON.
    pub(crate) context: String,
    pub(crate) confinement: String,
    sealed: Option<String>,
    status: Status,
    pub(crate) created_at: String,
    pub(crate) expires_at: String,
    pub(crate) decided_at: Option<String>,
    pub(crate) decided_by: Option<String>,
    #[serde(deserialize_with = "json_text")]
    pub(crate) result: Value,
    pub(crate) note: Option<String>,
}

/// What it takes to run the call later, as its requester.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredCall {
    pub(crate) caller: StoredCaller,
    pub(crate) service: String,
    pub(crate) arguments: Object,
}

impl Held {
    /// A hold lapses at its time, whether or not upkeep has got to it.
    pub(crate) fn status(&self) -> Status {
        if self.status == Status::Pending && self.expires_at < now() { Status::Expired } else { self.status }
    }

    pub(crate) fn stored_call(&self) -> Result<StoredCall> {
        Ok(serde_json::from_str(self.sealed.as_deref().unwrap_or_default())?)
    }
}

/// A call to hold.
pub(crate) struct NewHold<'a> {
    pub(crate) app: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) caller: &'a CallerId,
    /// JSON, with secrets masked.
    pub(crate) arguments: String,
    pub(crate) context: &'a Object,
    pub(crate) confinement: String,
    /// A hash of all that makes two holds equal.
    pub(crate) fingerprint: String,
    pub(crate) call: StoredCall,
}

/// Holds a call, or finds an equal one that is still pending. Returns its number.
pub(crate) async fn add(tx: &Tx, hold: NewHold<'_>) -> Result<i64> {
    let NewHold { app, tool, caller, arguments, context, confinement, fingerprint, call } = hold;
    tx.lock(&format!("toolrack:holds:{caller}")).await?;
    let sql = "SELECT COUNT(*), MAX(CASE WHEN fingerprint = $2 THEN id END) FROM toolrack_held
               WHERE caller = $1 AND status = 'pending_approval' AND expires_at > $3";
    match tx.one::<(i64, Option<i64>)>(sql, (caller, &fingerprint, now())).await? {
        (_, Some(equal)) => return Ok(equal),
        (PENDING_FOR_EACH_CALLER.., None) => {
            return Err(Error::unavailable(format!(
                "You have {PENDING_FOR_EACH_CALLER} calls waiting for approval, which is the limit. Try again when some are decided."
            )));
        }
        _ => {}
    }
    let sql = "INSERT INTO toolrack_held (app, tool, caller, arguments, context, confinement, fingerprint, sealed,
                                          created_at, expires_at, status)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'pending_approval') RETURNING id";
    let (context, call) = (canonical(context.clone().into()), serde_json::to_string(&call)?);
    let expires_at = from_now(PENDING_FOR);
    tx.one(sql, (app, tool, caller, arguments, context, confinement, fingerprint, call, now(), expires_at)).await
}

pub(crate) async fn find(db: &Db, id: i64) -> Result<Option<Held>> {
    db.optional(&format!("SELECT {COLUMNS} FROM toolrack_held WHERE id = $1"), id).await
}

pub(crate) async fn list(db: &Db, app: &str, confinement: &str, filter: Filter) -> Result<Vec<Held>> {
    // Spelt out for each case, so that the index on the status is used.
    let status = if filter.status.is_some() { "status = $5" } else { "CAST($5 AS TEXT) IS NULL" };
    let unexpired_at = if filter.status == Some(Status::Pending) { now() } else { String::new() };
    let sql = format!(
        "SELECT {COLUMNS} FROM toolrack_held
         WHERE app = $1 AND id <= $2 AND $3 IN ('', confinement) AND {status} AND expires_at > $6
         ORDER BY id DESC LIMIT $4"
    );
    db.all(&sql, (app, filter.up_to, confinement, filter.limit, filter.status, unexpired_at)).await
}

/// Ends a hold, and erases its unmasked arguments, with the hash from which they could be guessed.
pub(crate) async fn close(
    tx: &Tx,
    id: i64,
    status: Status,
    by: &str,
    result: Option<&str>,
    note: Option<&str>,
) -> Result<()> {
    let sql = "UPDATE toolrack_held SET status = $2, decided_by = $3, result = $4, note = $5, sealed = NULL, fingerprint = '',
                      decided_at = COALESCE(decided_at, $6), expires_at = $7
               WHERE id = $1";
    tx.execute(sql, (id, status, by, result, note.map(storable), now(), from_now(KEPT_FOR))).await.map(drop)
}

pub(super) async fn any_expired(db: &Db) -> Result<bool> {
    db.one("SELECT EXISTS (SELECT 1 FROM toolrack_held WHERE expires_at < $1)", now()).await
}

pub(super) async fn expire(tx: &Tx, batch: u64) -> Result<()> {
    let due = "expires_at < $1 AND id IN (SELECT id FROM toolrack_held WHERE expires_at < $1 LIMIT $2)";
    let lapse = "UPDATE toolrack_held SET status = 'expired', sealed = NULL, fingerprint = '', expires_at = $3 WHERE status = 'pending_approval'";
    tx.execute(&format!("{lapse} AND {due}"), (now(), batch, from_now(KEPT_FOR))).await?;
    tx.execute(&format!("DELETE FROM toolrack_held WHERE status <> 'pending_approval' AND {due}"), (now(), batch))
        .await
        .map(drop)
}
