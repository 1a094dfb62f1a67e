//! Finds the values of `FromContext` parameters: in claims, in headers, or by an app's extractor.

use std::collections::HashMap;

use http::HeaderMap;
use indexmap::IndexMap;
use serde_json::Value;
use toolrack_config::{self as config, ContextRule, ContextSource};
use toolrack_core::server::registry::{CONTEXT_EXTRACTORS, ContextExtractor};
use toolrack_core::{ContextRequest, ContextSpec, Error, Object, Result, Spec};

use crate::Caller;
use crate::arguments::Shape;
use crate::guard::caught;
use crate::records::canonical;

/// What a request's context values are found in.
#[derive(Clone, Copy)]
pub(crate) struct Credentials<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) headers: &'a HeaderMap,
}

/// Where one app's context values come from.
pub(crate) struct ContextRules {
    listed: IndexMap<String, ContextRule>,
    extractor: Option<&'static ContextExtractor>,
    /// For each name, every type that the app's methods read it as.
    shapes: HashMap<String, Vec<Shape>>,
    confining: Vec<String>,
}

impl ContextRules {
    pub(crate) fn new<'a>(config: &config::App, specs: impl Iterator<Item = &'a Spec>) -> Self {
        let (mut shapes, mut confining) = (HashMap::<_, Vec<Shape>>::new(), Vec::new());
        for context in specs.flat_map(|spec| &spec.context) {
            let shapes = shapes.entry(context.name.clone()).or_default();
            if !shapes.iter().any(|shape| shape.is_for(&context.schema)) {
                shapes.push(Shape::exact(context.schema.clone()));
            }
            confining.extend(confines(context).then(|| context.name.clone()));
        }
        let extractor = CONTEXT_EXTRACTORS.iter().find(|known| Some(known.name) == config.context_extractor.as_deref());
        Self { listed: config.context.clone(), extractor, shapes, confining }
    }

    /// The caller's values for `wanted`. One that is missing or of the wrong type is refused:
    /// dropping it could turn a restricted caller into an unrestricted one.
    pub(crate) fn resolve(&self, wanted: &[ContextSpec], credentials: Credentials<'_>) -> Result<Object> {
        let mut values = Object::new();
        if wanted.is_empty() {
            return Ok(values);
        }
        let extracted = self.extractor.map(|extractor| extract(extractor, credentials)).transpose()?;
        for context @ ContextSpec { name, schema, .. } in wanted {
            let value = match (&extracted, self.listed.get(name).map(|rule| rule.source(name))) {
                (Some(extracted), _) => extracted.get(name).cloned(),
                (None, Some(ContextSource::Header(header))) => header_value(header, credentials)?,
                (None, Some(ContextSource::Claim(claim))) => credentials.caller.claims.get(claim).cloned(),
                (None, None) => credentials.caller.claims.get(name).cloned(),
            };
            let Some(mut value) = value else {
                if self.requires(context) {
                    return Err(self.refusal(name, "is missing"));
                }
                continue;
            };
            let shape = self.shapes.get(name).into_iter().flatten().find(|shape| shape.is_for(schema));
            if shape.is_none_or(|shape| shape.fit(&mut value).is_err()) || value.is_null() {
                return Err(self.refusal(name, "has the wrong type or form"));
            }
            values.insert(name.clone(), value);
        }
        Ok(values)
    }

    /// Refuses values that were found under an earlier config, unless they are all that this one requires.
    pub(crate) fn check_complete(&self, wanted: &[ContextSpec], values: &Object) -> Result<()> {
        let missing = wanted.iter().find(|context| self.requires(context) && !values.contains_key(&context.name));
        missing.map_or(Ok(()), |context| Err(self.refusal(&context.name, "is missing")))
    }

    fn refusal(&self, name: &str, fault: &str) -> Error {
        Error::forbidden(format!("The context value `{name}` {fault}. {}", self.advice(name)))
    }

    fn requires(&self, context: &ContextSpec) -> bool {
        context.required || self.listed.contains_key(&context.name)
    }

    /// What a caller with these values is confined to, as the records keep it; empty if nothing.
    pub(crate) fn confinement(&self, values: &Object) -> String {
        let confining = values.iter().filter(|(name, value)| self.confining.contains(name) && *value != "*");
        let confining: Object = confining.map(|(name, value)| (name.clone(), value.clone())).collect();
        if confining.is_empty() { String::new() } else { canonical(confining.into()) }
    }

    fn advice(&self, name: &str) -> String {
        let claim = match (self.extractor, self.listed.get(name).map(|rule| rule.source(name))) {
            (Some(_), _) => return "It comes from your credentials; ask the operator what they must carry.".into(),
            (None, Some(ContextSource::Header(header))) => return format!("It comes from the HTTP header `{header}`."),
            (None, Some(ContextSource::Claim(claim))) => claim,
            (None, None) => name,
        };
        format!("It comes from the claim `{claim}` of your key or token, or from `[local] claims` where there is none.")
    }
}

/// A type may also say so in its schema, with `x-confines`, and to ignore that would be a leak.
pub(crate) fn confines(context: &ContextSpec) -> bool {
    fn is_marked(schema: &Value) -> bool {
        match schema {
            Value::Object(keywords) => schema["x-confines"] == true || keywords.values().any(is_marked),
            Value::Array(schemas) => schemas.iter().any(is_marked),
            _ => false,
        }
    }
    context.confines || is_marked(&context.schema)
}

fn extract(extractor: &ContextExtractor, credentials: Credentials<'_>) -> Result<Object> {
    let request = ContextRequest {
        caller: &credentials.caller.id.to_string(),
        claims: &credentials.caller.claims,
        headers: credentials.headers,
    };
    caught(|| (extractor.extract)(&request))
}

/// A proxy that appends its header to the client's would otherwise leave the choice to the client.
fn header_value(header: &str, credentials: Credentials<'_>) -> Result<Option<Value>> {
    let mut values = credentials.headers.get_all(header).iter().map(|value| str::from_utf8(value.as_bytes()));
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value.into())),
        _ => Err(Error::forbidden(format!("Send the header `{header}` once, in UTF-8."))),
    }
}
