//! Finds the values of `FromContext` parameters: in claims, in headers, or by an app's extractor.

use std::collections::{BTreeSet, HashMap};

use http::HeaderMap;
use indexmap::IndexMap;
use serde_json::Value;
use toolrack_config::{self as config, ContextRule, ContextSource};
use toolrack_core::server::registry::ContextExtractor;
use toolrack_core::{ContextRequest, ContextSpec, Error, Object, Result};
use toolrack_schema::Schema;

use crate::Caller;
use crate::confinement::{ALL, Confinement, Visibility};
use crate::guard::caught;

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
    schemas: HashMap<String, Vec<Schema>>,
    confining: BTreeSet<String>,
}

impl ContextRules {
    pub(crate) fn new<'a>(
        config: &config::App,
        extractors: &[&'static ContextExtractor],
        read: impl Iterator<Item = &'a ContextSpec>,
    ) -> Self {
        let (mut schemas, mut confining) = (HashMap::<_, Vec<Schema>>::new(), BTreeSet::new());
        for context in read {
            let schemas = schemas.entry(context.name.clone()).or_default();
            if !schemas.iter().any(|known| *known.json() == context.schema) {
                schemas.push(Schema::new(context.schema.clone()));
            }
            if confines(context) && config.context.get(&context.name).is_none_or(|rule| rule.confines) {
                confining.insert(context.name.clone());
            }
        }
        let extractor =
            extractors.iter().copied().find(|known| Some(known.name) == config.context_extractor.as_deref());
        Self { listed: config.context.clone(), extractor, schemas, confining }
    }

    /// The caller's values for `wanted`. One that is missing or of the wrong type is refused:
    /// dropping it could turn a restricted caller into an unrestricted one.
    pub(crate) fn resolve(&self, wanted: &[ContextSpec], credentials: Credentials<'_>) -> Result<Object> {
        let mut values = Object::new();
        if wanted.is_empty() {
            return Ok(values);
        }
        let extracted = self.extract(credentials)?;
        for context @ ContextSpec { name, schema, .. } in wanted {
            let Some(mut value) = self.find(name, extracted.as_ref(), credentials)? else {
                if self.requires(context) {
                    return Err(self.refusal(name, "is missing"));
                }
                continue;
            };
            let known = self.schemas.get(name).into_iter().flatten().find(|known| known.json() == schema);
            if known.is_none_or(|known| known.conform(&mut value).is_err()) || value.is_null() {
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

    /// What the caller of a tool that reads `wanted` is confined to. The values that the tool does not
    /// read count too, since its arguments are still one tenant's.
    pub(crate) fn confinement(&self, wanted: &[ContextSpec], credentials: Credentials<'_>) -> Confinement {
        let mut confinement = Confinement::default();
        if self.confining.is_empty() {
            return confinement;
        }
        let extracted = self.extract(credentials);
        for name in &self.confining {
            let value = match extracted.as_ref().map(|extracted| self.find(name, extracted.as_ref(), credentials)) {
                Ok(Ok(Some(value))) => value,
                Ok(Ok(None)) if wanted.iter().all(|context| context.name != *name) => Value::Null,
                _ => ALL.into(),
            };
            confinement.add(name, value);
        }
        confinement
    }

    /// The names of the values that confine.
    pub(crate) fn confining(&self) -> &BTreeSet<String> {
        &self.confining
    }

    /// Whether a record was made under another value than the caller's. A value that cannot be read,
    /// or is listed and missing, counts as another: spoiling a header must not unlock more.
    pub(crate) fn excludes(&self, record: &Confinement, credentials: Credentials<'_>) -> bool {
        let find = |name: &str| self.find(name, self.extract(credentials)?.as_ref(), credentials);
        let is_unusable = |name: &String| match find(name) {
            Ok(Some(value)) => value.is_null(),
            Ok(None) => self.listed.contains_key(name),
            Err(_) => true,
        };
        self.confining.iter().any(|name| record.restricts(name) && is_unusable(name))
            || self.confinement(&[], credentials).contradicts(record)
    }

    /// Completes a stored confinement from the context of its call, for names that did not confine then.
    pub(crate) fn complete(&self, mut confinement: Confinement, context: &Object) -> Confinement {
        for (name, value) in context.iter().filter(|(name, _)| self.confining.contains(*name)) {
            confinement.add(name, value.clone());
        }
        confinement
    }

    /// Which records an approver may see. One without a value sees all, unless the config lists it.
    pub(crate) fn visibility(&self, credentials: Credentials<'_>) -> Result<Visibility> {
        let mut visibility = Visibility::default();
        let extracted = if self.confining.is_empty() { None } else { self.extract(credentials)? };
        for name in &self.confining {
            match self.find(name, extracted.as_ref(), credentials)? {
                Some(Value::Null) => return Err(self.refusal(name, "has the wrong type or form")),
                Some(value) => visibility.own.add(name, value),
                None if self.listed.contains_key(name) => return Err(self.refusal(name, "is missing")),
                None => {}
            }
        }
        let is_identifier = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        for (name, value) in &credentials.caller.claims {
            if is_identifier(name) && !self.schemas.contains_key(name) {
                visibility.unread_claims.add(name, value.clone());
            }
        }
        Ok(visibility)
    }

    /// As [`resolve`](Self::resolve), but an approver who is not confined by a name needs no value of its type.
    pub(crate) fn resolve_for_approver(&self, wanted: &[ContextSpec], credentials: Credentials<'_>) -> Result<Object> {
        let mut values = Object::new();
        for context in wanted {
            match self.resolve(std::slice::from_ref(context), credentials) {
                Ok(value) => values.extend(value),
                Err(_)
                    if self.confining.contains(&context.name)
                        && !self.visibility(credentials)?.own.restricts(&context.name) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(values)
    }

    fn extract(&self, credentials: Credentials<'_>) -> Result<Option<Object>> {
        let Credentials { caller, headers } = credentials;
        let run = |extractor: &ContextExtractor| {
            let request = ContextRequest { caller: &caller.id.to_string(), claims: &caller.claims, headers };
            caught(|| (extractor.extract)(&request))
        };
        self.extractor.map(run).transpose()
    }

    /// A value as its source has it.
    fn find(&self, name: &str, extracted: Option<&Object>, credentials: Credentials<'_>) -> Result<Option<Value>> {
        Ok(match (extracted, self.listed.get(name).map(|rule| rule.source(name))) {
            (Some(extracted), _) => extracted.get(name).cloned(),
            (None, Some(ContextSource::Header(header))) => header_value(header, credentials)?,
            (None, Some(ContextSource::Claim(claim))) => credentials.caller.claims.get(claim).cloned(),
            (None, None) => credentials.caller.claims.get(name).cloned(),
        })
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
fn confines(context: &ContextSpec) -> bool {
    fn is_marked(schema: &Value) -> bool {
        match schema {
            Value::Object(keywords) => schema["x-confines"] == true || keywords.values().any(is_marked),
            Value::Array(schemas) => schemas.iter().any(is_marked),
            _ => false,
        }
    }
    context.confines || is_marked(&context.schema)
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
