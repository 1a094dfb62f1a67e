//! Opening one connection to a file.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::config::DbConfig;
use rusqlite::{ErrorCode, OpenFlags, ffi};

use super::Connection;
use super::checkpoint::LOG_BYTES;
use super::errors::code;
use super::file::with_ending;
use super::guard::Guard;
use super::time_limit::TimeLimit;
use crate::statement::CACHED_STATEMENTS;

/// The most memory that SQLite may take in the whole process. The limit on one value is not enough,
/// since a statement can make thousands.
const HEAP_BYTES: u64 = 1 << 30;

impl Connection {
    pub(super) fn open_writer(path: &Path, busy_timeout: Duration, create: bool) -> rusqlite::Result<Self> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, create);
        let connection = connect(path, flags, busy_timeout)?;
        let raw = connection.trusted();
        // SQLite quietly opens for reading a file that it may not write.
        if raw.is_readonly("main")? {
            return Err(failure(ffi::SQLITE_READONLY, "the file is read-only"));
        }
        // Of two processes that switch at once, one is refused without its busy handler being asked.
        let mut time_limit = TimeLimit::blocking(None, busy_timeout, None);
        let mode: String = loop {
            match raw.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0)) {
                Err(error) if code(&error) == Some(ErrorCode::DatabaseBusy) && time_limit.wait_for_lock() => {}
                result => break result?,
            }
        };
        if mode != "wal" {
            return Err(failure(ffi::SQLITE_CANTOPEN, "its file system does not support a write-ahead log"));
        }
        // On macOS only `fullfsync` reaches the disk. The size limit trims the log after a bulk write.
        raw.execute_batch(&format!(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; \
             PRAGMA journal_size_limit = {LOG_BYTES}"
        ))?;
        // This leaves no busy timeout in force: from now on a lock is awaited, not blocked on.
        connection.under(Guard::Trusted, time_limit, |_| connection.read_schema()).0?;
        Ok(connection)
    }

    /// A connection that could write, for compiling statements: one that cannot loads no triggers.
    pub(super) fn open_with_triggers(path: &Path, busy_timeout: Duration) -> rusqlite::Result<Self> {
        connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, busy_timeout)
    }

    pub(super) fn open_reader(path: &Path, busy_timeout: Duration) -> rusqlite::Result<Self> {
        let error = match connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, busy_timeout) {
            Err(error) if needs_a_log(&error) => error,
            result => return result,
        };
        let (Some(stamp), Ok(mut uri)) = (Stamp::of(path), url::Url::from_file_path(path)) else { return Err(error) };
        uri.set_query(Some("immutable=1"));
        let mut connection = connect(
            Path::new(uri.as_str()),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
            busy_timeout,
        )?;
        connection.stamp = Some(stamp);
        Ok(connection)
    }
}

fn connect(path: &Path, flags: OpenFlags, busy_timeout: Duration) -> rusqlite::Result<Connection> {
    let raw = rusqlite::Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    raw.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    raw.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Or SQLite would compile a statement again whenever the value for a LIMIT or a LIKE is bound,
    // which makes a lookup four times as slow, as it would be without the cache of statements.
    raw.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    let connection = Connection::new(raw, TimeLimit::blocking(None, busy_timeout, None))?;
    // The cache holds the inner pages of tables with millions of rows. The query finds a bad file.
    connection.trusted().execute_batch(&format!("PRAGMA cache_size = -8192; PRAGMA hard_heap_limit = {HEAP_BYTES}"))?;
    connection.read_schema()?;
    Ok(connection)
}

fn failure(code: i32, message: &str) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message.into()))
}

/// Even to read a WAL file, SQLite makes a log beside it, which a read-only folder does not allow.
pub(super) fn needs_a_log(error: &rusqlite::Error) -> bool {
    code(error) == Some(ErrorCode::CannotOpen)
        || error.sqlite_extended_error_code() == Some(ffi::SQLITE_READONLY_DIRECTORY)
}

/// The state of a file that has no log, and so no writer.
///
/// Such a file can be opened as immutable, with no log and no locks. What is read that way holds
/// only if the stamp is the same afterwards.
pub(super) struct Stamp {
    path: PathBuf,
    state: (SystemTime, u64),
    /// File times are coarse, so a change soon after the last may not show.
    pub(super) is_settled: bool,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        let state = state(&path)?;
        let is_settled = state.0.elapsed().is_ok_and(|age| age > Duration::from_secs(2));
        Some(Self { path, state, is_settled })
    }

    pub(super) fn holds(&self) -> bool {
        state(&self.path) == Some(self.state)
    }
}

fn state(path: &Path) -> Option<(SystemTime, u64)> {
    if with_ending(path, "-wal").metadata().is_ok_and(|log| log.len() > 0) {
        return None;
    }
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
