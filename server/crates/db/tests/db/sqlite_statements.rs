//! What only SQLite's statements do.

use futures_util::FutureExt;
use toolrack_core::ConstraintKind;
use toolrack_core::ErrorKind::{Conflict, Internal, Invalid, Unavailable};
use toolrack_core::db::Db;
use toolrack_db::testing::Scratch;
use toolrack_db::{Database, OnBehalfOf};

use crate::support::*;

async fn execute(database: &Database, sql: &str) -> toolrack_core::Result<()> {
    let transaction = database.begin().await?;
    transaction.tx().execute(sql, ()).await?;
    transaction.commit().await
}

#[tokio::test]
async fn double_quotes_make_a_string_only_in_what_is_stored() {
    let scratch = Scratch::sqlite();
    let database = open_shop(&scratch).await;
    let other = rusqlite::Connection::open(path(&scratch)).unwrap();
    other
        .execute_batch(
            r#"CREATE VIEW greetings AS SELECT "Hello, " || name AS "a ""b""", name FROM owners;
               CREATE TRIGGER adopt AFTER INSERT ON owners BEGIN INSERT INTO pets (name) VALUES ("Rex"); END"#,
        )
        .unwrap();
    let db = database.reader();
    execute(&database, r#"INSERT INTO "owners" ("name") VALUES ('"Ann"')"#).await.unwrap();
    assert_eq!(db.one::<String>(r#"SELECT "name" FROM pets"#, ()).await.unwrap(), "Rex");
    assert_eq!(db.one::<String>(r#"SELECT "a ""b""" FROM greetings"#, ()).await.unwrap(), r#"Hello, "Ann""#);

    for misspelt in [r#"SELECT "nmae" FROM owners"#, r#"SELECT "nmae" FROM greetings"#] {
        assert_fails(db.describe(misspelt).await, Invalid, "no such column: nmae");
        assert_fails(db.rows(misspelt, &[]).await, Internal, "no such column: nmae");
    }
    assert_fails(execute(&database, r#"UPDATE owners SET name = "nmae""#).await, Internal, "no such column");

    other.execute_batch("DROP TRIGGER adopt; ALTER TABLE pets RENAME name TO nickname").unwrap();
    for _ in 0..2 {
        assert_fails(db.rows(r#"SELECT "name" FROM pets"#, &[]).await, Internal, "no such column: name");
    }
}

#[tokio::test]
async fn a_violation_says_what_was_violated() {
    let scratch = Scratch::sqlite();
    let database = scratch.open().await;
    let tables =
        "CREATE TABLE seats (id INTEGER PRIMARY KEY, row NOT NULL, number CONSTRAINT positive CHECK (number > 0),
                      beside REFERENCES seats ON DELETE RESTRICT, UNIQUE (row, number));
                  CREATE TRIGGER closed BEFORE INSERT ON seats WHEN new.row = 'Z'
                      BEGIN SELECT RAISE(ABORT, 'Row Z is closed'); END;
                  INSERT INTO seats VALUES (1, 'A', 1, NULL), (2, 'A', 2, 1)";
    script(&database, tables).await;
    for (sql, kind, table, name, columns) in [
        ("UPDATE seats SET number = 1", ConstraintKind::Unique, Some("seats"), None, &["row", "number"][..]),
        ("UPDATE seats SET id = 1", ConstraintKind::Unique, Some("seats"), None, &["id"]),
        ("UPDATE seats SET row = NULL", ConstraintKind::NotNull, Some("seats"), None, &["row"]),
        ("UPDATE seats SET number = -id", ConstraintKind::Check, None, Some("positive"), &[]),
        ("UPDATE seats SET beside = 9", ConstraintKind::ForeignKey, None, None, &[]),
        ("DELETE FROM seats WHERE id = 1", ConstraintKind::ForeignKey, None, None, &[]),
    ] {
        let error = execute(&database, sql).await.unwrap_err();
        let found = error.violation().unwrap();
        assert_eq!((found.kind, found.table.as_deref(), found.name.as_deref()), (kind, table, name), "{sql}");
        assert_eq!(found.columns, columns);
    }
    assert_fails(execute(&database, "INSERT INTO seats (row) VALUES ('Z')").await, Conflict, "Row Z is closed");

    let db = open_read_only(&scratch).await.reader();
    for (pragma, rows) in [("table_xinfo", 4), ("foreign_key_list", 1), ("index_list", 1)] {
        let sql = format!("SELECT count(*) FROM pragma_{pragma}($1)");
        assert_eq!(db.one::<i64>(&sql, "seats").await.unwrap(), rows);
    }
}

/// Whether a statement finishes on this thread, which takes two polls: a read first yields to its group.
fn runs_inline(db: &Db, sql: &str, size: i64) -> bool {
    // The runtime has one thread for blocking work. While that is kept busy, nothing can finish there.
    let (release, wait) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || wait.recv());
    let mut read = std::pin::pin!(db.one::<i64>(sql, size));
    let finished = (0..2).any(|_| read.as_mut().now_or_never().is_some());
    drop(release);
    finished
}

#[test]
fn only_short_instructions_run_on_an_async_thread() {
    let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build().unwrap();
    runtime.block_on(async {
        let scratch = Scratch::sqlite();
        let db = open_shop(&scratch).await.reader();
        for (sql, expected) in [
            ("SELECT length(printf('%.*c', $1, 'a'))", 100_000),
            ("SELECT length(hex(zeroblob($1)))", 200_000),
            ("SELECT length(replace(hex(zeroblob(50)), '0', hex(zeroblob($1 / 200))))", 100_000),
            ("SELECT 'a' NOT LIKE hex(zeroblob($1 / 100))", 1),
        ] {
            assert!(!runs_inline(&db, sql, 1), "{sql} ran inline the first time");
            let mut tries = 0..1000;
            while !runs_inline(&db, sql, 1) {
                db.one::<i64>(sql, 1).await.unwrap();
                assert!(tries.next().is_some(), "{sql} never ran inline");
            }
            assert!(!runs_inline(&db, sql, 100_000), "{sql} made a large value inline");
            assert_eq!(db.one::<i64>(sql, 100_000).await.unwrap(), expected, "{sql}");
        }
        let count = "SELECT (SELECT count(*) FROM (SELECT name FROM owners)) + $1";
        for _ in 0..200 {
            db.one::<i64>(count, 1).await.unwrap();
        }
        assert!(!runs_inline(&db, count, 1));
    });
}

#[tokio::test]
async fn a_huge_value_is_refused() {
    let scratch = Scratch::sqlite();
    let db = scratch.open().await.reader();
    for sql in ["SELECT zeroblob(1e9)", "SELECT printf('%.*c', 1000000000, 'a')", "SELECT hex(zeroblob(4e7))"] {
        assert_fails(db.rows(sql, &[]).await, Invalid, "64 MiB");
    }
}

#[tokio::test]
async fn one_caller_cannot_take_every_thread_for_slow_reads() {
    let scratch = Scratch::sqlite();
    open_shop(&scratch).await.close().await;
    let database = open_read_only(&scratch).await;
    let mut flood = tokio::task::JoinSet::new();
    for _ in 0..30 {
        let db = database.reader();
        flood.spawn(OnBehalfOf::caller("greedy").scope(async move { db.rows(ENDLESS, &[]).await }));
    }
    assert_pending(flood.join_next()).await;
    let slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000) SELECT count(*) FROM n";
    let db = database.reader();
    assert_eq!(OnBehalfOf::caller("other").scope(db.one::<i64>(slow, ())).await.unwrap(), 30_000);
    assert!(flood.try_join_next().is_none());
}

#[tokio::test]
async fn a_read_is_interrupted_before_the_log_outgrows_its_limit() {
    let scratch = Scratch::sqlite();
    let database = open_shop(&scratch).await;
    add_owner(&database, "Ann").await.unwrap();
    let (db, endless) = (database.reader(), format!("SELECT ({ENDLESS}) FROM owners"));
    let mut read = Box::pin(db.rows(&endless, &[]));
    assert_pending(&mut read).await;
    let write = async {
        for _ in 0..20 {
            execute(&database, "REPLACE INTO pets (id, name) VALUES (1, randomblob(10000000))").await.unwrap();
            let log = std::fs::metadata(format!("{}-wal", path(&scratch).display())).unwrap();
            assert!(log.len() < 160 << 20, "{} bytes", log.len());
        }
    };
    assert_fails(tokio::join!(read, write).0, Unavailable, "took too long");
}
