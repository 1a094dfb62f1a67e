//! Schemas as people really have them.

use super::*;

#[tokio::test]
async fn any_name_gets_one_that_graphql_can_spell() {
    let script = r#"
        CREATE TABLE "客户" ("编号" INTEGER PRIMARY KEY, "名称" TEXT);
        CREATE TABLE "order" ("set" INTEGER PRIMARY KEY, "ship date" TEXT, ship_date TEXT, "or" TEXT, "2 ""x""" TEXT,
                              "客户 ID" INTEGER REFERENCES "客户");
        CREATE TABLE "OrderRow" (id INTEGER); CREATE TABLE "Query" (id INTEGER);
        INSERT INTO "客户" VALUES (1, '王'); INSERT INTO "order" VALUES (7, 'a', 'b', 'c', 'd', 1);"#;
    let app =
        setup(script, json!({ "客户": {}, "order": { "update": ["ship date"] }, "OrderRow": {}, "Query": {} })).await;
    let row = json!({ "set": 7, "ship_date_2": "z", "ship_date": "b", "or_": "c", "_2_x": "d", "Ke_Hu_ID": 1 });
    assert_eq!(app.call("update_order", json!({ "set_": 7, "set": { "ship_date_2": "z" } })).await, row);
    let found =
        query(&app, "order", r#"list_order(where: {or_: {eq: "c"}}) { result { ke_hu { Ming_Cheng } } }"#).await;
    assert_eq!(found, json!({ "result": [{ "ke_hu": { "Ming_Cheng": "王" } }] }));
    assert_eq!(query(&app, "Query_", "list_query { result { id } }").await, json!({ "result": [] }));
}

#[tokio::test]
async fn a_name_that_is_taken_or_ambiguous_says_its_column() {
    let script = "
        CREATE TABLE port (code TEXT PRIMARY KEY);
        CREATE TABLE trip (id INTEGER PRIMARY KEY, origin TEXT REFERENCES port, end_id TEXT REFERENCES port);
        INSERT INTO port VALUES ('OSL'), ('ROM'); INSERT INTO trip VALUES (1, 'OSL', 'ROM');";
    let app = setup(script, json!({ "port": {}, "trip": {} })).await;
    let fields = "trip_list_by_end_id { id } trip_list_by_origin { port_by_origin { code } end { code } }";
    let trip = json!({ "port_by_origin": { "code": "OSL" }, "end": { "code": "ROM" } });
    assert_eq!(
        query(&app, "port", &format!("get_port(code: \"OSL\") {{ {fields} }}")).await,
        json!({ "trip_list_by_end_id": [], "trip_list_by_origin": [trip] })
    );
}

#[tokio::test]
async fn a_view_takes_a_key_a_name_and_relations() {
    let script =
        format!("{SHOP} CREATE VIEW v_totals AS SELECT customer_id AS buyer, count(*) AS sales FROM sale GROUP BY 1;");
    let relations = json!({ "customer": { "table": "customer", "columns": ["buyer"] } });
    let app = setup(
        &script,
        json!({ "customer": {}, "v_totals": { "name": "Total", "key": ["buyer"], "relations": relations } }),
    )
    .await;
    let found = query(
        &app,
        "Total",
        "list_total(where: {sales: {gt: 1}}) { result { customer { total_list(limit: 1) { sales } } } }",
    )
    .await;
    assert_eq!(found, json!({ "result": [{ "customer": { "total_list": [{ "sales": 2 }] } }] }));

    let (mut arguments, mut buyers) = (json!({ "limit": 1 }), Vec::new());
    for _ in 0..4 {
        let page = app.call("list_total", arguments.clone()).await;
        buyers.push(page["result"][0]["buyer"].as_i64());
        arguments["after"] = page["next"].clone();
    }
    buyers.sort();
    assert_eq!((buyers, &arguments["after"]), (vec![None, Some(1), Some(2), Some(3)], &Value::Null));
}

#[tokio::test]
async fn keys_may_be_bytes_or_past_what_a_double_holds() {
    let (bytes, value) = if on_postgres() { ("BYTEA", r"'\x00ff'") } else { ("BLOB", "x'00ff'") };
    let script = format!(
        "CREATE TABLE file (hash {bytes} PRIMARY KEY);
         CREATE TABLE post (id BIGINT PRIMARY KEY, file_id {bytes} REFERENCES file, reply_id BIGINT REFERENCES post);
         INSERT INTO file VALUES ({value}); INSERT INTO post VALUES (1915883588174806058, {value}, 1915883588174806058);"
    );
    let app = setup(&script, json!({ "file": {}, "post": {} })).await;
    let method = r#"list_file(where: {hash: {in: ["AP8="]}}) { result { post_list { reply { id } file { hash } } } }"#;
    let post = json!({ "reply": { "id": "1915883588174806058" }, "file": { "hash": "AP8=" } });
    assert_eq!(query(&app, "file", method).await, json!({ "result": [{ "post_list": [post] }] }));
}

#[tokio::test]
async fn each_engine_has_its_own_types_and_kinds_of_table() {
    if on_postgres() {
        postgres_types().await;
        postgres_schemas_and_partitions().await;
    } else {
        sqlite_loose_types().await;
        sqlite_collations().await;
    }
}

async fn sqlite_loose_types() {
    let script = r#"
        CREATE TABLE odd (id INTEGER PRIMARY KEY, n INTEGER, price DECIMAL(8, 2), ok BOOLEAN, at DATETIME, doc JSON, x);
        CREATE INDEX odd_at ON odd (at); CREATE VIEW broken AS SELECT * FROM gone;
        INSERT INTO odd VALUES (1, 'n/a', 'free', 'yes', 1769851800000, 'not json', x'00'),
            (2, 1.5, 1.005, 1, 1769851800, '{"a": [1]}', 'text'), (3, 2, 3, 0, '2026-01-31T09:30:00Z', NULL, 4.5);"#;
    let app = setup(script, json!({ "odd": {} })).await;
    let rows = json!([
        { "id": 1, "n": "n/a", "price": "free", "ok": "yes", "at": 1769851800000_i64, "doc": "not json", "x": "AA==" },
        { "id": 2, "n": "1.5", "price": "1.005", "ok": true, "at": 1769851800, "doc": { "a": [1] }, "x": "text" },
        { "id": 3, "n": 2, "price": "3.00", "ok": false, "at": "2026-01-31T09:30:00Z", "doc": null, "x": 4.5 },
    ]);
    assert_eq!(
        app.call("list_odd", json!({ "where": { "at": { "eq": "2026-01-31 09:30:00" } } })).await["result"],
        rows
    );
    let days = app.call("aggregate_odd", json!({ "measures": ["count"], "group_by": ["day(at)"] })).await;
    assert_eq!(days["result"], json!([{ "day(at)": "2026-01-31", "count": 3 }]));
    let mut arguments = json!({ "order_by": ["x"], "limit": 1 });
    for id in [3, 2, 1] {
        let page = app.call("list_odd", arguments.clone()).await;
        assert_eq!(column(&page, "id"), json!([id]));
        arguments["after"] = page["next"].clone();
    }
    assert_has(&setup(script, json!({ "odd": {}, "broken": {} })).problems().await, &["tables.broken", "gone"]);
}

/// A foreign key follows its parent's collation, whatever the child's is.
async fn sqlite_collations() {
    let script = "
        CREATE TABLE team (code TEXT PRIMARY KEY, owner INTEGER) WITHOUT ROWID;
        CREATE TABLE tag (name TEXT COLLATE NOCASE PRIMARY KEY);
        CREATE TABLE task (id INTEGER PRIMARY KEY, team_id TEXT COLLATE NOCASE REFERENCES TEAM (CODE), tag_id TEXT REFERENCES tag);
        INSERT INTO team VALUES ('a', 1), ('A', 2); INSERT INTO tag VALUES ('Red');
        INSERT INTO task VALUES (1, 'a', 'RED'), (2, 'A', 'red'), (3, 'a', 'red');";
    let tables =
        json!({ "team": { "rows": "owner = 1" }, "tag": { "rows": "all" }, "task": { "rows": { "through": "team" } } });
    let app = setup(script, tables).await;
    let red = |id| json!({ "id": id, "tag": { "name": "Red" } });
    let tasks = json!([red(1), red(3)]);
    assert_eq!(query(&app, "task", "list_task { result { id tag { name } } }").await["result"], tasks);
    assert_eq!(
        query(&app, "tag", r#"get_tag(name: "rEd") { task_list { id tag { name } } }"#).await["task_list"],
        tasks
    );
    assert_eq!(query(&app, "task", "get_task(id: 2) { id }").await, Value::Null);
}

async fn postgres_types() {
    let script = "
        CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN feeling AS mood; CREATE DOMAIN short AS varchar(3);
        CREATE TABLE odd (id uuid PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, mood feeling, code short, small smallint,
            host inet, place point, tags text[], doc jsonb, at timestamptz, price numeric(30, 2), ratio real, parent_id uuid REFERENCES odd);
        COMMENT ON TABLE odd IS 'Odds and ends'; COMMENT ON COLUMN odd.code IS 'Three letters';";
    let id = "0b9c1b5e-3c1a-4f0e-9d7a-2f6c8e1d4a55";
    let values = json!({
        "id": id, "mood": "high", "code": "abc", "small": 1, "host": "10.0.0.1", "place": "(1,2)", "tags": ["a", null],
        "doc": { "a": [1] }, "at": "2026-01-31T09:30:00Z", "price": "12345678901234567.89", "ratio": 0.1, "parent_id": null,
    });
    let columns: Vec<_> = values.as_object().unwrap().keys().collect();
    let app = setup(script, json!({ "odd": { "create": columns, "update": columns } })).await;
    assert_has(&json!(app.tools().await).to_string(), &["Odds and ends", "Three letters"]);
    let mut row = values.clone();
    row["n"] = json!(1);
    assert_eq!(app.call("create_odd", json!({ "values": values })).await, row);
    for name in ["id", "mood", "code", "host", "place", "at", "price", "ratio"] {
        let arguments = json!({ "where": { name: { "eq": values[name], "in": [values[name]] } }, "order_by": [name] });
        assert_eq!(app.call("list_odd", arguments).await["result"], json!([row]), "{name}");
    }
    app.call("update_odd", json!({ "id": id, "set": { "parent_id": id } })).await;
    assert_eq!(
        query(&app, "odd", "list_odd { result { parent { odd_list { n } } } }").await["result"][0]["parent"]["odd_list"]
            [0]["n"],
        1
    );
    for (name, value, fix) in [
        ("mood", json!("hihg"), "`high`"),
        ("code", json!("abcd"), "3 characters"),
        ("small", json!(32768), "32767"),
        ("price", json!("1.005"), "2 after"),
        ("host", json!("home"), "inet"),
        ("parent_id", json!("7"), "UUID"),
    ] {
        assert_has(&app.fails("update_odd", json!({ "id": id, "set": { name: value } })).await, &[name, fix]);
    }
}

async fn postgres_schemas_and_partitions() {
    let script = "
        CREATE SCHEMA sales; CREATE TABLE orders (id int PRIMARY KEY);
        CREATE TABLE sales.orders (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE sales.early PARTITION OF sales.orders FOR VALUES FROM (0) TO (10);
        CREATE TABLE sales.late PARTITION OF sales.orders DEFAULT;
        CREATE TABLE line (id int PRIMARY KEY, order_id int REFERENCES sales.orders);";
    let tables = json!({ "orders": {}, "sales.orders": { "create": ["id"] }, "sales.early": {}, "public.line": { "create": ["id", "order_id"] } });
    let app = setup(script, tables).await;
    app.call("create_sales_orders", json!({ "values": { "id": 20 } })).await;
    app.call("create_public_line", json!({ "values": { "id": 1, "order_id": 20 } })).await;
    let found = query(&app, "sales_orders", "get_sales_orders(id: 20) { public_line_list { order { id } } }").await;
    assert_eq!(found, json!({ "public_line_list": [{ "order": { "id": 20 } }] }));
    assert_eq!(app.call("list_orders", json!({})).await, json!({ "result": [] }));
}
