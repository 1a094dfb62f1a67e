//! One plugin in a whole instance, which must behave the same linked and loaded.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use toolrack_testkit::{TestApp, json};

use crate::{Linkage, linked_and_loaded};

linked_and_loaded! {
    reads_and_writes
    a_failure_rolls_back_that_call_alone
    policies_apply
    context_and_selection_arrive
    relations_load
    resources_and_prompts_work
    the_database_outlives_a_call
    upkeep_runs
    the_inbox_lists_and_decides
    http_works
}

async fn app(linkage: Linkage) -> TestApp {
    let builder = TestApp::with(["subject"]).factories(vec![linkage.factory("subject")]);
    builder.settings(json!({ "label": "mine" })).claims(json!({ "user_id": 7 })).await
}

async fn texts(app: &TestApp) -> Vec<String> {
    app.rows("SELECT text FROM entries ORDER BY id").await
}

#[tokio::test]
async fn listings_are_equal() {
    let (linked, loaded) = (app(Linkage::Linked).await, app(Linkage::Loaded).await);
    assert!(loaded.tools().await.iter().any(|tool| tool["name"] == "add_entry"));
    assert_eq!(loaded.tools().await, linked.tools().await);
    assert_eq!(loaded.prompts().await, linked.prompts().await);
    assert!(loaded.instructions().await.contains("List the entries first."));
    let templates = "resources/templates/list";
    assert_eq!(
        loaded.request(templates, json!({})).await.unwrap(),
        linked.request(templates, json!({})).await.unwrap()
    );
}

async fn relations_load(linkage: Linkage) {
    let data = app(linkage).await.compose("{ EntryService { list_entries { later(steps: 1) { text } } } }").await;
    assert_eq!(data["EntryService"]["list_entries"], json!([{ "later": { "text": "entry 2" } }, { "later": null }]));
}

async fn reads_and_writes(linkage: Linkage) {
    let app = app(linkage).await;
    let entry = json!({ "id": 3, "text": "三\n\"'" });
    assert_eq!(app.call("add_entry", entry.clone()).await, entry);
    let all = json!([{ "id": 1, "text": "entry 1" }, { "id": 2, "text": "entry 2" }, entry]);
    assert_eq!(app.call("list_entries", json!({})).await["result"], all);
}

async fn a_failure_rolls_back_that_call_alone(linkage: Linkage) {
    let app = app(linkage).await;
    let add = |id, ending| app.try_call("add_entry", json!({ "id": id, "text": "new", "ending": ending }));
    let (refused, failed, panicked, added) =
        tokio::join!(add(3, Some("refuse")), add(4, Some("internal")), add(5, Some("panic")), add(6, None));
    assert!(refused.unwrap_err().contains("Not today."));
    assert!(!failed.unwrap_err().contains("private"));
    assert!(!panicked.unwrap_err().contains("private"));
    assert_eq!(added.unwrap()["id"], 6);
    assert_eq!(app.rows::<i64>("SELECT id FROM entries ORDER BY id").await, [1, 2, 6]);
}

async fn policies_apply(linkage: Linkage) {
    let app = app(linkage).await;
    assert!(app.fails("add_entry", json!({ "id": "three", "text": "" })).await.contains("id"));
    app.fails("write_from_a_query", json!({})).await;
    let once = json!({ "id": 3, "text": "once", "idempotency_key": "key" });
    assert_eq!(app.call("add_entry", once.clone()).await, app.call("add_entry", once).await);

    let read_only = app.also(["subject"]).config("enable_mutation = false").await;
    assert!(read_only.tools().await.iter().all(|tool| tool["name"] != "add_entry"));
    let catch_panic = app.also(["subject"]).config("tools.add_entry.approval = true").await;
    let held = catch_panic.call("add_entry", json!({ "id": 4, "text": "held" })).await;
    assert_eq!(texts(&app).await, ["entry 1", "entry 2", "once"]);
    catch_panic.approve(held["approval_id"].as_str().unwrap()).await.unwrap();
    assert_eq!(texts(&app).await, ["entry 1", "entry 2", "once", "held"]);
}

async fn context_and_selection_arrive(linkage: Linkage) {
    let app = app(linkage).await;
    assert_eq!(app.call("who_am_i", json!({})).await["result"], 7);
    let data = app.compose("{ EntryService { some: list_entries { text } all: list_entries { id text } } }").await;
    assert_eq!(data["EntryService"]["some"][0]["text"], "no id");
    assert_eq!(data["EntryService"]["all"][0]["text"], "entry 1");
}

async fn resources_and_prompts_work(linkage: Linkage) {
    let app = app(linkage).await;
    assert_eq!(app.read("entries://2").await, "mine: entry 2");
    assert_eq!(app.complete("entries://{id}", "id", "4").await, ["41"]);
    assert_eq!(app.prompt("poem", json!({ "topic": "rain" })).await, "Write about rain.");
    assert_eq!(app.complete("poem", "topic", "sail").await, ["sailing"]);
}

async fn the_database_outlives_a_call(linkage: Linkage) {
    let app = app(linkage).await;
    assert_eq!(app.call("count_in_a_task", json!({})).await["result"], 2);
    assert_eq!(app.call("describe_entries", json!({})).await["result"], "2 of id, text, decided_by");
}

async fn upkeep_runs(linkage: Linkage) {
    let app = app(linkage).await;
    app.execute("UPDATE entries SET text = 'untidy' WHERE id = 1").await;
    let tidied = async {
        while texts(&app).await[0] != "tidy" {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), tidied).await.unwrap();
}

async fn the_inbox_lists_and_decides(linkage: Linkage) {
    let app = app(linkage).await;
    let pending = app.pending().await;
    assert_eq!(pending.len(), 2);
    let id = pending[0]["id"].as_str().unwrap();
    assert!(app.reject(id, "spite").await.unwrap_err().contains("No entry is rejected for spite."));
    assert_eq!(app.pending().await.len(), 2);
    app.approve(id).await.unwrap();
    assert_eq!(app.pending().await, pending[1..]);
}

async fn http_works(linkage: Linkage) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = json!({ "api_key": "key", "url": format!("http://{}", listener.local_addr().unwrap()) });
    tokio::spawn(async move {
        let mut request = BufReader::new(listener.accept().await.unwrap().0).lines();
        while request.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
        let reply = r#"{"name": "Oslo", "weather": [], "main": {"temp": -3, "humidity": 60}}"#;
        request.get_mut().write_all(format!("HTTP/1.0 200 OK\r\n\r\n{reply}").as_bytes()).await.unwrap();
    });
    let app = TestApp::with(["weather"]).factories(vec![linkage.factory("weather")]).settings(settings).await;
    assert_eq!(app.call("get_weather", json!({ "city": "Oslo" })).await["celsius"], -3.0);
}
