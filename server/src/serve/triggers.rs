//! What starts a reload: a change of the files, or a signal.

use super::signals::Hangup;
use super::watcher::Watcher;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trigger {
    /// The file may be half-written, so it cannot lift a restriction.
    FileChange,
    /// The operator confirms that the file is complete.
    Signal,
}

pub(super) struct Triggers {
    pub watcher: Watcher,
    pub hangup: Hangup,
}

impl Triggers {
    /// Waits for the next trigger, which stands for the files as they then are. No trigger is lost if this is dropped.
    pub(super) async fn next(&mut self) -> Trigger {
        let trigger = tokio::select! {
            _ = self.hangup.recv() => Trigger::Signal,
            () = self.watcher.changed() => Trigger::FileChange,
        };
        self.watcher.catch_up();
        trigger
    }
}
