//! Transactions, idempotency keys, the audit trail and rate limits.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolrack_core::ErrorKind;
use toolrack_engine::{Audit, AuditFilter, Failure};

use crate::rig::{Rig, assert_fails, call, keys};

#[tokio::test]
async fn a_mutation_that_fails_in_any_way_is_rolled_back_and_recorded() {
    let rig = Rig::start("").await;
    for (then, text) in
        [("refuse", "frozen"), ("crash", "request id"), ("panic", "request id"), ("overflow", "result_bytes")]
    {
        let message = rig.call("deposit", json!({ "amount": 5, "then": then })).await.unwrap_err().to_string();
        assert!(message.contains(text) && !message.contains("private"), "{then}: {message}");
    }
    rig.call("deposit", json!({ "amount": 1 })).await.unwrap();
    assert_eq!(rig.balance().await, 1);
    assert_eq!(rig.outcomes().await, ["failed", "failed", "failed", "failed", "ok"]);
    assert_eq!(rig.count("toolrack_audit WHERE detail LIKE '%private%'").await, 0);
}

#[tokio::test]
async fn a_mutation_past_its_deadline_is_rolled_back() {
    let mut rig = Rig::start("").await;
    rig.reload("[limits]\ntimeout_seconds = 1").await;
    assert_fails(rig.call("deposit", json!({ "amount": 5, "then": "pause" })).await, "limits.timeout_seconds");
    rig.restart("").await;
    assert_eq!(rig.balance().await, 0);
}

#[tokio::test]
async fn a_query_cannot_write() {
    let rig = Rig::start("").await;
    assert!(rig.call("sneak", json!({})).await.is_err());
    assert_eq!(rig.balance().await, 0);
}

#[tokio::test]
async fn a_started_mutation_finishes_though_its_caller_left() {
    let mut rig = Rig::start("").await;
    tokio::select! {
        _ = rig.call("deposit", json!({ "amount": 5, "then": "pause" })) => unreachable!(),
        () = rig.until_paused() => {}
    }
    rig.world.resume.add_permits(1);
    rig.restart("").await;
    assert_eq!(rig.balance().await, 5);
    assert_eq!(rig.outcomes().await, ["ok"]);
}

#[tokio::test]
async fn a_question_rolls_back_and_the_answer_runs_it_again() {
    let rig = Rig::start("").await;
    let arguments = json!({ "amount": 5, "then": "ask", "idempotency_key": "k" });
    assert_eq!(rig.call("deposit", arguments.clone()).await.unwrap_err().kind(), ErrorKind::Question);
    let mut request = rig.from("local");
    request.answers.insert("sure".into(), json!({ "sure": true }));
    assert_eq!(call(request, "deposit", arguments).await.unwrap(), "true");
    assert_eq!(rig.balance().await, 5);
    assert_eq!(rig.outcomes().await, ["ok"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_calls_with_one_key_make_one_write_and_get_one_answer() {
    let mut rig = Rig::start("").await;
    let arguments = json!({ "amount": 5, "idempotency_key": "k" });
    let replies = join_all((0..50).map(|_| rig.call("deposit", arguments.clone()))).await;
    let replies: HashSet<_> = replies.into_iter().map(|reply| reply.unwrap().to_string()).collect();
    assert_eq!(replies.len(), 1);
    rig.restart("").await;
    let respelt = json!({ "idempotency_key": "k", "then": "succeed", "amount": "5.0", "_card": null });
    assert!(replies.contains(&rig.call("deposit", respelt).await.unwrap().to_string()));
    assert_eq!(rig.balance().await, 5);
    assert_eq!(rig.outcomes().await, ["ok"]);
}

#[tokio::test]
async fn a_key_is_not_used_up_by_a_failure_and_conflicts_with_other_arguments() {
    let rig = Rig::start("").await;
    assert_fails(rig.call("deposit", json!({ "amount": 5, "then": "refuse", "idempotency_key": "k" })).await, "frozen");
    rig.call("deposit", json!({ "amount": 5, "idempotency_key": "k" })).await.unwrap();
    assert_fails(rig.call("deposit", json!({ "amount": 6, "idempotency_key": "k" })).await, "other arguments");
    assert_eq!(rig.balance().await, 5);
}

#[tokio::test]
async fn a_key_belongs_to_one_caller_and_context() {
    let write = "scopes = ['bank:write']";
    let rig = Rig::start(&format!("context.branch.header = 'X-Branch'\n{}", keys(&[("a", write), ("b", write)]))).await;
    let mut receipts = HashSet::new();
    for (who, branch) in [("a", "north"), ("b", "north"), ("a", "south"), ("a", "north")] {
        let mut request = rig.from(who);
        request.headers.insert("x-branch", branch.parse().unwrap());
        receipts.insert(
            call(request, "deposit", json!({ "amount": 1, "idempotency_key": "k" })).await.unwrap().to_string(),
        );
    }
    assert_eq!((receipts.len(), rig.count("deposits").await), (3, 3));
}

#[tokio::test]
async fn expired_records_are_removed() {
    let mut rig = Rig::start("").await;
    for key in ["old", "new"] {
        rig.execute("UPDATE toolrack_idempotency SET expires_at = '2020-01-01T00:00:00.000Z'").await;
        rig.call("deposit", json!({ "amount": 1, "idempotency_key": key })).await.unwrap();
    }
    rig.restart("").await;
    while rig.count("toolrack_idempotency").await > 1 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(rig.count("toolrack_idempotency WHERE expires_at > '2021'").await, 1);
}

#[tokio::test]
async fn the_audit_trail_masks_secrets_filters_and_pages() {
    let rig = Rig::start("").await;
    for amount in 1..=5 {
        rig.call("deposit", json!({ "amount": amount, "_card": { "pin": "hunter2" } })).await.unwrap();
    }
    rig.call("transfer", json!({})).await.unwrap();
    let (mut amounts, mut cursor) = (Vec::new(), None);
    loop {
        let filter = AuditFilter { tool: Some("deposit".into()), limit: Some(2), cursor, ..AuditFilter::default() };
        let page = Audit::of(&rig.from("operator")).list(filter).await.unwrap();
        for row in page.items {
            assert_eq!((&*row.caller, &*row.surface, &*row.app), ("local", "rest", "bank"));
            assert_eq!(row.arguments["_card"], json!({ "pin": "********" }));
            amounts.push(row.arguments["amount"].clone());
        }
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(amounts, [5, 4, 3, 2, 1]);
    let future = AuditFilter { since: Some("2999-01-01".into()), ..AuditFilter::default() };
    assert!(Audit::of(&rig.from("operator")).list(future).await.unwrap().items.is_empty());
    assert_fails(Audit::of(&rig.from("local")).list(AuditFilter::default()).await, "bank:approve");
}

#[tokio::test]
async fn scopes_come_before_the_rate_limit_and_that_before_arguments() {
    let config =
        keys(&[("a", "scopes = ['bank:read']"), ("b", "scopes = ['bank:read']")]) + "[limits]\ncalls_per_minute = 1";
    let rig = Rig::start(&config).await;
    assert!(matches!(call(rig.from("a"), "deposit", json!({})).await, Err(Failure::Scopes(_))));
    assert_fails(call(rig.from("a"), "echo", json!({ "limit": 0 })).await, "limit");
    rig.reload(&config).await;
    assert!(matches!(call(rig.from("a"), "echo", json!({ "limit": 0 })).await, Err(Failure::RateLimited(_))));
    call(rig.from("b"), "echo", json!({})).await.unwrap();
    let counted = r#"toolrack_calls_total{app="bank",tool="echo",surface="rest",outcome="rate_limited"} 1"#;
    assert!(rig.rack.metrics().contains(counted), "{}", rig.rack.metrics());
}

#[tokio::test]
async fn calls_that_are_admitted_together_count_together_or_not_at_all() {
    let rig = Rig::start("[limits]\ncalls_per_minute = 3").await;
    let request = rig.from("local");
    let admit = |calls| {
        let admitted = request.admit_all(vec![(request.tool("echo").unwrap(), Default::default()); calls], Vec::new());
        admitted.map(|(all, _)| all.len()).map_err(|(_, failure)| failure)
    };
    assert_fails(admit(4), "Split it up");
    assert_eq!(admit(2).unwrap(), 2);
    assert_fails(admit(2), "Try again");
    assert_eq!(admit(1).unwrap(), 1);
}

#[tokio::test]
async fn past_the_cap_on_calls_in_flight_the_answer_is_try_again() {
    let rig = Rig::start("").await;
    let calls = (0..5000).map(|_| rig.call("deposit", json!({ "amount": 1, "idempotency_key": "k" })));
    let refusals: Vec<_> = join_all(calls).await.into_iter().filter_map(Result::err).collect();
    assert!(refusals.iter().any(|failure| failure.to_string().contains("cannot take more calls")));
    assert!(refusals.iter().all(|failure| failure.kind() == ErrorKind::Unavailable));
    assert_eq!(rig.balance().await, 1);
}
