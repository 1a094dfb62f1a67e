//! The order in which methods run, and what a reply says when some fail.

use serde_json::json;
use toolrack_engine::{Approvals, Audit, AuditFilter};

use crate::harness::{NONE, Server, codes, text};

#[tokio::test]
async fn queries_overlap() {
    // Run one by one, the first would wait at the barrier until its deadline.
    let server = Server::start("lab", "[limits]\ntimeout_seconds = 5").await;
    let query = "{ Behaviour { a: meet b: meet } again: Behaviour { meet } }";
    server.check(query, NONE, json!({ "Behaviour": { "a": true, "b": true }, "again": { "meet": true } })).await;
}

#[tokio::test]
async fn mutations_follow_the_queries_one_by_one_in_document_order() {
    for keyword in ["", "query", "mutation"] {
        let server = Server::start("lab", "").await;
        let body = "{ x: Behaviour { a: turn } y: Behaviour { b: turn ...More } x: Behaviour { d: turn turns } }";
        let query = format!("{keyword} {body} fragment More on Behaviour {{ c: turn b: turn }}");
        server.check(&query, NONE, json!({ "x": { "a": 1, "d": 4, "turns": 0 }, "y": { "b": 2, "c": 3 } })).await;
    }
}

#[tokio::test]
async fn a_failed_query_is_null_and_fails_the_reply_only_if_all_did() {
    let server = Server::start("lab", "").await;
    let reply = server.reply("{ b: Behaviour { no: refuse turn } }", NONE).await;
    assert_eq!((&reply["success"], &reply["data"]), (&json!(true), &json!({ "b": { "no": null, "turn": 1 } })));
    assert_eq!(
        reply["errors"],
        json!([{
            "message": "Nothing is here.",
            "path": ["b", "no"],
            "extensions": { "code": "QUERY_FAILED", "service_method": "Behaviour.refuse" },
        }])
    );

    let reply = server.reply("{ Behaviour { a: refuse b: refuse } }", NONE).await;
    assert_eq!(reply["error"], "Behaviour.refuse failed: Nothing is here.");
    assert_eq!(reply["error_type"], "execution_error");
    assert_eq!(reply["data"], json!({ "Behaviour": { "a": null, "b": null } }));
    assert_eq!(codes(&reply), ["QUERY_FAILED"; 2]);
}

#[tokio::test]
async fn an_unexpected_failure_shows_a_request_id_and_nothing_more() {
    let server = Server::start("lab", "").await;
    for panic in [false, true] {
        let reply = server.reply(&format!("{{ Behaviour {{ crash(panic: {panic}) }} }}"), NONE).await;
        assert_eq!(reply["error_type"], "internal_error");
        assert!(text(&reply["errors"][0]["message"]).contains("request id"), "{reply}");
        assert!(!reply.to_string().contains("hunter2"), "{reply}");
    }
}

const THREE_WRITES: &str = r#"mutation { TaskService {
    a: create_task(title: "a") { id }
    delete_task(task_id: 99)
    b: create_task(title: "b") { id }
} }"#;

#[tokio::test]
async fn a_failed_mutation_keeps_the_earlier_ones_and_skips_the_later() {
    let server = Server::project().await;
    let reply = server.reply(THREE_WRITES, NONE).await;
    assert_eq!(reply["error_type"], "execution_error");
    assert!(text(&reply["error"]).ends_with("took effect, so do not repeat them."), "{reply}");
    assert_eq!(reply["data"], json!({ "TaskService": { "a": { "id": 6 }, "delete_task": null, "b": null } }));
    assert_eq!(codes(&reply), ["MUTATION_FAILED", "SKIPPED_PRIOR_FAILURE"]);
    assert_eq!(server.task_count().await, 6);
}

#[tokio::test]
async fn a_held_mutation_is_no_failure_but_skips_the_later_ones() {
    let server = Server::start("project", "tools.delete_task.approval = true").await;
    let reply = server.reply(THREE_WRITES, NONE).await;
    assert_eq!(reply["success"], true);
    assert_eq!(codes(&reply), ["APPROVAL_PENDING", "SKIPPED_PRIOR_FAILURE"]);
    let approval =
        Approvals::of(&server.request()).get(text(&reply["errors"][0]["extensions"]["approval_id"])).await.unwrap();
    assert_eq!(approval.tool, "delete_task");
    assert_eq!(server.task_count().await, 6);
}

#[tokio::test]
async fn a_replay_can_select_other_fields_and_the_write_is_audited_once() {
    let mut server = Server::project().await;
    let query = |fields| {
        format!(r#"{{ TaskService {{ t: create_task(title: "a", owner_id: 2, idempotency_key: "k") {fields} }} }}"#)
    };
    server.check(&query("{ id }"), NONE, json!({ "TaskService": { "t": { "id": 6 } } })).await;
    let replayed = json!({ "TaskService": { "t": { "id": 6, "owner": { "name": "Bob" } } } });
    server.check(&query("{ id owner { name } }"), NONE, replayed).await;

    server.call_with(&["app:approve"]);
    let audit = Audit::of(&server.request()).list(AuditFilter::default()).await.unwrap();
    assert_eq!(audit.items.iter().map(|row| row.surface.as_str()).collect::<Vec<_>>(), ["compose"]);
}

#[tokio::test]
async fn the_rate_limit_counts_every_method_or_none_before_any_runs() {
    let server = Server::start("project", "[limits]\ncalls_per_minute = 3").await;
    let reads = |count| {
        let calls: String = (0..count).map(|index| format!("c{index}: list_tasks {{ id }} ")).collect();
        format!("{{ TaskService {{ {calls} }} }}")
    };
    server.refuses(&reads(4), NONE, "limits.calls_per_minute is 3").await;
    server.data(&reads(2), NONE).await;
    let answer = server.answer("compose_query", json!({ "app_name": "app", "query": THREE_WRITES })).await;
    assert!(answer.is_error && answer.retry_after.is_some(), "{answer:?}");
    assert_eq!(server.task_count().await, 5);
    server.data(&reads(1), NONE).await;
}

#[tokio::test]
async fn a_missing_context_value_stops_the_whole_query() {
    let mut server = Server::project().await;
    server.call_with(&["app:write"]);
    let reply = server.reply(r#"{ TaskService { create_task(title: "a") { id } get_my_tasks { id } } }"#, NONE).await;
    assert!(text(&reply["error"]).contains("user_id"), "{reply}");
    assert_eq!(server.task_count().await, 5);
}
