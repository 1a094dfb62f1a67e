//! Asks an authorization server for its signing keys, by RFC 8414 or OpenID Connect discovery.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use jsonwebtoken::jwk::Jwk;
use reqwest::Client;
use reqwest::redirect::Policy;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolrack_core::{Error, Result};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(8);
const DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

/// The keys that `issuer` publishes, without any of a kind that cannot be read.
pub(super) async fn signing_keys(issuer: &str) -> Result<Vec<Jwk>> {
    let fetch = async {
        let client = client(&Url::parse(issuer)?)?;
        let set: KeySet = get(&client, key_set_url(&client, issuer).await?).await?;
        Ok(set.keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
    };
    tokio::time::timeout(TIMEOUT, fetch).await?
}

/// Config allows plain HTTP only on loopback, where a redirect or a proxy could only lead away.
fn client(issuer: &Url) -> Result<Client> {
    let builder = Client::builder().user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")));
    let builder = match issuer.scheme() {
        "https" => builder.https_only(true),
        _ => builder.redirect(Policy::none()).no_proxy().tls_certs_only([]),
    };
    Ok(builder.build()?)
}

async fn key_set_url(client: &Client, issuer: &str) -> Result<Url> {
    let mut failures = Vec::new();
    for url in metadata_urls(&Url::parse(issuer)?) {
        match get::<Metadata>(client, Url::parse(&url)?).await {
            Ok(metadata) if metadata.issuer == issuer => return Ok(Url::parse(&metadata.jwks_uri)?),
            Ok(metadata) => {
                failures.push(format!("{url} is for {:?}, which auth.oauth.issuer must equal", metadata.issuer));
            }
            Err(error) => failures.push(error.to_string()),
        }
    }
    Err(Error::internal(failures.join("; ")))
}

/// In the order that MCP gives its clients.
fn metadata_urls(issuer: &Url) -> Vec<String> {
    let (origin, path) = (issuer.origin().ascii_serialization(), issuer.path().trim_end_matches('/'));
    let mut urls = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ];
    urls.dedup();
    urls
}

async fn get<T: DeserializeOwned>(client: &Client, url: Url) -> Result<T> {
    let response = client.get(url.clone()).send().await?.error_for_status()?;
    let unreadable = |cause: &dyn std::error::Error| Error::internal(format!("{url}: {cause}"));
    let body = Limited::new(reqwest::Body::from(response), DOCUMENT_BYTES).collect().await;
    serde_json::from_slice(&body.map_err(|cause| unreadable(&*cause))?.to_bytes()).map_err(|cause| unreadable(&cause))
}
