//! How many statements a query takes, and how many different ones there can be.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::subscriber::DefaultGuard;
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

use super::*;

/// The statements that the plugin has logged on this thread.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn start() -> (Self, DefaultGuard) {
        // With no other subscriber, a thread that logs first would turn the event off for this one too.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry());
        let log = Self::default();
        (log.clone(), tracing::subscriber::set_default(tracing_subscriber::registry().with(log)))
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target().starts_with("toolrack_tables") {
            event.record(&mut self.clone());
        }
    }
}

impl Visit for Log {
    fn record_str(&mut self, _: &Field, sql: &str) {
        self.0.lock().unwrap().push(sql.into());
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

#[tokio::test]
async fn the_number_of_statements_does_not_grow_with_the_rows() {
    let (app, (log, _guard)) = (confined_shop().await, Log::start());
    let method = "list_customer(limit: 1000) { result { rep { name } sale_list(limit: 2) { customer { name } } } }";
    query(&app, "customer", method).await;
    let few = log.take();
    let numbers = "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 509)";
    app.execute(&format!("{numbers} INSERT INTO customer (id, name, rep_id) SELECT i, 'c' || i, 1 FROM n")).await;
    app.execute(&format!("{numbers} INSERT INTO sale (id, customer_id, total) SELECT i, i, 1 FROM n")).await;
    assert_eq!(query(&app, "customer", method).await["result"].as_array().unwrap().len(), 502);
    assert_eq!((few.len(), &few), (4, &log.take()));
}

#[tokio::test]
async fn values_never_change_the_text_and_only_what_is_selected_is_read() {
    let (app, (log, _guard)) = (open_shop().await, Log::start());
    for count in 1..20 {
        let ids: Vec<_> = (0..count).collect();
        let filter = format!("{{id: {{in: {ids:?}}}, name: {{contains: \"{}\"}}}}", "'".repeat(count));
        query(&app, "customer", &format!("list_customer(where: {filter}, limit: {count}) {{ result {{ name }} }}"))
            .await;
    }
    let texts: HashSet<_> = log.take().into_iter().collect();
    assert!(texts.len() == 1 && texts.iter().all(|sql| !sql.contains("city")), "{texts:?}");
}

#[tokio::test]
async fn no_filter_makes_a_long_statement() {
    let (app, (log, _guard)) = (confined_shop().await, Log::start());
    let times = vec![json!({ "sold_at": { "eq": "2026-01-01" } }); 90];
    let relations = vec![json!({ "customer": { "sale_list": {} } }); 5];
    app.call("list_sale", json!({ "where": { "or": [{ "or": times }, { "and": relations }] } })).await;
    assert!(matches!(&log.take()[..], [sql] if sql.len() < 64 << 10));
    for filter in [json!({}), json!({ "not": {} }), json!({ "and": [] }), json!({ "customer": {} })] {
        assert_has(&app.fails("list_sale", json!({ "where": { "or": vec![filter; 101] } })).await, &["more than"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn varied_filters_leave_a_bounded_size_of_prepared_statements() {
    // Each statement has about 7 KB, so together they have twice what a connection may keep.
    const SHAPES: usize = 600;
    let name = "n".repeat(60);
    let script = format!(
        "CREATE TABLE t ({name} int); CREATE VIEW prepared AS SELECT length(statement) AS size FROM pg_prepared_statements;"
    );
    let app = setup(&script, json!({ "t": {}, "prepared": {} })).await;
    for number in 0..SHAPES {
        let operator = |place: u32| ["eq", "ne", "lt", "lte", "gt", "gte"][number / 6_usize.pow(place % 4) % 6];
        let tests: Vec<_> = (0..90).map(|place| json!({ &name: { operator(place): 1 } })).collect();
        let call = json!({ "name": "list_t", "arguments": { "where": { "or": tests } } });
        assert_eq!(app.request("tools/call", call).await.unwrap()["structuredContent"], json!({ "result": [] }));
    }
    let size =
        app.call("aggregate_prepared", json!({ "measures": ["sum(size)"] })).await["result"][0]["sum(size)"].take();
    if std::env::var_os("TOOLRACK_TEST_POSTGRES_DIRECT").is_some() {
        assert!(size.is_null(), "{size} bytes of statements were left behind a pooler");
    } else {
        assert!(size.as_u64().unwrap() < 5 << 19, "{size}");
    }
}
