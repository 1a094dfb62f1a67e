//! Starts a gateway, and reads its replies.

use std::net::SocketAddr;

use http::{HeaderMap, Method};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use toolrack_config::Draft;
use toolrack_core::server::registry::linked;
use toolrack_engine::{Options, Rack};
use toolrack_http::{Access, Gateway, Listener};

/// Three keys, to append to a config. [`key`] gives each one's secret.
pub(crate) const KEYS: &str = r#"
[auth.keys]
reader = { key = "reader-0123456789abcdefghij", scopes = ["shop:read"] }
writer = { key = "writer-0123456789abcdefghij", scopes = ["shop:write"] }
boss = { key = "boss-0123456789abcdefghij", scopes = ["shop:write", "shop:approve", "metrics"] }
"#;

pub(crate) fn key(name: &str) -> String {
    format!("{name}-0123456789abcdefghij")
}

/// A rack whose config is the app `shop`, followed by more text.
pub(crate) struct Shop {
    pub(crate) rack: Rack,
    folder: TempDir,
}

impl Shop {
    pub(crate) async fn open(more: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let rack = Rack::start(draft(more, &folder), &linked(), Options::default()).await.unwrap();
        Self { rack, folder }
    }

    pub(crate) async fn reload(&self, more: &str) {
        self.rack.reload(draft(more, &self.folder), &linked()).await.unwrap();
    }
}

fn draft(more: &str, folder: &TempDir) -> Draft {
    let text = format!(
        "databases.main = {{ url = 'shop.db', sample_data = true }}
         [apps.shop]
         plugins = ['shop']
         database = 'main'
         expose = ['tools', 'rest']
         {more}"
    );
    Draft::parse(&text, folder.path()).unwrap()
}

pub(crate) struct Server {
    pub(crate) shop: Shop,
    pub(crate) gateway: Gateway,
    pub(crate) address: SocketAddr,
    pub(crate) stop: CancellationToken,
    pub(crate) serving: JoinHandle<()>,
    client: Client,
}

impl Server {
    pub(crate) async fn start(more: &str) -> Self {
        let shop = Shop::open(more).await;
        let gateway = Gateway::new(shop.rack.clone(), Access::Loopback).unwrap();
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
        let (address, stop) = (listener.address(), CancellationToken::new());
        let serving = tokio::spawn(listener.serve(gateway.clone(), stop.clone().cancelled_owned()));
        Self { shop, gateway, address, stop, serving, client: client() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address))
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }
}

pub(crate) fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

pub(crate) async fn send(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Reply { status, headers, text: response.text().await.unwrap() }
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The JSON of a reply that must have this status.
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The `detail` of a reply that must be a problem with this status.
    #[track_caller]
    pub(crate) fn problem(&self, status: u16) -> String {
        let problem = self.json(status);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(problem["status"], status);
        assert_eq!(problem["request_id"], self.header("x-request-id"));
        problem["detail"].as_str().unwrap().into()
    }
}
