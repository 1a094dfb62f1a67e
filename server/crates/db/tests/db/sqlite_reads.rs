//! Reads that share a snapshot on SQLite.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use rusqlite::Connection;
use tokio::task::{JoinSet, yield_now};
use toolrack_db::Database;
use toolrack_db::testing::Scratch;

use crate::support::*;

const LATEST: &str = "SELECT coalesce(max(id), 0) FROM pets";
const READERS: usize = 16;
const COMMITS: i64 = 200;

#[tokio::test]
async fn reads_are_fresh_on_one_thread() {
    reads_see_every_earlier_commit().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn reads_are_fresh_on_several_threads() {
    reads_see_every_earlier_commit().await;
}

#[tokio::test]
async fn dropped_reads_leave_no_snapshot_on_one_thread() {
    dropped_reads_leave_no_snapshot().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn dropped_reads_leave_no_snapshot_on_several_threads() {
    dropped_reads_leave_no_snapshot().await;
}

async fn reads_see_every_earlier_commit() {
    let scratch = Scratch::sqlite();
    let database = open_shop(&scratch).await;
    let committed = Arc::new(AtomicI64::new(0));
    let mut tasks = JoinSet::new();
    for reader in 0..READERS {
        let (db, committed) = (database.reader(), committed.clone());
        tasks.spawn(async move {
            let mut known = 0;
            while known < COMMITS {
                // Out of step, so that some ask while the snapshot of others is open.
                for _ in 0..reader % 3 {
                    yield_now().await;
                }
                known = committed.load(Ordering::SeqCst);
                let seen: i64 = db.one(LATEST, ()).await.unwrap();
                assert!(seen >= known, "commit {known} was made, but the read saw {seen}");
            }
        });
    }
    let other = other_program(&scratch);
    tasks.spawn(async move {
        for id in 1..=COMMITS {
            add_pet(&other);
            committed.store(id, Ordering::SeqCst);
            yield_now().await;
        }
    });
    tasks.join_all().await;
    assert!(checkpoints(&other_program(&scratch)));
}

async fn dropped_reads_leave_no_snapshot() {
    let scratch = Scratch::sqlite();
    let database = open_shop(&scratch).await;
    let other = other_program(&scratch);
    for round in 0..20 {
        add_pet(&other);
        let mut readers = endless_readers(&database);
        for _ in 0..round {
            database.reader().one::<i64>(LATEST, ()).await.unwrap();
        }
        readers.shutdown().await;
        assert!(checkpoints(&other), "round {round}");
    }
}

#[tokio::test]
async fn the_last_waiting_read_ends_the_snapshot_even_if_it_never_runs() {
    let scratch = Scratch::sqlite();
    // Read-only, since a writer empties the log by itself.
    open_shop(&scratch).await.close().await;
    let (db, other) = (open_read_only(&scratch).await.reader(), other_program(&scratch));
    other.busy_timeout(Duration::ZERO).unwrap();
    // Only in a task does a read wait for others, and only one that has shown itself quick.
    let task = tokio::spawn(async move {
        let mut tries = 0..2000;
        let waiting = loop {
            assert!(tries.next().is_some(), "the snapshot should be kept for the read that waits");
            // The checkpoint has changed the file, so this read opens it again.
            db.one::<i64>(LATEST, ()).await.unwrap();
            add_pet(&other);
            let mut waiting = Box::pin(db.one::<i64>(LATEST, ()));
            if (&mut waiting).now_or_never().is_some() {
                continue;
            }
            db.one::<i64>(LATEST, ()).await.unwrap();
            if !checkpoints(&other) {
                break waiting;
            }
            waiting.await.unwrap();
        };
        drop(waiting);
        other.busy_timeout(Duration::from_secs(60)).unwrap();
        assert!(checkpoints(&other));
    });
    task.await.unwrap();
}

fn endless_readers(database: &Database) -> JoinSet<()> {
    let read = |db: toolrack_core::db::Db| async move {
        loop {
            db.one::<i64>(LATEST, ()).await.unwrap();
        }
    };
    (0..READERS).map(|_| read(database.reader())).collect()
}

fn other_program(scratch: &Scratch) -> Connection {
    let connection = Connection::open(path(scratch)).unwrap();
    connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
    connection
}

fn add_pet(connection: &Connection) {
    connection.execute("INSERT INTO pets (name) VALUES ('Rex')", []).unwrap();
}

/// Whether the log can be emptied, which any open snapshot of it prevents.
fn checkpoints(connection: &Connection) -> bool {
    !connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0)).unwrap()
}
