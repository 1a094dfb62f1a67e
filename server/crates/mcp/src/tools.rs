//! Finds what a tool's name stands for, and calls it. Both lanes come through here.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::CallToolResult;
use serde_json::Value;
use toolrack_core::{Object, schema};
use toolrack_engine::{Caller, Failure, Instance, Reply, Request, Surface, ToolEntry, View};

use crate::exchange::{Exchange, Refusal};
use crate::output::{Shape, Structured, ToolResult};
use crate::{approval, listing};

/// Calls a tool as an MCP client would, with nobody to answer questions, and gives MCP's
/// `CallToolResult` as JSON.
///
/// # Errors
/// The caller has no tool of that name.
pub async fn call_tool(
    instance: Arc<Instance>,
    caller: Arc<Caller>,
    name: &str,
    arguments: Object,
) -> Result<Value, String> {
    let exchange = Exchange::new(Request::new(instance, caller, Surface::Cli));
    let target = Target::named(&exchange, name)?;
    let called = target.call(exchange.request, &exchange.view, arguments).await.unwrap_or_else(Called::from);
    Ok(serde_json::to_value(CallToolResult::from(called.result)).expect("a result serializes"))
}

#[derive(Clone)]
pub(crate) enum Target {
    Plugin { tool: Arc<ToolEntry>, shape: Shape, is_direct: bool },
    Compose(&'static str),
    GetApproval,
}

/// What a view can call, by name. It is apart from the listing, which a client need never ask for.
struct Targets(HashMap<String, Target>);

impl Targets {
    fn of(view: &View) -> Arc<Self> {
        view.cached(|| {
            let plugins = listing::plugin_tools(view).map(|tool| (tool.name.clone(), Target::plugin(tool)));
            let compose = toolrack_compose::definitions(view).into_iter();
            let compose = compose.map(|tool| (tool.name.to_owned(), Target::Compose(tool.name)));
            let approval = approval::is_listed(view).then(|| (approval::NAME.to_owned(), Target::GetApproval));
            Self(plugins.chain(compose).chain(approval).collect())
        })
    }
}

impl Target {
    fn plugin(tool: &Arc<ToolEntry>) -> Self {
        let spec = &tool.spec;
        let is_direct = !spec.interactive && !mirrors_arguments(&spec.input);
        Self::Plugin { tool: tool.clone(), shape: Shape::of(&spec.output), is_direct }
    }

    /// One of the view's tools.
    pub(crate) fn find(view: &View, name: &str) -> Option<Self> {
        Targets::of(view).0.get(name).cloned()
    }

    /// Also finds a tool that only scopes withhold, so that the pipeline can say which.
    pub(crate) fn named(exchange: &Exchange, name: &str) -> Result<Self, String> {
        let withheld = || exchange.request.tool(name).map(Self::plugin);
        Self::find(&exchange.view, name).or_else(withheld).ok_or_else(|| {
            let name: String = name.chars().take(80).collect();
            match toolrack_config::nearest(&name, Targets::of(&exchange.view).0.keys()) {
                Some(nearest) => format!("Unknown tool {name:?}. Did you mean {nearest:?}?"),
                None => format!("Unknown tool {name:?}. List the tools to see what there is."),
            }
        })
    }

    pub(crate) fn is_direct(&self) -> bool {
        !matches!(self, Self::Plugin { is_direct: false, .. })
    }

    pub(crate) async fn call(&self, mut request: Request, view: &View, arguments: Object) -> Result<Called, Failure> {
        // The rarer futures are boxed, so that a plugin's call does not carry their size.
        let result = match self {
            Self::Plugin { tool, shape, .. } => match request.call(tool, arguments).await? {
                Reply::Value(json) => ToolResult::of(json, *shape),
                Reply::Held { approval_id } => ToolResult::held(&approval_id),
            },
            Self::GetApproval => Box::pin(approval::call(&request, arguments)).await?,
            Self::Compose(name) => {
                request.surface = Surface::Compose;
                let answer = Box::pin(toolrack_compose::call(&request, view, name, arguments)).await;
                let value = Structured { json: answer.json, wrapped: false };
                let result = ToolResult::Structured { value, is_error: answer.is_error };
                return Ok(Called { result, refusal: answer.retry_after.map(Refusal::RateLimited) });
            }
        };
        Ok(Called { result, refusal: None })
    }
}

/// How a call ended.
pub(crate) struct Called {
    pub(crate) result: ToolResult,
    /// What HTTP answers in place of the result.
    pub(crate) refusal: Option<Refusal>,
}

impl From<Failure> for Called {
    fn from(failure: Failure) -> Self {
        Self { result: ToolResult::Error(failure.to_string()), refusal: Refusal::of(&failure) }
    }
}

/// Whether clients copy an argument into an `Mcp-Param-*` header, which rmcp must then check.
pub(crate) fn mirrors_arguments(input: &Value) -> bool {
    schema::properties(input).any(|(_, field)| field.get("x-mcp-header").is_some() || mirrors_arguments(field))
}
