//! Notices when the config or its `.env` has changed and settled.
//!
//! It compares their bytes a few times a second. Unlike file events, that follows a swapped symbolic
//! link anywhere in the path, and works the same on a network mount.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(250);

/// The bytes of each file, or `None` where it cannot be read.
type FileContents = [Option<Vec<u8>>; 2];

pub(super) struct Watcher {
    paths: [PathBuf; 2],
    seen: FileContents,
}

impl Watcher {
    /// `None` unless `config` is a file: a pipe can be read only once.
    pub(super) fn new(config: &Path) -> Option<Self> {
        let paths = [config.to_owned(), config.with_file_name(".env")];
        config.is_file().then(|| Self { seen: read(&paths), paths })
    }

    /// Waits until the files differ from what was last seen, and have stood still for an interval.
    pub(super) async fn changed(&self) {
        let mut before = None;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = read(&self.paths);
            if now != self.seen && before.as_ref() == Some(&now) {
                return;
            }
            before = Some(now);
        }
    }

    /// Takes the files as they are now to be dealt with.
    pub(super) fn catch_up(&mut self) {
        self.seen = read(&self.paths);
    }
}

fn read(paths: &[PathBuf; 2]) -> FileContents {
    paths.each_ref().map(|path| path.is_file().then(|| fs::read(path).ok()).flatten())
}
