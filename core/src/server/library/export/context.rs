//! Runs a library's `#[context_extractor]` functions for the server.

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::db::Value;
use crate::server::library::message::Extraction;
use crate::server::library::{Request, cells};
use crate::server::registry::CONTEXT_EXTRACTORS;
use crate::{ContextRequest, Error, Object, Result};

pub(super) fn extract(request: &Request<'_>) -> Result<Object> {
    let Extraction { name, caller, claims } = serde_json::from_slice(request.input)?;
    let extractor = CONTEXT_EXTRACTORS.iter().find(|known| known.name == name).ok_or_else(|| request.unknown())?;
    let mut headers = HeaderMap::new();
    for pair in cells::read(request.details)?.chunks(2) {
        let [Value::Text(name), Value::Bytes(value)] = pair else { return Err(Error::internal("malformed headers")) };
        headers.append(HeaderName::try_from(name)?, HeaderValue::from_bytes(value)?);
    }
    (extractor.extract)(&ContextRequest { caller: &caller, claims: &claims, headers: &headers })
}
