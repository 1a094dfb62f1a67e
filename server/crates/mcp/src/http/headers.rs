//! What MCP's request headers say, and whether they agree with the body.

use http::header::ACCEPT;
use http::{HeaderMap, HeaderName};
use rmcp::model::ProtocolVersion;

use crate::fast_path::SimpleRequest;

pub(super) const JSON: &str = "application/json";
pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub(super) fn is_modern(headers: &HeaderMap) -> bool {
    headers.get(VERSION).is_some_and(|version| version.as_bytes() >= ProtocolVersion::V_2026_07_28.as_str().as_bytes())
}

/// Only a client that names event streams gets one. `*/*` is what curl sends.
pub(super) fn accepts_events(headers: &HeaderMap) -> bool {
    let ranges =
        headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok()).flat_map(|list| list.split(','));
    ranges.map(str::as_bytes).any(|range| is_type(range, "text/event-stream"))
}

/// Whether rmcp would find nothing wrong with these headers on this request.
pub(super) fn agree(headers: &HeaderMap, simple: &SimpleRequest<'_>) -> bool {
    let [mut content_type, mut version, mut method, mut name, mut session, mut last_event] = [None; 6];
    for (header, value) in headers {
        let slot = match header.as_str() {
            "content-type" => &mut content_type,
            "mcp-protocol-version" => &mut version,
            "mcp-method" => &mut method,
            "mcp-name" => &mut name,
            "mcp-session-id" => &mut session,
            "last-event-id" => &mut last_event,
            _ => continue,
        };
        if slot.replace(value.as_bytes()).is_some() {
            return false;
        }
    }
    let is_version = |known: &ProtocolVersion| version == Some(known.as_str().as_bytes());
    let describe_the_body = match simple.modern {
        true => {
            is_version(&ProtocolVersion::V_2026_07_28)
                && method == Some(simple.method.as_bytes())
                && name == simple.name.map(str::as_bytes)
        }
        false => {
            let mut older = ProtocolVersion::KNOWN_VERSIONS.iter().filter(|known| known.has_initialize());
            version.is_none() || older.any(is_version)
        }
    };
    describe_the_body && content_type.is_some_and(|content_type| is_type(content_type, JSON))
}

fn is_type(value: &[u8], media_type: &str) -> bool {
    let mut parts = value.split(|&byte| byte == b';');
    parts.next().is_some_and(|essence| essence.trim_ascii().eq_ignore_ascii_case(media_type.as_bytes()))
}
