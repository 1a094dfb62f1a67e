//! Approving and rejecting. A decision holds its item's lock, so of many at once only one counts.

use std::sync::Arc;

use toolrack_core::db::Tx;
use toolrack_core::inbox::{Decision, Status, Verdict};
use toolrack_core::{Error, ErrorKind, Json, Kind, Result};
use toolrack_db::Transaction;

use super::{Approval, Approvals, unknown};
use crate::guard::guarded;
use crate::pipeline::admission::{Candidate, Origin, Stage, admit};
use crate::pipeline::mutation::Mutation;
use crate::pipeline::outside;
use crate::records::audit::Entry;
use crate::records::held::{self, Held};
use crate::records::{ApprovalId, HELD_CALLS, now, participants};
use crate::store::Store;
use crate::{App, Failure, Request, Surface};

const LONGEST_REASON: usize = 1000;

impl Approvals<'_> {
    /// Approves or rejects an item. An approved held call runs now; if it fails, so does this.
    pub async fn decide(self, id: &str, verdict: Verdict) -> Result<Approval, Failure> {
        let (request, id) = (self.request.clone(), id.to_string());
        let decision = async move {
            let outcome =
                Approvals::of(&request).decide_now(&id, &verdict).await.map_err(|failure| request.conceal(failure));
            let error = outcome.as_ref().err().map(ToString::to_string);
            let approved = verdict == Verdict::Approve;
            tracing::info!(request_id = %request.id, caller = %request.caller.id, approval = id, approved, error, "decision");
            outcome
        };
        self.request.detach(self.request.take_permit()?, decision).await
    }

    async fn decide_now(self, id: &str, verdict: &Verdict) -> Result<Approval, Failure> {
        if matches!(self.request.surface, Surface::Mcp | Surface::Compose) {
            return Err(
                Error::forbidden("A person decides, in the console, the HTTP inbox or on the command line.").into()
            );
        }
        self.approver().apps(None).map_err(|failure| {
            self.locate(id).map_or(failure, |(store, _)| self.approver().lacks_scope(self.apps_on(store)))
        })?;
        if let Verdict::Reject { reason } = verdict
            && (reason.trim().is_empty() || reason.chars().count() > LONGEST_REASON)
        {
            return Err(
                Error::invalid(format!("A rejection needs a `reason` of 1 to {LONGEST_REASON} characters.")).into()
            );
        }
        let (store, parsed) = self.locate(id)?;
        if !store.database.is_writable() {
            return Err(writes_are_off().into());
        }
        let transaction = store.database.begin().await?;
        transaction.tx().lock(&parsed.lock_key()).await?;
        let deciding = Deciding { request: self.request, approvals: self, store, id: parsed, verdict };
        Ok(if parsed.source == HELD_CALLS {
            deciding.held_call(transaction).await?
        } else {
            deciding.item(transaction).await?
        })
    }
}

/// One decision in the making.
struct Deciding<'a> {
    request: &'a Request,
    approvals: Approvals<'a>,
    store: &'a Store,
    id: ApprovalId<'a>,
    verdict: &'a Verdict,
}

impl Deciding<'_> {
    async fn item(&self, transaction: Transaction) -> Result<Approval> {
        let (request, tx, number) = (self.request, transaction.tx(), self.id.number);
        let allowed = self
            .approvals
            .inboxes(self.store, self.id.source)
            .into_iter()
            .filter(|(app, _)| request.caller.has(&app.approve_scope()));
        let (app, inbox) = allowed.min_by_key(|(app, _)| !app.writable).ok_or_else(|| self.unknown())?;
        let item = self.approvals.find_item(app, inbox, &tx, number).await?.ok_or_else(|| self.unknown())?;
        self.check(app, item.status, &participants::find(&tx, self.id.source, number).await?.requesters)?;

        let decision =
            Decision { id: number, verdict: self.verdict.clone(), by: request.caller.id.to_string(), at: now() };
        let call = self.approvals.inbox_call(app, inbox, &tx, Some(&tx))?;
        guarded(request.instance.timeout(), async { inbox.handler.decide(call, decision).await }).await?;
        if let Verdict::Reject { reason } = self.verdict {
            participants::add_rejecter(&tx, self.id.source, number, &request.caller.id.to_string(), reason).await?;
        }
        let arguments = serde_json::to_string(&item.arguments)?;
        self.audit(&tx, app, &inbox.spec.tool, arguments, self.approvals.approver().confinement(app)?).await?;

        // Read before the commit: once that succeeds, nothing may fail.
        let decided = self.approvals.find_item(app, inbox, &tx, number).await?.unwrap_or(item);
        let participants = participants::find(&tx, self.id.source, number).await?;
        transaction.commit().await?;
        Ok(Approval::of_item(self.store, app, inbox, decided, participants))
    }

    async fn held_call(&self, transaction: Transaction) -> Result<Approval> {
        let tx = transaction.tx();
        let (app, call) = self.pending_call(&tx).await?;
        if let Verdict::Reject { reason } = self.verdict {
            self.close(&tx, app, &call, Status::Rejected, None, Some(reason)).await?;
            return self.commit(transaction).await;
        }
        let mutation = self.revive(app, &call)?;
        if mutation.tool.spec.kind == Kind::OutsideMutation {
            return self.act_outside(transaction, app, &call, &mutation).await;
        }
        self.audit(&tx, app, &call.tool, call.arguments.to_string(), call.confinement.clone()).await?;
        let error = match mutation.execute(&tx, None).await {
            Ok(value) => {
                held::close(
                    &tx,
                    call.id,
                    Status::Approved,
                    &self.request.caller.id.to_string(),
                    Some(value.get()),
                    None,
                )
                .await?;
                return self.commit(transaction).await;
            }
            // Nothing was done and a later try may work, so it stays pending.
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            Err(error) => self.request.conceal(error).to_string(),
        };
        drop(transaction);
        let transaction = self.store.database.begin().await?;
        let tx = transaction.tx();
        tx.lock(&self.id.lock_key()).await?;
        self.pending_call(&tx).await?;
        self.close(&tx, app, &call, Status::Failed, None, Some(&error)).await?;
        mutation.audit_entry("failed", Some(&error)).write(&tx).await?;
        transaction.commit().await?;
        Err(self.approved_but_failed(&error))
    }

    /// The approval is on disk before the call starts, so that a crash cannot lead to a second run.
    async fn act_outside(
        &self,
        transaction: Transaction,
        app: &App,
        call: &Held,
        mutation: &Mutation,
    ) -> Result<Approval> {
        let tx = transaction.tx();
        let so_far = "It has started, and no outcome is on record yet.";
        self.close(&tx, app, call, Status::Approved, None, Some(so_far)).await?;
        let audit_row = outside::record_intent(mutation, &tx).await?;
        let approval = self.commit(transaction).await?;
        let outcome = outside::act(mutation, None).await;
        outside::settle(mutation, audit_row, &outcome, |tx| self.record_outcome(tx, &outcome)).await;
        match outcome {
            Ok(value) => Ok(Approval { result: serde_json::from_str(value.get()).ok(), error: None, ..approval }),
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => Err(error),
            Err(error) => Err(self.approved_but_failed(error.message())),
        }
    }

    async fn record_outcome(&self, tx: Tx, outcome: &Result<Json>) -> Result<()> {
        let (status, result, note) = match outcome {
            Ok(value) => (Status::Approved, Some(value.get()), None),
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => (Status::Approved, None, Some(error.message())),
            Err(error) => (Status::Failed, None, Some(error.message())),
        };
        held::close(&tx, self.id.number, status, &self.request.caller.id.to_string(), result, note).await
    }

    async fn pending_call(&self, tx: &Tx) -> Result<(&Arc<App>, Held)> {
        let call = held::find(tx, self.id.number).await?.ok_or_else(|| self.unknown())?;
        let app = self.approvals.may_decide(self.store, &call).ok_or_else(|| self.unknown())?;
        self.check(app, call.status(), std::slice::from_ref(&call.caller))?;
        Ok((app, call))
    }

    /// The held call as its requester would make it now, if they still may.
    fn revive(&self, app: &App, call: &Held) -> Result<Mutation> {
        let refuse = |why: &str| {
            Error::conflict(format!("{} cannot run: {why}. Reject it, or restore that and approve again.", self.id))
        };
        let stored = call.stored_call()?;
        let tool = app.tools.iter().find(|tool| tool.spec.service == stored.service && tool.spec.name == call.tool);
        let tool = tool
            .filter(|tool| tool.spec.kind.writes())
            .ok_or_else(|| refuse("the config no longer offers its tool"))?;
        let instance = &self.request.instance;
        let lacks_access = "its requester no longer has the credential, scopes or claims";
        let caller = stored.caller.read(instance.issuer());
        let caller = caller.and_then(|then| instance.recognize(&then).filter(|now| now.claims == then.claims));
        let caller = caller.ok_or_else(|| refuse(lacks_access))?;
        let request = Request { id: self.request.id, ..Request::new(instance.clone(), caller, self.request.surface) };
        let mut candidate = Candidate::of_tool(tool, stored.arguments);
        candidate.context = serde_json::from_str(&call.context)?;
        admit(&request, Origin::Approval, std::slice::from_mut(&mut candidate)).map_err(|refusal| {
            match refusal.stage {
                Stage::Scopes | Stage::RateLimit => refuse(lacks_access),
                Stage::Context => refuse("the config now requires a context value that it was made without"),
                Stage::Arguments | Stage::HandlerCheck => refuse("its tool no longer takes these arguments"),
            }
        })?;
        let Candidate { arguments, context, .. } = candidate;
        Ok(Mutation { request, tool: tool.clone(), arguments, context, idempotency_key: None })
    }

    fn check(&self, app: &App, status: Status, requesters: &[String]) -> Result<()> {
        if !app.writable {
            return Err(writes_are_off());
        }
        if requesters.contains(&self.request.caller.id.to_string()) {
            return Err(Error::forbidden(format!("You requested {}, so someone else must decide it.", self.id)));
        }
        let state = match status {
            Status::Pending => return Ok(()),
            Status::Approved | Status::Failed => "was already approved",
            Status::Rejected => "was already rejected",
            Status::Expired => "has expired; it must be requested again",
        };
        Err(Error::conflict(format!("{} {state}.", self.id)))
    }

    async fn close(
        &self,
        tx: &Tx,
        app: &App,
        call: &Held,
        status: Status,
        result: Option<&str>,
        note: Option<&str>,
    ) -> Result<()> {
        held::close(tx, call.id, status, &self.request.caller.id.to_string(), result, note).await?;
        self.audit(tx, app, &call.tool, call.arguments.to_string(), call.confinement.clone()).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Approval> {
        let call = held::find(&transaction.tx(), self.id.number).await?.ok_or_else(|| self.unknown())?;
        transaction.commit().await?;
        Ok(Approval::of_call(self.store, call))
    }

    async fn audit(&self, tx: &Tx, app: &App, tool: &str, arguments: String, confinement: String) -> Result<()> {
        let (outcome, detail) = match self.verdict {
            Verdict::Approve => ("approved", self.id.to_string()),
            Verdict::Reject { reason } => ("rejected", format!("{}: {reason}", self.id)),
        };
        let entry = Entry {
            actor: self.request.actor(),
            app: &app.name,
            tool,
            arguments,
            confinement,
            outcome,
            detail: Some(&detail),
        };
        entry.write(tx).await.map(drop)
    }

    fn approved_but_failed(&self, error: &str) -> Error {
        Error::conflict(format!("{} was approved, but its call failed and changed nothing: {error}", self.id))
    }

    fn unknown(&self) -> Error {
        unknown(&self.id.to_string())
    }
}

fn writes_are_off() -> Error {
    Error::forbidden("Writes are off here, decisions included. Decide on an instance that has `enable_mutation` on.")
}
