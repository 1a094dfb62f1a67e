//! Migrations and sample data.

use toolrack_core::Error;
use toolrack_core::ErrorKind::{Conflict, Invalid};
use toolrack_core::db::{Sample, Schema};
use toolrack_db::testing::Scratch;

use crate::support::*;

on_both_engines!(
    only_new_migrations_run,
    a_newer_database_is_refused,
    a_failed_start_leaves_nothing,
    racing_starters_prepare_once,
    a_current_database_needs_no_write_lock,
    a_database_with_data_gets_no_sample,
    an_emptied_database_stays_empty,
    what_is_missing_from_an_unmigrated_database_is_named,
    a_forced_seed_starts_over,
    seeding_has_no_deadline,
);

async fn only_new_migrations_run(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let newer = shop().migration("INSERT INTO owners (name) VALUES ('Ann')");
    for _ in 0..2 {
        database.migrate(&[&shop(), &newer, &newer]).await.unwrap();
    }
    assert_eq!(owners(&database).await, ["Ann"]);
}

async fn a_newer_database_is_refused(scratch: &Scratch) {
    let database = scratch.open().await;
    open_read_only(scratch).await.check_versions(&[&shop()]).await.unwrap();
    database.migrate(&[&shop().migration("")]).await.unwrap();
    assert_fails(database.migrate(&[&shop()]).await, Conflict, "newer release");
    assert_fails(open_read_only(scratch).await.check_versions(&[&shop()]).await, Conflict, "`shop` is at version 2");
}

async fn a_failed_start_leaves_nothing(scratch: &Scratch) {
    let database = scratch.open().await;
    assert_fails(database.migrate(&[&shop().migration("SELECT nmae FROM owners")]).await, Invalid, "nmae");
    let failing = Schema::new("failing").sample(|_, _| async { Err(Error::internal("out of names")) });
    assert_fails(database.prepare(&[&shop(), &failing], Some(Sample::default())).await, Invalid, "out of names");
    assert!(!database.reader().has_table("owners").await.unwrap());
}

async fn racing_starters_prepare_once(scratch: &Scratch) {
    let start = async || scratch.open().await.prepare(&[&shop()], Some(Sample::default())).await.unwrap();
    let filled = futures_util::future::join_all((0..8).map(|_| start())).await;
    assert_eq!(filled.iter().filter(|&&filled| filled).count(), 1);
    let database = scratch.open().await;
    assert_eq!(owners(&database).await, ["Ann", "李雷"]);
    assert_eq!(add_owner(&database, "Cy").await.unwrap(), 3);
}

async fn a_current_database_needs_no_write_lock(scratch: &Scratch) {
    let database = scratch.open().await;
    database.seed(&[&shop()], Sample::default(), false).await.unwrap();
    let transaction = database.begin().await.unwrap();
    transaction.tx().lock("toolrack_migrations").await.unwrap();
    assert!(!scratch.open().await.prepare(&[&shop()], Some(Sample::default())).await.unwrap());
}

async fn a_database_with_data_gets_no_sample(scratch: &Scratch) {
    let database = scratch.open().await;
    script(&database, "CREATE TABLE theirs (n INTEGER)").await;
    assert!(database.is_empty(&[&shop()]).await.unwrap());
    script(&database, "INSERT INTO theirs VALUES (1)").await;
    assert_fails(database.seed(&[&shop()], Sample::default(), false).await, Conflict, "`theirs`");
    assert!(!database.prepare(&[&shop()], Some(Sample::default())).await.unwrap());
    assert!(owners(&database).await.is_empty());
}

async fn an_emptied_database_stays_empty(scratch: &Scratch) {
    let database = scratch.open().await;
    assert!(database.prepare(&[&shop()], Some(Sample::default())).await.unwrap());
    script(&database, "DELETE FROM pets; DELETE FROM owners").await;
    for schema in [shop(), shop().migration("")] {
        assert!(!database.prepare(&[&schema], Some(Sample::default())).await.unwrap());
    }
    assert!(owners(&database).await.is_empty());
}

async fn what_is_missing_from_an_unmigrated_database_is_named(scratch: &Scratch) {
    let database = scratch.open().await;
    script(&database, "CREATE TABLE owners (id INTEGER)").await;
    let missing = open_read_only(scratch).await.missing(&[&shop()]).await.unwrap();
    let missing: Vec<_> = missing.iter().map(|it| (it.table.as_str(), it.column.as_deref())).collect();
    assert_eq!(missing, [("owners", Some("name")), ("pets", None)]);
}

async fn a_forced_seed_starts_over(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let sql = "CREATE TABLE toolrack_notes (n INTEGER); INSERT INTO toolrack_notes VALUES (1);
               CREATE TABLE theirs (n INTEGER); INSERT INTO theirs VALUES (1)";
    script(&database, sql).await;
    for name in ["a", "b", "c", "d"] {
        add_owner(&database, name).await.unwrap();
    }
    database.seed(&[&shop()], Sample::default(), true).await.unwrap();
    assert_eq!(owners(&database).await, ["Ann", "李雷"]);
    assert_eq!(add_owner(&database, "Cy").await.unwrap(), 3);
    let counts = "SELECT (SELECT count(*) FROM toolrack_notes), (SELECT count(*) FROM theirs)";
    assert_eq!(database.reader().one::<(i64, i64)>(counts, ()).await.unwrap(), (0, 1));
}

async fn seeding_has_no_deadline(scratch: &Scratch) {
    scratch.open().await;
    let slow = shop().sample(|tx, _| async move {
        let outcome = tokio::time::timeout(std::time::Duration::from_millis(1500), tx.one::<i64>(ENDLESS, ())).await;
        Err(Error::invalid(if outcome.is_err() { "still running" } else { "stopped" }))
    });
    assert_fails(
        open_with_short_timeout(scratch).await.seed(&[&slow], Sample::default(), false).await,
        Invalid,
        "still running",
    );
}
