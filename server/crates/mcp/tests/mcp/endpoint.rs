//! What is particular to HTTP: statuses, headers, and when a reply streams.

use std::sync::Arc;

use serde_json::{Value, json};
use toolrack_engine::Caller;
use toolrack_mcp::MissingScopes;

use crate::server::{KEYS, LEGACY, MODERN, Messages, Server, call, message, post, with_header};
use crate::streams::Session;

#[tokio::test]
async fn whatever_a_scope_withholds_is_refused_by_name() {
    let server = Server::start("").await;
    let nobody = Arc::new(Caller::application("nobody", &[], Default::default()));
    let session = Session::open(&server, &nobody).await;
    let completion =
        json!({ "ref": { "type": "ref/prompt", "name": "greet" }, "argument": { "name": "name", "value": "" } });
    for (method, params, scope) in [
        ("tools/call", call("tree", json!({})), "app:read"),
        ("tools/call", call("add_note", json!({ "body": "a" })), "app:write"),
        ("resources/read", json!({ "uri": "pages://a" }), "app:read"),
        ("prompts/get", call("greet", json!({ "name": "a" })), "app:read"),
        ("completion/complete", completion, "app:read"),
    ] {
        let (modern, legacy) = (message(MODERN, method, params.clone()), message(LEGACY, method, params));
        for request in [post(MODERN, &modern), post(LEGACY, &legacy), session.post(&legacy)] {
            assert_eq!(server.send_as(&nobody, None, request).await.err(), Some(MissingScopes(vec![scope.into()])));
        }
    }
}

#[tokio::test]
async fn a_header_that_names_another_tool_gains_nothing() {
    let server = Server::start(KEYS).await;
    let disguised = |version| {
        let request = post(version, &message(version, "tools/call", call("add_note", json!({ "body": "a" }))));
        with_header(request, "mcp-name", "tree")
    };
    assert!(server.send_as(&server.key("reader"), None, disguised(LEGACY)).await.is_err());
    assert_eq!(server.send_as(&server.key("reader"), None, disguised(MODERN)).await.unwrap().status(), 400);
}

#[tokio::test]
async fn one_apps_path_reaches_no_other() {
    let server = Server::start("[apps.other]\nplugins = ['fixture']\ndatabase = 'main'\ntool_prefix = 'o_'").await;
    for (name, is_served) in [("o_tree", true), ("tree", false), ("list_apps", false)] {
        let request = post(MODERN, &message(MODERN, "tools/call", call(name, json!({}))));
        let response = server.send_as(&server.local(), Some("other"), request).await.unwrap();
        assert_eq!(Messages::of(response).all().await[0].get("result").is_some(), is_served, "{name}");
    }
}

#[tokio::test]
async fn a_caller_past_its_rate_is_told_when_to_return() {
    let server = Server::start("[limits]\ncalls_per_minute = 1").await;
    server.ask("tools/call", call("tree", json!({}))).await;
    let session = Session::open(&server, &server.local()).await;
    let query = json!({ "app_name": "app", "query": "{ FixtureService { echo } }" });
    for (method, params) in [
        ("tools/call", call("tree", json!({}))),
        ("tools/call", call("chatter", json!({}))),
        ("tools/call", call("compose_query", query)),
        ("resources/read", json!({ "uri": "pages://a" })),
    ] {
        let (modern, legacy) = (message(MODERN, method, params.clone()), message(LEGACY, method, params));
        for request in [post(MODERN, &modern), session.post(&legacy)] {
            let response = server.send(request).await;
            assert_eq!(response.status(), 429, "{legacy}");
            assert!((1..=61).contains(&response.headers()["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
            assert_eq!(Messages::of(response).all().await[0]["id"], 1);
        }
    }
}

#[tokio::test]
async fn a_reply_streams_only_what_the_client_asked_for_and_accepts() {
    let server = Server::start("").await;
    let meta = json!({ "progressToken": "p", "io.modelcontextprotocol/logLevel": "info" });
    let both = "application/json, text/event-stream";
    for (accept, meta, notices) in [
        (both, &meta, &["Half", "loud"][..]),
        (both, &json!({}), &[]),
        ("application/json", &meta, &[]),
        ("*/*", &meta, &[]),
    ] {
        let request = post(MODERN, &message(MODERN, "tools/call", json!({ "name": "chatter", "_meta": meta })));
        let response = server.send(with_header(request, "accept", accept)).await;
        assert_eq!(response.headers()["content-type"] == "application/json", notices.is_empty());
        let mut messages = Messages::of(response).all().await;
        assert_eq!(messages.pop().unwrap()["result"]["isError"], false);
        let text = |notice: &Value| notice["params"].get("data").unwrap_or(&notice["params"]["message"]).clone();
        assert_eq!(messages.iter().map(text).collect::<Vec<_>>(), notices);
    }
}

#[tokio::test]
async fn an_argument_that_is_copied_to_a_header_must_agree_with_it() {
    let server = Server::start("").await;
    for (header, status) in [("north", 200), ("south", 400)] {
        let request = post(MODERN, &message(MODERN, "tools/call", call("locate", json!({ "region": "north" }))));
        assert_eq!(server.send(with_header(request, "mcp-param-region", header)).await.status(), status);
    }
}
