//! The `tables` plugin, through the protocol and the pipeline. The tests run on SQLite, or on
//! PostgreSQL if `TOOLRACK_TEST_POSTGRES` is set.

mod evaluation;
mod generated;
mod hiding;
mod properties;
mod reading;
mod refusing;
mod schemas;
mod statements;
mod values;
mod writing;

use toolrack_core::prelude::*;
use toolrack_tables as _;
use toolrack_testkit::{Setup, TestApp, Value, json};

#[derive(Deserialize, JsonSchema)]
struct Script {
    script: String,
}

/// Makes the tables of a test.
#[plugin]
fn fixture(settings: Script) -> Result<Plugin> {
    Ok(Plugin::new().schema(Schema::new("fixture").migration(&settings.script)))
}

const SHOP: &str = "
    CREATE TABLE rep (id INTEGER PRIMARY KEY, name TEXT NOT NULL, boss_id INTEGER REFERENCES rep);
    CREATE TABLE customer (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, city TEXT CHECK (city <> 'Nowhere'),
        pin TEXT NOT NULL DEFAULT '0000', rep_id INTEGER REFERENCES rep, UNIQUE (name, pin));
    CREATE TABLE sale (
        id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer, total NUMERIC(10, 2) NOT NULL, sold_at TIMESTAMP);
    CREATE INDEX sale_customer ON sale (customer_id);
    CREATE INDEX sale_time ON sale (sold_at);
    INSERT INTO rep VALUES (1, 'Ada', NULL), (2, 'Bo', 1);
    INSERT INTO customer VALUES
        (1, 'Acme', 'Oslo', '1111', 1), (2, '100% Bolt', NULL, '2222', 1), (3, 'Crane', 'Rome', '3333', 2);
    INSERT INTO sale VALUES
        (1, 1, 100.10, '2025-12-31 23:00:00'), (2, 1, -100, '2026-01-31T09:30:00'), (3, 2, 19.9, '2026-01-31 10:00:00'),
        (4, 3, 7, '2026-02-01 00:00:00'), (5, NULL, 1, NULL);";

fn on_postgres() -> bool {
    std::env::var_os("TOOLRACK_TEST_POSTGRES").is_some_and(|url| !url.is_empty())
}

fn setup(script: &str, tables: Value) -> Setup {
    TestApp::with(["fixture", "tables"]).settings(json!({ "script": script, "tables": tables }))
}

/// The shop with nothing hidden.
async fn open_shop() -> TestApp {
    setup(SHOP, json!({ "rep": {}, "customer": {}, "sale": {} })).await
}

/// The shop in which a rep sees their own customers, without the `pin`, and the sales to them.
fn confined_tables() -> Value {
    json!({
        "rep": { "rows": "all" },
        "customer": {
            "columns": ["id", "name", "city", "rep_id"],
            "rows": "customer.rep_id = :rep_id -- their own",
            "create": ["id", "name", "city"],
            "preset": { "rep_id": "rep_id" },
            "update": ["name", "city", "rep_id"],
        },
        "sale": {
            "rows": { "through": "customer" },
            "create": ["id", "customer_id", "total"],
            "update": ["customer_id", "total"],
            "delete": true,
        },
    })
}

async fn confined_shop() -> TestApp {
    setup(SHOP, confined_tables()).claims(json!({ "rep_id": 1 })).await
}

/// The whole reply to a compose query. Unlike the kit's own call, it does not list the tools each time.
async fn reply(app: &TestApp, query: &str) -> Value {
    let call = json!({ "name": "compose_query", "arguments": { "app_name": "app", "query": query } });
    app.request("tools/call", call).await.unwrap()["structuredContent"].take()
}

/// The value of the one method in a compose query on `service`.
async fn query(app: &TestApp, service: &str, method: &str) -> Value {
    let reply = reply(app, &format!("{{ {service} {{ {method} }} }}")).await;
    assert!(reply["success"] == true && reply.get("errors").is_none(), "{method}: {reply}");
    reply["data"][service].as_object().unwrap().values().next().unwrap().clone()
}

/// One column of each row of a page.
fn column(page: &Value, name: &str) -> Value {
    page["result"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}
