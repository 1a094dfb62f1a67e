//! The transactions around every statement, which leave a server process as they found it.
//!
//! Behind a pooler the next transaction in that process may be another program's, and even on a
//! direct connection it is another caller's. So a read is rolled back, which undoes any setting
//! that it made, and a write resets the settings after its commit. Both release advisory locks.
//!
//! Most reads call nothing that could change a session. Those release no locks, which could only be
//! another program's, and on a direct connection they are sent with nothing around them.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use toolrack_core::db::Value;

use super::config::Config;
use super::connection::{Connection, Reply};
use super::errors::DriverResult;
use super::statement::Statement;
use crate::transaction::Purpose;

/// The text of values depends on these, in both directions.
const FORMATS: [(&str, &str); 7] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("standard_conforming_strings", "on"),
    ("array_nulls", "on"),
];

const UNLOCK_SQL: &str = "SELECT pg_catalog.pg_advisory_unlock_all()";

/// Makes the SQL that puts back what others have set in this server process: the pooler itself, say.
const SETTINGS_FOUND: &str = "\
    SELECT string_agg(format('SELECT pg_catalog.set_config(%L, %L, false)', name, current_setting(name)), ';') \
    FROM (SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^transaction_' UNION ALL SELECT 'role') AS found";

type Fixed = LazyLock<Statement>;

static BEGIN_READ: Fixed = Fixed::new(|| Statement::internal("BEGIN READ ONLY"));
static ROLLBACK: Fixed = Fixed::new(|| Statement::internal("ROLLBACK"));
static UNLOCK: Fixed = Fixed::new(|| Statement::internal(UNLOCK_SQL));
static ONLY_READ: Fixed = Fixed::new(|| Statement::internal("SET default_transaction_read_only = on"));
static FIND_SETTINGS: Fixed = Fixed::new(|| Statement::internal(SETTINGS_FOUND));
static NO_TIMEOUTS: Fixed = Fixed::new(|| {
    Statement::internal(
        "SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true)",
    )
});

/// How the transactions of one database start.
pub(super) struct Setup {
    /// Applies the settings: to the transaction if `$1` is true, or else to the session.
    settings: Statement,
    begin_write: Statement,
}

impl Setup {
    pub(super) fn new(config: &Config, statement_timeout: Duration) -> Arc<Self> {
        let milliseconds = statement_timeout.as_millis().clamp(1, (i32::MAX / 2) as u128);
        // The second frees the locks of a replica that vanished without closing its sockets.
        let timeouts = [("statement_timeout", milliseconds), ("idle_in_transaction_session_timeout", milliseconds * 2)];
        let mut calls: Vec<_> = timeouts.iter().map(|(name, value)| set(name, &value.to_string())).collect();
        calls.extend(config.settings.iter().map(|(name, value)| set(name, value)));
        calls.extend(FORMATS.iter().map(|(name, value)| set(name, value)));
        // A server that is set to confirm commits before they are on disk must not do so for ours.
        calls.push(
            "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', $1) END"
                .into(),
        );

        // Set inside a transaction, this default would come too late for it.
        let default = config.settings.iter().rfind(|(name, _)| name == "default_transaction_read_only");
        let access = match default.map(|(_, value)| value.to_lowercase()).as_deref() {
            Some("off" | "false" | "no" | "0") => "READ WRITE",
            Some(_) => "READ ONLY",
            None => "",
        };
        Arc::new(Self {
            settings: Statement::internal(&format!("SELECT {}", calls.join(", "))),
            // At a stricter level, a read after `lock` would not see what the last holder wrote.
            begin_write: Statement::internal(&format!("BEGIN ISOLATION LEVEL READ COMMITTED {access}")),
        })
    }
}

fn set(name: &str, value: &str) -> String {
    let [name, value] = [name, value].map(postgres_protocol::escape::escape_literal);
    format!("set_config({name}, {value}, $1)")
}

/// A connection's part in all this.
#[derive(Default)]
pub(super) struct Session {
    /// What each transaction applies, unless the session has it already.
    setup: Option<Arc<Setup>>,
    /// Whether a transaction of several round trips is open. If not, each is a read of its own.
    pub(super) is_open: bool,
    /// Whether the server refuses a write even outside `BEGIN READ ONLY`.
    pub(super) is_read_only: bool,
    /// The SQL that follows `RESET ALL`.
    restore: String,
}

impl Connection {
    /// Readies a new connection, and finds out whether the server takes the settings.
    pub(super) async fn set_up(&mut self, setup: &Arc<Setup>, only_reads: bool) -> DriverResult<()> {
        // No other program has a direct connection's process, and no read's rollback undoes this.
        let is_local = self.is_pooled || !only_reads;
        self.session.setup = is_local.then(|| setup.clone());
        self.queue(&setup.settings, &[Value::Boolean(is_local)])?;
        if !is_local {
            self.queue(&ONLY_READ, &[])?;
        }
        self.session.is_read_only = !is_local;
        self.send(None).await.map(drop)
    }

    /// Sends what `queue` queues and nothing more. `queue` returns the place of the statement whose
    /// rows are wanted.
    pub(super) async fn send_alone(
        &mut self,
        queue: impl FnOnce(&mut Self) -> DriverResult<Option<usize>>,
    ) -> DriverResult<Reply> {
        self.limit_prepared()?;
        let wanted = queue(self)?;
        self.send(wanted).await
    }

    /// The same inside a transaction: the open one, or else a read of its own in the same round trip.
    pub(super) async fn transact(
        &mut self,
        may_lock: bool,
        queue: impl FnOnce(&mut Self) -> DriverResult<Option<usize>>,
    ) -> DriverResult<Reply> {
        if self.session.is_open {
            return self.send_alone(queue).await;
        }
        self.limit_prepared()?;
        self.queue(&BEGIN_READ, &[])?;
        self.queue_settings()?;
        let wanted = queue(self)?;
        if may_lock {
            self.queue(&UNLOCK, &[])?;
        }
        self.queue(&ROLLBACK, &[])?;
        let reply = self.send(wanted).await;
        if self.is_in_transaction() {
            Box::pin(self.roll_back()).await;
        }
        reply
    }

    fn queue_settings(&mut self) -> DriverResult<()> {
        if let Some(setup) = self.session.setup.clone() {
            self.queue(&setup.settings, &[Value::Boolean(true)])?;
        }
        Ok(())
    }

    pub(super) async fn begin_write(&mut self, setup: &Setup, purpose: Purpose) -> DriverResult<()> {
        self.session.is_open = true;
        self.queue(&setup.begin_write, &[])?;
        let found = if self.is_pooled { Some(self.queue(&FIND_SETTINGS, &[])?) } else { None };
        self.queue_settings()?;
        if purpose == Purpose::Maintenance {
            self.queue(&NO_TIMEOUTS, &[])?;
        }
        self.session.restore = self.send(found).await?.texts()?.pop().unwrap_or_else(|| "RESET ROLE".into());
        if purpose == Purpose::Maintenance {
            self.timeout = None;
        }
        Ok(())
    }

    /// Commits and cleans up in one request, so that a pooler cannot hand the process on in between.
    pub(super) async fn commit(&mut self) -> DriverResult<()> {
        // Deferred constraints are checked first, since a `COMMIT` that failed would skip the cleaning.
        let restore = &self.session.restore;
        let sql = format!("SET CONSTRAINTS ALL IMMEDIATE; COMMIT; RESET ALL; {restore}; DISCARD TEMP; {UNLOCK_SQL}");
        match self.script(&sql).await {
            Ok(()) => self.session.is_open = false,
            Err(error) if self.has_committed => {
                tracing::warn!(%error, "a connection could not be reset after a commit");
                self.discard();
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(super) async fn roll_back(&mut self) {
        match self.script(&format!("ROLLBACK; {UNLOCK_SQL}")).await {
            Ok(()) => self.session.is_open = false,
            Err(_) => self.discard(),
        }
    }
}
