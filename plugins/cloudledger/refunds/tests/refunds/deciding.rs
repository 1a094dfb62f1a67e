//! The requests in the approvals inbox.

use futures_util::future::join_all;
use toolrack_core::inbox::{Decision, Filter, Verdict};
use toolrack_core::server::{CallParts, registry};
use toolrack_core::{Call, Object};

use super::*;

/// The inbox's ids, oldest first.
async fn pending(app: &TestApp) -> Vec<String> {
    app.pending().await.iter().rev().map(|item| item["id"].as_str().unwrap().into()).collect()
}

async fn invoice_status(app: &TestApp) -> String {
    app.rows(&format!("SELECT status FROM invoices WHERE id = '{INVOICE}'")).await.remove(0)
}

#[tokio::test]
async fn an_approver_sees_the_request_and_its_invoice() {
    let app = TestApp::with(PLUGINS).await;
    file_directly(&app, INVOICE, 9200, "approved").await;
    file_directly(&app, INVOICE, 100, "sent_to_bank").await;
    request(&app, INVOICE, 300, "Charged twice").await.unwrap();
    let [item] = &app.pending().await[..] else { panic!("not one item") };
    assert_eq!(item["arguments"], json!({ "invoice_id": INVOICE, "amount_yuan": "300.00", "reason": "Charged twice" }));
    let facts = json!({
        "customer_id": "C007", "customer_name": "刘静", "company": "半岛咖啡", "invoice_amount_yuan": "2392.00",
        "invoice_status": "paid", "invoice_issued_at": "2026-10-08", "invoice_paid_at": "2026-10-08",
        "refunded_yuan": "92.00",
    });
    assert_eq!(item["facts"], facts);
}

#[tokio::test]
async fn an_invoice_is_refunded_once_approvals_cover_it() {
    let app = TestApp::with(PLUGINS).await;
    request(&app, INVOICE, 2000, "Most of it").await.unwrap();
    file_directly(&app, INVOICE, 39_200, "pending_approval").await;
    let ids = pending(&app).await;

    app.approve(&ids[0]).await.unwrap();
    assert_eq!(invoice_status(&app).await, "paid");
    app.approve(&ids[1]).await.unwrap();
    assert_eq!(invoice_status(&app).await, "refunded");

    let decided = "SELECT id FROM refund_requests WHERE status = 'approved' AND decided_at > '2' AND decided_by <> ''";
    assert_eq!(app.rows::<i64>(decided).await.len(), 2);
    assert!(app.reject(&ids[0], "Too late").await.is_err());
}

#[tokio::test]
async fn a_rejection_frees_the_amount() {
    let app = TestApp::with(PLUGINS).await;
    request(&app, INVOICE, 2392, "Charged twice").await.unwrap();
    app.reject(&pending(&app).await[0], "No evidence").await.unwrap();
    assert_eq!(request(&app, INVOICE, 2392, "Charged twice").await.unwrap()["refund_request_id"], 2);
    assert_eq!(invoice_status(&app).await, "paid");
}

#[tokio::test]
async fn requests_that_another_program_let_through_cannot_overpay() {
    let first = TestApp::with(PLUGINS).await;
    for _ in 0..6 {
        file_directly(&first, INVOICE, 100_000, "pending_approval").await;
    }
    let (apps, ids) = ([&first, &first.also(PLUGINS).await], pending(&first).await);
    let outcomes = join_all(ids.iter().enumerate().map(|(index, id)| apps[index % 2].approve(id))).await;
    let refusals: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert_eq!(refusals.len(), 4);
    assert!(refusals.iter().all(|refusal| refusal.contains("has 392.00 yuan left")), "{refusals:?}");
    assert_eq!(pending(&first).await.len(), 4);
}

#[tokio::test]
async fn a_request_that_breaks_a_rule_can_only_be_rejected() {
    let app = TestApp::with(PLUGINS).await;
    request(&app, INVOICE, 1, "Charged twice").await.unwrap();
    app.execute(&format!("UPDATE invoices SET status = 'void' WHERE id = '{INVOICE}'")).await;
    file_directly(&app, OTHER_INVOICE, 0, "pending_approval").await;
    let ids = pending(&app).await;
    assert_eq!(ids.len(), 2);
    let mut refusals = String::new();
    for id in ids {
        refusals += &app.approve(&id).await.unwrap_err();
        app.reject(&id, "It cannot be paid").await.unwrap();
    }
    assert!(refusals.contains("status void") && refusals.contains("at least 0.01"), "{refusals}");
}

#[tokio::test]
async fn a_status_that_we_do_not_know_stays_out_of_the_inbox() {
    let app = TestApp::with(PLUGINS).await;
    for status in ["approved", "sent_to_bank", "rejected"] {
        file_directly(&app, INVOICE, 100, status).await;
    }
    let statuses: Vec<_> = app.approvals("all").await.iter().map(|item| item["status"].clone()).collect();
    assert_eq!(statuses, ["rejected", "approved"]);
}

#[tokio::test]
async fn a_scoped_approver_sees_and_decides_one_customers_requests() {
    let app = TestApp::with(PLUGINS).await;
    for invoice in [INVOICE, OTHER_INVOICE] {
        file_directly(&app, invoice, 100, "pending_approval").await;
    }
    let inbox = registry::linked()[0].build(Object::new()).unwrap().inboxes.remove(0);
    let transaction = app.database().begin().await.unwrap();
    let (tx, context) = (transaction.tx(), Object::from_iter([("customer_scope".into(), "C007".into())]));
    let call = Call::from(CallParts { context, db: Some((*tx).clone()), tx: Some(tx), ..CallParts::default() });

    let items = inbox.list(call.clone(), Filter { status: None, up_to: i64::MAX, limit: 1 }).await.unwrap();
    assert_eq!(items[0].id, 1);
    let approve =
        |id| inbox.decide(call.clone(), Decision { id, verdict: Verdict::Approve, by: "Ada".into(), at: "now".into() });
    assert_eq!(approve(2).await.unwrap_err().message().replace('2', "9"), approve(9).await.unwrap_err().message());
    approve(1).await.unwrap();
}
