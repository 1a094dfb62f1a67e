//! Copying a SQLite database into PostgreSQL.

use parking_lot::Mutex;
use toolrack_core::ErrorKind::{Conflict, Invalid};
use toolrack_core::Result;
use toolrack_core::db::{Sample, Schema};
use toolrack_db::testing::Scratch;
use toolrack_db::{Copied, Database, copy};

use crate::support::*;

struct Pair {
    source: Database,
    target: Database,
    file: Scratch,
    _server: Scratch,
}

impl Pair {
    /// The shop's sample, changed by `sql`, and an empty target.
    async fn new(sql: &str) -> Self {
        let (file, server) = (Scratch::sqlite(), Scratch::postgres().await);
        let writer = file.open().await;
        writer.seed(&[&shop()], Sample::default(), false).await.unwrap();
        writer.close().await;
        rusqlite::Connection::open(path(&file)).unwrap().execute_batch(sql).unwrap();
        Self { source: open_read_only(&file).await, target: server.open().await, file, _server: server }
    }

    async fn copy(&self, schema: Schema) -> Result<Vec<Copied>> {
        copy(&self.source, &self.target, &[&schema], |_, _, _| ()).await
    }

    async fn assert_refused(&self, kind: toolrack_core::ErrorKind, part: &str) {
        assert_fails(self.copy(shop()).await, kind, part);
        assert!(!self.target.reader().has_table("owners").await.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn rows_and_counters_arrive_and_the_source_is_untouched() {
    let pair = Pair::new(
        "INSERT INTO owners VALUES (3, 'tab' || char(9, 10, 13) || '\\N'), (4, '\\.'), (5, ''), (90, 'gone');
         DELETE FROM owners WHERE id = 90;
         WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)
         INSERT INTO pets SELECT i, nullif(i % 5, 0), 'pet ' || i FROM n;
         CREATE VIRTUAL TABLE search USING fts5(text)",
    )
    .await;
    let before = std::fs::read(path(&pair.file)).unwrap();
    let reports = Mutex::new(Vec::new());
    let schema = shop().derived_tables(["search"]);
    let copied = copy(&pair.source, &pair.target, &[&schema], |_, done, total| reports.lock().push((done, total)))
        .await
        .unwrap();

    assert_eq!(copied, [Copied { table: "owners".into(), rows: 5 }, Copied { table: "pets".into(), rows: 40_000 }]);
    assert_eq!(reports.lock().last(), Some(&(40_005, 40_005)));
    for sql in ["SELECT * FROM owners ORDER BY id", "SELECT * FROM pets ORDER BY id"] {
        assert!(
            pair.source.reader().rows(sql, &[]).await.unwrap() == pair.target.reader().rows(sql, &[]).await.unwrap()
        );
    }
    assert_eq!(add_owner(&pair.target, "Cy").await.unwrap(), 91);
    assert!(std::fs::read(path(&pair.file)).unwrap() == before);

    let transaction = pair.target.begin().await.unwrap();
    transaction.tx().execute("DELETE FROM owners", ()).await.unwrap();
    assert_fails(transaction.commit().await, Conflict, "refer");
    assert_fails(pair.copy(schema).await, Conflict, "already has data");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_older_source_is_migrated_on_the_way() {
    let pair = Pair::new("").await;
    let newer = shop().migration("ALTER TABLE pets RENAME name TO title; INSERT INTO owners (name) VALUES ('Shop')");
    pair.copy(newer).await.unwrap();
    assert_eq!(owners(&pair.target).await, ["Ann", "李雷", "Shop"]);
    assert_eq!(owners(&pair.source).await, ["Ann", "李雷"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_table_of_no_schema_is_copied_once_it_has_a_place() {
    let pair = Pair::new(
        "CREATE TABLE Prices (Amount REAL, active BOOLEAN, photo BLOB); INSERT INTO Prices VALUES (1.25, 1, x'005c')",
    )
    .await;
    pair.assert_refused(Invalid, "table `Prices`").await;
    script(&pair.target, "CREATE TABLE prices (amount NUMERIC(5, 1), active BOOLEAN)").await;
    pair.assert_refused(Invalid, "column `Prices.photo`").await;
    script(&pair.target, "ALTER TABLE prices ADD photo BYTEA").await;
    pair.assert_refused(Conflict, "`prices` reads back differently").await;
    script(&pair.target, "ALTER TABLE prices ALTER amount TYPE NUMERIC(5, 2)").await;
    assert_eq!(pair.copy(shop()).await.unwrap().len(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn data_that_postgres_cannot_hold_is_named() {
    for (sql, part) in [
        ("UPDATE pets SET name = 'a' || char(0)", "`pets.name` of row 1"),
        ("PRAGMA foreign_keys = OFF; UPDATE pets SET owner_id = 'two'", "column owner_id"),
        ("PRAGMA foreign_keys = OFF; UPDATE pets SET owner_id = 99", "pets_owner_id_fkey"),
    ] {
        Pair::new(sql).await.assert_refused(Invalid, part).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_during_the_copy_is_not_lost() {
    let pair = Pair::new("").await;
    let other = Mutex::new(rusqlite::Connection::open(path(&pair.file)).unwrap());
    let write = |_: &str, _, _| other.lock().execute_batch("INSERT INTO pets DEFAULT VALUES").unwrap();
    assert_fails(copy(&pair.source, &pair.target, &[&shop()], write).await, Conflict, "written during the copy");
}

/// Compiles only if a server can run these on any of its threads.
#[expect(dead_code)]
fn maintenance_can_be_spawned(database: Database) {
    tokio::spawn(async move {
        let schemas = [&shop()];
        database.prepare(&schemas, None).await?;
        database.seed(&schemas, Sample::default(), true).await?;
        database.close().await;
        copy(&database, &Scratch::new().await.open().await, &schemas, |_, _, _| ()).await
    });
}
