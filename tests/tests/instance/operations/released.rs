//! What a released version wrote still opens. `scripts/write-fixture` makes a release's files.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
// It links the plugins.
use toolrack as _;
use toolrack_config::Draft;
use toolrack_engine::Plan;
use toolrack_tests::{Project, json, repository};

use super::store::Store;

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/0.1.0").join(name)
}

/// A copy of the released database, whose key and held call have not expired however old it is.
pub(super) fn released_database() -> Store {
    let store = Store::sqlite();
    fs::copy(fixture("main.db"), store.file()).unwrap();
    for table in ["toolrack_idempotency", "toolrack_held"] {
        store.rows(&format!("UPDATE {table} SET expires_at = '9999' || substr(expires_at, 5)"));
    }
    store
}

/// The released config, on the database at `url`.
pub(super) fn released_project(url: &str) -> Project {
    Project::from_file("tests/fixtures/0.1.0/config.toml", "").env("DATABASE_URL", url)
}

/// A query for each table of the released database that holds more than what can be rebuilt.
pub(super) fn table_queries(released: &Store) -> Vec<String> {
    let queries = released.rows(
        "SELECT 'SELECT ' || group_concat(columns.name) || ' FROM ' || tables.name
         FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
         WHERE tables.type = 'table' AND tables.name NOT GLOB 'cloudledger_search*'
           AND tables.name NOT IN ('sqlite_sequence', 'sqlite_stat1', 'sqlite_stat4', 'toolrack_migrations')
         GROUP BY tables.name",
    );
    assert_eq!(queries.len(), 14, "{queries:#?}");
    queries
}

pub(super) fn contents(store: &Store, queries: &[String]) -> Vec<BTreeSet<String>> {
    queries.iter().map(|query| store.rows(query).into_iter().collect()).collect()
}

/// Picks up the work that the released database was left with.
pub(super) fn carry_on(project: &Project) {
    let call = |tool, arguments: &str| project.run(&["call", tool, arguments]).json();
    let list = |arguments: &[&str], field: &str| -> BTreeSet<String> {
        let listing = project.run(arguments).json();
        listing["items"].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
    };
    let replayed = call("create_task", r#"{"title": "对账", "owner_id": 3, "idempotency_key": "released"}"#);
    assert_eq!((&replayed["id"], &replayed["title"]), (&json!(6), &json!("对账")));
    assert_eq!(call("find_customer", r#"{"query": "刘静"}"#)["result"][0]["name"], "刘静");
    let tools = ["create_refund_request", "create_role", "create_task", "delete_task"];
    assert_eq!(list(&["audit", "--json"], "tool"), tools.map(String::from).into());

    let pending = list(&["approvals", "list", "--json"], "id");
    assert_eq!(pending, ["main-call-1", "main-refund-1"].map(String::from).into());
    for id in pending {
        let decided = project.run(&["approvals", "approve", &id, "--json"]).json();
        assert_eq!((&decided["status"], &decided["requested_by"]), (&json!("approved"), &json!("local")));
    }
    let invoices = call("list_invoices", r#"{"customer_id": "C007", "status": "refunded"}"#);
    assert_eq!(invoices["result"][0]["id"], "INV-2026-0123");
    let tasks = call("list_tasks", "{}");
    let ids: Vec<_> = tasks["result"].as_array().unwrap().iter().map(|task| task["id"].as_i64().unwrap()).collect();
    assert_eq!(ids, [1, 2, 3, 4, 6], "the replay made a task, or the held call did not delete one");
}

#[tokio::test]
async fn the_database_of_the_first_release_opens_whole() {
    let store = released_database();
    let queries = table_queries(&store);
    let before = contents(&store, &queries);
    let project = released_project(&store.url());
    assert!(project.serve().await.stop().await.success());
    assert_eq!(contents(&store, &queries), before);
    carry_on(&project);
}

/// A database records only how many migrations it has had, so one that is edited never runs again.
#[test]
fn no_released_migration_is_changed_or_dropped() {
    let draft = Draft::parse(&fs::read_to_string(fixture("config.toml")).unwrap(), &fixture("")).unwrap();
    let plan =
        Plan::new(draft, &toolrack_core::server::registry::linked()).unwrap_or_else(|problems| panic!("{problems}"));
    let mut current = Vec::new();
    for schema in plan.schemas("main") {
        for (number, migration) in (1..).zip(&schema.migrations) {
            for (engine, script) in [("sqlite", &migration.sqlite), ("postgres", &migration.postgres)] {
                let hash = BASE64_STANDARD.encode(digest(&SHA256, script.replace("\r\n", "\n").as_bytes()));
                let line = format!("{} {number} {engine} {hash}", schema.name);
                // `scripts/write-fixture` keeps these lines.
                println!("migration: {line}");
                current.push(line);
            }
        }
    }
    let released = fs::read_to_string(fixture("migrations.txt")).unwrap();
    let versions = released_database().rows("SELECT sum(version) * 2 FROM toolrack_migrations");
    assert_eq!(released.lines().count().to_string(), versions[0], "the list does not cover the database");
    for line in released.lines() {
        assert!(current.iter().any(|found| found == line), "restore `{line}`, and add a migration instead");
    }
}
