//! SQL tools on CloudLedger's sample data, through the protocol and the pipeline.

mod calling;
mod refusing;
mod values;

use toolrack_cloudledger_invoices as _;
use toolrack_sql as _;
use toolrack_testkit::{TestApp, Value, json};

/// An app with one SQL tool, named `report`.
async fn app_with(mut report: Value) -> TestApp {
    report["description"] = "A report for a test.".into();
    TestApp::with(["cloudledger-invoices", "sql"]).settings(json!({ "sql": { "report": report } })).await
}
