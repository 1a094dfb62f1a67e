//! Keys, anonymous callers and the challenges. Tokens are tested with the whole server.

use serde_json::json;

use crate::server::{KEYS, Server, key, send};

const ITEMS: &str = "/api/shop/items";

#[tokio::test]
async fn a_wrong_credential_is_never_anonymous() {
    let server = Server::start(&format!("{KEYS}[auth.anonymous]\nscopes = ['shop:read']")).await;
    send(server.get(ITEMS)).await.json(200);
    let good = key("reader");
    for wrong in ["Bearer nonsense", "Bearer", "", &good, &format!("Basic {good}"), &format!("Bearer {good}x")] {
        let refused = send(server.get(ITEMS).header("authorization", wrong)).await;
        refused.problem(401);
        assert_eq!(refused.header("www-authenticate"), r#"Bearer error="invalid_token", realm="toolrack""#);
    }
    send(server.get(ITEMS).bearer_auth(&good).bearer_auth(key("writer"))).await.problem(401);
    send(server.get(ITEMS).header("authorization", format!("bearer  {good}"))).await.json(200);

    let write = send(server.post(ITEMS).json(&json!({ "name": "tea" }))).await;
    write.problem(401);
    assert_eq!(write.header("www-authenticate"), r#"Bearer scope="shop:write", realm="toolrack""#);
}

#[tokio::test]
async fn challenges_lead_to_the_metadata_of_their_path() {
    let server = Server::start(&format!(
        "tools.add_item.scopes = ['stock']
         [transports.http]
         public_url = 'https://example.com/tools/'
         [auth.oauth]
         issuer = 'https://login.invalid'
         audience = 'https://example.com/tools/mcp'
         {KEYS}"
    ))
    .await;
    for path in ["/mcp", "/mcp/shop"] {
        let metadata = format!("/.well-known/oauth-protected-resource{path}");
        let link = format!(r#"resource_metadata="https://example.com/tools{metadata}", realm="toolrack""#);
        let refused = send(server.post(path)).await;
        refused.problem(401);
        assert_eq!(refused.header("www-authenticate"), format!(r#"Bearer scope="shop:read shop:write stock", {link}"#));

        let params = json!({ "name": "add_item", "arguments": { "name": "tea" } });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let refused = send(server.post(path).bearer_auth(key("writer")).json(&call)).await;
        refused.problem(403);
        let challenge = format!(r#"Bearer error="insufficient_scope", scope="shop:write stock", {link}"#);
        assert_eq!(refused.header("www-authenticate"), challenge);

        let metadata = send(server.get(&metadata)).await.json(200);
        assert_eq!(metadata["resource"], format!("https://example.com/tools{path}"));
        assert_eq!(metadata["authorization_servers"], json!(["https://login.invalid"]));
        assert_eq!(metadata["scopes_supported"], json!(["shop:read", "shop:write", "stock"]));
    }
    send(server.get("/.well-known/oauth-protected-resource")).await.json(200);
    send(server.get("/.well-known/oauth-protected-resource/mcp/other")).await.problem(404);
}

#[tokio::test]
async fn probes_are_open_and_metrics_have_a_scope() {
    let server = Server::start(KEYS).await;
    send(server.get("/healthz")).await.json(200);
    send(server.get("/readyz")).await.json(200);
    send(server.get("/.well-known/oauth-protected-resource/mcp")).await.problem(404);
    send(server.get("/metrics")).await.problem(401);
    send(server.get("/metrics").bearer_auth(key("writer"))).await.problem(403);
    send(server.get(ITEMS).bearer_auth(key("reader"))).await.json(200);
    let metrics = send(server.get("/metrics").bearer_auth(key("boss"))).await;
    assert!(metrics.text.contains(r#"app="shop",tool="list_items",surface="rest",outcome="ok"} 1"#), "{metrics:?}");
}

#[tokio::test]
async fn a_reload_applies_on_an_open_connection() {
    let server = Server::start("").await;
    let console_token = server.gateway.console_token().unwrap().to_owned();
    send(server.get(ITEMS)).await.json(200);

    server.shop.reload(KEYS).await;
    send(server.get(ITEMS)).await.problem(401);
    send(server.get("/approvals").bearer_auth(console_token)).await.problem(401);
    send(server.get(ITEMS).bearer_auth(key("reader"))).await.json(200);

    server.shop.reload(&KEYS.replace("reader-0", "reader-1")).await;
    send(server.get(ITEMS).bearer_auth(key("reader"))).await.problem(401);
}

#[tokio::test]
async fn a_credential_never_reaches_a_plugin() {
    let context = "context.user = { header = 'Authorization' }";
    let whoami = "/api/shop/ShopService/whoami";
    let guarded = Server::start(&format!("{context}{KEYS}")).await;
    assert!(send(guarded.get(whoami).bearer_auth(key("reader"))).await.problem(403).contains("missing"));

    let open = Server::start(context).await;
    send(open.get(whoami).bearer_auth(open.gateway.console_token().unwrap())).await.problem(403);
    assert_eq!(send(open.get(whoami).bearer_auth("7")).await.json(200), "Bearer 7");
}
