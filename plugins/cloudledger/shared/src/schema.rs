//! The tables, with their migrations, sample data and upkeep.

use toolrack_core::prelude::*;

use crate::{sample, search};

/// The schema that every CloudLedger plugin names.
pub fn schema() -> Schema {
    Schema::new("cloudledger")
        .migration_by_engine(
            include_str!("migrations/1-tables.sqlite.sql"),
            include_str!("migrations/1-tables.postgres.sql"),
        )
        .migration(include_str!("migrations/2-indexes.sql"))
        .migration_by_engine(
            include_str!("migrations/3-search.sqlite.sql"),
            include_str!("migrations/3-search.postgres.sql"),
        )
        .tables(["customers", "subscriptions", "invoices", "tickets", "refund_requests"])
        .derived_tables(["cloudledger_search", "cloudledger_search_counts", "cloudledger_search_changes"])
        .sample(sample::fill)
        .upkeep("SELECT 1 FROM cloudledger_search_changes LIMIT 1", search::upkeep)
}
