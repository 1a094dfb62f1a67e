//! The items of a plugin's own inbox, such as refund requests.

use toolrack_core::db::{Db, Tx};
use toolrack_core::inbox::{Decision, Filter, Item};
use toolrack_core::server::CallParts;
use toolrack_core::{Call, Result};

use super::Approval;
use crate::approver::Approver;
use crate::catalogue::InboxEntry;
use crate::guard::guarded;
use crate::records::participants::{self, Participants};
use crate::store::Store;
use crate::{App, Request, records};

/// One inbox of one app, as a request sees it.
#[derive(Clone, Copy)]
pub(super) struct PluginInbox<'a> {
    pub(super) request: &'a Request,
    pub(super) store: &'a Store,
    pub(super) app: &'a App,
    pub(super) entry: &'a InboxEntry,
}

impl PluginInbox<'_> {
    /// The items that match, abridged.
    pub(super) async fn list(self, mut filter: Filter) -> Result<Vec<(i64, Approval)>> {
        let (db, mut found) = (self.store.database.reader(), Vec::new());
        // Some may be left out, so one round need not fill the page.
        loop {
            let items = self.ask(&db, filter).await?;
            let is_full = items.len() >= filter.limit as usize;
            let next =
                items.last().map(|item| item.id.saturating_sub(1)).filter(|next| is_full && *next < filter.up_to);
            for item in items {
                if let Some(participants) = self.participants(&db, item.id).await? {
                    found.push((item.id, self.approval(item, participants).abridge()));
                }
            }
            match next {
                Some(next) if found.len() < filter.limit as usize => filter.up_to = next,
                _ => return Ok(found),
            }
        }
    }

    pub(super) async fn find(self, db: &Db, id: i64) -> Result<Option<(Item, Participants)>> {
        let Some(participants) = self.participants(db, id).await? else { return Ok(None) };
        let items = self.ask(db, Filter { status: None, up_to: id, limit: 1 }).await?;
        Ok(items.into_iter().find(|item| item.id == id).map(|item| (item, participants)))
    }

    /// `None` if the item was requested under another confinement, whether or not the plugin filters by it.
    pub(super) async fn participants(self, db: &Db, id: i64) -> Result<Option<Participants>> {
        if !records::exist(&self.store.database).await? {
            return Ok(Some(Participants::default()));
        }
        let participants = participants::find(db, &self.entry.spec.name, id).await?;
        Ok((!Approver(self.request).is_confined_apart(self.app, &participants.confinement)).then_some(participants))
    }

    pub(super) async fn decide(self, tx: &Tx, decision: Decision) -> Result<()> {
        let call = self.call(tx, Some(tx))?;
        guarded(self.request.instance.timeout(), async { self.entry.handler.decide(call, decision).await }).await
    }

    pub(super) fn approval(self, item: Item, participants: Participants) -> Approval {
        Approval::of_item(&self.store.name, self.app, self.entry, item, participants)
    }

    async fn ask(self, db: &Db, filter: Filter) -> Result<Vec<Item>> {
        let call = self.call(db, None)?;
        guarded(self.request.instance.timeout(), async { self.entry.handler.list(call, filter).await }).await
    }

    fn call(self, db: &Db, tx: Option<&Tx>) -> Result<Call> {
        let (id, context) = (self.request.id, Approver(self.request).context(self.app, &self.entry.context)?);
        Ok(CallParts { id, context, db: Some(db.clone()), tx: tx.cloned(), ..CallParts::default() }.into())
    }
}
