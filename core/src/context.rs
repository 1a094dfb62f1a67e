//! Values that come from who is calling, never from what they send as arguments.

use std::ops::Deref;

use serde::Serialize;

use crate::Object;

/// A parameter that is filled from the caller's context, under the parameter's name.
///
/// It appears in no schema, and an argument of that name is refused. A call without the value is
/// refused too, unless the type is `FromContext<Option<T>>` and the config does not list it.
///
/// If the value limits its holder to a part of the data, as a tenant does, take [`Confined`] instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct FromContext<T>(pub T);

impl<T> Deref for FromContext<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A [`FromContext`] parameter whose value confines its holder to a part of the data, as a tenant does.
///
/// The handler must still filter by it. The server confines its own records: an approver who has
/// another value sees none of the caller's held calls or audit rows, and one who has `*` sees all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Confined<T>(pub T);

impl<T> Deref for Confined<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// What a [`#[context_extractor]`](macro@crate::context_extractor) may look at.
pub struct ContextRequest<'a> {
    /// Who is calling: `key:NAME`, `oauth:ISSUER:SUBJECT`, `application:NAME`, `local` or `anonymous`.
    pub caller: &'a str,
    /// The claims of the caller's key or token.
    pub claims: &'a Object,
    /// The request's HTTP headers. Anyone can set one, unless a trusted proxy removes it.
    pub headers: &'a http::HeaderMap,
}
