//! What a statement leaves on its connection, and what a connection remembers of statements.

use std::time::Duration;

use toolrack_core::ErrorKind::{Conflict, Forbidden, Invalid, Unavailable};
use toolrack_core::db::{Db, Value};
use toolrack_core::{ConstraintKind, Violation};
use toolrack_db::testing::Scratch;
use toolrack_db::{Database, Location, Options};

use crate::support::*;

const MEDDLE: &str = "SELECT set_config('app.tenant', 'a', false), set_config('work_mem', '77MB', false), \
                      pg_advisory_lock(7), set_config('role', 'pg_read_all_data', false)";

const LOCKS: &str = "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database \
                     WHERE locktype = 'advisory' AND datname = current_database()";

/// Waits for a count to reach zero, since a rollback or a cancellation goes on in the background.
async fn until_none(db: &Db, count: &str) {
    for _ in 0..1000 {
        if db.one::<i64>(count, ()).await.unwrap() == 0 {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never none: {count}");
}

async fn assert_untouched(database: &Database) {
    until_none(&database.reader(), LOCKS).await;
    let sql = "SELECT coalesce(current_setting('app.tenant', true), '') = '' AND current_setting('work_mem') <> '77MB' \
               AND current_user = session_user AND to_regclass('scrap') IS NULL";
    assert!(database.reader().one::<bool>(sql, ()).await.unwrap());
    let transaction = database.begin().await.unwrap();
    assert!(transaction.tx().one::<bool>(sql, ()).await.unwrap());
    transaction.commit().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_setting_or_lock_outlives_a_read() {
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    let hidden = r#"
        CREATE VIEW locking AS SELECT pg_try_advisory_lock(7);
        CREATE FUNCTION "Set Up"() RETURNS text STABLE LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_advisory_lock(7); RETURN set_config('app.tenant', 'a', false); END $$"#;
    script(&database, hidden).await;
    let fails = format!("{MEDDLE}, 1 / floor(random())");
    for (sql, succeeds) in [(MEDDLE, true), ("TABLE locking", true), (r#"SELECT "Set Up"()"#, true), (&fails, false)] {
        assert_eq!(database.reader().rows(sql, &[]).await.is_ok(), succeeds, "{sql}");
        // Asked by others, since this reader's next statement would itself release the lock.
        assert_eq!(open_directly(&scratch).await.reader().one::<i64>(LOCKS, ()).await.unwrap(), 0, "{sql}");
        assert_untouched(&database).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_setting_or_lock_outlives_a_write_however_it_ends() {
    let scratch = Scratch::postgres().await;
    let (database, other) = (open_shop(&scratch).await, open_directly(&scratch).await);
    for (owner, commits) in [(None, true), (Some(99), true), (None, false)] {
        let transaction = database.begin().await.unwrap();
        let tx = transaction.tx();
        tx.execute("INSERT INTO pets (owner_id) VALUES ($1)", owner).await.unwrap();
        tx.execute("CREATE TEMP TABLE scrap (x int)", ()).await.unwrap();
        tx.execute(MEDDLE, ()).await.unwrap();
        assert_eq!(tx.one::<String>("SELECT current_setting('app.tenant')", ()).await.unwrap(), "a");
        match commits {
            true => assert_eq!(transaction.commit().await.is_ok(), owner.is_none()),
            false => drop(transaction),
        }
        until_none(&other.reader(), LOCKS).await;
        assert_untouched(&database).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_abandoned_statement_stops_on_the_server() {
    let scratch = Scratch::postgres().await;
    let options = Options { statement_timeout: Duration::from_secs(600), ..Options::default() };
    let db = Database::open(scratch.location(), options).await.unwrap().reader();
    let watcher = open_directly(&scratch).await.reader();
    let sleeping = "count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let not_started = format!("SELECT 1 - {sleeping}");
    tokio::select! {
        result = db.rows("SELECT pg_sleep(500)", &[]) => panic!("{result:?}"),
        () = until_none(&watcher, &not_started) => {}
    }
    until_none(&watcher, &format!("SELECT {sleeping}")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_direct_connection_reuses_plans_and_keeps_a_bounded_amount_of_them() {
    let scratch = Scratch::postgres().await;
    let db = open_directly(&scratch).await.reader();
    for _ in 0..3 {
        db.rows("SELECT 1", &[]).await.unwrap();
    }
    let runs = "SELECT generic_plans + custom_plans FROM pg_prepared_statements WHERE statement = 'SELECT 1'";
    assert_eq!(db.one::<i64>(runs, ()).await.unwrap(), 3);
    for number in 0..100 {
        assert_eq!(db.one::<i64>(&format!("SELECT ({number}) -- {}", "x".repeat(50_000)), ()).await.unwrap(), number);
    }
    let kept: i64 = db.one("SELECT sum(length(statement)) FROM pg_prepared_statements", ()).await.unwrap();
    assert!(kept < 2 << 20, "{kept}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn statements_follow_a_table_that_changes() {
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    script(&database, "CREATE TABLE t (code int)").await;
    let insert = async |returning: &str| {
        let transaction = database.begin().await?;
        let rows = transaction.tx().rows(&format!("INSERT INTO t VALUES ('1') RETURNING {returning}"), &[]).await?;
        transaction.commit().await.map(|()| rows.columns.len())
    };
    let find = async || database.reader().one::<i64>("SELECT count(*) FROM t WHERE code = $1", 1).await.unwrap();
    assert_eq!((insert("*").await.unwrap(), insert("code").await.unwrap(), find().await), (1, 1, 2));

    script(&database, "ALTER TABLE t ADD COLUMN note text, ALTER code TYPE text").await;
    assert_eq!((insert("*").await.unwrap(), find().await), (2, 3));
    if let refused @ Err(_) = insert("code").await {
        assert_fails(refused, Unavailable, "try again");
    }
    insert("code").await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn statements_follow_a_type_that_is_replaced() {
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    script(&database, "CREATE TYPE state AS ENUM ('open'); CREATE TABLE t (state state, price real)").await;
    let sql = "INSERT INTO t VALUES ('open', $1) RETURNING price::text";
    let insert = async || database.begin().await.unwrap().tx().one::<String>(sql, 1.000_000_001).await.unwrap();
    let find = async || database.reader().one::<i64>("SELECT count(*) FROM t WHERE state = $1", "open").await.unwrap();
    assert_eq!((find().await, insert().await), (0, "1".into()));

    let migration = "CREATE TYPE new_state AS ENUM ('open', 'paid');
                     ALTER TABLE t ALTER state TYPE new_state USING state::text::new_state, ALTER price TYPE numeric;
                     DROP TYPE state";
    script(&database, migration).await;
    assert_eq!(find().await, 0);
    // As a reload does.
    database.reader().describe(sql).await.unwrap();
    assert_eq!(insert().await, "1.000000001");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn bad_values_do_not_fill_the_server_with_plans() {
    let scratch = Scratch::postgres().await;
    let db = open_directly(&scratch).await.reader();
    for _ in 0..5 {
        assert_fails(db.one::<String>("SELECT $1::uuid", "nonsense").await, Invalid, "wrong form");
    }
    let plans = "SELECT count(*) FROM pg_prepared_statements WHERE statement = 'SELECT $1::uuid'";
    assert_eq!(db.one::<i64>(plans, ()).await.unwrap(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_plain_read_on_a_direct_connection_is_sent_alone() {
    let scratch = Scratch::postgres().await;
    let db = open_directly(&scratch).await.reader();
    let begun = "SELECT generic_plans + custom_plans FROM pg_prepared_statements WHERE statement = 'BEGIN READ ONLY'";
    let before: i64 = db.one(begun, ()).await.unwrap();
    assert_eq!(db.one::<i64>(begun, ()).await.unwrap(), before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_parameter_that_may_be_of_any_type_keeps_its_own() {
    let scratch = Scratch::postgres().await;
    let db = scratch.open().await.reader();
    for (value, json) in [
        (Value::Boolean(true), "true"),
        (Value::Integer(7), "7"),
        (Value::Real(0.5), "0.5"),
        (Value::Decimal("19.90".into()), "19.90"),
        (Value::Text("7".into()), r#""7""#),
        (Value::Json(r#"{"a":1}"#.into()), r#"{"a":1}"#),
        (Value::List(vec![Value::Integer(1), Value::Null]), "[1,null]"),
        (Value::Null, "null"),
    ] {
        assert_eq!(db.one::<String>("SELECT json_build_array($1)", (value,)).await.unwrap(), format!("[{json}]"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn settings_in_the_url_hold_for_every_statement() {
    let scratch = Scratch::postgres().await;
    script(&scratch.open().await, r#"CREATE SCHEMA "Sales"; CREATE TABLE "Sales".t (x int)"#).await;
    let open = async |query: &str| {
        let location = Location::parse(&format!("{}?{query}", scratch.url()));
        Database::open(&location, Options { writable: true, ..Options::default() }).await
    };
    let write = async |database: &Database| database.begin().await?.tx().execute("INSERT INTO t VALUES (1)", ()).await;
    for query in [
        "schema=Sales&pgbouncer=true&connection_limit=1",
        "search_path=%22Sales%22,public&client_encoding=latin1&target_session_attrs=primary",
        "options=-csearch_path%3D%22Sales%22&target_session_attrs=prefer-standby",
    ] {
        let database = open(query).await.unwrap();
        assert_eq!(database.reader().one::<i64>("SELECT count(*) FROM t", ()).await.unwrap(), 0);
        assert_eq!(write(&database).await.unwrap(), 1);
    }
    let latin = open("options=-cclient_encoding%3DLATIN1").await.unwrap();
    assert_eq!(latin.reader().one::<i64>("SELECT length($1)", "é").await.unwrap(), 1);
    let read_only = open("schema=Sales&options=-c%20default_transaction_read_only%3Don").await.unwrap();
    assert_fails(write(&read_only).await, Unavailable, "try again");
    assert_fails(open("options=-cwork_mem%3Dplenty").await, Invalid, "work_mem");
    assert_fails(open("target_session_attrs=standby").await, Unavailable, "target_session_attrs");
    assert_fails(open("require_auth=none").await, Invalid, "require_auth");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_databases_own_refusals_are_expected_and_quote_no_row() {
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    let tables = "
        CREATE TABLE credits (id int NOT NULL CONSTRAINT positive CHECK (id > 0), note text DEFAULT 'secret');
        CREATE VIEW small AS SELECT * FROM credits WHERE id < 5 WITH CHECK OPTION;
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.id = 1 THEN RAISE EXCEPTION 'Already credited' USING DETAIL = NEW.note; END IF;
            IF NEW.id = 2 THEN RAISE 'Not yours' USING ERRCODE = 'insufficient_privilege', HINT = 'Ask Ann'; END IF;
            IF NEW.id = 3 THEN RAISE 'Over the limit' USING ERRCODE = 'check_violation'; END IF;
            ASSERT NEW.id IS DISTINCT FROM 4, 'Never four';
            RETURN NEW;
        END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON credits FOR EACH ROW EXECUTE FUNCTION refuse()";
    script(&database, tables).await;
    let insert =
        async |id: Option<i32>| database.begin().await?.tx().execute("INSERT INTO small VALUES ($1)", id).await;
    for (id, kind, text) in [
        (1, Conflict, "Already credited"),
        (2, Forbidden, "Not yours (Ask Ann)"),
        (3, Conflict, "Over the limit"),
        (4, Conflict, "Never four"),
        (9, Conflict, "breaks a rule"),
    ] {
        assert!(!assert_fails(insert(Some(id)).await, kind, text).contains("secret"));
    }
    let table = Some("credits".to_owned());
    let check = Violation { kind: ConstraintKind::Check, name: Some("positive".into()), table, columns: Vec::new() };
    let not_null = Violation { kind: ConstraintKind::NotNull, name: None, columns: vec!["id".into()], ..check.clone() };
    for (id, violation) in [(Some(0), check), (None, not_null)] {
        let error = insert(id).await.unwrap_err();
        assert_eq!(error.violation(), Some(&violation));
        assert!(!format!("{error:?}").contains("secret"));
    }
}
