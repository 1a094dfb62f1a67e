//! How long a statement may run, and wait for a lock, before SQLite is told to give it up.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// SQLite asks whether to go on after this many of its instructions: some tens of microseconds.
pub(super) const INSTRUCTIONS_PER_CHECK: i32 = 250;

/// How long a read may hold up the other calls on an async thread.
pub(super) const INLINE: Duration = Duration::from_millis(1);

/// How often to try a lock that another program holds. A busy writer lets go only for moments, so
/// backing off would starve.
pub(super) const LOCK_RETRY: Duration = Duration::from_millis(1);

/// How long a slow read runs before it offers its core to others. A low priority alone would leave
/// it a whole time slice, which is milliseconds.
const STINT: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Budget {
    /// `None` is no limit.
    time: Option<Duration>,
    busy_timeout: Duration,
    abandoned: Option<CancellationToken>,
    /// Set at the first check, so that a short statement never reads the clock.
    started: Option<Instant>,
    /// When, from its start, it next gives way. `None` if it never does.
    gives_way_at: Option<Duration>,
}

impl Budget {
    /// For an async thread, which never waits for a lock.
    pub(super) fn inline(time: Option<Duration>) -> Self {
        Self { time, ..Self::default() }
    }

    /// For a thread that may block.
    pub(super) fn blocking(
        time: Option<Duration>,
        busy_timeout: Duration,
        abandoned: Option<CancellationToken>,
    ) -> Self {
        Self { time, busy_timeout, abandoned, ..Self::default() }
    }

    pub(super) fn giving_way(self) -> Self {
        Self { gives_way_at: Some(STINT), ..self }
    }

    /// SQLite's progress handler.
    pub(super) fn is_spent(&mut self) -> bool {
        if self.gives_way_at.is_some_and(|due| self.elapsed() > due) {
            std::thread::yield_now();
            self.gives_way_at = Some(self.elapsed() + STINT);
        }
        self.is_abandoned() || self.time.is_some_and(|time| self.elapsed() > time)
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
