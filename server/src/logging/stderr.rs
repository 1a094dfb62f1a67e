//! Standard error for a server, which must not wait for whoever reads it: a queue, and a thread that writes.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{panic, thread};

use parking_lot::{Condvar, Mutex};

/// With this much waiting, log lines are dropped.
const QUEUE_BYTES: usize = 1 << 20;
/// What a pipe takes in one piece, so that a slow reader can be told from one that has stopped.
const WRITE_BYTES: usize = 4096;
/// How long an exit waits for a reader that takes nothing.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

static IS_QUEUED: AtomicBool = AtomicBool::new(false);
static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), unwritten: 0 });
static FILLED: Condvar = Condvar::new();
static WRITTEN: Condvar = Condvar::new();

struct Queue {
    waiting: Vec<u8>,
    /// The bytes that wait, and those that the thread has taken and not yet written.
    unwritten: usize,
}

/// From here on nothing in this module blocks but [`flush`], and a panic's message goes this way too.
pub(super) fn start_queue() -> io::Result<()> {
    thread::Builder::new().name("log".into()).spawn(write_queue)?;
    IS_QUEUED.store(true, Ordering::Relaxed);
    panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        let is_captured = backtrace.status() == std::backtrace::BacktraceStatus::Captured;
        let backtrace = is_captured.then(|| backtrace.to_string());
        tracing::error!(cause = panic.to_string(), backtrace, "panic");
    }));
    Ok(())
}

/// Writes what must not be dropped, and that no caller can cause, such as the start-up message.
pub(crate) fn write(text: &[u8]) {
    write_within(text, usize::MAX);
}

/// Writes a line of the log, and returns false if there was no room for it.
pub(super) fn try_write(line: &[u8]) -> bool {
    write_within(line, QUEUE_BYTES)
}

pub(super) fn has_room() -> bool {
    QUEUE.lock().unwritten < QUEUE_BYTES / 2
}

fn write_within(text: &[u8], limit: usize) -> bool {
    if !IS_QUEUED.load(Ordering::Relaxed) {
        let _ = io::stderr().write_all(text);
        return true;
    }
    let mut queue = QUEUE.lock();
    let fits = queue.unwritten + text.len() <= limit;
    if fits {
        queue.unwritten += text.len();
        queue.waiting.extend_from_slice(text);
        FILLED.notify_one();
    }
    fits
}

/// Waits until the queue is empty, or its reader has stopped.
pub(super) fn flush() {
    let mut queue = QUEUE.lock();
    while queue.unwritten > 0 && !WRITTEN.wait_for(&mut queue, STALL_TIMEOUT).timed_out() {}
}

fn write_queue() {
    loop {
        let mut queue = QUEUE.lock();
        FILLED.wait_while(&mut queue, |queue| queue.waiting.is_empty());
        let text = std::mem::take(&mut queue.waiting);
        drop(queue);
        // Line by line, so that what a plugin prints does not land inside one.
        for piece in text.split_inclusive(|byte| *byte == b'\n').flat_map(|line| line.chunks(WRITE_BYTES)) {
            // There is nowhere to report that standard error is closed.
            let _ = io::stderr().write_all(piece);
            QUEUE.lock().unwritten -= piece.len();
            WRITTEN.notify_all();
        }
    }
}
