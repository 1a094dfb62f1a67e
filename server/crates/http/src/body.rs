//! Reads request bodies, within limits of size and time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolrack_core::Object;
use toolrack_engine::Request;

use crate::problem::{JSON, Problem};

/// How long a client has to send the whole body.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn read(body: Body, limit: usize) -> Result<Bytes, Problem> {
    let too_large = || {
        let detail = format!("The request is larger than the limit of {limit} bytes (limits.request_bytes).");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail).closing()
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Problem::malformed("The request's body was cut short.").closing()),
        Err(_) => {
            let detail = format!("The request's body did not arrive within {} s.", TIMEOUT.as_secs());
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail).closing())
        }
    }
}

/// Reads a body that is a JSON object, or empty.
pub(crate) async fn read_object(request: &Request, body: Body) -> Result<Object, Problem> {
    let bytes = read(body, request.instance.config.limits.request_bytes).await?;
    if bytes.is_empty() {
        return Ok(Object::new());
    }
    expect_json(&request.headers)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // The parser's own words for another type would repeat the input, which may be a secret.
    match serde_json::from_slice(text) {
        Ok(Fields { object, repeated: None }) => Ok(object),
        Ok(Fields { repeated: Some(name), .. }) => Err(given_twice(&name)),
        Err(error) if error.is_data() => {
            Err(Problem::malformed("The body must be a JSON object that holds the arguments by name."))
        }
        Err(error) => Err(Problem::malformed(format!("The body is not JSON: {error}."))),
    }
}

/// A JSON object, and a name that it gave two different values.
#[derive(Default)]
struct Fields {
    object: Object,
    repeated: Option<String>,
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = entries.next_entry::<String, serde_json::Value>()? {
            match self.object.get(&name) {
                Some(earlier) if *earlier != value => self.repeated = Some(name),
                _ => drop(self.object.insert(name, value)),
            }
        }
        Ok(self)
    }
}

pub(crate) fn given_twice(name: &str) -> Problem {
    Problem::malformed(format!("The argument `{name:.64}` is given more than once. Give it one value."))
}

/// Reads a JSON object that has the fields of `T`.
pub(crate) async fn read_fields<T: DeserializeOwned>(request: &Request, body: Body) -> Result<T, Problem> {
    let object = read_object(request, body).await?;
    T::deserialize(object).map_err(|error| Problem::unfit(format!("The body does not fit: {error}")))
}

/// A page on another origin cannot send this content type unless the server agrees, and it never does.
pub(crate) fn expect_json(headers: &HeaderMap) -> Result<(), Problem> {
    let declared = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    match declared {
        Some(media_type) if media_type.trim().eq_ignore_ascii_case(JSON) => Ok(()),
        _ => Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send the header `Content-Type: application/json`.")),
    }
}
