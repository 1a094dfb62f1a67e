//! Noticing that the file at a database's path is no longer the one that is open.
//!
//! SQLite goes on using a file that was renamed or deleted. And it finds a write-ahead log by name
//! alone, so it would apply the old file's log to a new file, and corrupt it.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use toolrack_core::Error;

use crate::failure;

/// The endings of the write-ahead log and its index.
const LOGS: [&str; 2] = ["-wal", "-shm"];

pub(super) struct File {
    pub(super) path: PathBuf,
    /// `None` while no connection is known to be open.
    opened: Mutex<Option<Opened>>,
}

/// What was at the path when it was opened.
struct Opened {
    /// `None` once the file was seen truncated: whatever fills it next is another database.
    id: Option<Id>,
    was_empty: bool,
    /// `None` while this process writes, since its own checkpoints change the file.
    version: Option<(SystemTime, u64)>,
    logs: [(PathBuf, Option<Id>); 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Current,
    /// Another program wrote to the file itself, or removed its log. It may have copied over the
    /// file, which SQLite's caches would not notice.
    Changed,
    /// Another file is at the path.
    Replaced,
    /// No database is at the path.
    Missing,
}

impl File {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, opened: Mutex::new(None) }
    }

    /// Takes the file as the open one. `metadata` is from before the connections were opened.
    pub(super) fn set_opened(&self, metadata: &Metadata) {
        let logs = self.log_paths().map(|path| {
            let id = id_at(&path);
            (path, id)
        });
        let (id, was_empty) = (Some(id(metadata)), metadata.len() == 0);
        *self.opened.lock() = Some(Opened { id, was_empty, version: version(metadata), logs });
    }

    /// Takes one system call.
    pub(super) fn status(&self) -> Status {
        let Ok(metadata) = self.path.metadata() else { return Status::Missing };
        let is_empty = metadata.len() == 0;
        let mut opened = self.opened.lock();
        let Some(opened) = opened.as_mut() else { return if is_empty { Status::Missing } else { Status::Changed } };
        let is_same = opened.id == Some(id(&metadata));
        if is_empty && !(is_same && opened.was_empty) {
            opened.id = opened.id.filter(|_| !is_same);
            Status::Missing
        } else if !is_same {
            Status::Replaced
        } else if opened.version.is_some() && opened.version != version(&metadata) {
            Status::Changed
        } else {
            Status::Current
        }
    }

    /// Also looks at the log: a commit to one that was removed would not outlast a crash.
    pub(super) fn status_for_writing(&self) -> Status {
        let status = self.status();
        let logs = self.opened.lock().as_ref().map(|opened| opened.logs.clone());
        let has_logs = logs.is_some_and(|logs| logs.iter().all(|(path, id)| id_at(path) == *id));
        if status == Status::Current && !has_logs { Status::Changed } else { status }
    }

    /// Whether the open file was truncated, so that its log must never be written to it.
    pub(super) fn was_truncated(&self) -> bool {
        self.opened.lock().as_ref().is_some_and(|opened| opened.id.is_none())
    }

    /// Says whether this process may change the file from now on.
    pub(super) fn set_writing(&self, is_writing: bool) {
        let metadata = if is_writing { None } else { self.path.metadata().ok() };
        if let Some(opened) = self.opened.lock().as_mut() {
            opened.version = metadata.as_ref().and_then(version);
        }
    }

    pub(super) fn log_bytes(&self) -> u64 {
        let path = self.opened.lock().as_ref().map(|opened| opened.logs[0].0.clone());
        path.and_then(|path| path.metadata().ok()).map_or(0, |log| log.len())
    }

    /// Forgets the open file and, if another has replaced it, moves its log out of that one's way.
    /// This comes before its connections close, while no other file can be given their ids.
    pub(super) fn release(&self, has_own_writes: bool) -> io::Result<()> {
        if self.status() == Status::Replaced {
            tracing::warn!(path = %self.path.display(), "the database file was replaced");
            let old_ids = self.opened.lock().as_ref().map(|opened| [opened.logs[0].1, opened.logs[1].1]);
            self.remove_old_log(old_ids.unwrap_or_default(), has_own_writes)?;
        }
        *self.opened.lock() = None;
        Ok(())
    }

    fn remove_old_log(&self, [old_log, old_index]: [Option<Id>; 2], has_own_writes: bool) -> io::Result<()> {
        let [log, index] = self.log_paths();
        if let Ok(metadata) = log.metadata()
            && Some(id(&metadata)) == old_log
        {
            if metadata.len() == 0 {
                fs::remove_file(&log)?;
            } else if has_own_writes || metadata.modified()? <= arrival(&self.path.metadata()?)? {
                let kept = with_ending(&log, ".replaced");
                fs::rename(&log, &kept)?;
                tracing::warn!(log = %kept.display(), "the last writes to the replaced file were set aside");
            } else {
                // Another program has already written to the new file through this log.
                return Ok(());
            }
        }
        if old_index.is_some() && id_at(&index) == old_index {
            fs::remove_file(index)?;
        }
        Ok(())
    }

    pub(super) fn missing(&self) -> Error {
        failure::down(format!("{} was deleted, moved or emptied; put a database there", self.path.display()))
    }

    /// SQLite keeps them beside the target of a symbolic link.
    fn log_paths(&self) -> [PathBuf; 2] {
        let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        LOGS.map(|ending| with_ending(&target, ending))
    }
}

pub(super) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn version(metadata: &Metadata) -> Option<(SystemTime, u64)> {
    Some((metadata.modified().ok()?, metadata.len()))
}

/// A device and an inode.
type Id = (u64, u64);

fn id_at(path: &Path) -> Option<Id> {
    path.metadata().ok().as_ref().map(id)
}

#[cfg(unix)]
fn id(metadata: &Metadata) -> Id {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// Windows lets nobody rename or delete a file that SQLite has open.
#[cfg(not(unix))]
fn id(_: &Metadata) -> Id {
    (0, 0)
}

/// When a file was last renamed or written.
fn arrival(metadata: &Metadata) -> io::Result<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let seconds = metadata.ctime().try_into().map_err(io::Error::other)?;
        Ok(SystemTime::UNIX_EPOCH + std::time::Duration::new(seconds, metadata.ctime_nsec() as u32))
    }
    #[cfg(not(unix))]
    metadata.modified()
}
