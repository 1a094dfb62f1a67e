//! The tools that the server adds to those of the plugins. A new one is declared here, and nowhere else.

use rmcp::model::{Tool, ToolAnnotations};
use toolrack_config::{Expose, Problems};
use toolrack_core::Object;
use toolrack_engine::{Failure, Instance, Request, Surface, View};

use crate::exchange::Refusal;
use crate::output::{Structured, ToolResult};
use crate::tools::CallOutput;
use crate::{approval, listing};

/// All their names, whether or not a view lists them.
fn names() -> impl Iterator<Item = &'static str> {
    toolrack_compose::tool_names().chain([approval::NAME])
}

/// Those that a view lists.
pub(crate) fn definitions(view: &View) -> impl Iterator<Item = Tool> {
    let compose = toolrack_compose::definitions(view).into_iter().map(|tool| {
        let hints = ToolAnnotations::new().read_only(tool.read_only);
        let hints = if tool.read_only { hints.open_world(false) } else { hints };
        listing::tool(tool.name, tool.description, tool.input, Some(tool.output), hints)
    });
    compose.chain(approval::is_listed(view).then(approval::definition))
}

/// Calls one of the view's [`definitions`].
pub(crate) async fn call(
    name: &str,
    mut request: Request,
    view: &View,
    arguments: Object,
) -> Result<CallOutput, Failure> {
    if name == approval::NAME {
        return Ok(CallOutput { result: approval::call(&request, arguments).await?, refusal: None });
    }
    request.surface = Surface::Compose;
    let answer = toolrack_compose::call(&request, view, name, arguments).await;
    if let Some(reservation) = request.reservation.filter(|_| toolrack_compose::may_write(name)) {
        reservation.must_reply();
    }
    let value = Structured { json: answer.json, wrapped: false };
    let result = ToolResult::Structured { value, is_error: answer.is_error };
    Ok(CallOutput { result, refusal: answer.retry_after.map(Refusal::RateLimited) })
}

/// What keeps an instance from being served on MCP: a tool with the name of a built-in one, or an
/// app that compose cannot serve. It belongs in [`Options::check`](toolrack_engine::Options::check).
pub fn check(instance: &Instance) -> Problems {
    let mut problems = toolrack_compose::check(instance);
    for app in instance.apps().iter().filter(|app| app.exposes(Expose::Tools)) {
        for tool in app.tools.iter().filter(|tool| names().any(|name| name == tool.name)) {
            let problem = format!("the server has a tool `{}` of its own; give the app a `tool_prefix`", tool.name);
            problems.push(format!("apps.{}", app.name), problem);
        }
    }
    problems
}
