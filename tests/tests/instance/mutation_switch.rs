//! With `enable_mutation = false`, no surface mentions or runs a mutation.

use reqwest::{Method, RequestBuilder};
use toolrack_tests::{Project, Revision, Server, Value, json};

use crate::callers::greeting;

const MUTATION: &str = "create_refund_request";

fn project(enable_mutation: bool) -> Project {
    Project::new(&format!(
        "databases.ledger = {{ url = 'ledger.db', sample_data = true }}
         [apps.ledger]
         plugins = ['cloudledger-refunds']
         database = 'ledger'
         expose = ['tools', 'compose', 'rest', 'graphql']
         enable_mutation = {enable_mutation}"
    ))
}

fn refund(reason: &str) -> Value {
    json!({ "invoice_id": "INV-2026-0123", "amount_yuan": 1, "reason": reason })
}

/// Each way to learn of the mutation or to run it, with the text that shows that it worked.
fn requests(server: &Server, revision: Revision) -> Vec<(&'static str, RequestBuilder, &'static str)> {
    let call = |path, tool, arguments: Value| {
        server.mcp_at(path, revision).prepare("tools/call", json!({ "name": tool, "arguments": arguments }))
    };
    let compose = |keyword, method| {
        let arguments = format!(r#"invoice_id: "INV-2026-0123", amount_yuan: 1, reason: "by {keyword}""#);
        let query = format!("{keyword} {{ RefundService {{ {method}({arguments}) {{ status }} }} }}");
        call("/mcp", "compose_query", json!({ "app_name": "ledger", "query": query }))
    };
    let describe = |method| {
        let arguments = json!({ "app_name": "ledger", "service_name": "RefundService", "method_name": method });
        call("/mcp", "describe_compose_method", arguments)
    };
    let graphql = |query: String| server.post("/graphql/ledger").json(&json!({ "query": query }));
    let mutate = |method| {
        let arguments = r#"invoice_id: "INV-2026-0123", amount_yuan: 1, reason: "by GraphQL""#;
        graphql(format!("mutation {{ RefundService {{ {method}({arguments}) {{ status }} }} }}"))
    };
    let route = format!("{}/api/ledger/refund-requests", server.url);
    let (misspelt, ran) = ("create_refund_reqest", r#""status":"pending_approval""#);
    vec![
        ("the tool list", server.mcp(revision).prepare("tools/list", json!({})), MUTATION),
        ("the app's tool list", server.mcp_at("/mcp/ledger", revision).prepare("tools/list", json!({})), MUTATION),
        ("the instructions", greeting(server, revision), MUTATION),
        ("the compose schema", call("/mcp", "describe_compose_schema", json!({ "app_name": "ledger" })), MUTATION),
        ("the method's SDL", describe(MUTATION), "refund_request_id"),
        ("the hint for a method", describe(misspelt), MUTATION),
        ("the hint for a query", compose("query", misspelt), MUTATION),
        ("introspection", graphql("{ __schema { types { fields { name } } } }".into()), MUTATION),
        ("the hint for a GraphQL mutation", mutate(misspelt), MUTATION),
        ("a GraphQL mutation", mutate(MUTATION), ran),
        ("OpenAPI", server.get("/openapi.json"), MUTATION),
        ("the methods of a route", server.client.request(Method::OPTIONS, &route), "POST"),
        ("a tool call", call("/mcp", MUTATION, refund("by tool")), ran),
        ("a tool call at the app", call("/mcp/ledger", MUTATION, refund("by app")), ran),
        ("a compose mutation", compose("mutation", MUTATION), ran),
        ("a compose query", compose("query", MUTATION), ran),
        ("a REST call", server.client.post(&route).json(&refund("by REST")), ran),
    ]
}

/// Whether each surface gave the mutation away.
async fn findings(project: &Project) -> Vec<(String, bool)> {
    let server = project.serve().await;
    let mut findings = Vec::new();
    for revision in Revision::ALL {
        for (surface, request, evidence) in requests(&server, revision) {
            let reply = request.send().await.unwrap().text().await.unwrap();
            findings.push((format!("{surface}, {revision:?}"), reply.contains(evidence)));
        }
        let mut stdio = project.stdio(revision).await;
        let listed = stdio.names("tools").await.iter().any(|name| name == MUTATION);
        let reply = stdio.request("tools/call", json!({ "name": MUTATION, "arguments": refund("by stdio") })).await;
        findings.push((format!("the tool list on stdio, {revision:?}"), listed));
        findings.push((format!("a tool call on stdio, {revision:?}"), reply.get("result").is_some()));
    }
    for command in ["check", "probe"] {
        findings.push((command.into(), project.run(&[command]).success().contains(MUTATION)));
    }
    findings
        .push(("call".into(), project.run(&["call", MUTATION, &refund("by command").to_string()]).status == Some(0)));
    let database = rusqlite::Connection::open(project.path("ledger.db")).unwrap();
    let has_rows = database.query_row("SELECT EXISTS (SELECT 1 FROM refund_requests)", (), |row| row.get(0));
    findings.push(("the database".into(), has_rows.unwrap()));
    findings
}

/// The same table runs with writes on, so that none of its rows can pass by asking wrongly.
#[tokio::test]
async fn a_mutation_is_on_every_surface_or_on_none() {
    for enable_mutation in [true, false] {
        let mut findings = findings(&project(enable_mutation)).await;
        findings.retain(|(_, found)| *found != enable_mutation);
        assert_eq!(findings, [], "with enable_mutation = {enable_mutation}");
    }
}
