//! One entry of the inbox, as every surface shows it.

use serde::Serialize;
use serde_json::Value;
use toolrack_core::Object;
use toolrack_core::inbox::{Item, Status};

use crate::App;
use crate::catalogue::InboxEntry;
use crate::records::held::Held;
use crate::records::participants::Participants;
use crate::records::{ApprovalId, HELD_CALLS};
use crate::store::Store;

/// A held call, or an item of a plugin's inbox.
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    /// Unique across the instance, such as `ledger-refund-7`.
    pub id: String,
    /// The app.
    pub app: String,
    /// The tool that was called.
    pub tool: String,
    /// Where it stands.
    pub status: Status,
    /// Who asked. Null if another program wrote the item.
    pub requested_by: Option<String>,
    /// Who else made the same request, and so cannot decide it either.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_requested_by: Vec<String>,
    /// When it was made.
    pub created_at: String,
    /// When a held call lapses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    /// What is asked for, with secrets masked.
    pub arguments: Value,
    /// What else an approver should know: the plugin's facts, or the context of a held call.
    pub facts: Object,
    /// When it was decided.
    pub decided_at: Option<String>,
    /// Who decided it.
    pub decided_by: Option<String>,
    /// Why it was rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What an approved call returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// How an approved call failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Approval {
    pub(super) fn of_call(store: &Store, call: Held) -> Self {
        let status = call.status();
        let (reason, error) = if status == Status::Rejected { (call.note, None) } else { (None, call.note) };
        Self {
            id: ApprovalId { database: &store.name, source: HELD_CALLS, number: call.id }.to_string(),
            app: call.app,
            tool: call.tool,
            status,
            requested_by: Some(call.caller),
            also_requested_by: Vec::new(),
            created_at: call.created_at,
            expires_at: (status == Status::Pending).then_some(call.expires_at),
            arguments: call.arguments,
            facts: serde_json::from_str(&call.context).unwrap_or_default(),
            decided_at: call.decided_at,
            decided_by: call.decided_by,
            reason,
            result: (status == Status::Approved && error.is_none()).then_some(call.result),
            error,
        }
    }

    pub(super) fn of_item(
        store: &Store,
        app: &App,
        inbox: &InboxEntry,
        item: Item,
        participants: Participants,
    ) -> Self {
        let mut requesters = participants.requesters.into_iter();
        Self {
            id: ApprovalId { database: &store.name, source: &inbox.spec.name, number: item.id }.to_string(),
            app: app.name.to_string(),
            tool: inbox.spec.tool.clone(),
            status: item.status,
            requested_by: requesters.next(),
            also_requested_by: requesters.collect(),
            created_at: item.created_at,
            expires_at: None,
            arguments: item.arguments.into(),
            facts: item.facts,
            decided_at: item.decided_at,
            decided_by: item.decided_by,
            reason: participants.reason,
            result: None,
            error: None,
        }
    }
}
