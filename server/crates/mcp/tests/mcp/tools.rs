//! Listings, and the results that they describe.

use serde_json::{Value, json};
use toolrack_core::inbox::Verdict;
use toolrack_engine::{Approvals, Caller, Request, Surface};
use toolrack_schema::hosts;

use crate::server::{KEYS, Server, call};

fn listed<'a>(listing: &'a Value, name: &str) -> &'a Value {
    let mut tools = listing["result"]["tools"].as_array().unwrap().iter();
    tools.find(|tool| tool["name"] == name).unwrap_or(&Value::Null)
}

/// Calls a tool, and holds its structured result to its listing and its text.
async fn structured(server: &Server, name: &str, arguments: Value) -> Value {
    let listing = server.ask("tools/list", json!({})).await;
    let schema = &listed(&listing, name)["outputSchema"];
    let result = &server.ask("tools/call", call(name, arguments)).await["result"];
    let value = &result["structuredContent"];
    assert_eq!(schema["type"], "object");
    assert!(jsonschema::is_valid(schema, value), "{result} does not fit {schema}");
    assert!(!jsonschema::is_valid(schema, &json!({})), "{schema} admits anything");
    assert_eq!(&serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap(), value);
    value.clone()
}

#[tokio::test]
async fn only_a_value_that_is_not_always_an_object_is_wrapped() {
    let server = Server::start("").await;
    assert_eq!(structured(&server, "echo", json!({ "text": "a" })).await, json!({ "result": "a" }));
    assert_eq!(structured(&server, "echo", json!({})).await, json!({ "result": null }));
    assert_eq!(structured(&server, "tree", json!({})).await["children"][0]["name"], "b");
    assert_eq!(structured(&server, "forest", json!({})).await["result"][0]["size"], 1);
    assert_eq!(structured(&server, "add_note", json!({ "body": "a" })).await, json!({ "status": 1 }));
}

#[tokio::test]
async fn content_and_errors_have_no_structured_result() {
    let server = Server::start("").await;
    let pieces = json!([
        { "type": "text", "text": "Look:" },
        { "type": "image", "data": "cG5n", "mimeType": "image/png" },
        { "type": "resource", "resource": { "uri": "a://b", "mimeType": "text/plain", "text": "c" } },
    ]);
    let picture = server.ask("tools/call", call("picture", json!({}))).await;
    assert_eq!(picture["result"], json!({ "resultType": "complete", "content": pieces, "isError": false }));
    assert!(listed(&server.ask("tools/list", json!({})).await, "picture").get("outputSchema").is_none());

    let text = json!([{ "type": "text", "text": "There is no \"tree\"." }]);
    let miss = server.ask("tools/call", call("miss", json!({}))).await;
    assert_eq!(miss["result"], json!({ "resultType": "complete", "content": text, "isError": true }));
}

#[tokio::test]
async fn a_held_call_fits_its_schema_and_get_approval_tells_its_outcome() {
    let server = Server::start("").await;
    assert!(listed(&server.ask("tools/list", json!({})).await, "get_approval").is_null());
    assert_eq!(server.ask("tools/call", call("get_approval", json!({}))).await["error"]["code"], -32602);

    server.reload("tools.add_note.approval = true").await;
    let held = structured(&server, "add_note", json!({ "body": "a" })).await;
    let id = json!({ "approval_id": held["approval_id"] });
    assert_eq!(held["status"], "pending_approval");
    assert_eq!(structured(&server, "get_approval", id.clone()).await["status"], "pending_approval");

    let operator = Request::new(server.rack.instance(), Caller::operator("ada").into(), Surface::Cli);
    Approvals::of(&operator).decide(held["approval_id"].as_str().unwrap(), Verdict::Approve).await.unwrap();
    let outcome = structured(&server, "get_approval", id).await;
    assert_eq!((&outcome["status"], &outcome["result"]), (&json!("approved"), &json!({ "status": 1 })));
}

#[tokio::test]
async fn listings_are_private_host_safe_and_annotated() {
    let server = Server::start("tools.add_note.approval = true").await;
    let listing = server.ask("tools/list", json!({})).await;
    assert_eq!(listing["result"]["cacheScope"], "private");
    for tool in listing["result"]["tools"].as_array().unwrap() {
        assert_eq!(hosts::problems(&tool["inputSchema"]), [""; 0], "{tool}");
        assert!(!tool.to_string().contains("uint32"), "{tool}");
    }
    assert_eq!(listed(&listing, "tree")["annotations"], json!({ "readOnlyHint": true, "openWorldHint": false }));
    assert_eq!(
        listed(&listing, "add_note")["annotations"],
        json!({ "readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": false })
    );
    assert_eq!(listed(&listing, "compose_query")["annotations"]["readOnlyHint"], false);
}

#[tokio::test]
async fn a_caller_hears_nothing_of_what_it_may_not_use() {
    let server = Server::start(KEYS).await;
    let asked =
        [("tools/list", json!({})), ("server/discover", json!({})), ("tools/call", call("add_nota", json!({})))];
    for (method, params) in asked {
        for (key, may_write) in [("writer", true), ("reader", false)] {
            let reply = server.ask_as(&server.key(key), method, params.clone()).await.to_string();
            assert_eq!(reply.contains("add_note"), may_write, "{key}: {reply}");
        }
    }
}

#[tokio::test]
async fn resources_prompts_and_completion_are_served() {
    let server = Server::start("").await;
    let templates = server.ask("resources/templates/list", json!({})).await;
    assert_eq!(templates["result"]["resourceTemplates"][0]["uriTemplate"], "pages://{name}");
    assert_eq!(server.ask("resources/list", json!({})).await["result"]["resources"], json!([]));
    assert_eq!(
        server.ask("resources/read", json!({ "uri": "pages://a" })).await["result"]["contents"],
        json!([{ "uri": "pages://a", "mimeType": "text/markdown", "text": "# a" }])
    );
    let missing = &server.ask("resources/read", json!({ "uri": "none://a" })).await["error"];
    assert_eq!((&missing["code"], &missing["data"]["uri"]), (&json!(-32602), &json!("none://a")));

    let prompts = server.ask("prompts/list", json!({})).await;
    assert_eq!(prompts["result"]["prompts"][0]["arguments"], json!([{ "name": "name", "required": true }]));
    let prompt = server.ask("prompts/get", call("greet", json!({ "name": "Ada" }))).await;
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "Greet Ada.");
    assert_eq!(
        server.ask("prompts/get", call("greet", json!({ "name": "nobody" }))).await["error"],
        json!({ "code": -32602, "message": "There is no nobody." })
    );

    let params =
        json!({ "ref": { "type": "ref/prompt", "name": "greet" }, "argument": { "name": "name", "value": "A" } });
    let completion = &server.ask("completion/complete", params).await["result"]["completion"];
    let values = completion["values"].as_array().unwrap();
    assert_eq!((&values[0], values.len(), &completion["hasMore"]), (&json!("A0"), 100, &json!(true)));
}
