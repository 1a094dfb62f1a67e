//! The PostgreSQL driver: a pool that reads, and one for transactions.
//!
//! The pools are apart so that writers waiting on a lock never use up the readers' connections.
//!
//! It speaks the protocol through `postgres-protocol`. `tokio-postgres` would ask for results in
//! binary, which takes a decoder for each type, and cannot send a whole transaction as one request.

mod auth;
mod bulk;
mod certificate;
mod config;
mod connection;
mod connection_string;
mod decode;
mod describe;
mod encode;
mod errors;
mod oid;
mod pool;
mod prepare;
mod reader;
mod server;
mod session;
mod socket;
mod statement;
mod tls;
mod writer;

use toolrack_core::Result;

use crate::Options;
pub(crate) use bulk::{Digest, advance_sequences};
pub(crate) use reader::Reader;
use server::Server;
pub(crate) use writer::{Transaction, Writer};

pub(crate) async fn open(url: &str, options: Options) -> Result<(Reader, Option<Writer>)> {
    let server = Server::parse(url)?;
    let reader = Reader::open(server.clone(), options).await?;
    Ok((reader, options.writable.then(|| Writer::new(server, options))))
}

/// Runs a statement that no transaction may hold, such as `CREATE DATABASE`.
pub(crate) async fn administer(url: &str, sql: &str) -> Result<()> {
    let server = Server::parse(url)?;
    let mut connection = server.connect().await.map_err(|error| server.cannot_connect(&error))?;
    connection.script(sql).await.map_err(|error| error.into_error(sql))?;
    connection.close().await;
    Ok(())
}
