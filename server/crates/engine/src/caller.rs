//! Who is calling, and what they may do.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use toolrack_core::Object;

/// An authenticated caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// `key:NAME`, `oauth:ISSUER:SUBJECT`, `local`, `anonymous`, `console`, `operator:USER` or `application:NAME`.
    pub id: String,
    /// Where context values come from by default.
    pub claims: Object,
    /// When the credential ends.
    #[serde(skip)]
    pub expires_at: Option<SystemTime>,
    pub(crate) grant: Grant,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    Scopes(Arc<BTreeSet<String>>),
    /// Everything but approving: a model sits at this end, and must not approve its own requests.
    Local,
    /// Everything.
    Operator,
}

impl Caller {
    /// The holder of a verified OAuth access token.
    pub fn token(issuer: &str, subject: &str, scopes: &[String], claims: Object, expires_at: SystemTime) -> Self {
        Self { expires_at: Some(expires_at), ..Self::with_scopes(format!("oauth:{issuer}:{subject}"), scopes, claims) }
    }

    /// Someone whom the application that embeds toolrack vouches for.
    pub fn application(name: &str, scopes: &[String], claims: Object) -> Self {
        Self::with_scopes(format!("application:{name}"), scopes, claims)
    }

    /// Whoever runs the command line. They can write the database anyway, so they may do anything.
    pub fn operator(os_user: &str) -> Self {
        Self::new(format!("operator:{os_user}"), Object::new(), Grant::Operator)
    }

    /// The holder of the console link that a server without `[auth]` prints.
    pub fn console(claims: Object) -> Self {
        Self::new("console".into(), claims, Grant::Operator)
    }

    /// A caller with these scopes, and the `APP:read` that each `APP:write` implies.
    pub fn with_scopes(id: String, scopes: &[String], claims: Object) -> Self {
        let implied = scopes.iter().filter_map(|scope| Some(format!("{}:read", scope.strip_suffix(":write")?)));
        Self::new(id, claims, Grant::Scopes(Arc::new(scopes.iter().cloned().chain(implied).collect())))
    }

    pub(crate) fn new(id: String, claims: Object, grant: Grant) -> Self {
        Self { id, claims, expires_at: None, grant }
    }

    /// Whether the caller has a scope.
    pub fn has(&self, scope: &str) -> bool {
        match &self.grant {
            Grant::Scopes(scopes) => scopes.contains(scope),
            Grant::Local => !scope.ends_with(":approve"),
            Grant::Operator => true,
        }
    }

    /// Whether the caller has every one of these scopes.
    pub fn has_all(&self, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| self.has(scope))
    }
}
