//! How long a statement may run, and wait for a lock, before SQLite is told to give it up.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// SQLite asks whether to go on after this many of its instructions.
pub(super) const INSTRUCTIONS_PER_CHECK: i32 = 100;

/// How long a read may hold up the other calls on an async thread.
const INLINE_TIME: Duration = Duration::from_millis(1);

/// The largest value that a statement may read or make on an async thread. A function is one
/// instruction, and the time of some grows with the square of their arguments' size.
pub(super) const INLINE_BYTES: usize = 4096;

/// The longest pattern for `LIKE` or `GLOB` on an async thread.
pub(super) const INLINE_PATTERN_BYTES: usize = 128;

/// How often to try a lock that another program holds. A busy writer lets go only for moments, so
/// backing off would starve.
pub(super) const LOCK_RETRY: Duration = Duration::from_millis(1);

/// How long a slow read runs before it offers its core to others. A low priority alone would leave
/// it a whole time slice, which more than doubles the 99th percentile of the reads beside it.
const YIELD_INTERVAL: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct TimeLimit {
    /// Whether the limits on the size of values hold too.
    pub(super) is_inline: bool,
    /// `None` is no limit.
    time: Option<Duration>,
    busy_timeout: Duration,
    abandoned: Option<CancellationToken>,
    /// Set at the first check, so that a short statement never reads the clock.
    started: Option<Instant>,
    /// When, from its start, it next yields. `None` if it never does.
    yields_at: Option<Duration>,
}

impl TimeLimit {
    /// For a read on an async thread, which never waits for a lock.
    pub(super) fn inline() -> Self {
        Self { is_inline: true, time: Some(INLINE_TIME), ..Self::default() }
    }

    /// For a thread that may block.
    pub(super) fn blocking(
        time: Option<Duration>,
        busy_timeout: Duration,
        abandoned: Option<CancellationToken>,
    ) -> Self {
        Self { time, busy_timeout, abandoned, ..Self::default() }
    }

    pub(super) fn yielding(self) -> Self {
        Self { yields_at: Some(YIELD_INTERVAL), ..self }
    }

    /// SQLite's progress handler.
    pub(super) fn is_spent(&mut self) -> bool {
        let Some(time) = self.time else { return self.is_abandoned() };
        let elapsed = self.elapsed();
        if self.yields_at.is_some_and(|due| elapsed > due) {
            std::thread::yield_now();
            self.yields_at = Some(self.elapsed() + YIELD_INTERVAL);
        }
        elapsed > time || self.is_abandoned()
    }

    /// SQLite's busy handler: pauses and returns true if the lock is worth another try.
    pub(super) fn wait_for_lock(&mut self) -> bool {
        let worthwhile = !self.is_abandoned() && self.elapsed() < self.busy_timeout;
        if worthwhile {
            std::thread::sleep(LOCK_RETRY);
        }
        worthwhile
    }

    fn is_abandoned(&self) -> bool {
        self.abandoned.as_ref().is_some_and(CancellationToken::is_cancelled)
    }

    fn elapsed(&mut self) -> Duration {
        self.started.get_or_insert_with(Instant::now).elapsed()
    }
}
