//! The MCP surface of toolrack, for revision 2026-07-28 and for older clients that `initialize`.
//!
//! A message arrives on [`Stdio`] or at the HTTP [`Endpoint`] and takes one of two lanes. A plain
//! tool call or listing takes the direct lane, which decodes it in place and writes the reply into
//! one buffer. Everything else goes to rmcp, and from there to the handler. Both lanes call tools
//! through one function, so they cannot differ in policy.

#![warn(missing_docs)]

mod approval;
mod changes;
mod connection;
mod content;
mod conversation;
mod direct;
mod exchange;
mod handler;
mod http;
mod leases;
mod listing;
mod output;
mod questions;
mod quoted;
mod rounds;
mod stdio;
mod tools;

pub use self::http::{Body, Endpoint, MissingScopes};
pub use stdio::Stdio;
pub use tools::call_tool;
