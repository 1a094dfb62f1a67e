//! The list of invoices, through the protocol and the pipeline.

use toolrack_cloudledger_invoices as _;
use toolrack_testkit::{TestApp, Value, json};

const PLUGINS: [&str; 1] = ["cloudledger-invoices"];

/// The numbers of the listed invoices, and `has_more`.
async fn list(app: &TestApp, arguments: Value) -> Value {
    let page = app.call("list_invoices", arguments).await;
    let numbers = page["result"].as_array().unwrap().iter().map(|invoice| &invoice["id"].as_str().unwrap()[9..]);
    json!([numbers.collect::<Vec<_>>(), page.get("has_more")])
}

#[tokio::test]
async fn the_duplicate_charge_is_on_top() {
    let app = TestApp::with(PLUGINS).await;
    app.check();
    let charge = |id| {
        json!({
            "id": id, "amount_cents": 239_200, "status": "paid", "issued_at": "2026-10-08", "paid_at": "2026-10-08",
            "amount_yuan": "2392.00",
        })
    };
    assert_eq!(
        app.call("list_invoices", json!({ "customer_id": "C007", "limit": 2 })).await,
        json!({ "result": [charge("INV-2026-0123"), charge("INV-2026-0026")], "has_more": true })
    );
}

#[tokio::test]
async fn before_pages_through_invoices_of_one_day() {
    let app = TestApp::with(PLUGINS).await;
    let after = |before, limit| list(&app, json!({ "customer_id": "C007", "before": before, "limit": limit }));
    assert_eq!(after("INV-2026-0123", 2).await, json!([["0026", "0027"], true]));
    assert_eq!(after(" inv-2026-0027", 2).await, json!([["0028", "0029"], null]));
    assert_eq!(after("INV-2026-0029", 2).await, json!([[], null]));
}

#[tokio::test]
async fn status_filters_and_a_misspelling_of_it_is_an_error() {
    let app = TestApp::with(PLUGINS).await;
    assert_eq!(list(&app, json!({ "customer_id": "C003", "status": "open" })).await, json!([["0009"], null]));
    assert_eq!(list(&app, json!({ "customer_id": "C003", "status": "void" })).await, json!([[], null]));
    assert!(app.fails("list_invoices", json!({ "customer_id": "C003", "state": "open" })).await.contains("status"));
}

#[tokio::test]
async fn a_limit_may_be_a_string_and_a_status_null() {
    let app = TestApp::with(PLUGINS).await;
    let all = list(&app, json!({ "customer_id": "C007", "limit": "6", "status": null })).await;
    assert_eq!(all, json!([["0123", "0026", "0027", "0028", "0029"], null]));
    for limit in [0, 21] {
        assert!(app.fails("list_invoices", json!({ "customer_id": "C007", "limit": limit })).await.contains("limit"));
    }
}

#[tokio::test]
async fn an_unknown_customer_is_not_found() {
    let app = TestApp::with(PLUGINS).settings(json!({ "language": "zh" })).await;
    app.check();
    assert!(app.fails("list_invoices", json!({ "customer_id": "C999" })).await.contains("没有找到客户 C999"));
}

#[tokio::test]
async fn what_another_program_wrote_is_listed_as_it_is() {
    let app = TestApp::with(PLUGINS).await;
    app.execute(
        "INSERT INTO invoices VALUES ('cn_1a', 'C007', 'S007', -9007199254740993, 'credit', '2026-11-01', NULL)",
    )
    .await;
    let expected = json!({
        "id": "cn_1a", "amount_cents": -9_007_199_254_740_993_i64, "status": "credit", "issued_at": "2026-11-01",
        "paid_at": null, "amount_yuan": "-90071992547409.93",
    });
    assert_eq!(app.call("list_invoices", json!({ "customer_id": "C007" })).await["result"][0], expected);
    assert_eq!(
        list(&app, json!({ "customer_id": "C007", "before": "cn_1a", "limit": 1 })).await,
        json!([["0123"], true])
    );
}

#[tokio::test]
async fn a_scoped_caller_cannot_tell_what_else_exists() {
    let app = TestApp::with(PLUGINS).claims(json!({ "customer_scope": "C007" })).await;
    let customer = |id| app.fails("list_invoices", json!({ "customer_id": id }));
    assert_eq!(customer("C001").await.replace("C001", "C999"), customer("C999").await);

    let cursor = |id| app.fails("list_invoices", json!({ "customer_id": "C007", "before": id }));
    assert_eq!(cursor("INV-2026-0001").await.replace("0001", "9999"), cursor("INV-2026-9999").await);
}
