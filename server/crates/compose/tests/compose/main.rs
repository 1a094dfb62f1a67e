//! Compose, through its public functions, on a real engine and database.

mod discovery;
mod examples;
mod execution;
mod graphql;
mod harness;
mod lab;
mod language;
mod large_apps;
mod library;
mod limits;
mod projection;
mod relations;
mod types;
mod visibility;

use {toolrack_admin as _, toolrack_project as _};
