//! What `#[service]` expands to. The traits here, not type names, decide what a method may take and return.

pub(crate) mod method;
pub(crate) mod parameter;
pub(crate) mod relation;
pub(crate) mod returns;
pub(crate) mod signature;

use std::sync::Arc;

use crate::Plugin;

/// A type whose `impl` block has [`#[service]`](macro@crate::service) on it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a service",
    label = "not a service",
    note = "put `#[service]` on its `impl` block"
)]
pub trait Service: Send + Sync + 'static {
    /// Adds each of its methods to a plugin.
    fn add_to(self: Arc<Self>, plugin: Plugin) -> Plugin;
}
