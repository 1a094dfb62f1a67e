//! The customer search, through the protocol and the pipeline.

use toolrack_cloudledger_customers as _;
use toolrack_testkit::{TestApp, Value, json};

const PLUGINS: [&str; 1] = ["cloudledger-customers"];

async fn ids(app: &TestApp, query: &str) -> Vec<Value> {
    let page = app.call("find_customer", json!({ "query": query })).await;
    page["result"].as_array().unwrap().iter().map(|customer| customer["id"].clone()).collect()
}

#[tokio::test]
async fn any_part_of_a_field_or_a_whole_id_finds_a_customer() {
    let app = TestApp::with(PLUGINS).await;
    app.check();
    let c007 = json!({ "id": "C007", "name": "刘静", "email": "user007@example.com", "company": "半岛咖啡" });
    for query in ["user007@example.com", "USER007", " c007 ", "刘静"] {
        assert_eq!(app.call("find_customer", json!({ "query": query })).await, json!({ "result": [c007] }), "{query}");
    }
    assert_eq!(ids(&app, "岛").await, ["C007", "C022"]);
}

#[tokio::test]
async fn exact_matches_come_first() {
    let app = TestApp::with(PLUGINS).await;
    app.execute("INSERT INTO customers VALUES ('C1000', 'Example', 'a@b.cn', 'Acme', '2026-01-01')").await;
    assert_eq!(ids(&app, "example").await, ["C1000", "C001", "C002", "C003", "C004"]);
}

#[tokio::test]
async fn a_cut_list_says_so() {
    let app = TestApp::with(PLUGINS).await;
    let page = app.call("find_customer", json!({ "query": "example.com" })).await;
    assert_eq!((page["result"].as_array().unwrap().len(), &page["has_more"]), (5, &json!(true)));
}

#[tokio::test]
async fn wildcards_are_plain_text_and_an_empty_query_is_an_error() {
    let app = TestApp::with(PLUGINS).await;
    for query in ["%", "_", "\\"] {
        assert!(app.fails("find_customer", json!({ "query": query })).await.contains("No customer was found"));
    }
    app.execute(r"UPDATE customers SET company = '100%_\' WHERE id = 'C009'").await;
    for query in ["%", "_", "\\"] {
        assert_eq!(ids(&app, query).await, ["C009"]);
    }
    for query in ["", " \t\u{3000}"] {
        assert!(app.fails("find_customer", json!({ "query": query })).await.contains("`query`"));
    }
}

#[tokio::test]
async fn a_scoped_caller_learns_nothing_of_other_customers() {
    let app = TestApp::with(PLUGINS).claims(json!({ "customer_scope": "C022" })).await;
    let page = app.call("find_customer", json!({ "query": "example.com" })).await;
    assert_eq!((&page["result"][0]["id"], page["result"].get(1), page.get("has_more")), (&json!("C022"), None, None));

    let other = app.fails("find_customer", json!({ "query": "C007" })).await;
    assert_eq!(other.replace("C007", "C999"), app.fails("find_customer", json!({ "query": "C999" })).await);
}

#[tokio::test]
async fn a_star_is_everyone_and_a_scope_that_is_no_id_is_refused() {
    let app = TestApp::with(PLUGINS).claims(json!({ "customer_scope": "*" })).await;
    assert_eq!(ids(&app, "半岛").await, ["C007", "C022"]);
    for scope in [json!(""), json!("all"), json!(7), json!(["C007"])] {
        let app = app.also(PLUGINS).claims(json!({ "customer_scope": scope })).await;
        assert!(app.fails("find_customer", json!({ "query": "半岛" })).await.contains("customer_scope"), "{scope}");
    }
}

#[tokio::test]
async fn it_speaks_chinese() {
    let app = TestApp::with(PLUGINS).settings(json!({ "language": "zh" })).await;
    app.check();
    assert!(app.fails("find_customer", json!({ "query": "nobody@nowhere" })).await.contains("没有找到"));
    assert!(app.instructions().await.contains("云簿"));
}
