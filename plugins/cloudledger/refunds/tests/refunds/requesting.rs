//! Filing and listing requests.

use futures_util::future::join_all;

use super::*;

/// The listed ids, and `has_more`.
async fn list(app: &TestApp, arguments: Value) -> Value {
    let page = app.call("list_refund_requests", arguments).await;
    let ids: Vec<_> = page["result"].as_array().unwrap().iter().map(|request| &request["id"]).collect();
    json!([ids, page.get("has_more")])
}

#[tokio::test]
async fn a_request_waits_for_approval() {
    let app = TestApp::with(PLUGINS).await;
    app.check();
    let expected = json!({ "refund_request_id": 1, "status": "pending_approval", "amount_yuan": "2392.00" });
    assert_eq!(request(&app, INVOICE, 2392, "Charged twice").await, Ok(expected));
    assert!(app.read("cloudledger://policy/refund").await.contains("3 working days"));
}

#[tokio::test]
async fn of_racing_full_refunds_exactly_one_succeeds() {
    let first = TestApp::with(PLUGINS).await;
    let apps = [&first, &first.also(PLUGINS).await];
    let racers =
        (0..12).map(|racer| async move { request(apps[racer % 2], INVOICE, 2392, &format!("Reason {racer}")).await });
    let refusals: Vec<_> = join_all(racers).await.into_iter().filter_map(Result::err).collect();
    assert_eq!(refusals.len(), 11);
    assert!(refusals.iter().all(|refusal| refusal.contains("At most 0.00 yuan")), "{refusals:?}");
    assert_eq!(stored_cents(&first).await, [239_200]);
}

#[tokio::test]
async fn an_equal_pending_request_is_returned_whatever_its_key() {
    let app = TestApp::with(PLUGINS).await;
    for key in ["first", "second"] {
        let arguments =
            json!({ "invoice_id": INVOICE, "amount_yuan": 100, "reason": "Two seats", "idempotency_key": key });
        assert_eq!(app.call("create_refund_request", arguments).await["refund_request_id"], 1);
    }
    file_directly(&app, INVOICE, 229_200, "pending_approval").await;
    assert_eq!(request(&app, INVOICE, 2292, "重复扣款").await.unwrap()["refund_request_id"], 2);
    assert_eq!(stored_cents(&app).await, [10_000, 229_200]);
}

#[tokio::test]
async fn amounts_are_exact() {
    let app = TestApp::with(PLUGINS).await;
    assert_eq!(request(&app, INVOICE, 19.99, "As a number").await.unwrap()["amount_yuan"], "19.99");
    for text in ["19.99", "19.990000000000000000", "1999e-2"] {
        assert_eq!(request(&app, INVOICE, text, text).await.unwrap()["amount_yuan"], "19.99");
    }
    assert_eq!(stored_cents(&app).await, [1999; 4]);
}

#[tokio::test]
async fn a_bad_amount_or_reason_is_an_argument_error() {
    let app = TestApp::with(PLUGINS).await;
    for amount in [json!(0.001), json!(1.005), json!("1.005")] {
        assert!(request(&app, INVOICE, amount, "A reason").await.unwrap_err().contains("two decimals"));
    }
    for amount in ["1.0000000000000001", "19.98999999999999999999999999999999"] {
        assert!(request(&app, INVOICE, amount, "A reason").await.unwrap_err().contains("fewer decimals"));
    }
    for amount in [json!(true), json!(1e308), json!(0), json!(-5), json!("NaN"), json!("1,000"), json!(null)] {
        assert!(request(&app, INVOICE, amount, "A reason").await.unwrap_err().contains("amount_yuan"));
    }
    for reason in
        ["    ", "\u{3000}\n好\t ", "abc", &"\u{200b}".repeat(4), "\u{feff}    \u{2060}", "ab\u{7}c", &"长".repeat(201)]
    {
        assert!(request(&app, INVOICE, 1, reason).await.unwrap_err().contains("reason"));
    }
    assert!(stored_cents(&app).await.is_empty());
    assert!(request(&app, INVOICE, 1, &"长".repeat(200)).await.is_ok());
}

#[tokio::test]
async fn only_what_is_left_of_a_paid_invoice_can_be_requested() {
    let app = TestApp::with(PLUGINS).settings(json!({ "language": "zh" })).await;
    app.check();
    for status in ["pending_approval", "approved", "rejected", "sent_to_bank"] {
        file_directly(&app, INVOICE, 10_000, status).await;
    }
    assert!(request(&app, INVOICE, 2092.01, "多了一分").await.unwrap_err().contains("最多还能申请 2092.00 元"));
    assert!(request(&app, INVOICE, 2092, "正好退完").await.is_ok());
    assert!(request(&app, "INV-2026-0009", 1, "还没付款").await.unwrap_err().contains("open"));
    assert!(request(&app, "INV-2026-9999", 1, "并不存在").await.unwrap_err().contains("没有找到"));
}

#[tokio::test]
async fn the_list_filters_and_pages() {
    let app = TestApp::with(PLUGINS).await;
    for (invoice, status) in
        [(INVOICE, "approved"), (OTHER_INVOICE, "approved"), ("INV-2026-0026", "sent_to_bank"), (INVOICE, "rejected")]
    {
        file_directly(&app, invoice, 150, status).await;
    }
    let expected = json!({
        "id": 3, "invoice_id": "INV-2026-0026", "customer_id": "C007", "amount_cents": 150, "amount_yuan": "1.50",
        "reason": " 重复扣款 ", "status": "sent_to_bank", "created_at": "2026-10-12T09:30:00",
        "decided_at": null, "decided_by": null,
    });
    assert_eq!(app.call("list_refund_requests", json!({})).await["result"][1], expected);
    for (arguments, expected) in [
        (json!({ "limit": 2 }), json!([[4, 3], true])),
        (json!({ "limit": 2, "before": 3 }), json!([[2, 1], null])),
        (json!({ "customer_id": "C007" }), json!([[4, 3, 1], null])),
        (json!({ "status": "approved" }), json!([[2, 1], null])),
        (json!({ "invoice_id": INVOICE, "status": "approved" }), json!([[1], null])),
        (json!({ "customer_id": "C007", "status": "pending_approval" }), json!([[], null])),
    ] {
        assert_eq!(list(&app, arguments).await, expected);
    }
}

#[tokio::test]
async fn a_scoped_caller_cannot_tell_what_else_exists() {
    let app = TestApp::with(PLUGINS).claims(json!({ "customer_scope": "C007" })).await;
    file_directly(&app, OTHER_INVOICE, 100, "pending_approval").await;
    request(&app, INVOICE, 1, "My own").await.unwrap();
    assert_eq!(list(&app, json!({ "limit": 1 })).await, json!([[2], null]));

    // The request equals the pending one, whose id must not come back.
    let refusal = request(&app, OTHER_INVOICE, 1, "重复扣款").await.unwrap_err();
    assert_eq!(Err(refusal.replace("0001", "9999")), request(&app, "INV-2026-9999", 1, "重复扣款").await);
    for (argument, anothers, missing) in
        [("invoice_id", OTHER_INVOICE, "INV-2026-9999"), ("customer_id", "C001", "C999")]
    {
        let refusal = app.fails("list_refund_requests", json!({ argument: anothers })).await;
        assert_eq!(
            refusal.replace(anothers, missing),
            app.fails("list_refund_requests", json!({ argument: missing })).await
        );
    }
}
