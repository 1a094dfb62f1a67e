//! Keeping the write-ahead log small.
//!
//! A checkpoint copies the log into the file. SQLite runs them itself, but starts the log over only
//! at a moment when nobody reads it, and overlapping reads never give it one.

use std::time::{Duration, Instant};

use super::Connection;
use super::pool::Pool;
use super::time_limit::TimeLimit;

/// Each time that the log has grown by this much, writes pause for the running reads to end.
pub(super) const LOG_BYTES: u64 = 16 << 20;

/// How long they pause at most.
const PAUSE: Duration = Duration::from_millis(250);

/// Past this, the reads that outlast the pause are interrupted.
const MOST_LOG_BYTES: u64 = 128 << 20;

/// The size that the log had when it last could not be emptied.
#[derive(Default)]
pub(super) struct LogLimit(u64);

impl LogLimit {
    pub(super) fn enforce(&mut self, writer: &Connection, pool: &Pool) {
        let bytes = pool.file.log_bytes();
        self.0 = if bytes <= LOG_BYTES { 0 } else { self.0.min(bytes) };
        if bytes <= self.0 + LOG_BYTES || empty_log(writer, pool, PAUSE) {
            return;
        }
        self.0 = bytes;
        if bytes > MOST_LOG_BYTES && !empty_log_now(writer, pool) {
            let path = pool.file.path.display();
            tracing::warn!(%path, bytes, "the write-ahead log keeps growing; does another program have a transaction open?");
        }
    }
}

/// Empties the log, at the cost of this process's slow reads.
pub(super) fn empty_log_now(writer: &Connection, pool: &Pool) -> bool {
    // A read of low priority can be slow to stop, and those that start meanwhile need the log too.
    let (started, mut wait) = (Instant::now(), Duration::ZERO);
    while !empty_log(writer, pool, wait) {
        let is_reading = pool.interrupt_reads();
        if !is_reading && !wait.is_zero() || started.elapsed() > pool.options.statement_timeout / 2 {
            return empty_log(writer, pool, Duration::ZERO);
        }
        wait = PAUSE;
    }
    true
}

/// Returns whether the log could be emptied within `wait`.
pub(super) fn empty_log(writer: &Connection, pool: &Pool, wait: Duration) -> bool {
    if pool.file.was_truncated() {
        return false;
    }
    // Not by the busy handler, which would wait for one lock while new reads keep sharing it.
    let mut time_limit = TimeLimit::blocking(None, wait, None);
    loop {
        match writer.trusted().query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0)) {
            Ok(true) if time_limit.wait_for_lock() => {}
            Ok(is_blocked) => return !is_blocked,
            Err(error) => {
                tracing::warn!(%error, "cannot copy the write-ahead log into the database file");
                return false;
            }
        }
    }
}
