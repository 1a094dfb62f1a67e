//! Who asked for the items of a plugin's inbox, and why one was rejected.
//!
//! The column `reason` holds a rejecter's reason, or a requester's confinement.

use toolrack_core::Result;
use toolrack_core::db::{Db, Tx};

use super::now;
use crate::CallerId;
use crate::confinement::Confinement;

#[derive(Default)]
pub(crate) struct Participants {
    /// The first is who made the item; the others repeated the request. None if another program wrote it.
    pub(crate) requesters: Vec<String>,
    /// That of whoever made the item.
    pub(crate) confinement: Confinement,
    pub(crate) reason: Option<String>,
}

pub(crate) async fn find(db: &Db, inbox: &str, item: i64) -> Result<Participants> {
    let sql = "SELECT role, caller, reason FROM toolrack_involved WHERE inbox = $1 AND item = $2 ORDER BY at, caller";
    let mut participants = Participants::default();
    for (role, caller, text) in db.all::<(String, String, Option<String>)>(sql, (inbox, item)).await? {
        if role != "requester" {
            participants.reason = text;
            continue;
        }
        if participants.requesters.is_empty() {
            participants.confinement = Confinement::from_stored(&text.unwrap_or_default());
        }
        participants.requesters.push(caller);
    }
    Ok(participants)
}

pub(crate) async fn add_requester(
    tx: &Tx,
    inbox: &str,
    item: i64,
    caller: &CallerId,
    under: &Confinement,
) -> Result<()> {
    add(tx, inbox, item, "requester", caller, &under.to_stored()).await
}

pub(crate) async fn add_rejecter(tx: &Tx, inbox: &str, item: i64, caller: &CallerId, reason: &str) -> Result<()> {
    add(tx, inbox, item, "rejecter", caller, reason).await
}

async fn add(tx: &Tx, inbox: &str, item: i64, role: &str, caller: &CallerId, text: &str) -> Result<()> {
    let sql = "INSERT INTO toolrack_involved (inbox, item, role, caller, at, reason) VALUES ($1, $2, $3, $4, $5, $6)
               ON CONFLICT DO NOTHING";
    tx.execute(sql, (inbox, item, role, caller, now(), text)).await.map(drop)
}
