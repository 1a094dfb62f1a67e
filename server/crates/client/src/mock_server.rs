//! A small MCP server on loopback, behind a bearer token, for this crate's tests.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use url::Url;

use crate::target::Target;

pub(crate) const TOKEN: &str = "mock-server-token";
pub(crate) const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Revision {
    Modern,
    /// Answers `server/discover` with a bare 400, as servers that predate it do.
    Legacy,
}

pub(crate) struct MockServer {
    pub(crate) url: Url,
    tools: Tools,
}

impl MockServer {
    pub(crate) async fn start(revision: Revision) -> Self {
        let tools = Tools::default();
        let handler = tools.clone();
        let sessions = Arc::new(LocalSessionManager::default());
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), sessions, StreamableHttpServerConfig::default());
        let guard = from_fn(move |request: Request, next: Next| async move {
            let headers = request.headers().clone();
            let has = |name: &str, value: &str| headers.get(name).is_some_and(|sent| sent == value);
            if !has("authorization", &format!("Bearer {TOKEN}")) {
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response()
            } else if revision == Revision::Legacy && has("mcp-method", "server/discover") {
                StatusCode::BAD_REQUEST.into_response()
            } else {
                next.run(request).await
            }
        });
        let router = axum::Router::new().nest_service("/mcp", service).layer(guard);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, tools }
    }

    pub(crate) fn target(&self) -> Target {
        Target::Url { url: self.url.clone(), token: Some(TOKEN.into()) }
    }

    /// The tools that were called, in order.
    pub(crate) fn calls(&self) -> Vec<String> {
        self.tools.calls.lock().unwrap().clone()
    }
}

#[derive(Clone, Default)]
struct Tools {
    calls: Arc<Mutex<Vec<String>>>,
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("mock", "1.0"))
            .with_instructions("Amounts are in yuan.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = json!([
            {
                "name": "find",
                "description": "Finds\u{1b}[2J a customer.\nBy any detail.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}},
                    "required": ["query"],
                },
                "annotations": {"readOnlyHint": true},
            },
            {"name": "refund", "inputSchema": {"type": "object", "properties": {"invoice": {"type": "string"}}}},
            {"name": "files.list", "inputSchema": {"type": "object"}},
        ]);
        Ok(ListToolsResult::with_all_items(serde_json::from_value(tools).unwrap()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.calls.lock().unwrap().push(call.name.to_string());
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        Ok(CallToolResponse::Complete(match (&*call.name, arguments["query"].as_str()) {
            ("find", None) => return Err(ErrorData::invalid_params("query is required", None)),
            ("find", Some("nobody")) => CallToolResult::error(vec![ContentBlock::text("No such customer.")]),
            ("find", Some(_)) => CallToolResult::structured(json!({"id": "C007"})),
            _ => CallToolResult::success(vec![ContentBlock::text("Done.")]),
        }))
    }
}
