//! What real hosts and clients do to an MCP server, and expect of it.

use std::path::PathBuf;
use std::sync::LazyLock;

use toolrack_schema::hosts;
use toolrack_tests::{Project, Revision, Stdio, Value, build, json};

/// A project that runs the test-only plugins.
pub(crate) fn with_fixtures(config: &str) -> Project {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("--example", "fixtures"));
    Project::new(config).program(&*PROGRAM)
}

fn unruly() -> Project {
    with_fixtures("[apps.unruly]\nplugins = ['unruly']\n[limits]\nresult_bytes = 1000")
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({ "name": tool, "arguments": arguments })
}

/// The default config, with every method a tool and a held one among them.
pub(crate) fn every_tool() -> Project {
    let project = Project::from_file("config.toml", "[apps.project.tools.delete_task]\napproval = true");
    project.write("config.toml", project.read("config.toml").replace(r#"["compose", "#, r#"["tools", "compose", "#));
    project
}

#[tokio::test]
async fn no_listed_name_or_schema_trips_a_host() {
    let server = every_tool().serve().await;
    for revision in Revision::ALL {
        let listing = server.mcp(revision).request("tools/list", json!({})).await;
        let tools = listing["result"]["tools"].as_array().unwrap();
        for name in ["list_invoices", "update_task", "compose_query", "get_approval"] {
            assert!(tools.iter().any(|tool| tool["name"] == name), "{name} is not listed");
        }
        for tool in tools {
            assert_eq!(hosts::name_problem(tool["name"].as_str().unwrap()), None);
            assert_eq!(hosts::problems(&tool["inputSchema"]), [""; 0], "{tool}");
            assert_eq!(tool["outputSchema"]["type"], "object", "{tool}");
        }
    }
}

#[tokio::test]
async fn every_result_and_error_passes_a_client_that_validates() {
    let server = every_tool().serve().await;
    let mcp = server.mcp(Revision::Legacy);
    let listing = mcp.request("tools/list", json!({})).await;
    for (name, arguments, is_error) in [
        ("list_invoices", json!({ "customer_id": "C007", "limit": 1 }), false),
        ("list_invoices", json!({ "customer_id": "C999" }), true),
        ("list_sprints", json!({}), false),
        ("get_task", json!({ "task_id": 999 }), false),
        ("delete_task", json!({ "task_id": 1 }), false),
        ("get_approval", json!({ "approval_id": "work-call-1" }), false),
        ("get_approval", json!({ "approval_id": "work-call-2" }), true),
        ("compose_query", json!({ "app_name": "nowhere", "query": "{ a }" }), true),
    ] {
        let tool = listing["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
        let result = &mcp.request("tools/call", call(name, arguments)).await["result"];
        assert_eq!(result["isError"], is_error, "{name}: {result}");
        let fits = |value| jsonschema::is_valid(&tool["outputSchema"], value);
        assert!(result.get("structuredContent").map_or(is_error, fits), "{name}: {result}");
    }
}

#[test]
fn check_refuses_names_that_hosts_would() {
    for (prefix, cause) in [("billing.".to_owned(), "'.'"), ("b".repeat(60), "64")] {
        let config = format!("[apps.unruly]\nplugins = ['unruly']\ntool_prefix = '{prefix}'");
        let problems = with_fixtures(&config).run(&["check"]).failure(2);
        assert!(problems.contains(cause), "{problems}");
    }
}

#[test]
fn check_finds_an_invalid_schema() {
    let problems = with_fixtures("[apps.invalid]\nplugins = ['invalid']").run(&["check"]).failure(2);
    assert!(
        problems.contains("its input schema is not valid") && problems.contains("/properties/name/type"),
        "{problems}"
    );
}

#[tokio::test]
async fn values_sent_as_strings_are_read_by_the_schema() {
    let order = r#"{"count": "2", "urgent": true}"#;
    let arguments = json!({ "ratio": "1.5", "sure": "false", "text": "7", "order": order });
    let mirrored = unruly().stdio(Revision::Modern).await.call("mirror", arguments).await;
    assert_eq!(mirrored["result"], json!([1.5, false, "7", { "count": 2, "urgent": true, "note": null }]));
}

#[tokio::test]
async fn any_accept_header_and_a_trailing_slash_are_served() {
    let server = unruly().serve().await;
    for revision in Revision::ALL {
        for accept in [Some("application/json"), Some("*/*"), None] {
            for (method, params) in [("tools/call", call("fill", json!({ "bytes": 1 }))), ("prompts/list", json!({}))] {
                let request = server.mcp_at("/mcp/", revision).prepare(method, params).build().unwrap();
                let mut head = format!("POST /mcp/ HTTP/1.0\r\nhost: {}\r\n", request.url().authority());
                let headers = request.headers().iter().filter(|(name, _)| *name != "accept");
                head.extend(headers.map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())));
                head.extend(accept.map(|accept| format!("accept: {accept}\r\n")));
                let body = str::from_utf8(request.body().unwrap().as_bytes().unwrap()).unwrap();
                let reply =
                    exchange(request.url().authority(), &format!("{head}content-length: {}\r\n\r\n{body}", body.len()));
                let (head, body) = reply.split_once("\r\n\r\n").unwrap();
                assert!(head.contains(" 200 OK"), "{accept:?}: {reply}");
                assert!(serde_json::from_str::<Value>(body).unwrap()["result"].is_object(), "{accept:?}: {reply}");
            }
        }
    }
}

/// By hand, since an HTTP client adds an `Accept` header where there is none.
fn exchange(address: &str, request: &str) -> String {
    let mut socket = std::net::TcpStream::connect(address).unwrap();
    std::io::Write::write_all(&mut socket, request.as_bytes()).unwrap();
    std::io::read_to_string(socket).unwrap()
}

#[tokio::test]
async fn one_clients_requests_may_alternate_between_replicas() {
    let project = unruly();
    let replicas = [project.serve().await, project.serve().await];
    let client =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let greeting = replicas[0].mcp(Revision::Legacy).prepare("initialize", client).send().await.unwrap();
    assert!(greeting.status() == 200 && !greeting.headers().contains_key("mcp-session-id"));
    assert_eq!(replicas[1].mcp(Revision::Legacy).call("fill", json!({ "bytes": 1 })).await["result"], "x");

    let meta = json!({ "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} } });
    let mut params = json!({ "name": "two_words", "_meta": meta });
    for replica in replicas.iter().cycle().take(4) {
        let result = &replica.mcp(Revision::Modern).request("tools/call", params.clone()).await["result"];
        let Some(questions) = result["inputRequests"].as_object() else {
            return assert_eq!(result["structuredContent"]["result"], json!(["first", "second"]));
        };
        let answer = |key: &String| (key.clone(), json!({ "action": "accept", "content": { "word": key } }));
        params["inputResponses"] = Value::Object(questions.keys().map(answer).collect());
        params["requestState"] = result["requestState"].clone();
    }
    panic!("the questions never ended");
}

#[cfg(unix)]
#[tokio::test]
async fn what_a_plugin_prints_stays_out_of_the_protocol() {
    let mut stdio = unruly().stdio(Revision::Legacy).await;
    assert_eq!(stdio.call("shout", json!({})).await["result"], true);
    stdio.close();
    assert_eq!(stdio.receive().await, None);
    for text in ["printed at start-up", "printed in a call", "printed by a child"] {
        stdio.logged(text).await;
    }
}

#[tokio::test]
async fn calls_in_flight_are_answered_after_the_input_closes() {
    for revision in Revision::ALL {
        let mut stdio = unruly().stdio(revision).await;
        let ids = [300, 0].map(|millis| stdio.send("tools/call", call("dawdle", json!({ "millis": millis }))));
        stdio.close();
        let mut answered = Vec::new();
        while let Some(reply) = stdio.receive().await {
            assert_eq!(reply["result"]["isError"], false);
            answered.push(reply["id"].as_u64().unwrap());
        }
        answered.sort_unstable();
        assert_eq!(answered, ids);
        assert!(stdio.exited().await.success());
    }
}

#[tokio::test]
async fn input_that_closes_before_any_request_is_a_clean_exit() {
    let mut stdio = Stdio::start(&unruly(), &["serve", "--stdio"], Revision::Legacy);
    stdio.close();
    assert_eq!(stdio.receive().await, None);
    assert!(stdio.exited().await.success());
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_stops_a_server_whose_input_stays_open() {
    let mut stdio = unruly().stdio(Revision::Modern).await;
    stdio.send("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    assert_eq!(stdio.receive().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
    assert!(stdio.stop().await.success());
}

#[tokio::test]
async fn the_server_lives_through_anything_before_initialize() {
    let mut stdio = Stdio::start(&unruly(), &["serve", "--stdio"], Revision::Legacy);
    stdio.send_line("");
    stdio.send_line("hello?");
    assert_eq!(stdio.request("ping", json!({})).await["result"], json!({}));
    stdio.shake_hands().await;
    assert_eq!(stdio.call("fill", json!({ "bytes": 1 })).await["result"], "x");
}

#[tokio::test]
async fn lists_of_nothing_are_empty() {
    for revision in Revision::ALL {
        let mut stdio = unruly().stdio(revision).await;
        assert_eq!((stdio.names("resources").await, stdio.names("prompts").await), (vec![], vec![]));
    }
}

#[tokio::test]
async fn a_result_past_the_limit_says_how_to_ask_for_less() {
    let reply =
        unruly().stdio(Revision::Modern).await.request("tools/call", call("fill", json!({ "bytes": 1000 }))).await;
    let text = reply["result"]["content"][0]["text"].as_str().unwrap();
    assert!(
        reply["result"]["isError"] == true && text.contains("limits.result_bytes") && text.contains("Ask for less")
    );
}
