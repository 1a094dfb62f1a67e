//! One statement means the same on both engines.

use toolrack_core::ErrorKind::{Conflict, Internal, Invalid, Unavailable};
use toolrack_core::db::{Access, Engine, Value, ValueType};
use toolrack_db::testing::Scratch;

use crate::support::*;

on_both_engines!(
    placeholders_are_positions,
    a_lone_blob_is_never_taken_for_its_first_byte,
    values_come_back_as_they_went_in,
    parameters_take_the_type_that_is_needed,
    a_reader_cannot_write,
    nul_is_an_argument_error,
    broken_constraints_are_conflicts_without_values,
    a_result_is_capped,
    a_changed_table_changes_the_columns,
    a_slow_read_gives_its_answer,
    an_endless_read_ends_at_its_deadline,
    abandoned_reads_hold_up_nobody,
    describe_sees_through_views_and_triggers,
    describe_explains_a_bad_statement,
);

async fn placeholders_are_positions(scratch: &Scratch) {
    let db = scratch.open().await.reader();
    for _ in 0..2 {
        let text: String = db.one("SELECT $3 || '$1' || $1 || $3", ("a", "unused", "c")).await.unwrap();
        assert_eq!(text, "c$1ac");
    }
    assert_fails(db.one::<String>("SELECT $1 || $2", "a").await, Internal, "takes 2 parameters");
}

async fn a_lone_blob_is_never_taken_for_its_first_byte(scratch: &Scratch) {
    let db = scratch.open().await.reader();
    let (sql, bytes) = ("SELECT length(CAST($1 AS TEXT))", vec![137_u8, 80, 78]);
    assert_fails(db.one::<i64>(sql, &bytes).await, Internal, "`(bytes,)`");
    assert_fails(db.one::<i64>("SELECT 1", 1).await, Internal, "takes 0 parameters");
}

async fn values_come_back_as_they_went_in(scratch: &Scratch) {
    let database = scratch.open().await;
    let sql =
        "CREATE TABLE t (a BIGINT, b DOUBLE PRECISION, c TEXT, d BOOLEAN, e BYTEA, f DATE, g NUMERIC(10, 2), h TEXT)";
    script(&database, sql).await;
    let mut row = [
        Value::Integer(i64::MIN),
        Value::Real(0.1),
        Value::Text("李雷 'x' \\".into()),
        Value::Boolean(true),
        Value::Bytes(vec![0, 92, 255]),
        Value::Text("2026-02-28".into()),
        Value::Real(19.99),
        Value::Null,
    ];
    let transaction = database.begin().await.unwrap();
    transaction.tx().rows("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", &row).await.unwrap();
    transaction.commit().await.unwrap();

    let db = database.reader();
    if db.engine() == Engine::Postgres {
        row[6] = Value::Decimal("19.99".into());
    }
    assert_eq!(db.rows("SELECT * FROM t", &[]).await.unwrap().values, row);
    let totals: (i64, i64, f64, f64) = db.one("SELECT sum(a), count(*), avg(2), sum(g) FROM t", ()).await.unwrap();
    assert_eq!(totals, (i64::MIN, 1, 2.0, 19.99));
}

async fn parameters_take_the_type_that_is_needed(scratch: &Scratch) {
    let database = scratch.open().await;
    script(&database, "CREATE TABLE t (n INTEGER, word TEXT); INSERT INTO t VALUES (1, 'one'), (2, 'two')").await;
    let transaction = database.begin().await.unwrap();
    for db in [&database.reader(), &*transaction.tx()] {
        let sql = "SELECT n FROM t WHERE ($1 IS NULL OR n >= $1) AND ($2 IS NULL OR word = $2) ORDER BY n";
        let found = async |n, word| db.rows(sql, &[n, word]).await.unwrap().values.len();
        assert_eq!(found(Value::Null, Value::Null).await, 2);
        assert_eq!(found(Value::Integer(2), Value::Null).await, 1);
        assert_eq!(found(Value::Real(1.5), Value::Text("two".into())).await, 1);
        assert_eq!(found(Value::Integer(1 << 40), Value::Null).await, 0);
        assert!(db.one::<bool>("SELECT $1 IS NULL", None::<i64>).await.unwrap());
        assert_eq!(
            db.one::<String>("SELECT substr(word, $1, $2) FROM t ORDER BY n LIMIT $3", (2, 2, 1)).await.unwrap(),
            "ne"
        );
    }
    transaction.commit().await.unwrap();
}

async fn a_reader_cannot_write(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    add_owner(&database, "Ann").await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("other.db").display().to_string();
    for sql in [
        "DELETE FROM owners",
        "WITH doomed AS (SELECT 1) DELETE FROM owners",
        "WITH gone AS (DELETE FROM owners RETURNING id) SELECT * FROM gone",
        "SELECT 1; DELETE FROM owners",
        "CREATE TEMP TABLE owners (name TEXT)",
        "BEGIN",
        "PRAGMA query_only = OFF",
        "SET default_transaction_read_only = off",
        &format!("ATTACH '{file}' AS other"),
        &format!("VACUUM INTO '{file}'"),
    ] {
        assert_fails(database.reader().rows(sql, &[]).await, Internal, sql);
    }
    assert_eq!(owners(&database).await, ["Ann"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert!(open_read_only(scratch).await.begin().await.is_err());
}

async fn nul_is_an_argument_error(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    assert_fails(database.reader().one::<String>("SELECT $1", "a\0b").await, Invalid, "NUL");
    assert_fails(add_owner(&database, "a\0b").await, Invalid, "NUL");
}

async fn broken_constraints_are_conflicts_without_values(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    add_owner(&database, "Ann").await.unwrap();
    let text = assert_fails(add_owner(&database, "Ann").await, Conflict, "already exists");
    assert!(!text.contains("Ann") && !text.contains("owners"));

    let transaction = database.begin().await.unwrap();
    transaction.tx().execute("INSERT INTO pets (owner_id) VALUES (99)", ()).await.unwrap();
    assert_fails(transaction.commit().await, Conflict, "does not exist");
}

async fn a_result_is_capped(scratch: &Scratch) {
    let db = scratch.open().await.reader();
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) SELECT $1 FROM n";
    assert_fails(db.all::<String>(sql, "x".repeat(1 << 20)).await, Invalid, "64 MiB. Ask for less");
    assert_eq!(db.all::<String>(sql, "x").await.unwrap().len(), 1000);
}

async fn a_changed_table_changes_the_columns(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    add_owner(&database, "Ann").await.unwrap();
    let db = database.reader();
    assert_eq!(*db.rows("SELECT * FROM owners", &[]).await.unwrap().columns, ["id", "name"]);
    script(&scratch.open().await, "ALTER TABLE owners ADD COLUMN city TEXT").await;
    let rows = db.rows("SELECT * FROM owners", &[]).await.unwrap();
    assert_eq!(*rows.columns, ["id", "name", "city"]);
    assert_eq!(rows.values.len(), 3);
}

async fn a_slow_read_gives_its_answer(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) SELECT count(*) FROM n";
    assert_eq!(database.reader().one::<i64>(sql, 100_000).await.unwrap(), 100_000);

    let transaction = database.begin().await.unwrap();
    transaction.tx().execute("INSERT INTO owners (name) VALUES ('Ann')", ()).await.unwrap();
    assert_eq!(transaction.tx().one::<i64>(sql, 100_000).await.unwrap(), 100_000);
    transaction.commit().await.unwrap();
    assert_eq!(owners(&database).await, ["Ann"]);
}

async fn an_endless_read_ends_at_its_deadline(scratch: &Scratch) {
    scratch.open().await;
    let database = open_with_short_timeout(scratch).await;
    assert_fails(database.reader().one::<i64>(ENDLESS, ()).await, Unavailable, "try again");
}

/// More than any pool holds, and with a deadline far off: only an interruption frees their places.
async fn abandoned_reads_hold_up_nobody(scratch: &Scratch) {
    let database = scratch.open().await;
    let db = database.reader();
    futures_util::future::join_all((0..12).map(|_| assert_pending(db.one::<i64>(ENDLESS, ())))).await;
    a_slow_read_gives_its_answer(scratch).await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000) SELECT count(*) FROM n";
    assert_eq!(db.one::<i64>(sql, ()).await.unwrap(), 50_000);
}

async fn describe_sees_through_views_and_triggers(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let hidden = toolrack_core::db::Schema::new("hidden")
        .migration("CREATE TABLE log (line TEXT); CREATE VIEW names AS SELECT id, name FROM owners")
        .migration_by_engine(
            "CREATE TRIGGER note AFTER UPDATE ON pets BEGIN INSERT INTO log VALUES ('x'); END",
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES ('x'); RETURN NULL; END $$;
             CREATE TRIGGER note AFTER UPDATE ON pets FOR EACH ROW EXECUTE FUNCTION note()",
        );
    database.migrate(&[&hidden]).await.unwrap();
    let db = database.reader();

    let read = db.describe("SELECT id, name AS who FROM names WHERE id = $2 AND name = $1").await.unwrap();
    let columns: Vec<_> = read.columns.iter().map(|column| (column.name.as_str(), column.value_type)).collect();
    assert_eq!(columns, [("id", Some(ValueType::Integer)), ("who", Some(ValueType::Text))]);
    assert_eq!((read.parameters, read.access), (2, Access::Read));
    assert_eq!(read.tables, ["names", "owners"]);

    assert_eq!(db.describe("SELECT count(*) FROM pets").await.unwrap().tables, ["pets"]);
    let write = db.describe("WITH one AS (SELECT 1) UPDATE pets SET name = $1").await.unwrap();
    assert_eq!(write.access, Access::Write);
    assert_eq!(write.tables, ["log", "pets"]);
    let read_only = open_read_only(scratch).await.reader();
    assert_eq!(read_only.describe("DELETE FROM log").await.unwrap().access, Access::Write);
}

async fn describe_explains_a_bad_statement(scratch: &Scratch) {
    let db = open_shop(scratch).await.reader();
    assert_fails(db.describe("SELECT nmae FROM owners").await, Invalid, "nmae");
    assert_fails(db.describe("SELECT \"nmae\" FROM owners").await, Invalid, "nmae");
    assert_fails(db.describe("SELECT 1; SELECT 2").await, Invalid, "statement");
    assert_fails(db.describe("COMMIT").await, Invalid, "not allowed");
    assert_eq!(db.describe("SELECT 1; -- the end").await.unwrap().access, Access::Read);
}
