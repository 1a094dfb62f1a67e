//! Sends a library's `tracing` events and panics to the server's log, under the server's filter.

use std::fmt::{Debug, Write};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

use crate::server::library::{Handle, Operation, Request};

pub(super) fn forward_to(log: Handle) {
    // This fails only if the library has set a subscriber of its own, which then stays.
    let _ = tracing::subscriber::set_global_default(Forwarder(log));
    std::panic::set_hook(Box::new(|panic| {
        let location = panic.location().map(tracing::field::display);
        tracing::error!(location, cause = panic.payload_as_str(), "a library panicked");
    }));
}

/// It keeps no spans: the server polls a call inside its own, so events land in those.
struct Forwarder(Handle);

impl Subscriber for Forwarder {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if metadata.is_span() { Interest::never() } else { Interest::sometimes() }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.0.send_now(request(Operation::LOG_ENABLED, metadata)).and_then(|response| response.read()).unwrap_or(false)
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?} "),
                name => write!(line, "{name}={value:?} "),
            };
        });
        let details = line.trim_end().as_bytes();
        let _ = self.0.send_now(Request { details, ..request(Operation::LOG, event.metadata()) });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

fn request<'a>(operation: Operation, metadata: &Metadata<'a>) -> Request<'a> {
    let level = match *metadata.level() {
        Level::ERROR => 0,
        Level::WARN => 1,
        Level::INFO => 2,
        Level::DEBUG => 3,
        Level::TRACE => 4,
    };
    Request::new(operation, level, metadata.target().as_bytes())
}
