//! `/approvals` and `/audit`.

use serde_json::{Value, json};

use crate::server::{KEYS, Server, key, send};

const HOLD: &str = "tools.add_item.approval = true";

/// Returns the path of the held call.
async fn hold(server: &Server, secret: &str, name: &str) -> String {
    let held = send(server.post("/api/shop/items").bearer_auth(secret).json(&json!({ "name": name }))).await.json(202);
    assert_eq!(held["status"], "pending_approval");
    format!("/approvals/{}", held["approval_id"].as_str().unwrap())
}

fn column(page: &Value, pointer: &str) -> Value {
    page["items"].as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned()).collect()
}

#[tokio::test]
async fn without_auth_only_the_console_token_decides() {
    let server = Server::start(HOLD).await;
    let token = server.gateway.console_token().unwrap();
    assert_ne!(Some(token), Server::start("").await.gateway.console_token());
    let item = hold(&server, token, "tea").await;

    for request in [
        server.get("/approvals"),
        server.get("/audit"),
        server.get(&format!("/approvals?token={token}")),
        server.post(&format!("{item}/approve")),
        server.post(&format!("{item}/reject")).json(&json!({ "reason": "No." })),
    ] {
        send(request.try_clone().unwrap()).await.problem(401);
        send(request.bearer_auth(&token[1..])).await.problem(401);
    }
    assert_eq!(send(server.get(&item)).await.json(200)["status"], "pending_approval");

    let approved = send(server.post(&format!("{item}/approve")).bearer_auth(token)).await.json(200);
    assert_eq!([&approved["requested_by"], &approved["decided_by"]], ["local", "console"]);
    assert_eq!(send(server.get(&item)).await.json(200)["result"], json!({ "id": 1, "name": "tea" }));
    send(server.post(&format!("{item}/approve")).bearer_auth(token)).await.problem(409);
}

#[tokio::test]
async fn an_approver_pages_rejects_and_reads_the_trail() {
    let server = Server::start(&format!("{HOLD}{KEYS}")).await;
    let get = |path: &str| send(server.get(path).bearer_auth(key("boss")));
    let post = |path: String, body| send(server.post(&path).bearer_auth(key("boss")).json(&body));
    let tea = hold(&server, &key("writer"), "tea").await;
    hold(&server, &key("writer"), "mate").await;
    let own = hold(&server, &key("boss"), "cocoa").await;

    let first = get("/approvals?limit=2").await.json(200);
    assert_eq!(column(&first, "/arguments/name"), json!(["cocoa", "mate"]));
    let second = get(&format!("/approvals?limit=2&cursor={}", first["next"].as_str().unwrap())).await.json(200);
    assert_eq!((column(&second, "/arguments/name"), second.get("next")), (json!(["tea"]), None));
    assert!(get("/approvals?state=all").await.problem(422).contains("status"));
    assert!(get("/audit?limit=many").await.problem(422).contains("limit"));

    post(format!("{own}/approve"), json!({})).await.problem(403);
    get(&format!("{tea}/approve")).await.problem(405);
    post(format!("{tea}/approve"), json!({ "reason": "No." })).await.problem(422);
    assert!(post(format!("{tea}/reject"), json!({})).await.problem(422).contains("reason"));
    assert_eq!(post(format!("{tea}/reject"), json!({ "reason": "No." })).await.json(200)["status"], "rejected");
    assert_eq!(send(server.get(&tea).bearer_auth(key("writer"))).await.json(200)["reason"], "No.");
    send(server.get(&tea).bearer_auth(key("reader"))).await.problem(404);

    assert_eq!(column(&get("/approvals?status=rejected").await.json(200), "/arguments/name"), json!(["tea"]));
    assert_eq!(column(&get("/audit?caller=key:boss").await.json(200), "/outcome"), json!(["rejected", "held"]));
}
