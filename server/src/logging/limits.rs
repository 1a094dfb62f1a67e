//! Keeps callers from flooding the log: a rate for each kind of line, and a length for each line.

use std::borrow::Cow;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};

use governor::{DefaultKeyedRateLimiter, Quota};
use serde_json::Value;
use toolrack_core::Object;
use tracing::callsite::Identifier;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::{LogFormat, stderr};

/// What one place in the code may log: this many lines at once, and so many a second after that.
const QUOTA: Quota = Quota::per_second(NonZeroU32::new(20).unwrap()).allow_burst(NonZeroU32::new(200).unwrap());
const LINE_BYTES: usize = 16 << 10;
/// What is kept of each field of a JSON line that is too long.
const FIELD_BYTES: usize = 2 << 10;

/// The dropped lines that the log has yet to mention.
static UNREPORTED: AtomicU64 = AtomicU64::new(0);

fn count_dropped() {
    UNREPORTED.fetch_add(1, Ordering::Relaxed);
    toolrack_engine::DROPPED_LOG_LINES.inc();
}

/// Says how many lines were dropped since it last did, unless that line might be dropped too.
pub(super) fn report_dropped() {
    if UNREPORTED.load(Ordering::Relaxed) > 0 && stderr::has_room() {
        let lines = UNREPORTED.swap(0, Ordering::Relaxed);
        tracing::warn!(lines, "log lines were dropped: too many were alike, or standard error was not read");
    }
}

/// Holds each place in the code to [`QUOTA`], so that a flood of refusals hides no other kind of line.
pub(super) struct RateLimit(DefaultKeyedRateLimiter<Identifier>);

impl RateLimit {
    pub(super) fn new() -> Self {
        Self(DefaultKeyedRateLimiter::keyed(QUOTA))
    }
}

impl<S: Subscriber> Layer<S> for RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        // Whoever turns on `debug` has asked for a line for each call.
        let is_allowed =
            *event.metadata().level() >= Level::DEBUG || self.0.check_key(&event.metadata().callsite()).is_ok();
        if !is_allowed {
            count_dropped();
        }
        is_allowed
    }
}

/// Takes one whole line in each write, which is how the formatter gives them.
pub(super) struct LineWriter(pub(super) LogFormat);

impl Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if !stderr::try_write(&shorten(line, self.0)) {
            count_dropped();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn shorten(line: &[u8], format: LogFormat) -> Cow<'_, [u8]> {
    if line.len() <= LINE_BYTES {
        return line.into();
    }
    let start = |text: &str, bytes| format!("{}…", &text[..text.floor_char_boundary(bytes)]);
    let short = match format {
        LogFormat::Text => start(&String::from_utf8_lossy(line), LINE_BYTES),
        LogFormat::Json => {
            let mut fields: Object = serde_json::from_slice(line).unwrap_or_default();
            for field in fields.values_mut() {
                if let Some(text) = field.as_str().filter(|text| text.len() > FIELD_BYTES) {
                    *field = start(text, FIELD_BYTES).into();
                }
            }
            Value::Object(fields).to_string()
        }
    };
    (short + "\n").into_bytes().into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_huge_line_is_cut_and_keeps_its_form() {
        let line = format!("{}\n", json!({ "cause": "账".repeat(1 << 20), "request_id": "7" }));
        let text = String::from_utf8(shorten(line.as_bytes(), LogFormat::Text).into()).unwrap();
        assert!(text.len() <= LINE_BYTES + 4 && text.ends_with("账…\n"));
        let json = shorten(line.as_bytes(), LogFormat::Json);
        assert!(json.len() < LINE_BYTES && json.ends_with(b"\n"));
        assert_eq!(serde_json::from_slice::<Value>(&json).unwrap()["request_id"], "7");
    }
}
