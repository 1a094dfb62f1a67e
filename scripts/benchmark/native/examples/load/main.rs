//! The load generator of `scripts/bench`: it keeps a number of prepared requests in flight for a
//! bounded time, and checks every reply.
//!
//! Usage: `load PLAN`, where `PLAN` is a [`Workload`] in JSON.

mod http;
mod stdio;
mod tally;

use std::path::PathBuf;
use std::{env, fs};

use memchr::memmem;
use serde::Deserialize;

use crate::tally::Tally;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Stands in a request for its serial number, which is as wide, so that `Content-Length` holds.
const SERIAL: &[u8] = b"@@@@@@@@@";

#[derive(Deserialize)]
struct Workload {
    /// A port on 127.0.0.1. Without one, standard output and input are a server's pipes.
    port: Option<u16>,
    /// A JSON file that lists each [`Request`]. They are sent in a cycle.
    requests: PathBuf,
    /// Where to write the outcome.
    report: PathBuf,
    /// How many requests are in flight.
    width: usize,
    seconds: f64,
    most_calls: usize,
    first_serial: usize,
}

#[derive(Deserialize)]
struct Request {
    text: String,
    /// What the reply must contain.
    expect: String,
    /// What it must not.
    reject: Vec<String>,
}

fn main() -> Result<()> {
    let workload: Workload = serde_json::from_str(&env::args().nth(1).ok_or("usage: load PLAN")?)?;
    let requests = serde_json::from_slice(&fs::read(&workload.requests)?)?;
    let tally = Tally::new(&workload, requests);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = match workload.port {
        Some(port) => runtime.block_on(http::run(port, workload.width, tally)),
        None => runtime.block_on(stdio::run(workload.width, tally)),
    }?;
    Ok(fs::write(workload.report, serde_json::to_vec(&report)?)?)
}

impl Request {
    fn write(&self, serial: usize, output: &mut Vec<u8>) {
        let start = output.len();
        output.extend_from_slice(self.text.as_bytes());
        let digits = serial.to_string();
        for place in memmem::find_iter(self.text.as_bytes(), SERIAL) {
            output[start + place..][..SERIAL.len()].copy_from_slice(digits.as_bytes());
        }
    }

    fn accepts(&self, reply: &[u8]) -> bool {
        let has = |text: &String| memmem::find(reply, text.as_bytes()).is_some();
        has(&self.expect) && !self.reject.iter().any(has)
    }
}
