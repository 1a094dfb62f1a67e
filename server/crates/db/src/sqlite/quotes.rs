//! Names in double quotes.
//!
//! SQLite reads `"word"` as a string if no column has that name. Stored views and triggers rely on
//! that, so it is left on. In a plugin's own statement it would hide a misspelt column.

use rusqlite::ErrorCode;
use rusqlite::config::DbConfig;

use super::errors::{code, message};

/// Fails if a statement's own text has a name in double quotes that no column has.
pub(super) fn check(raw: &rusqlite::Connection, sql: &str) -> rusqlite::Result<()> {
    if !sql.contains('"') {
        return Ok(());
    }
    // In backticks a name is never a string. This copy is only compiled, so its strings may change.
    let parts: Vec<_> = sql.split("\"\"").map(|part| part.replace('"', "`")).collect();
    match raw.prepare(&parts.join("\"")) {
        Ok(_) => Ok(()),
        Err(error) if code(&error) != Some(ErrorCode::Unknown) => Err(error),
        // The change can break a name that has quotes in it, which the statement itself then shows.
        Err(error) => match strictly(raw, || raw.prepare(sql).map(drop)) {
            Err(strict) if message(&strict).starts_with("no such column") => Err(error),
            Err(strict) if code(&strict) != Some(ErrorCode::Unknown) => Err(strict),
            _ => Ok(()),
        },
    }
}

/// Runs `work` while double quotes make only names, in views and triggers too.
pub(super) fn strictly(
    raw: &rusqlite::Connection,
    work: impl FnOnce() -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    raw.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    let result = work();
    raw.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
    result
}
