//! Every kind of caller against every surface.

use reqwest::RequestBuilder;
use toolrack_tests::{Project, Revision, Server, Value, json};

const CONFIG: &str = r#"
[databases.ledger]
url = "ledger.db"
sample_data = true

[apps.ledger]
plugins = ["cloudledger-invoices", "cloudledger-refunds", "cloudledger-tickets"]
database = "ledger"
expose = ["tools", "compose", "rest", "graphql"]

[auth.keys]
read = { key = "read-0123456789abcdefghij", scopes = ["ledger:read"] }
write = { key = "write-0123456789abcdefghij", scopes = ["ledger:write"] }
approve = { key = "approve-0123456789abcdefghij", scopes = ["ledger:approve"] }

[auth.keys.scoped]
key = "scoped-0123456789abcdefghij"
scopes = ["ledger:write", "ledger:approve"]
claims = { customer_scope = "C007" }
"#;

/// `yes` is a reply that holds what was asked for; `no` is one that acts as if it did not exist.
/// "Other" is a customer that the scoped caller is not.
const MATRIX: &str = "
probe                none  wrong  anonymous  read  write  scoped  approve
mcp_lists_query      401   401    yes        yes   yes    yes     no
mcp_lists_mutation   401   401    no         no    yes    yes     no
mcp_instructions     401   401    no         no    yes    yes     no
mcp_query            401   401    yes        yes   yes    yes     403
mcp_query_other      401   401    yes        yes   yes    no      403
mcp_mutation         401   401    401        403   yes    yes     403
mcp_mutation_other   401   401    401        403   yes    no      403
app_path_query       401   401    yes        yes   yes    yes     403
app_path_mutation    401   401    401        403   yes    yes     403
resource_list        401   401    yes        yes   yes    yes     no
resource             401   401    yes        yes   yes    yes     403
prompt_list          401   401    yes        yes   yes    yes     no
prompt               401   401    yes        yes   yes    yes     403
prompt_other         401   401    yes        yes   yes    no      403
completion           401   401    yes        yes   yes    yes     403
completion_other     401   401    yes        yes   yes    no      403
compose_schema       401   401    no         no    yes    yes     no
compose_sdl          401   401    no         no    yes    yes     no
compose_query        401   401    yes        yes   yes    yes     no
compose_query_other  401   401    yes        yes   yes    no      no
compose_mutation     401   401    no         no    yes    yes     no
graphql_schema       401   401    no         no    yes    yes     403
graphql_query        401   401    yes        yes   yes    yes     403
graphql_query_other  401   401    yes        yes   yes    no      403
graphql_mutation     401   401    no         no    yes    yes     403
graphql_mutation_other 401 401    no         no    yes    no      403
openapi_query        401   401    yes        yes   yes    yes     no
openapi_mutation     401   401    no         no    yes    yes     no
rest_query           401   401    yes        yes   yes    yes     403
rest_query_other     401   401    yes        yes   yes    no      403
rest_mutation        401   401    401        403   yes    yes     403
rest_mutation_other  401   401    401        403   yes    no      403
inbox                401   401    401        403   403    yes     yes
inbox_other          401   401    401        403   403    no      yes
inbox_item_other     401   401    no         no    yes    no      yes
approve_other        401   401    401        403   403    no      yes
audit                401   401    401        403   403    yes     yes
audit_other          401   401    401        403   403    no      yes
metrics              401   401    401        403   403    403     403
";

const INVOICE: &str = "INV-2026-0123";
const OTHER_INVOICE: &str = "INV-2026-0001";
const OTHER_REASON: &str = "to be decided";
const REFUND: &str = "create_refund_request";
const PENDING: &str = "refund_request_id";

fn key(caller: &str) -> String {
    format!("{caller}-0123456789abcdefghij")
}

/// A request, and the text whose presence shows that it was granted. A write gives `reason`.
fn probe(name: &str, server: &Server, revision: Revision, reason: &str) -> (RequestBuilder, &'static str) {
    let (name, customer, invoice, ticket) = match name.strip_suffix("_other") {
        Some(name) => (name, "C001", OTHER_INVOICE, "T1001"),
        None => (name, "C007", INVOICE, "T1041"),
    };
    let path = if name.starts_with("app_path") { "/mcp/ledger" } else { "/mcp" };
    let mcp = |method, params| server.mcp_at(path, revision).prepare(method, params);
    let call = |tool, arguments: Value| mcp("tools/call", json!({ "name": tool, "arguments": arguments }));
    let compose = |query: String| call("compose_query", json!({ "app_name": "ledger", "query": query }));
    let graphql = |query: String| server.post("/graphql/ledger").json(&json!({ "query": query }));
    let refund = json!({ "invoice_id": invoice, "amount_yuan": 1, "reason": reason });
    match name {
        "mcp_lists_query" => (mcp("tools/list", json!({})), r#""name":"list_invoices""#),
        "mcp_lists_mutation" => (mcp("tools/list", json!({})), REFUND),
        "mcp_instructions" => (greeting(server, revision), REFUND),
        "mcp_query" | "app_path_query" => (call("list_invoices", json!({ "customer_id": customer })), invoice),
        "mcp_mutation" | "app_path_mutation" => (call(REFUND, refund), PENDING),
        "resource_list" => (mcp("resources/list", json!({})), "policy/refund"),
        "resource" => (mcp("resources/read", json!({ "uri": "cloudledger://policy/refund" })), "contents"),
        "prompt_list" => (mcp("prompts/list", json!({})), "reply_ticket"),
        "prompt" => {
            (mcp("prompts/get", json!({ "name": "reply_ticket", "arguments": { "ticket_id": ticket } })), "messages")
        }
        "completion" => {
            let argument = json!({ "name": "ticket_id", "value": ticket });
            let params = json!({ "ref": { "type": "ref/prompt", "name": "reply_ticket" }, "argument": argument });
            (mcp("completion/complete", params), ticket)
        }
        "compose_schema" => (call("describe_compose_schema", json!({ "app_name": "ledger" })), REFUND),
        "compose_sdl" => {
            let method = json!({ "app_name": "ledger", "service_name": "RefundService", "method_name": REFUND });
            (call("describe_compose_method", method), PENDING)
        }
        "compose_query" => (
            compose(format!(
                r#"{{ InvoiceService {{ list_invoices(customer_id: "{customer}") {{ result {{ id }} }} }} }}"#
            )),
            invoice,
        ),
        "compose_mutation" => {
            let arguments = format!(r#"invoice_id: "{invoice}", amount_yuan: 1, reason: "{reason}""#);
            (
                compose(format!("{{ RefundService {{ {REFUND}({arguments}) {{ status }} }} }}")),
                r#""status":"pending_approval""#,
            )
        }
        "graphql_schema" => (graphql("{ __schema { types { fields { name } } } }".into()), REFUND),
        "graphql_query" => {
            let method = format!(r#"list_invoices(customer_id: "{customer}")"#);
            (graphql(format!("{{ InvoiceService {{ {method} {{ result {{ id }} }} }} }}")), invoice)
        }
        "graphql_mutation" => {
            let method = format!(r#"{REFUND}(invoice_id: "{invoice}", amount_yuan: 1, reason: "{reason}")"#);
            (
                graphql(format!("mutation {{ RefundService {{ {method} {{ status }} }} }}")),
                r#""status":"pending_approval""#,
            )
        }
        "openapi_query" => (server.get("/openapi.json"), "list_invoices"),
        "openapi_mutation" => (server.get("/openapi.json"), REFUND),
        "rest_query" => (server.get(&format!("/api/ledger/customers/{customer}/invoices")), invoice),
        "rest_mutation" => (server.post("/api/ledger/refund-requests").json(&refund), PENDING),
        "inbox" => (server.get("/approvals"), invoice),
        "inbox_item" => (server.get("/approvals/ledger-refund-1"), invoice),
        "approve" => (server.post("/approvals/ledger-refund-1/approve"), r#""status":"approved""#),
        // The scoped caller's own refused attempts name the other invoice, but not this reason.
        "audit" => (server.get("/audit"), if invoice == INVOICE { invoice } else { OTHER_REASON }),
        "metrics" => (server.get("/metrics"), "toolrack_calls"),
        _ => panic!("there is no probe {name}"),
    }
}

/// The request whose reply has the server's instructions.
pub(crate) fn greeting(server: &Server, revision: Revision) -> RequestBuilder {
    let client = json!({ "name": "test", "version": "1" });
    let hello = json!({ "protocolVersion": revision.as_str(), "capabilities": {}, "clientInfo": client });
    match revision {
        Revision::Modern => server.mcp(revision).prepare("server/discover", json!({})),
        Revision::Legacy => server.mcp(revision).prepare("initialize", hello),
    }
}

async fn outcome(request: RequestBuilder, evidence: &str) -> (&'static str, String) {
    let response = request.send().await.unwrap();
    let (status, is_challenge) = (response.status().as_u16(), response.headers().contains_key("www-authenticate"));
    let body = response.text().await.unwrap();
    let outcome = match (status, body.contains(evidence)) {
        (401, false) if is_challenge => "401",
        (403, false) if is_challenge => "403",
        (200, true) => "yes",
        (200 | 404, false) => "no",
        _ => "unexpected",
    };
    (outcome, format!("{status} {body:.300}"))
}

fn refund_reasons(project: &Project) -> Vec<String> {
    let database = rusqlite::Connection::open(project.path("ledger.db")).unwrap();
    let mut reasons = database.prepare("SELECT reason FROM refund_requests ORDER BY id").unwrap();
    reasons.query_map((), |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn each_caller_gets_its_share_of_each_surface() {
    for revision in Revision::ALL {
        let project = Project::new(CONFIG);
        project.write("public.toml", format!("{CONFIG}[auth.anonymous]\nscopes = ['ledger:read']"));
        let private = project.serve().await;
        let public = project.serve_with(&["serve", "--config", "public.toml", "--bind", "127.0.0.1:0"]).await;

        let mut granted = vec![OTHER_REASON.to_owned()];
        let (request, evidence) = probe("rest_mutation_other", &public, revision, &granted[0]);
        assert_eq!(outcome(request.bearer_auth(key("write")), evidence).await.0, "yes");

        let mut rows = MATRIX.trim().lines().map(|row| Vec::from_iter(row.split_whitespace()));
        let callers = rows.next().unwrap();
        let mut surprises = Vec::new();
        for row in rows {
            for (&caller, &expected) in callers.iter().zip(&row).skip(1) {
                let cell = format!("{} by {caller}", row[0]);
                let (mut request, evidence) =
                    probe(row[0], if caller == "none" { &private } else { &public }, revision, &cell);
                if !matches!(caller, "none" | "anonymous") {
                    request = request.bearer_auth(key(caller));
                }
                let (outcome, reply) = outcome(request, evidence).await;
                if outcome != expected {
                    surprises.push(format!("{cell}: expected {expected}, got {reply}"));
                }
                let writes = row[0].contains("_mutation") && !row[0].contains("lists") && !row[0].contains("openapi");
                granted.extend((writes && expected == "yes").then_some(cell));
            }
        }
        assert!(surprises.is_empty(), "{revision:?}\n{}", surprises.join("\n"));
        assert_eq!(refund_reasons(&project), granted, "{revision:?}");
    }
}

#[tokio::test]
async fn a_header_that_names_another_tool_gains_nothing() {
    let project = Project::new(CONFIG);
    let server = project.serve().await;
    let arguments = json!({ "invoice_id": INVOICE, "amount_yuan": 1, "reason": "Charged twice." });
    for (in_header, in_body, status) in [
        (Some(Revision::Modern), Revision::Modern, 400),
        (Some(Revision::Modern), Revision::Legacy, 400),
        (Some(Revision::Legacy), Revision::Legacy, 403),
        (None, Revision::Legacy, 403),
    ] {
        let body = in_body.request(1, "tools/call", json!({ "name": REFUND, "arguments": arguments }));
        let mut request = server.post("/mcp").header("mcp-method", "tools/call").header("mcp-name", "list_invoices");
        if let Some(revision) = in_header {
            request = request.header("mcp-protocol-version", revision.as_str());
        }
        let response = request.bearer_auth(key("read")).json(&body).send().await.unwrap();
        assert_eq!(response.status(), status, "{in_header:?} {in_body:?}");
    }
    assert_eq!(refund_reasons(&project), [""; 0]);
}
