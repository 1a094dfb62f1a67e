//! Queries from ordinary GraphQL clients, answered as the specification says.

use std::time::Duration;

use toolrack_core::{ErrorKind, Object};
use toolrack_engine::{Request, View};

use crate::answer::Refusal;
use crate::apps::Apps;
use crate::graph::Dialect;
use crate::query::{self, Query};

/// What a client sent.
pub struct Parameters<'a> {
    /// The document.
    pub query: &'a str,
    /// Which of its operations to run. It may be left out if there is one.
    pub operation_name: Option<&'a str>,
    /// The value of each variable.
    pub variables: &'a Object,
    /// False refuses a mutation, as for a GET.
    pub may_write: bool,
}

/// Why nothing ran.
#[derive(Debug)]
pub enum RequestError {
    /// The operation is a mutation, and [`Parameters::may_write`] is false.
    WriteNotAllowed,
    /// The request is wrong, or was not admitted.
    Refused {
        /// The nearest class of error.
        kind: ErrorKind,
        /// What the caller is told.
        message: String,
        /// How long to wait, if the caller's rate limit refused it.
        retry_after: Option<Duration>,
    },
}

impl From<Refusal> for RequestError {
    fn from(Refusal { class, message, retry_after, .. }: Refusal) -> Self {
        Self::Refused { kind: class, message, retry_after }
    }
}

/// Runs an operation on an app of `view`, and gives the JSON of its `data` and `errors`.
pub async fn execute(
    request: &Request,
    view: &View,
    app: &str,
    parameters: Parameters<'_>,
) -> Result<String, RequestError> {
    let Parameters { query: text, operation_name, variables, may_write } = parameters;
    let apps = Apps::of(view);
    let prepared =
        query::prepare(request, apps.find(Dialect::Graphql, app)?, Query { text, operation_name, variables })?;
    if prepared.is_mutation() && !may_write {
        return Err(RequestError::WriteNotAllowed);
    }
    let (is_mutation, reply) = (prepared.is_mutation(), prepared.run().await?);
    if let Some(reservation) = request.reservation.as_ref().filter(|_| is_mutation) {
        reservation.must_reply();
    }
    Ok(reply.into_graphql())
}
