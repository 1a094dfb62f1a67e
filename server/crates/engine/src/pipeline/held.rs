//! What a held call answers, which is the same on MCP and REST.

use serde_json::{Value, json};
use toolrack_core::inbox::Status;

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
