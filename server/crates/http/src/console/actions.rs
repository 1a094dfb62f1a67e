//! What the console's forms do. Each is one call into the pipeline, as the caller who sent it.

use axum::response::Response;
use serde::{Deserialize, Serialize};
use toolrack_core::{Error, Json, Object};
use toolrack_engine::{CallResult, CompletionTarget, Request};

use crate::problem::{Problem, json_reply};

/// A method, by names that every app has: it has an MCP name or a route only if it is exposed there.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    app: String,
    service: String,
    name: String,
    arguments: Object,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum CallResponse {
    Value(Json),
    ApprovalId(String),
}

pub(super) async fn call(request: &Request, call: Call) -> Result<Response, Problem> {
    let mut tools = request.instance.app(&call.app).into_iter().flat_map(|app| &app.tools);
    let tool = tools.find(|tool| tool.spec.service == call.service && tool.spec.name == call.name);
    let tool = tool.ok_or_else(|| Error::not_found("There is no such tool. Reload the page to see what there is."))?;
    Ok(json_reply(&match request.call(tool, call.arguments).await? {
        CallResult::Value(value) => CallResponse::Value(value),
        CallResult::Held { approval_id } => CallResponse::ApprovalId(approval_id),
    }))
}

/// Takes and answers what the tool `compose_query` does.
pub(super) async fn compose(request: &Request, arguments: Object) -> Response {
    json_reply(&toolrack_compose::call(request, &request.view(), "compose_query", arguments).await.json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    uri: String,
}

pub(super) async fn read(request: &Request, Read { uri }: Read) -> Result<Response, Problem> {
    Ok(json_reply(&request.read(&uri).await?.1))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Prompt {
    name: String,
    arguments: Object,
}

pub(super) async fn prompt(request: &Request, Prompt { name, arguments }: Prompt) -> Result<Response, Problem> {
    Ok(json_reply(&request.prompt(&name, arguments).await?.1))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Complete {
    target: Document,
    argument: String,
    typed: String,
    others: Object,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Document {
    Prompt(String),
    Resource(String),
}

pub(super) async fn complete(request: &Request, completion: Complete) -> Result<Response, Problem> {
    let target = match &completion.target {
        Document::Prompt(name) => CompletionTarget::Prompt(name),
        Document::Resource(template) => CompletionTarget::Resource(template),
    };
    Ok(json_reply(&request.complete(target, &completion.argument, &completion.typed, completion.others).await?))
}
