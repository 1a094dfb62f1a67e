//! The inbox: calls held by `approval = true`, and the items of plugins' own inboxes, as one list.

mod approval;
mod decide;

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use toolrack_core::db::{Db, Tx};
use toolrack_core::inbox::{Filter, Item, Status};
use toolrack_core::server::CallParts;
use toolrack_core::{Call, Error, Result};

pub use approval::Approval;

use crate::approver::Approver;
use crate::catalogue::InboxEntry;
use crate::guard::guarded;
use crate::records::held::Held;
use crate::records::participants::Participants;
use crate::records::{self, ApprovalId, HELD_CALLS, Pager, held, participants};
use crate::store::Store;
use crate::{App, Failure, Listing, Request};

/// Which approvals to list.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalFilter {
    /// `pending` (the default), `approved`, `rejected`, `expired`, `failed` or `all`.
    pub status: Option<String>,
    /// One app.
    pub app: Option<String>,
    /// The most items to return.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

/// The inbox, as one request may see and decide it.
#[derive(Clone, Copy)]
pub struct Approvals<'a> {
    request: &'a Request,
}

impl<'a> Approvals<'a> {
    /// The inbox of the request's caller.
    pub fn of(request: &'a Request) -> Self {
        Self { request }
    }

    /// The items of the apps that the caller may approve for, newest first.
    pub async fn list(self, filter: ApprovalFilter) -> Result<Listing<Approval>, Failure> {
        self.page(filter).await.map_err(|failure| self.request.conceal(failure))
    }

    /// One item, for whoever requested it or may decide it. To anyone else it does not exist.
    pub async fn get(self, id: &str) -> Result<Approval, Failure> {
        self.request.count_calls(1)?;
        self.find(id).await.map_err(|error| self.request.conceal(error))
    }

    fn approver(self) -> Approver<'a> {
        Approver(self.request)
    }

    async fn page(self, filter: ApprovalFilter) -> Result<Listing<Approval>, Failure> {
        let apps = self.approver().apps(filter.app.as_deref())?;
        let status = parse_status(filter.status.as_deref())?;
        let mut pager = Pager::new(filter.limit, filter.cursor.as_deref())?;
        // Two apps may have one plugin on one database; its items are listed once.
        let mut listed = HashSet::new();
        for app in apps {
            let Some(store) = &app.state.store else { continue };
            let db = store.database.reader();
            let page =
                |pager: &Pager<_>, source: &str| Filter { status, up_to: pager.up_to(source), limit: pager.to_fetch() };
            if records::exist(&store.database).await? {
                let source = format!("{}.{HELD_CALLS}", app.name);
                let calls =
                    held::list(&db, &app.name, &self.approver().confinement(app)?, page(&pager, &source)).await?;
                pager.add(
                    &source,
                    calls.into_iter().map(|call| (call.id, call.created_at.clone(), Approval::of_call(store, call))),
                );
            }
            for inbox in app.inboxes.iter().filter(|inbox| listed.insert((&store.name, &inbox.spec.name))) {
                let source = format!("{}.{}", app.name, inbox.spec.name);
                let mut approvals = Vec::new();
                for item in self.list_items(app, inbox, &db, page(&pager, &source)).await? {
                    let participants = participants_of(store, inbox, item.id).await?;
                    approvals.push((
                        item.id,
                        item.created_at.clone(),
                        Approval::of_item(store, app, inbox, item, participants),
                    ));
                }
                pager.add(&source, approvals);
            }
        }
        Ok(pager.finish())
    }

    async fn find(self, id: &str) -> Result<Approval> {
        let (store, parsed) = self.locate(id)?;
        let db = store.database.reader();
        if parsed.source == HELD_CALLS {
            let call =
                if records::exist(&store.database).await? { held::find(&db, parsed.number).await? } else { None };
            let call = call.filter(|call| self.requested(call) || self.may_decide(store, call).is_some());
            return call.map(|call| Approval::of_call(store, call)).ok_or_else(|| unknown(id));
        }
        for (app, inbox) in self.inboxes(store, parsed.source) {
            let participants = participants_of(store, inbox, parsed.number).await?;
            let is_requester = participants.requesters.contains(&self.request.caller.id.to_string())
                && self.request.caller.has(&app.read_scope());
            if (is_requester || self.approver().approves_for(app))
                && let Some(item) = self.find_item(app, inbox, &db, parsed.number).await?
            {
                return Ok(Approval::of_item(store, app, inbox, item, participants));
            }
        }
        Err(unknown(id))
    }

    /// One key may serve many people behind a proxy, so the context must be the same too.
    fn requested(self, call: &Held) -> bool {
        let app = self.request.apps().find(|app| *app.name == call.app && self.request.caller.has(&app.read_scope()));
        let tools = app.into_iter().flat_map(|app| &app.tools).filter(|tool| *tool.callable.name == call.tool);
        let mut contexts = tools.filter_map(|tool| {
            tool.callable.state.context.resolve(&tool.callable.context, self.request.credentials()).ok()
        });
        let is_hidden = app.is_some_and(|app| app.tools.iter().all(|tool| *tool.callable.name != call.tool));
        call.caller == self.request.caller.id.to_string()
            && (contexts.any(|context| records::canonical(context.into()) == call.context)
                || is_hidden && call.context == "{}")
    }

    /// The call's app, if the caller may approve for it and is not confined to something else.
    /// An app that has moved to another database has left its held calls behind.
    fn may_decide(self, store: &Store, call: &Held) -> Option<&'a Arc<App>> {
        let app = self.apps_on(store).find(|app| *app.name == call.app && self.approver().approves_for(app))?;
        let confinement = self.approver().confinement(app).ok()?;
        (confinement.is_empty() || confinement == call.confinement).then_some(app)
    }

    fn apps_on(self, store: &Store) -> impl Iterator<Item = &'a Arc<App>> + use<'a> {
        let name = store.name.clone();
        self.request.apps().filter(move |app| app.state.store.as_ref().is_some_and(|own| own.name == name))
    }

    fn locate(self, id: &str) -> Result<(&'a Store, ApprovalId<'_>)> {
        let parsed = ApprovalId::parse(id).ok_or_else(|| unknown(id))?;
        Ok((self.request.instance.stores.get(parsed.database).ok_or_else(|| unknown(id))?, parsed))
    }

    /// Each app that has this inbox on this database.
    fn inboxes(self, store: &Store, name: &str) -> Vec<(&'a Arc<App>, &'a InboxEntry)> {
        self.apps_on(store)
            .flat_map(|app| app.inboxes.iter().filter(|inbox| inbox.spec.name == name).map(move |inbox| (app, inbox)))
            .collect()
    }

    async fn list_items(self, app: &App, inbox: &InboxEntry, db: &Db, filter: Filter) -> Result<Vec<Item>> {
        let call = self.inbox_call(app, inbox, db, None)?;
        guarded(self.request.instance.timeout(), async { inbox.handler.list(call, filter).await }).await
    }

    async fn find_item(self, app: &App, inbox: &InboxEntry, db: &Db, id: i64) -> Result<Option<Item>> {
        let items = self.list_items(app, inbox, db, Filter { status: None, up_to: id, limit: 1 }).await?;
        Ok(items.into_iter().find(|item| item.id == id))
    }

    fn inbox_call(self, app: &App, inbox: &InboxEntry, db: &Db, tx: Option<&Tx>) -> Result<Call> {
        let context = self.approver().context(app, &inbox.context)?;
        Ok(CallParts { id: self.request.id, context, db: Some(db.clone()), tx: tx.cloned(), ..CallParts::default() }
            .into())
    }
}

async fn participants_of(store: &Store, inbox: &InboxEntry, item: i64) -> Result<Participants> {
    if !records::exist(&store.database).await? {
        return Ok(Participants::default());
    }
    participants::find(&store.database.reader(), &inbox.spec.name, item).await
}

fn parse_status(status: Option<&str>) -> Result<Option<Status>> {
    match status.unwrap_or("pending") {
        "all" => Ok(None),
        word => serde_json::from_value(word.into())
            .map_err(|_| Error::invalid("`status` must be pending, approved, rejected, expired, failed or all.")),
    }
}

fn unknown(id: &str) -> Error {
    Error::not_found(format!(
        "There is no approval `{id:.100}` that you may see. Use the id as it was given, such as ledger-call-7."
    ))
}
