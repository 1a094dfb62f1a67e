//! Values of every type, in and out. The test kit checks each result against the output schema.

use toolrack_core::db::Engine;

use super::*;

/// An app with one tool, `report`, on a database that `table` has been made in.
async fn app_on(table: &[&str], mut report: Value) -> TestApp {
    let owner = TestApp::with(["cloudledger-invoices"]).without_sample_data().await;
    for statement in table {
        owner.execute(statement).await;
    }
    report["description"] = "A report for a test.".into();
    owner.also(["sql"]).settings(json!({ "sql": { "report": report } })).await
}

async fn is_postgres() -> bool {
    TestApp::with(["cloudledger-invoices"]).without_sample_data().await.database().reader().engine() == Engine::Postgres
}

async fn rows(app: &TestApp, arguments: Value) -> Value {
    app.call("report", arguments).await["result"].clone()
}

#[tokio::test]
async fn an_integer_that_javascript_would_round_is_a_string_both_ways() {
    let table = [
        "CREATE TABLE posts (id BIGINT)",
        "INSERT INTO posts VALUES (-9007199254740993), (9007199254740992), (1915883588174806058), (1915883588174806059)",
    ];
    let report = json!({
        "statement": "SELECT id FROM posts WHERE id <= :id ORDER BY id",
        "parameters": { "id": { "type": "integer", "min": 1 } },
    });
    let app = app_on(&table, report).await;
    let all =
        json!([{ "id": "-9007199254740993" }, { "id": 9_007_199_254_740_992_i64 }, { "id": "1915883588174806058" }]);
    for id in [json!("1915883588174806058"), json!(1_915_883_588_174_806_058_i64)] {
        assert_eq!(rows(&app, json!({ "id": id })).await, all);
        let reply = app.compose(&format!("{{ SqlService {{ report(id: {id}) {{ result {{ id }} }} }} }}")).await;
        assert_eq!(reply["SqlService"]["report"]["result"], all);
    }
    for wrong in [json!("0"), json!("-1915883588174806058"), json!("9223372036854775808"), json!("1.5"), json!(2e18)] {
        assert!(app.fails("report", json!({ "id": wrong })).await.contains("`id`"), "{wrong}");
    }
    let tool = app.tools().await.into_iter().find(|tool| tool["name"] == "report").unwrap();
    assert!(tool["inputSchema"].to_string().contains(r#""string""#), "{tool}");
}

#[tokio::test]
async fn a_decimal_column_has_its_scale() {
    let table = ["CREATE TABLE prices (m NUMERIC(10, 2))", "INSERT INTO prices VALUES (-0.5), (19.90), (20)"];
    let report = json!({
        "statement": "SELECT m AS exact, m AS plain, m AS rounded FROM prices ORDER BY m",
        "columns": { "exact": "decimal", "rounded": "number" },
    });
    let found = rows(&app_on(&table, report).await, json!({})).await;
    for (index, (exact, number)) in [("-0.50", -0.5), ("19.90", 19.9), ("20.00", 20.0)].into_iter().enumerate() {
        let row = &found[index];
        assert_eq!(row["exact"], exact);
        assert_eq!([row["plain"].as_f64(), row["rounded"].as_f64()], [Some(number); 2]);
    }
}

#[tokio::test]
async fn infinities_are_words() {
    let infinity = if is_postgres().await { "CAST('Infinity' AS float8)" } else { "9e999" };
    let statement = format!("SELECT {infinity} AS up, -{infinity} AS down");
    let app = app_with(json!({ "statement": statement, "columns": { "down": "number" } })).await;
    assert_eq!(rows(&app, json!({})).await, json!([{ "up": "Infinity", "down": "-Infinity" }]));
}

#[tokio::test]
async fn json_goes_in_and_comes_out_as_a_value() {
    let table = ["CREATE TABLE documents (body JSON)", "INSERT INTO documents VALUES ('{\n\"a\":\r\n [1]}')"];
    let report = json!({
        "statement": "INSERT INTO documents VALUES (:body) RETURNING body, (SELECT body FROM documents LIMIT 1) AS first",
        "parameters": { "body": { "type": "json" } },
        "columns": { "body": "json", "first": "json" },
        "mutation": true,
    });
    let app = app_on(&table, report).await;
    for body in [json!({ "名": [1.5, null, "a\nb"] }), json!([]), json!("[1]"), json!(true), json!(7)] {
        assert_eq!(rows(&app, json!({ "body": body })).await, json!([{ "body": body, "first": { "a": [1] } }]));
    }
    let broken = app_with(json!({ "statement": "SELECT email FROM customers", "columns": { "email": "json" } })).await;
    assert!(!broken.fails("report", json!({})).await.contains("example.com"));
}

#[tokio::test]
async fn a_number_in_json_is_a_string_if_a_double_would_change_it() {
    let document = r#"[1915883588174806058, 12345678901234587.79, 1e400, 19.90, -2.5E3, 0.0, 7, "a \" 1e400 b"]"#;
    let app = app_with(json!({ "statement": format!("SELECT '{document}' AS a"), "columns": { "a": "json" } })).await;
    let shown = json!(["1915883588174806058", "12345678901234587.79", "1e400", 19.9, -2500.0, 0.0, 7, "a \" 1e400 b"]);
    assert_eq!(rows(&app, json!({})).await, json!([{ "a": shown }]));
}

#[tokio::test]
async fn a_list_matches_any_of_its_items() {
    let is_postgres = is_postgres().await;
    let any_of = |name: &str| match is_postgres {
        true => format!("= ANY(:{name})"),
        false => format!("IN (SELECT value FROM json_each(:{name}))"),
    };
    let table = [
        "CREATE TABLE posts (id BIGINT, tag TEXT)",
        r#"INSERT INTO posts VALUES (1, 'a'), (2, 'x,"}\'), (3, 'NULL'), (1915883588174806058, 'b')"#,
    ];
    let report = json!({
        "statement": format!("SELECT tag FROM posts WHERE id {} OR tag {} ORDER BY id", any_of("ids"), any_of("tags")),
        "parameters": {
            "ids": { "type": "integer", "list": true, "min": 1, "default": [] },
            "tags": { "type": "string", "list": true, "optional": true },
        },
    });
    let app = app_on(&table, report).await;
    assert_eq!(rows(&app, json!({})).await, json!([]));
    assert_eq!(rows(&app, json!({ "ids": [1, "1915883588174806058"] })).await, json!([{ "tag": "a" }, { "tag": "b" }]));
    let tags = [r#"x,"}\"#, "NULL"];
    assert_eq!(rows(&app, json!({ "tags": tags })).await, json!(tags.map(|tag| json!({ "tag": tag }))));
    for wrong in [json!([0]), json!(["0"]), json!([[1]]), json!([null]), json!(true)] {
        assert!(app.fails("report", json!({ "ids": wrong })).await.contains("ids"), "{wrong}");
    }
}

#[tokio::test]
async fn a_decimal_argument_compares_as_a_number_and_keeps_to_its_bounds() {
    let table = ["CREATE TABLE sales (total NUMERIC(10, 2))", "INSERT INTO sales VALUES (4.25), (5.25)"];
    let report = json!({
        "statement": "SELECT count(*) AS sales FROM sales HAVING sum(total) > :above",
        "parameters": { "above": { "type": "decimal", "min": -0.5, "max": 10 } },
    });
    let app = app_on(&table, report).await;
    for (above, count) in
        [(json!("9.49"), 1), (json!(9.49), 1), (json!("-0.50"), 1), (json!("9.50"), 0), (json!(10), 0)]
    {
        assert_eq!(rows(&app, json!({ "above": above })).await.as_array().unwrap().len(), count, "{above}");
    }
    for wrong in ["10.000000000000000000000000000000001", "-0.51", "100", "NaN", "1,5", ""] {
        assert!(app.fails("report", json!({ "above": wrong })).await.contains("above"), "{wrong}");
    }
}

#[tokio::test]
async fn a_decimal_argument_keeps_digits_that_a_double_would_lose() {
    let report = json!({
        "statement": "SELECT CAST(:amount AS TEXT) AS amount",
        "parameters": { "amount": { "type": "decimal" } },
    });
    let arguments = json!({ "amount": "9.999999999999999999" });
    assert_eq!(rows(&app_with(report).await, arguments.clone()).await, json!([arguments]));
}

#[tokio::test]
async fn a_datetime_argument_is_one_moment_in_any_zone() {
    let table = ["CREATE TABLE events (at TIMESTAMP)", "INSERT INTO events VALUES ('2026-01-31 09:30:00')"];
    let report = json!({
        "statement": "SELECT at FROM events WHERE at = :at",
        "parameters": { "at": { "type": "datetime" } },
    });
    let app = app_on(&table, report).await;
    for at in ["2026-01-31T09:30:00Z", "2026-01-31T17:30:00+08:00", "2026-01-31 09:30:00"] {
        assert_eq!(rows(&app, json!({ "at": at })).await, json!([{ "at": "2026-01-31 09:30:00" }]), "{at}");
    }
    for wrong in ["2026-01-31", "2026-02-30T00:00:00Z", "now"] {
        assert!(app.fails("report", json!({ "at": wrong })).await.contains("`at`"), "{wrong}");
    }
}

#[tokio::test]
async fn too_few_or_too_many_rows_undo_a_write() {
    let table = ["CREATE TABLE notes (id INTEGER)", "INSERT INTO notes VALUES (1), (2), (3)"];
    for returning in ["", "RETURNING id"] {
        let report = json!({
            "statement": format!("DELETE FROM notes WHERE id <= :id {returning}"),
            "parameters": { "id": { "type": "integer" } },
            "mutation": true, "min_rows": 1, "max_rows": 1,
        });
        let app = app_on(&table, report).await;
        assert!(app.fails("report", json!({ "id": 0 })).await.contains("0 rows, but this tool needs at least 1"));
        assert!(app.fails("report", json!({ "id": 2 })).await.contains("2 rows, but this tool allows at most 1"));
        app.call("report", json!({ "id": 1 })).await;
        assert_eq!(app.rows::<i64>("SELECT id FROM notes ORDER BY id").await, [2, 3]);
    }
    let app = app_on(&table, json!({ "statement": "SELECT id FROM notes", "max_rows": 2 })).await;
    assert!(app.fails("report", json!({})).await.contains("at most 2"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_types_that_only_postgres_has_are_exact() {
    let table = [
        "CREATE TABLE sales (m numeric(30, 2))",
        "INSERT INTO sales VALUES (19.90), (12345678901234567.89)",
        "CREATE TYPE pair AS (a integer, b text)",
    ];
    let cases = [
        ("(SELECT sum(m) FROM sales)", None, json!("12345678901234587.79")),
        ("(SELECT sum(m) FROM sales)", Some("number"), json!(1.234_567_890_123_458_8e16)),
        ("(SELECT sum(1915883588174806058))", Some("integer"), json!("1915883588174806058")),
        ("10.10::numeric(10, 2)", Some("string"), json!("10.10")),
        ("10.10::numeric(10, 2)", None, json!(10.1)),
        ("1 / 3.0", None, json!("0.33333333333333333333")),
        ("'NaN'::float8", None, json!("NaN")),
        ("'-Infinity'::numeric", Some("decimal"), json!("-Infinity")),
        (r#"'{"a": [1]}'::jsonb"#, None, json!({ "a": [1] })),
        (r#"'{"a": [1]}'::jsonb"#, Some("string"), json!(r#"{"a": [1]}"#)),
        ("(SELECT json_agg(t) FROM (VALUES (1), (2)) AS t(n))", None, json!([{ "n": 1 }, { "n": 2 }])),
        ("ARRAY['a,b', NULL, 'NULL']", None, json!(["a,b", null, "NULL"])),
        ("ARRAY[[1], [1915883588174806058]]", None, json!([[1], ["1915883588174806058"]])),
        ("interval '1 day 2 hours'", None, json!("1 day 02:00:00")),
        ("'192.0.2.1'::inet", None, json!("192.0.2.1")),
        ("'a b'::tsvector", None, json!("'a' 'b'")),
        ("(1, 'x')::pair", None, json!("(1,x)")),
    ];
    let columns = cases.iter().enumerate().map(|(index, case)| (format!("c{index}"), case));
    let selected: Vec<_> = columns.clone().map(|(name, (sql, ..))| format!("{sql} AS {name}")).collect();
    let stated: Value = columns.clone().filter_map(|(name, (_, stated, _))| Some((name, (*stated)?))).collect();
    let statement = format!("SELECT {}, 12.5::money AS money, 12.5::money::text AS printed", selected.join(", "));
    let app = app_on(&table, json!({ "statement": statement, "columns": stated })).await;
    let row = &rows(&app, json!({})).await[0];
    for (name, (sql, _, expected)) in columns {
        assert_eq!(row[&name], *expected, "{sql}");
    }
    assert_eq!(row["money"], row["printed"]);
}
