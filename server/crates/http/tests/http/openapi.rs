//! `/openapi.json` is true of the replies, and shows each caller its own routes.

use http::Method;
use serde_json::{Value, json};

use crate::server::{KEYS, Server, key, send};

fn operations(document: &Value) -> Vec<&str> {
    let paths = document["paths"].as_object().unwrap().values();
    paths.flat_map(|path| path.as_object().unwrap().values()).filter_map(|verb| verb["summary"].as_str()).collect()
}

#[tokio::test]
async fn every_reply_fits_the_document() {
    let server = Server::start("tools.remove_item.approval = true").await;
    let document = send(server.get("/openapi.json")).await.json(200);
    assert_eq!(document["servers"][0]["url"], format!("http://{}", server.address));
    assert_eq!(document["tags"], json!([{ "name": "ShopService", "description": "Sells things." }]));

    for (method, route, path, status) in [
        (Method::POST, "/items", "/items", "200"),
        (Method::GET, "/items", "/items", "200"),
        (Method::GET, "/items/{id}", "/items/1", "200"),
        (Method::GET, "/items/{id}", "/items/2", "404"),
        (Method::GET, "/items/{id}", "/items/x", "4XX"),
        (Method::PUT, "/items/{id}", "/items/2", "404"),
        (Method::DELETE, "/items/{id}", "/items/1", "202"),
        (Method::GET, "/ShopService/fail", "/ShopService/fail?how=badly", "5XX"),
    ] {
        let operation = &document["paths"][format!("/api/shop{route}")][method.as_str().to_lowercase()];
        let mut request = server.request(method, &format!("/api/shop{path}"));
        if operation.get("requestBody").is_some() {
            request = request.json(&json!({ "name": "tea" }));
        }
        let reply = send(request).await;
        assert!(reply.status.to_string().starts_with(status.trim_end_matches('X')), "{path}: {reply:?}");
        let response = &operation["responses"][status];
        let response = response["$ref"].as_str().map_or(response, |target| document.pointer(&target[1..]).unwrap());
        let schema = &response["content"][reply.header("content-type")]["schema"];
        let schema = json!({ "allOf": [schema], "components": document["components"] });
        assert!(jsonschema::is_valid(&schema, &reply.json(reply.status)), "{path}: {reply:?}");
        assert!(!jsonschema::is_valid(&schema, &json!(null)), "{path}");
    }
}

#[tokio::test]
async fn each_argument_is_in_one_place() {
    let server = Server::start("").await;
    let document = send(server.get("/openapi.json")).await.json(200);
    let rename = &document["paths"]["/api/shop/items/{id}"]["put"];
    let places =
        rename["parameters"].as_array().unwrap().iter().map(|parameter| [&parameter["name"], &parameter["in"]]);
    assert_eq!(json!(Vec::from_iter(places)), json!([["id", "path"], ["Idempotency-Key", "header"]]));
    let body = &rename["requestBody"]["content"]["application/json"]["schema"];
    assert_eq!(body["properties"], json!({ "name": { "type": "string" } }));
    assert_eq!(body["required"], json!(["name"]));

    let echo = &document["paths"]["/api/shop/echo/{text}"]["get"]["parameters"];
    assert_eq!(echo[4]["schema"]["type"], "array");
    assert_eq!(echo[5]["content"]["application/json"]["schema"]["required"], json!(["from", "to"]));
    assert_eq!(document["paths"]["/api/shop/ShopService/whoami"]["get"]["parameters"], json!([]));
}

#[tokio::test]
async fn callers_do_not_share_a_document() {
    let server = Server::start(&format!("tools.echo.scopes = ['echoes']\n{KEYS}")).await;
    let of_writer = send(server.get("/openapi.json").bearer_auth(key("writer"))).await.json(200);
    let of_reader = send(server.get("/openapi.json").bearer_auth(key("reader"))).await.json(200);
    assert!(operations(&of_writer).contains(&"add_item"));
    assert_eq!(operations(&of_reader), ["list_items", "get_item", "whoami", "fail", "wait"]);
    assert_eq!(of_reader["security"], json!([{ "bearer": [] }]));
}
