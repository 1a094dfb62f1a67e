//! The MCP surface on a real engine: the HTTP endpoint in memory, and stdio on pipes.

mod endpoint;
mod fast_path;
mod fixture;
mod questions;
mod server;
mod stdio;
mod streams;
mod tools;
