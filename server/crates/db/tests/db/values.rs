//! Rust types as parameters and as cells.

use chrono::NaiveDateTime;
use serde_json::json;
use toolrack_core::db::{Engine, Value};
use toolrack_core::prelude::*;
use toolrack_core::{ErrorKind, Json};
use toolrack_db::testing::Scratch;

use crate::support::{assert_fails, script};

on_both_engines!(
    each_type_comes_back_as_it_was_bound,
    a_vec_is_a_list_unless_it_holds_bytes,
    a_timestamp_is_read_with_or_without_its_zone,
    a_computed_number_is_read_as_the_type_that_is_asked_for,
    a_row_that_does_not_decode_names_the_column_and_both_types,
);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Address {
    city: String,
    floors: Vec<i32>,
}

async fn each_type_comes_back_as_it_was_bound(scratch: &Scratch) {
    let database = scratch.open().await;
    let types = match database.reader().engine() {
        Engine::Sqlite => ["TEXT"; 7],
        Engine::Postgres => ["numeric", "timestamp", "timestamptz", "uuid", "jsonb", "text[]", "jsonb"],
    };
    let columns: Vec<_> = types.iter().enumerate().map(|(index, name)| format!("c{index} {name}")).collect();
    script(&database, &format!("CREATE TABLE things ({})", columns.join(", "))).await;
    type Row = (Decimal, NaiveDateTime, DateTime<Utc>, String, Address, Vec<Option<String>>, Vec<Address>);
    let row: Row = (
        "12345678901234567.80".parse().unwrap(),
        "2026-01-31T09:30:00.123456".parse().unwrap(),
        "2026-01-31T17:30:00+08:00".parse().unwrap(),
        "0198c1de-7a51-7c3e-9b1f-5d2a4e6f8a90".into(),
        Address { city: "杭州".into(), floors: vec![1, 2] },
        vec![Some("a,\"b\"\\".into()), None, Some("NULL".into())],
        vec![Address { city: "Oslo".into(), floors: Vec::new() }],
    );
    let transaction = database.begin().await.unwrap();
    transaction.tx().execute("INSERT INTO things VALUES ($1, $2, $3, $4, $5, $6, $7)", &row).await.unwrap();
    transaction.commit().await.unwrap();

    let db = database.reader();
    let read: Row = db.one("SELECT * FROM things", ()).await.unwrap();
    assert_eq!((&read, read.0.scale()), (&row, 2));
    let (text, raw): (String, Json) = db.one("SELECT c4, c4 FROM things", ()).await.unwrap();
    for document in [&text, raw.get()] {
        assert_eq!(serde_json::from_str::<Address>(document).unwrap(), row.4);
    }
}

async fn a_vec_is_a_list_unless_it_holds_bytes(scratch: &Scratch) {
    let database = scratch.open().await;
    let db = database.reader();
    let count = match db.engine() {
        Engine::Sqlite => "SELECT count(*) FROM json_each($1) WHERE value BETWEEN 2 AND 9",
        Engine::Postgres => "SELECT count(*) FROM generate_series(2, 9) AS n WHERE n = ANY($1)",
    };
    assert_eq!(db.one::<i64>(count, (vec![1, 2, 3],)).await.unwrap(), 2);
    assert_eq!(db.one::<i64>(count, (Vec::<i64>::new(),)).await.unwrap(), 0);
    assert_eq!(db.one::<i64>(count, (vec![2, i64::MAX],)).await.unwrap(), 1);

    let (no_bytes, no_text): (&[u8], &[String]) = (&[], &[]);
    for (bound, expected) in [
        (Value::of(&vec![1_u8, 2]), Value::Bytes(vec![1, 2])),
        (Value::of(&&[1_u8, 2]), Value::Bytes(vec![1, 2])),
        (Value::of(&Some(Vec::<u8>::new())), Value::Bytes(Vec::new())),
        (Value::of(&no_bytes), Value::Bytes(Vec::new())),
        (Value::of(&no_text), Value::List(Vec::new())),
        (Value::of(&vec![vec![1_u8]]), Value::List(vec![Value::Bytes(vec![1])])),
        (Value::of(&Vec::<Vec<u8>>::new()), Value::List(Vec::new())),
        (Value::of(&json!([1, 2])), Value::Json("[1,2]".into())),
    ] {
        assert_eq!(Value::of(&expected).unwrap(), expected);
        assert_eq!(bound.unwrap(), expected);
    }
}

async fn a_timestamp_is_read_with_or_without_its_zone(scratch: &Scratch) {
    let database = scratch.open().await;
    script(&database, "CREATE TABLE events (plain TIMESTAMP, zoned TIMESTAMPTZ)").await;
    script(&database, "INSERT INTO events VALUES ('2026-01-31 09:30:00', '2026-01-31 17:30:00+08:00')").await;
    let (db, moment) = (database.reader(), "2026-01-31T09:30:00Z".parse::<DateTime<Utc>>().unwrap());
    let zoned: [DateTime<Utc>; 2] = db.one("SELECT * FROM events", ()).await.unwrap();
    let plain: [NaiveDateTime; 2] = db.one("SELECT * FROM events", ()).await.unwrap();
    assert_eq!((zoned, plain), ([moment; 2], [moment.naive_utc(); 2]));
}

async fn a_computed_number_is_read_as_the_type_that_is_asked_for(scratch: &Scratch) {
    let database = scratch.open().await;
    script(&database, "CREATE TABLE sales (n BIGINT); INSERT INTO sales VALUES (1), (1), (2)").await;
    let read: (i64, f64, Decimal, String, serde_json::Value) =
        database.reader().one("SELECT sum(n), avg(n), sum(n), sum(n), sum(n) FROM sales", ()).await.unwrap();
    assert_eq!(read, (4, 4.0 / 3.0, 4.into(), "4".into(), json!(4)));
}

async fn a_row_that_does_not_decode_names_the_column_and_both_types(scratch: &Scratch) {
    let database = scratch.open().await;
    let db = database.reader();
    let by_name = db.one::<Address>("SELECT NULL AS city, '[]' AS floors", ()).await;
    let message = assert_fails(by_name, ErrorKind::Internal, "the column `city` holds NULL, which cannot be read as");
    assert!(message.contains("String"), "{message}");
    let problem = "the column `b` holds text, which cannot be read as i64";
    assert_fails(db.one::<(i64, i64)>("SELECT 1 AS a, 'x' AS b", ()).await, ErrorKind::Internal, problem);
    assert_fails(db.one::<i64>("SELECT 'x' AS b", ()).await, ErrorKind::Internal, problem);
}
