//! Who asked for the items of a plugin's inbox, and why one was rejected.

use toolrack_core::Result;
use toolrack_core::db::{Db, Tx};

use super::now;

#[derive(Default)]
pub(crate) struct Participants {
    /// The first is who made the item; the others repeated the request. None if another program wrote it.
    pub(crate) requesters: Vec<String>,
    pub(crate) reason: Option<String>,
}

pub(crate) async fn find(db: &Db, inbox: &str, item: i64) -> Result<Participants> {
    let sql = "SELECT role, caller, reason FROM toolrack_involved WHERE inbox = $1 AND item = $2 ORDER BY at, caller";
    let mut participants = Participants::default();
    for (role, caller, reason) in db.all::<(String, String, Option<String>)>(sql, (inbox, item)).await? {
        match role.as_str() {
            "requester" => participants.requesters.push(caller),
            _ => participants.reason = reason,
        }
    }
    Ok(participants)
}

pub(crate) async fn add_requester(tx: &Tx, inbox: &str, item: i64, caller: &str) -> Result<()> {
    add(tx, inbox, item, "requester", caller, None).await
}

pub(crate) async fn add_rejecter(tx: &Tx, inbox: &str, item: i64, caller: &str, reason: &str) -> Result<()> {
    add(tx, inbox, item, "rejecter", caller, Some(reason)).await
}

async fn add(tx: &Tx, inbox: &str, item: i64, role: &str, caller: &str, reason: Option<&str>) -> Result<()> {
    let sql = "INSERT INTO toolrack_involved (inbox, item, role, caller, at, reason) VALUES ($1, $2, $3, $4, $5, $6)
               ON CONFLICT DO NOTHING";
    tx.execute(sql, (inbox, item, role, caller, now(), reason)).await.map(drop)
}
