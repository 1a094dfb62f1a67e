//! Subscriptions, through the protocol and the pipeline.

use toolrack_cloudledger_subscriptions as _;
use toolrack_testkit::{TestApp, Value, json};

const PLUGINS: [&str; 1] = ["cloudledger-subscriptions"];

async fn get(app: &TestApp, customer_id: &str) -> Result<Value, String> {
    app.try_call("get_subscription", json!({ "customer_id": customer_id })).await
}

#[tokio::test]
async fn an_id_may_have_spaces_around_it_and_any_case() {
    let app = TestApp::with(PLUGINS).await;
    app.check();
    let expected = json!({
        "id": "S007", "customer_id": "C007", "plan": "企业版", "billing_cycle": "monthly", "seats": 8,
        "status": "active", "started_at": "2026-03-15", "current_period_end": "2026-11-08",
    });
    for id in ["C007", "c007", " C007 ", "\u{3000}C007\n"] {
        assert_eq!(get(&app, id).await.as_ref(), Ok(&expected), "{id:?}");
    }
    assert!(get(&app, "7").await.unwrap_err().contains("customer_id"));
}

#[tokio::test]
async fn it_gives_the_latest_of_what_another_program_wrote() {
    let app = TestApp::with(PLUGINS).await;
    app.execute("INSERT INTO customers VALUES ('C1000', 'Ada', 'ada@example.com', 'Acme', '2026-01-01')").await;
    assert!(get(&app, "C1000").await.unwrap_err().contains("No subscription"));

    app.execute(
        "INSERT INTO subscriptions VALUES \
         ('S1000', 'C1000', '基础版', 'monthly', 1, 'canceled', '2026-01-01', '2026-02-01'), \
         ('S1001', 'C1000', 'Custom', 'weekly', 9007199254740993, 'paused', '2026-03-01', '2026-03-08')",
    )
    .await;
    let latest = get(&app, "C1000").await.unwrap();
    assert_eq!((&latest["status"], &latest["seats"]), (&json!("paused"), &json!(9_007_199_254_740_993_i64)));
}

#[tokio::test]
async fn another_customer_reads_as_one_who_does_not_exist() {
    let app = TestApp::with(PLUGINS).settings(json!({ "language": "zh" })).await;
    app.check();
    let missing = get(&app, "C999").await.unwrap_err();
    assert!(missing.contains("没有找到"));

    let scoped =
        app.also(PLUGINS).settings(json!({ "language": "zh" })).claims(json!({ "customer_scope": "C007" })).await;
    assert!(get(&scoped, "c007").await.is_ok());
    assert_eq!(get(&scoped, "C001").await, Err(missing.replace("C999", "C001")));
}
