//! The test kit runs a plugin on a copy of an existing database.

use std::fs;

use rusqlite::Connection;
use toolrack_core::prelude::*;
use toolrack_testkit::{TestApp, json};
use toolrack_tests::{Project, code_blocks};

use super::Shop;

/// Works on tables that it does not own.
#[plugin]
fn store() -> Result<Plugin> {
    Ok(Plugin::new().service(CustomerService))
}

struct CustomerService;

/// Changes customers.
#[service]
impl CustomerService {
    /// Removes a customer, and gives their last name.
    #[mutation]
    async fn remove_customer(tx: Tx, #[doc = "Their address."] email: String) -> Result<String> {
        tx.one("DELETE FROM customer WHERE email = $1 RETURNING last_name", email).await
    }
}

async fn run_the_example(url: &str) {
    let app = TestApp::with(["store"]).copy_of(url).await;
    let removed = app.call("remove_customer", json!({ "email": "ann@example.com" })).await;
    assert_eq!(removed["result"], "Lee");
}

#[tokio::test]
async fn a_sqlite_file_is_copied_with_what_is_still_in_its_log() {
    let [example] = &code_blocks("docs/databases.md", "rust")[..] else { panic!("the page has one example") };
    assert!(example.lines().all(|line| include_str!("copies.rs").contains(line)));

    let folder = Project::empty();
    let (path, log) = (folder.path("store.db"), folder.path("store.db-wal"));
    let owner = Connection::open(&path).unwrap();
    let rows = "PRAGMA journal_mode = WAL; CREATE TABLE customer (last_name, email);
                INSERT INTO customer VALUES ('Lee', 'ann@example.com')";
    owner.execute_batch(rows).unwrap();
    let before = fs::read(&log).unwrap();
    run_the_example(path.to_str().unwrap()).await;
    assert!(fs::read(&log).unwrap() == before);
    assert_eq!(owner.query_row("SELECT count(*) FROM customer", [], |row| row.get(0)), Ok(1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_postgres_database_is_copied_by_a_role_that_only_reads() {
    let shop = Shop::new("GRANT pg_read_all_data TO reporting");
    let before = shop.dump();
    run_the_example(&shop.url("reporting")).await;
    assert!(shop.dump() == before);
}
