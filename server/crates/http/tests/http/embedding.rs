//! The router inside another axum application.

use axum::Router;
use axum::extract::Request;
use axum::middleware::map_request;
use axum::routing::get;
use serde_json::json;
use toolrack_core::Object;
use toolrack_http::{Access, Error, Gateway, Identity};

use crate::server::{KEYS, Shop, client, key, send};

/// Returns the application's URL.
async fn serve(application: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, application).into_future());
    url
}

fn own_routes() -> Router {
    let paths = ["/", "/healthz", "/api/users/{id}"];
    let routes = paths.into_iter().fold(Router::new(), |router, path| router.route(path, get("own")));
    routes.fallback("own")
}

#[tokio::test]
async fn the_router_merges_and_nests_beside_other_routes() {
    let shop = Shop::open(KEYS).await;
    let gateway = Gateway::new(shop.rack.clone(), Access::Configured).unwrap();
    let nested = gateway.router().merge(gateway.operator_router());
    let url = serve(own_routes().merge(gateway.router()).nest("/tools", nested)).await;
    let get = |path: &str| client().get(format!("{url}{path}"));

    for path in ["/", "/healthz", "/api/users/1", "/elsewhere"] {
        assert_eq!(send(get(path)).await.text, "own");
    }
    send(get("/tools/healthz")).await.json(200);
    for prefix in ["", "/tools"] {
        for path in ["/mcp", "/mcp/", "/mcp/shop", "/api/shop/items", "/approvals", "/approvals/a/reject", "/audit"] {
            send(get(&format!("{prefix}{path}"))).await.problem(401);
        }
        send(get(&format!("{prefix}/.well-known/oauth-protected-resource"))).await.problem(404);
        send(get(&format!("{prefix}/api/shop/items")).bearer_auth(key("reader"))).await.json(200);
        let document = send(get(&format!("{prefix}/openapi.json")).bearer_auth(key("reader"))).await.json(200);
        assert_eq!(document["servers"][0]["url"], format!("{url}{prefix}"));
    }
}

#[tokio::test]
async fn configured_access_needs_auth() {
    let shop = Shop::open("").await;
    assert!(matches!(Gateway::new(shop.rack.clone(), Access::Configured), Err(Error::NoAuth)));
}

#[tokio::test]
async fn an_application_vouches_for_its_own_users() {
    async fn sign_in(mut request: Request) -> Request {
        if let Some(user) = request.headers().get("x-user").map(|user| user.to_str().unwrap().to_owned()) {
            let claims = Object::from_iter([("user".into(), user.as_str().into())]);
            request.extensions_mut().insert(Identity::new(&user, ["shop:write", "shop:approve"], claims));
        }
        request
    }
    let shop = Shop::open("tools.add_item.approval = true").await;
    let access = Access::Application { public_url: Some("https://app.example.com".parse().unwrap()) };
    let gateway = Gateway::new(shop.rack.clone(), access).unwrap();
    let url = serve(gateway.router().layer(map_request(sign_in))).await;
    let whoami = || client().get(format!("{url}/api/shop/ShopService/whoami")).header("host", "app.example.com");
    assert_eq!(gateway.console_token(), None);
    send(whoami()).await.problem(401);
    assert_eq!(send(whoami().header("x-user", "ada")).await.json(200), "ada");

    let post = |user, path: &str, body| send(client().post(format!("{url}{path}")).header("x-user", user).json(&body));
    let held = post("ada", "/api/shop/items", json!({ "name": "tea" })).await.json(202);
    let approve = format!("/approvals/{}/approve", held["approval_id"].as_str().unwrap());
    post("ada", &approve, json!({})).await.problem(403);
    let approved = post("bo", &approve, json!({})).await.json(200);
    assert_eq!([&approved["decided_by"], &approved["result"]["name"]], ["application:bo", "tea"]);
}
