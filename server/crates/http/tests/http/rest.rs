//! Routes, arguments and statuses.

use http::Method;
use serde_json::json;

use crate::server::{Server, send};

#[tokio::test]
async fn each_verb_reaches_its_method() {
    let server = Server::start("").await;
    let added = send(server.post("/api/shop/items").json(&json!({ "name": "茶" }))).await;
    assert_eq!(added.json(200), json!({ "id": 1, "name": "茶" }));
    assert_eq!(added.header("cache-control"), "private, no-store");
    assert_eq!(added.header("x-content-type-options"), "nosniff");

    let rename = |body| send(server.request(Method::PUT, "/api/shop/items/1").json(&body));
    assert_eq!(rename(json!({ "name": "tea" })).await.json(200)["name"], "tea");
    assert_eq!(rename(json!({ "id": 1, "name": "chai" })).await.json(200)["name"], "chai");
    assert!(rename(json!({ "id": 2, "name": "mate" })).await.problem(400).contains("`id`"));
    assert_eq!(send(server.get("/api/shop/items")).await.json(200), json!([{ "id": 1, "name": "chai" }]));

    let head = send(server.request(Method::HEAD, "/api/shop/items/1")).await;
    assert_eq!((head.status, head.text.as_str()), (200, ""));
    assert_eq!(send(server.request(Method::DELETE, "/api/shop/items/1")).await.json(200), json!(null));
    assert!(send(server.get("/api/shop/items/1")).await.problem(404).contains("get_item"));
}

#[tokio::test]
async fn a_url_is_read_by_the_schema() {
    let server = Server::start("").await;
    let range = "range=%7B%22from%22:1,%22to%22:2%7D";
    for (url, arguments) in [
        ("7?note=8", json!(["7", "8", null, null, null, null])),
        ("a+b%2Fc%20%E8%8C%B6?note=a+b%2B%26", json!(["a+b/c 茶", "a b+&", null, null, null, null])),
        ("x?note=null&flag=true&ratio=0.5&", json!(["x", "null", true, 0.5, null, null])),
        ("x?note&ids=3", json!(["x", "", null, null, [3], null])),
        ("x?ids=3&ids=18446744073709551615", json!(["x", null, null, null, [3, u64::MAX], null])),
        (&format!("x?{range}"), json!(["x", null, null, null, null, { "from": 1, "to": 2 }])),
    ] {
        assert_eq!(send(server.get(&format!("/api/shop/echo/{url}"))).await.json(200), arguments, "{url}");
    }
    for (url, status, names) in [
        ("echo/x?nite=1", 422, "note"),
        ("echo/x?flag=maybe", 422, "flag"),
        ("echo/x?ids=1&ids=two", 422, "ids"),
        ("echo/x?note=1&note=2", 400, "note"),
        ("echo/x?text=y", 400, "text"),
        ("echo/%FF", 400, "UTF-8"),
        ("items/1.5", 422, "id"),
        ("items/99999999999999999999", 422, "id"),
    ] {
        let detail = send(server.get(&format!("/api/shop/{url}"))).await.problem(status);
        assert!(detail.contains(names), "{url}: {detail}");
    }
}

#[tokio::test]
async fn a_write_takes_only_a_json_object() {
    let server = Server::start("").await;
    let post = |media_type, body: &str| {
        send(server.post("/api/shop/items").header("content-type", media_type).body(body.to_owned()))
    };
    for media_type in ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"] {
        post(media_type, r#"{"name":"tea"}"#).await.problem(415);
    }
    send(server.post("/api/shop/items?name=tea")).await.problem(415);
    post("application/json", "{").await.problem(400);
    assert!(post("application/json", r#"{"name":"tea","name":"mate"}"#).await.problem(400).contains("`name`"));
    assert!(!post("application/json", r#""hunter2""#).await.problem(400).contains("hunter2"));
    post("application/json", &"[".repeat(999)).await.problem(400);
    assert!(post("application/json", "").await.problem(422).contains("name"));
    assert_eq!(send(server.get("/api/shop/items")).await.json(200), json!([]));

    post("Application/JSON; charset=utf-8", "\u{feff}{\"name\":\"tea\"}\r\n").await.json(200);
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_by_name() {
    let server = Server::start("[limits]\nrequest_bytes = 1000").await;
    for path in ["/api/shop/items", "/mcp"] {
        let declared = reqwest::Body::from(vec![b' '; 3 << 20]);
        let chunks = futures_util::stream::iter([(); 3].map(|()| std::io::Result::Ok(vec![b' '; 400])));
        for body in [declared, reqwest::Body::wrap_stream(chunks)] {
            let reply = send(server.post(path).header("content-type", "application/json").body(body)).await;
            assert!(reply.problem(413).contains("limits.request_bytes"));
        }
    }
}

#[tokio::test]
async fn the_idempotency_header_replays() {
    let server = Server::start("").await;
    let add = |key, body| send(server.post("/api/shop/items").header("idempotency-key", key).json(&body));
    let first = add("a", json!({ "name": "tea" })).await.json(200);
    assert_eq!(add("a", json!({ "name": "tea" })).await.json(200), first);
    assert_eq!(add(r#""a""#, json!({ "name": "tea" })).await.json(200), first);
    add("a", json!({ "name": "mate" })).await.problem(409);
    add("b", json!({ "name": "tea", "idempotency_key": "c" })).await.problem(400);
    assert_eq!(send(server.get("/api/shop/items").header("idempotency-key", "a")).await.json(200), json!([first]));
}

#[tokio::test]
async fn each_kind_of_error_has_its_status() {
    let server = Server::start("").await;
    let fail = |how| send(server.get(&format!("/api/shop/ShopService/fail?how={how}")));
    assert_eq!(fail("missing").await.problem(404), "No such thing.");
    assert_eq!(fail("conflict").await.problem(409), "Sold out.");
    assert_eq!(fail("forbidden").await.problem(403), "Staff only.");
    let busy = fail("busy").await;
    assert_eq!((busy.problem(503).as_str(), busy.header("retry-after")), ("Try again.", "1"));
    let internal = fail("badly").await;
    assert!(internal.problem(500).contains(internal.header("x-request-id")));
    assert!(!internal.text.contains("hunter2"));
}

#[tokio::test]
async fn a_caller_past_its_rate_is_told_when_to_return() {
    let server = Server::start("[limits]\ncalls_per_minute = 1").await;
    send(server.get("/api/shop/items")).await.json(200);
    let refused = send(server.get("/api/shop/items")).await;
    assert!(refused.problem(429).contains("calls_per_minute"));
    assert!((1..=61).contains(&refused.header("retry-after").parse::<u32>().unwrap()));
}

#[tokio::test]
async fn what_a_reload_hides_reads_as_if_it_never_existed() {
    let server = Server::start("").await;
    let patch = || send(server.request(Method::PATCH, "/api/shop/items/1"));
    assert_eq!(patch().await.header("allow"), "DELETE, GET, HEAD, PUT");
    send(server.get("/api/shop/echo/x")).await.json(200);

    server.shop.reload("enable_mutation = false\ntools.echo.enabled = false").await;
    let unknown = send(server.get("/api/shop/nothing/x")).await.problem(404);
    assert_eq!(send(server.get("/api/shop/echo/x")).await.problem(404), unknown);
    assert_eq!(send(server.get("/api/nothing/items")).await.problem(404), unknown);
    let (hidden, never) = (send(server.request(Method::DELETE, "/api/shop/items/1")).await, patch().await);
    assert_eq!(hidden.problem(405), never.problem(405));
    assert_eq!(hidden.header("allow"), "GET, HEAD");
}
