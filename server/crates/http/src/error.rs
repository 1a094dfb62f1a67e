//! Why HTTP cannot be served.

use std::io;
use std::net::SocketAddr;

/// Why HTTP cannot be served. The text names the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// [`Access::Configured`](crate::Access::Configured) was chosen for a config that has no `[auth]`.
    #[error("the config has no [auth], so nobody could call; add a key with `toolrack key new NAME`")]
    NoAuth,
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {}; choose another with --bind or transports.http.bind", explain(.cause))]
    Bind {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
}

fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "the port is in use, perhaps by another toolrack".into(),
        io::ErrorKind::AddrNotAvailable => "this machine has no such address".into(),
        io::ErrorKind::PermissionDenied => "this user may not use that port".into(),
        _ => cause.to_string(),
    }
}
