//! toolrack as an MCP client: the commands [`probe`], [`agent`] and [`install`].
//!
//! Each has an `Args` for the command line to mount, and a `run` that takes those and the value of
//! `--config`. They reach an instance as a host would, by starting this executable's `serve --stdio`.

pub mod agent;
mod connection;
mod error;
pub mod install;
#[cfg(test)]
mod mock_server;
pub mod probe;
pub mod sandbox;
mod target;
mod terminal;

pub use error::Error;
pub use terminal::{printable, printable_lines};

/// `name` with `_` for each character that hosts and model APIs refuse in a name.
fn plain_name(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}
