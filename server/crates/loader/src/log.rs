//! Takes a library's log lines into the server's log, under their own targets.

use toolrack_core::Result;
use toolrack_core::server::library::{Handle, Operation, Request, Response, ResponseFuture, ready};
use tracing_log::AsTrace;
use tracing_log::log::{Level, Metadata, Record};

pub(crate) fn handle() -> Handle {
    Handle::new(respond)
}

// `tracing` wants each target at compile time. Its bridge from `log` takes them at run time.
fn respond(request: Request<'_>) -> Result<ResponseFuture> {
    let level = Level::iter().nth(request.index as usize).ok_or_else(|| request.unknown())?;
    let metadata = Metadata::builder().level(level).target(str::from_utf8(request.input)?).build();
    match request.operation {
        Operation::LOG_ENABLED => {
            ready(Response::json(&tracing::dispatcher::get_default(|log| log.enabled(&metadata.as_trace())))?)
        }
        Operation::LOG => {
            let line = String::from_utf8_lossy(request.details);
            tracing_log::format_trace(&Record::builder().metadata(metadata).args(format_args!("{line}")).build())?;
            ready(Response::json(&())?)
        }
        _ => Err(request.unknown()),
    }
}
