//! Migrating a SQLite file that has replaced the one that was opened, as a start would.
//!
//! A backup may be older than a migration, or than toolrack's own tables.

use parking_lot::Mutex;
use toolrack_core::Result;
use toolrack_core::db::Schema;

use crate::{Database, failure};

/// The schemas that a file was last migrated to, and how many times it had then been opened.
#[derive(Default)]
pub(crate) struct Migrated(Mutex<Option<(Vec<Schema>, u64)>>);

impl Database {
    /// Notes that the open file has had the migrations of `schemas`.
    pub(crate) fn note_migrated(&self, schemas: &[&Schema], times_opened: u64) {
        *self.migrated().0.lock() = Some((schemas.iter().copied().cloned().collect(), times_opened));
    }

    pub(crate) fn was_reopened(&self) -> bool {
        let times_opened = self.times_opened();
        times_opened > 1 && self.migrated().0.lock().as_ref().is_some_and(|(_, then)| *then != times_opened)
    }

    pub(crate) async fn migrate_reopened(&self) -> Result<()> {
        let schemas = self.migrated().0.lock().as_ref().map(|(schemas, _)| schemas.clone()).unwrap_or_default();
        Box::pin(self.migrate(&schemas.iter().collect::<Vec<_>>())).await.map_err(failure::down)
    }
}
