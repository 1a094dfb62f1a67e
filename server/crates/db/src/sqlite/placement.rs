//! Which thread a statement runs on.
//!
//! Handing a lookup to another thread costs several times the lookup, so most statements run inline, on
//! the caller's async thread. But SQLite can be stopped only between two of its instructions, and
//! one instruction can take minutes. So a statement runs inline only once it has been inspected and
//! timed elsewhere, and then under a [`TimeLimit`] that keeps each instruction short.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::RandomState;
use parking_lot::Mutex;

use super::Connection;
use super::guard::{Guard, Notes};
use super::time_limit::TimeLimit;

/// A run that was to be short and took longer than this has met an instruction that is not.
const OVERRUN: Duration = Duration::from_millis(20);

/// How many quick runs in a row let such a statement run inline again. With fewer, a caller could
/// hold up the async threads by taking turns with cheap and costly arguments.
const QUICK_RUNS: u32 = 100;

/// How many statements are remembered, at a few dozen bytes each.
const CAPACITY: usize = 16_384;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// Inline, where it can be stopped and started over elsewhere.
    InlineRead,
    /// Inline, if its parameters are small. It must not be stopped: that would lose the transaction.
    /// This nearly halves the cost of a call that makes three.
    InlineInsert,
    /// On a thread that may block.
    Blocking,
    /// Its last run could not be stopped in time.
    Slow,
}

#[derive(Default)]
pub(super) struct Placements {
    hasher: RandomState,
    statements: Mutex<HashMap<u64, Entry, RandomState>>,
}

struct Entry {
    /// Where it runs while it is quick.
    best: Placement,
    quick_runs_needed: u32,
}

impl Placements {
    pub(super) fn of(&self, sql: &str) -> Placement {
        let key = self.hasher.hash_one(sql);
        match self.statements.lock().get(&key) {
            Some(Entry { best, quick_runs_needed: 0 }) => *best,
            Some(Entry { quick_runs_needed: QUICK_RUNS, .. }) => Placement::Slow,
            _ => Placement::Blocking,
        }
    }

    /// Notes a run that was inline.
    pub(super) fn note_inline(&self, sql: &str, took: Duration) {
        if took > OVERRUN {
            self.note(sql, took);
        }
    }

    /// Notes a run that had no reason to stop early, so that only a quick one says anything.
    pub(super) fn note_slow(&self, sql: &str, took: Duration) {
        if took <= OVERRUN {
            self.note(sql, took);
        }
    }

    /// Notes a run on a thread that may block, and inspects a statement that is new.
    pub(super) fn note_blocking(&self, connection: &Connection, sql: &str, took: Duration) {
        let key = self.hasher.hash_one(sql);
        if !self.statements.lock().contains_key(&key) {
            let Ok(best) = inspect(connection, sql) else { return };
            let mut statements = self.statements.lock();
            if statements.len() >= CAPACITY {
                statements.clear();
            }
            statements.insert(key, Entry { best, quick_runs_needed: 0 });
        }
        self.note(sql, took);
    }

    fn note(&self, sql: &str, took: Duration) {
        if let Some(entry) = self.statements.lock().get_mut(&self.hasher.hash_one(sql)) {
            entry.quick_runs_needed =
                if took > OVERRUN { QUICK_RUNS } else { entry.quick_runs_needed.saturating_sub(1) };
        }
    }
}

/// Where a statement may run at best, by its program.
fn inspect(connection: &Connection, sql: &str) -> rusqlite::Result<Placement> {
    let (program, guard) = connection.under(Guard::Noting(Notes::default()), TimeLimit::default(), |raw| {
        let mut program = raw.prepare(&format!("EXPLAIN {sql}"))?;
        let opcodes = program.raw_query().mapped(|row| row.get(1)).collect::<rusqlite::Result<Vec<String>>>()?;
        Ok::<_, rusqlite::Error>((program.readonly(), opcodes))
    });
    let ((only_reads, opcodes), notes) = (program?, guard.into_notes());
    // `count(*)` of a whole table is one instruction, and so can be a row of `dbstat`.
    let walks_a_table = opcodes.iter().any(|opcode| opcode == "Count") || notes.tables.contains("dbstat");
    Ok(match (only_reads, walks_a_table) {
        (true, false) => Placement::InlineRead,
        (false, false) if !notes.does_more_than_insert => Placement::InlineInsert,
        _ => Placement::Blocking,
    })
}
