//! The PostgreSQL driver: a pool that reads, and one for transactions.
//!
//! The pools are apart so that writers waiting on a lock never use up the readers' connections.

mod bulk;
mod describe;
mod errors;
mod link;
mod pool;
mod prepare;
mod reader;
mod server;
mod tls;
mod values;
mod wire;
mod writer;

use std::sync::Arc;

use toolrack_core::Result;

use crate::Options;
pub(crate) use bulk::{Digest, advance_sequences};
pub(crate) use reader::Reader;
use server::Server;
pub(crate) use writer::{Turn, Writer};

pub(crate) async fn open(url: &str, options: Options) -> Result<(Reader, Option<Writer>)> {
    let server = Arc::new(Server::parse(url)?);
    let reader = Reader::open(server.clone(), options).await?;
    Ok((reader, options.writable.then(|| Writer::new(server, options))))
}

/// Runs a statement that no transaction may hold, such as `CREATE DATABASE`.
pub(crate) async fn administer(url: &str, sql: &str) -> Result<()> {
    let server = Server::parse(url)?;
    let mut link = server.connect().await.map_err(|fault| server.cannot_connect(&fault))?;
    link.script(sql).await.map_err(|fault| fault.into_error(sql))?;
    link.close().await;
    Ok(())
}
