//! Writes what became of each method as one reply, for compose or for a GraphQL client.

use std::sync::Arc;

use apollo_compiler::Name;
use serde_json::{Value, json};
use toolrack_core::Error;

use super::plan::{DataField, MethodCall, QueryPlan};
use super::projection::{close, open_key};
use super::relations::FailedRelation;
use super::run::MethodResult;
use crate::answer::{Answer, ErrorType, Refusal};
use crate::graph::Dialect;

/// All that came of an operation that ran.
pub(crate) struct Reply {
    pub(super) plan: Arc<QueryPlan>,
    /// In the order of the plan's methods.
    pub(super) results: Vec<MethodResult>,
    /// In the order of the plan's introspections.
    pub(super) introspected: Vec<String>,
    pub(super) limit: usize,
}

impl Reply {
    /// The answer of `compose_query`.
    pub(crate) fn into_answer(mut self) -> Answer {
        if !self.has(|result| matches!(result, MethodResult::TooLarge)) {
            let (text, is_error) = self.write_answer();
            if text.len() <= self.limit || !self.has(|result| matches!(result, MethodResult::Value(_))) {
                return Answer::written(text, is_error);
            }
        }
        // A query can be asked again, but this is the only word of what a mutation did.
        if !self.writes() {
            return Refusal::new(ErrorType::Execution, too_large(self.limit).message()).into();
        }
        for (call, result) in self.plan.methods.iter().zip(&mut self.results) {
            if !call.method.writes() && matches!(result, MethodResult::Value(_)) {
                *result = MethodResult::TooLarge;
            }
        }
        let (text, is_error) = self.write_answer();
        Answer::written(text, is_error)
    }

    /// `{errors?, data}`.
    pub(crate) fn into_graphql(self) -> String {
        let (errors, mut text) = (self.errors(Dialect::Graphql), self.buffer());
        text.push('{');
        if !errors.is_empty() {
            text += &format!(r#""errors":{},"#, errors.iter().map(FieldError::entry).collect::<Value>());
        }
        text.push_str(r#""data":"#);
        // No service is nullable, so the null of a method that is not either goes up to `data`.
        match self
            .calls()
            .any(|(call, result)| call.method.field.ty.is_non_null() && !matches!(result, MethodResult::Value(_)))
        {
            true => text.push_str("null"),
            false => self.write_object(&mut text, &self.plan.data),
        }
        text.push('}');
        if !self.writes() && (text.len() > self.limit || self.has(|result| matches!(result, MethodResult::TooLarge))) {
            let error = json!({ "message": too_large(self.limit).message(), "extensions": { "code": "QUERY_FAILED" } });
            return json!({ "errors": [error], "data": null }).to_string();
        }
        text
    }

    fn calls(&self) -> impl Iterator<Item = (&MethodCall, &MethodResult)> {
        self.plan.methods.iter().zip(&self.results)
    }

    fn has(&self, matches: impl Fn(&MethodResult) -> bool) -> bool {
        self.results.iter().any(matches)
    }

    fn writes(&self) -> bool {
        self.plan.methods.iter().any(|call| call.method.writes())
    }

    fn buffer(&self) -> String {
        let size = |result: &_| if let MethodResult::Value(value) = result { value.text.len() + 48 } else { 320 };
        String::with_capacity(128 + self.results.iter().map(size).sum::<usize>())
    }

    fn errors(&self, dialect: Dialect) -> Vec<FieldError<'_>> {
        let mut errors = Vec::new();
        for (call, result) in self.calls() {
            errors.extend(FieldError::of_method(dialect, call, result, self.limit));
            if let MethodResult::Value(value) = result {
                errors.extend(value.failed_relations.iter().map(|relation| FieldError::of_relation(call, relation)));
            }
        }
        errors
    }

    /// The text of the answer, and whether it is a failure.
    fn write_answer(&self) -> (String, bool) {
        let (errors, mut text) = (self.errors(Dialect::Compose), self.buffer());
        let failures = || errors.iter().filter(|error| error.failure.is_some());
        let failed_mutation = failures().find(|error| error.call.method.writes());
        let cause = failed_mutation.or(failures().next().filter(|_| failures().count() == self.results.len()));
        match cause {
            None => text.push_str(r#"{"success":true"#),
            Some(cause) => {
                let error = Value::from(self.summary(cause));
                let error_type = cause.failure.unwrap_or(ErrorType::Execution).as_str();
                text += &format!(r#"{{"success":false,"error":{error},"error_type":"{error_type}""#);
            }
        }
        text.push_str(r#","data":"#);
        self.write_object(&mut text, &self.plan.data);
        if !errors.is_empty() {
            text += &format!(r#","errors":{}"#, errors.iter().map(FieldError::entry).collect::<Value>());
        }
        text.push_str(match cause {
            Some(_) => "}",
            None if errors.is_empty() => r#","hint":"Every method ran."}"#,
            None if errors.iter().all(|error| error.relation.is_some()) => {
                r#","hint":"Every method ran, but some fields are null in `data`. `errors` says why."}"#
            }
            None => r#","hint":"Some methods are null in `data`. `errors` says why."}"#,
        });
        (text, cause.is_some())
    }

    fn write_object(&self, text: &mut String, fields: &[(Name, DataField)]) {
        text.push('{');
        for (key, field) in fields {
            open_key(text, key);
            match field {
                DataField::Service(fields) => self.write_object(text, fields),
                DataField::Method(index) => match &self.results[*index] {
                    MethodResult::Value(value) => text.push_str(&value.text),
                    _ => text.push_str("null"),
                },
                DataField::Introspection(index) => text.push_str(&self.introspected[*index]),
                DataField::Constant(json) => text.push_str(json),
            }
            text.push(',');
        }
        close(text, '}');
    }

    /// The `error` of a query that `cause` made fail.
    fn summary(&self, cause: &FieldError<'_>) -> String {
        let took_effect = |(call, result): (&MethodCall, &MethodResult)| {
            call.method.writes()
                && matches!(result, MethodResult::Value(_) | MethodResult::TooLarge | MethodResult::Unreadable(_))
        };
        let warning = match self.calls().any(took_effect) {
            true => " The mutations before it took effect, so do not repeat them.",
            false => "",
        };
        format!("{} failed: {}{warning}", cause.call.method.path, cause.message)
    }
}

/// Unlike a method's own value, which is measured whole, the reply shrinks with the selection.
pub(super) fn too_large(limit: usize) -> Error {
    Error::invalid(format!("{} Selecting fewer fields or methods also helps.", Error::too_large(limit).message()))
}

/// Why a method or a relation is null in `data`.
struct FieldError<'a> {
    call: &'a MethodCall,
    relation: Option<&'a FailedRelation>,
    code: &'static str,
    message: String,
    /// `None` if the method did not fail.
    failure: Option<ErrorType>,
    approval_id: Option<&'a str>,
}

impl<'a> FieldError<'a> {
    fn new(call: &'a MethodCall, code: &'static str, message: String) -> Self {
        Self { call, relation: None, code, message, failure: None, approval_id: None }
    }

    fn of_method(dialect: Dialect, call: &'a MethodCall, result: &'a MethodResult, limit: usize) -> Option<Self> {
        let failed = |code, error: &Error| Self {
            failure: Some(ErrorType::of(error.kind())),
            ..Self::new(call, code, error.to_string())
        };
        let omitted =
            |why: &str| Self::new(call, "RESULT_OMITTED", format!("It took effect, so do not repeat it. {why}"));
        Some(match (result, call.method.writes()) {
            (MethodResult::Value(_), _) => return None,
            (MethodResult::TooLarge, false) => failed("QUERY_FAILED", &too_large(limit)),
            (MethodResult::Failed(error) | MethodResult::Unreadable(error), false) => failed("QUERY_FAILED", error),
            (MethodResult::Failed(error), true) => failed("MUTATION_FAILED", error),
            (MethodResult::TooLarge, true) => {
                omitted(&format!("Its value does not fit in a reply of {limit} bytes (limits.result_bytes)."))
            }
            (MethodResult::Unreadable(error), true) => omitted(error.message()),
            (MethodResult::Held(id), _) => {
                let source = if dialect == Dialect::Compose { "get_approval" } else { "GET /approvals/ID" };
                let message = format!("It waits for a person's approval. {source} tells the outcome of {id}.");
                Self { approval_id: Some(id), ..Self::new(call, "APPROVAL_PENDING", message) }
            }
            (MethodResult::Skipped, _) => {
                let message = "It did not run, because an earlier mutation failed or is held.";
                Self::new(call, "SKIPPED_PRIOR_FAILURE", message.into())
            }
        })
    }

    fn of_relation(call: &'a MethodCall, relation: &'a FailedRelation) -> Self {
        let FailedRelation { name, error, .. } = relation;
        let message = match call.method.writes() {
            true => {
                format!("The mutation took effect, so do not repeat it. Only the reading of {name} failed: {error}")
            }
            false => error.to_string(),
        };
        Self { relation: Some(relation), ..Self::new(call, "RELATION_FAILED", message) }
    }

    fn entry(&self) -> Value {
        let mut path: Vec<Value> = self.call.path.iter().map(|key| key.as_str().into()).collect();
        let mut extensions = json!({ "code": self.code, "service_method": self.call.method.path });
        if let Some(id) = self.approval_id {
            extensions["approval_id"] = id.into();
        }
        if let Some(relation) = self.relation {
            extensions["relation"] = relation.name.as_str().into();
            path.extend_from_slice(&relation.path);
        }
        json!({ "message": self.message, "path": path, "extensions": extensions })
    }
}
