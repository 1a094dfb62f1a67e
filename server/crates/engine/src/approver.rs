//! Whose approvals and audit rows a caller may see.

use std::sync::Arc;

use toolrack_core::{ContextSpec, Error, Object, Result};

use crate::caller::Grant;
use crate::{App, Failure, Request};

/// A request's caller, as someone who may approve.
#[derive(Clone, Copy)]
pub(crate) struct Approver<'a>(pub(crate) &'a Request);

impl<'a> Approver<'a> {
    pub(crate) fn approves_for(self, app: &App) -> bool {
        self.0.caller.has(&app.approve_scope())
    }

    /// The apps that the caller may approve for, writable ones first, or the one named.
    pub(crate) fn apps(self, only: Option<&str>) -> Result<Vec<&'a Arc<App>>, Failure> {
        let named: Vec<_> =
            self.0.apps().filter(|app| only.is_none_or(|only| app.name.eq_ignore_ascii_case(only))).collect();
        let mut allowed: Vec<_> = named.iter().copied().filter(|app| self.approves_for(app)).collect();
        allowed.sort_by_key(|app| !app.writable);
        match only {
            Some(name) if named.is_empty() => Err(Error::not_found(format!("There is no app `{name:.64}`.")).into()),
            _ if allowed.is_empty() => Err(self.lacks_scope(named)),
            _ => Ok(allowed),
        }
    }

    /// The scope of any one app would do, so this names one: an app that the caller knows, if it can.
    pub(crate) fn lacks_scope(self, apps: impl IntoIterator<Item = &'a Arc<App>>) -> Failure {
        let nearest = apps.into_iter().min_by_key(|app| !self.0.caller.has(&app.read_scope()));
        Failure::Scopes(nearest.iter().map(|app| app.approve_scope()).collect())
    }

    pub(crate) fn confinement(self, app: &App) -> Result<String> {
        Ok(app.state.context.confinement(&self.context(app, &app.confining)?))
    }

    /// The operator sees everything, so no context is asked of them.
    pub(crate) fn context(self, app: &App, wanted: &[ContextSpec]) -> Result<Object> {
        match self.0.caller.grant {
            Grant::Operator => Ok(Object::new()),
            _ => app.state.context.resolve(wanted, self.0.credentials()),
        }
    }
}
