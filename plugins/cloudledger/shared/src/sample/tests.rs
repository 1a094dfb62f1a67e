//! The sample data, written to a real database.

use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use toolrack_core::prelude::*;
use toolrack_db::testing::Scratch;

use crate::schema;

/// Of the rows that the Python CloudLedger's `seed.py` writes.
const DIGEST: &str = "80cd8ea73896b6aba798b16c283c5bbe8b58bf689a41aded3aec525f02c0d4c1";

async fn digest(db: &Db) -> String {
    let mut digest = Sha256::new();
    for table in &schema().tables {
        let rows = db.rows(&format!("SELECT * FROM {table} ORDER BY id"), &[]).await.unwrap();
        digest.update(serde_json::to_vec(&rows.values).unwrap());
    }
    hex::encode(digest.finalize())
}

#[tokio::test]
async fn the_usual_sample_has_exactly_the_original_rows() {
    let scratch = Scratch::new().await;
    let database = scratch.open().await;
    database.seed(&[&schema()], Sample::default(), false).await.unwrap();
    assert_eq!(digest(&database.reader()).await, DIGEST);
}

#[tokio::test]
async fn a_sample_has_as_many_customers_as_were_asked_for() {
    let scratch = Scratch::new().await;
    let database = scratch.open().await;
    let db = database.reader();
    for size in [0, 5, 31, 2600] {
        let reported = Arc::new(Mutex::new(None));
        let progress = reported.clone();
        let progress = Arc::new(move |done, total| *progress.lock().unwrap() = Some((done, total)));
        database.seed(&[&schema()], Sample { size: Some(size), progress: Some(progress) }, true).await.unwrap();

        let counts = "SELECT (SELECT count(*) FROM customers), (SELECT count(*) FROM subscriptions), \
                      (SELECT count(DISTINCT customer_id) FROM invoices), \
                      (SELECT count(*) FROM cloudledger_search_changes)";
        assert_eq!(db.one::<(u64, u64, u64, u64)>(counts, ()).await.unwrap(), (size, size, size, 0));
        assert_eq!(*reported.lock().unwrap(), Some((size, size)));
    }
    let long_ids = "SELECT length(customer_id) FROM invoices WHERE id = 'INV-2026-10000'";
    assert_eq!(db.one::<usize>(long_ids, ()).await.unwrap(), "C1000".len());
    assert!(db.one::<u64>("SELECT count(*) FROM tickets", ()).await.unwrap() > 2600);

    database.seed(&[&schema()], Sample::default(), true).await.unwrap();
    assert_eq!(digest(&db).await, DIGEST);
}
