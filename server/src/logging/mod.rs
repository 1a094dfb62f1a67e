//! The log, on standard error. A successful read is logged at `debug`, so by default it costs nothing.

mod limits;
pub(crate) mod stderr;

use std::io::{self, IsTerminal};
use std::time::Duration;
use std::{env, thread};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::limits::{LineWriter, RateLimit};
use crate::error::{Error, Result};

const FILTER_VARIABLE: &str = "TOOLRACK_LOG";
/// How often the log says that it has dropped lines.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Starts the log, unless the program has one already. A server's never waits for its reader.
pub(crate) fn start(format: LogFormat, is_server: bool) -> Result {
    let level = if is_server { LevelFilter::INFO } else { LevelFilter::WARN };
    let wanted: Targets = match env::var(FILTER_VARIABLE).ok().filter(|text| !text.is_empty()) {
        Some(text) => text.parse().map_err(|error| Error::setup(format!("{FILTER_VARIABLE}: {error}")))?,
        None => Targets::new(),
    };
    // rmcp logs every request, and at `debug` its arguments too, secrets included.
    let filter = Targets::new()
        .with_default(wanted.default_level().unwrap_or(level))
        .with_target("rmcp", LevelFilter::ERROR)
        // It reports a client that hangs up, which is how a stream normally ends, as an error.
        .with_target("rmcp::service", LevelFilter::OFF)
        .with_targets(wanted);
    let registry = tracing_subscriber::registry().with(filter).with(RateLimit::new());
    let layer = tracing_subscriber::fmt::layer().with_writer(move || LineWriter(format)).log_internal_errors(false);
    let in_colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none();
    let started = match format {
        LogFormat::Text => registry.with(layer.with_ansi(in_colour).with_target(false)).try_init(),
        LogFormat::Json => registry.with(layer.json().flatten_event(true)).try_init(),
    };
    if is_server && started.is_ok() {
        stderr::start_queue().map_err(Error::failed)?;
        let report = || loop {
            thread::sleep(REPORT_INTERVAL);
            limits::report_dropped();
        };
        thread::Builder::new().name("log-report".into()).spawn(report).map_err(Error::failed)?;
    }
    Ok(())
}

/// Writes out what is queued when it is dropped, be that at a normal exit or in a panic.
pub(crate) struct FlushGuard;

impl Drop for FlushGuard {
    fn drop(&mut self) {
        limits::report_dropped();
        stderr::flush();
    }
}
