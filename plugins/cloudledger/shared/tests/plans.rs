//! Each lookup of the plugins goes by the index that keeps its cost flat as the tables grow.
//!
//! SQLite has no statistics here, so it plans for 30 customers just as it does for a million.

use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use toolrack_core::db::{Description, Engine, Rows, Value};
use toolrack_core::inbox::{Filter, Status};
use toolrack_core::prelude::*;
use toolrack_core::server::{CallParts, Connection, DbExt, registry};
use toolrack_core::{BoxFuture, Object};
use toolrack_db::testing::Scratch;
use {
    toolrack_cloudledger_invoices as _, toolrack_cloudledger_refunds as _, toolrack_cloudledger_subscriptions as _,
    toolrack_cloudledger_tickets as _,
};

/// A transaction that notes the plan of each query.
struct Explaining {
    tx: Tx,
    steps: Mutex<Vec<String>>,
}

impl Connection for Explaining {
    fn engine(&self) -> Engine {
        Engine::Sqlite
    }

    fn query<'a>(&'a self, sql: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<Rows>> {
        Box::pin(async move {
            let plan: Vec<(i64, i64, i64, String)> =
                self.tx.all(&format!("EXPLAIN QUERY PLAN {sql}"), parameters).await?;
            self.steps.lock().unwrap().extend(plan.into_iter().map(|(.., step)| step));
            self.tx.rows(sql, parameters).await
        })
    }

    fn execute<'a>(&'a self, sql: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<u64>> {
        self.tx.connection().execute(sql, parameters)
    }

    fn lock<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<()>> {
        self.tx.connection().lock(key)
    }

    fn describe<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Description>> {
        self.tx.connection().describe(sql)
    }
}

/// The steps of all that a tool, `completion` or `inbox` reads.
async fn plan(tx: Tx, what: &str, arguments: Json) -> Vec<String> {
    let mut arguments = Object::deserialize(arguments).unwrap();
    arguments.insert("limit".into(), 6.into());
    let context = arguments.remove("scope").map(|scope| ("customer_scope".into(), scope)).into_iter().collect();
    let status: Option<Status> = arguments.get("state").map(|state| Status::deserialize(state).unwrap());
    let explaining = Arc::new(Explaining { tx, steps: Mutex::default() });
    let (db, tx) = (Some(Db::new(explaining.clone())), Some(Tx::new(explaining.clone())));
    let call = Call::from(CallParts { arguments, context, db, tx, ..CallParts::default() });

    for plugin in registry::linked().iter().map(|factory| factory.build(Object::new()).unwrap()) {
        if let Some((_, tool)) = plugin.tools.iter().find(|(tool, _)| tool.spec.name == what) {
            tool.call(call.clone()).await.unwrap();
        } else if let ("completion", [(_, prompt)]) = (what, &plugin.prompts[..]) {
            prompt.complete("ticket_id", call.clone()).await.unwrap();
        } else if let ("inbox", [inbox]) = (what, &plugin.inboxes[..]) {
            inbox.list(call.clone(), Filter { status, up_to: i64::MAX, limit: 50 }).await.unwrap();
        }
    }
    explaining.steps.lock().unwrap().clone()
}

#[tokio::test]
async fn every_lookup_goes_by_its_index() {
    let invoice = "INV-2026-0123";
    // What is called, the index that it needs, and whether it may sort, as it may one customer's rows.
    let cases = json!([
        ["get_subscription", { "customer_id": "C007" }, "subscriptions_by_customer", false],
        ["list_invoices", { "customer_id": "C007" }, "COVERING INDEX cloudledger_invoices_by_customer", false],
        ["list_invoices", { "customer_id": "C007", "status": "void", "before": invoice }, "invoices_by_customer", false],
        ["get_ticket", { "ticket_id": "T1041", "scope": "C007" }, "(id=?)", false],
        ["list_tickets", { "before": "T1041" }, "tickets_by_date", false],
        ["list_tickets", { "status": "solved", "before": "T1041" }, "tickets_by_status", false],
        ["list_tickets", { "status": "open", "before": "T1041", "scope": "C007" }, "tickets_by_customer", false],
        ["completion", { "ticket_id": "T" }, "(id>? AND id<?)", false],
        ["completion", { "ticket_id": "T", "scope": "C007" }, "tickets_by_customer", true],
        ["create_refund_request", { "invoice_id": invoice, "amount_yuan": 1, "reason": "Test" }, "(id=?)", true],
        ["list_refund_requests", { "before": 9 }, "PRIMARY KEY", false],
        ["list_refund_requests", { "status": "approved", "before": 9 }, "refunds_by_status", false],
        ["list_refund_requests", { "status": "approved", "before": 9, "invoice_id": invoice }, "refunds_by_invoice", true],
        ["list_refund_requests", { "status": "approved", "before": 9, "scope": "C007" }, "invoices_by_customer", true],
        ["inbox", {}, "PRIMARY KEY", false],
        ["inbox", { "state": "pending" }, "refunds_by_status", false],
        ["inbox", { "state": "pending", "scope": "C007" }, "invoices_by_customer", true],
    ]);
    let scratch = Scratch::sqlite();
    let database = scratch.open().await;
    database.seed(&[&toolrack_cloudledger::schema()], Sample::default(), false).await.unwrap();
    let transaction = database.begin().await.unwrap();
    for (what, arguments, index, may_sort) in Vec::<(String, Json, String, bool)>::deserialize(cases).unwrap() {
        let steps = plan(transaction.tx(), &what, arguments.clone()).await;
        let is_cheap = |step: &String| match step.split(' ').next() {
            Some("SEARCH") => [&index, "(id=?", "(customer_id=?", "(invoice_id=?"].iter().any(|key| step.contains(key)),
            // `requests` is one row of sums.
            Some("SCAN") => step == "SCAN requests",
            _ => may_sort || !step.contains("TEMP B-TREE"),
        };
        let uses_index = steps.iter().any(|step| step.contains(&index));
        assert!(uses_index && steps.iter().all(is_cheap), "{what} {arguments}: {steps:#?}");
    }
}
