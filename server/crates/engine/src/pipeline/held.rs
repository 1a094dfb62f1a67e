//! Holds a call for approval. What it answers is the same on MCP and REST.

use serde_json::{Value, json};
use toolrack_core::Result;
use toolrack_core::db::Tx;
use toolrack_core::inbox::Status;

use super::mutation::Mutation;
use crate::caller::StoredCaller;
use crate::records::held::{self, NewHold, StoredCall};
use crate::records::{ApprovalId, HELD_CALLS, digest};

/// Returns the approval id.
pub(super) async fn hold(mutation: &Mutation, tx: &Tx) -> Result<String> {
    let Mutation { request, tool, arguments, context, .. } = mutation;
    let (state, service) = (&tool.callable.state, &tool.spec.service);
    let hold = NewHold {
        app: &tool.app,
        tool: &tool.spec.name,
        caller: &request.caller.id,
        arguments: mutation.shown_arguments(),
        context,
        confinement: state.context.confinement(context),
        fingerprint: digest(json!([tool.app, service, tool.spec.name, mutation.meant_arguments(), context])),
        call: StoredCall {
            caller: StoredCaller::new(&request.caller),
            service: service.clone(),
            arguments: arguments.clone(),
        },
    };
    let number = held::add(tx, hold).await?;
    let id = ApprovalId { database: &state.store()?.name, source: HELD_CALLS, number }.to_string();
    mutation.audit_entry("held", Some(&id)).write(tx).await?;
    Ok(id)
}

/// The answer to a call that waits for a person.
pub fn held_reply(approval_id: &str) -> Value {
    json!({ "status": Status::Pending, "approval_id": approval_id })
}

/// The schema of [`held_reply`].
pub fn held_schema() -> Value {
    json!({
        "type": "object",
        "properties": { "status": { "const": Status::Pending }, "approval_id": { "type": "string" } },
        "required": ["status", "approval_id"],
    })
}
