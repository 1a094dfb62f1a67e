//! Compose, through its public functions, on a real engine and database.

mod discovery;
mod examples;
mod execution;
mod harness;
mod lab;
mod language;
mod limits;
mod projection;
mod types;
mod visibility;

use {toolrack_admin as _, toolrack_project as _};
