//! Refund requests and their approval, through the protocol and the pipeline.

mod deciding;
mod requesting;

use toolrack_cloudledger_refunds as _;
use toolrack_testkit::{TestApp, Value, json};

const PLUGINS: [&str; 1] = ["cloudledger-refunds"];

/// C007's duplicate charge, of 2392.00 yuan.
const INVOICE: &str = "INV-2026-0123";

/// One of C001's, of 98.00 yuan.
const OTHER_INVOICE: &str = "INV-2026-0001";

async fn request(app: &TestApp, invoice: &str, amount: impl Into<Value>, reason: &str) -> Result<Value, String> {
    let arguments = json!({ "invoice_id": invoice, "amount_yuan": amount.into(), "reason": reason });
    app.try_call("create_refund_request", arguments).await
}

/// Writes a request as the Python server does: with no record of who asked, and whatever its rules allowed.
async fn file_directly(app: &TestApp, invoice: &str, cents: i64, status: &str) {
    let columns = "invoice_id, amount_cents, reason, status, created_at";
    let values = format!("'{invoice}', {cents}, ' 重复扣款 ', '{status}', '2026-10-12T09:30:00'");
    app.execute(&format!("INSERT INTO refund_requests ({columns}) VALUES ({values})")).await;
}

async fn stored_cents(app: &TestApp) -> Vec<i64> {
    app.rows("SELECT amount_cents FROM refund_requests ORDER BY id").await
}
