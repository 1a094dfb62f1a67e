//! A library's context extractors, in the form that linked ones have.

use std::borrow::Cow;
use std::sync::Arc;

use toolrack_core::db::Value;
use toolrack_core::server::library::message::{Extraction, Listing};
use toolrack_core::server::library::{Handle, Operation, Request, cells};
use toolrack_core::server::registry::ContextExtractor;
use toolrack_core::{ContextRequest, Object, Result};

/// They are never freed, as the library is not.
pub(crate) fn extractors(library: &Arc<Handle>, listings: &[Listing]) -> &'static [ContextExtractor] {
    // A name that one plugin lists twice stays so, and the engine refuses it as it would a linked one.
    let mut names: Vec<&String> = Vec::new();
    for listing in listings {
        let new: Vec<_> = listing.context_extractors.iter().filter(|name| !names.contains(name)).collect();
        names.extend(new);
    }
    let extractor = |name: &String| {
        let (library, name) = (library.clone(), &*name.clone().leak());
        let extract = move |request: &ContextRequest<'_>| extract(&library, name, request);
        ContextExtractor { name, extract: Box::leak(Box::new(extract)) }
    };
    names.into_iter().map(extractor).collect::<Vec<_>>().leak()
}

fn extract(library: &Handle, name: &str, request: &ContextRequest<'_>) -> Result<Object> {
    let ContextRequest { caller, claims, headers } = *request;
    let input =
        serde_json::to_vec(&Extraction { name: name.into(), caller: caller.into(), claims: Cow::Borrowed(claims) })?;
    let headers = headers
        .iter()
        .flat_map(|(name, value)| [Value::Text(name.as_str().into()), Value::Bytes(value.as_bytes().into())]);
    let details = &cells::write(&headers.collect::<Vec<_>>());
    library.send_now(Request { details, ..Request::new(Operation::EXTRACT_CONTEXT, 0, &input) })?.read()
}
