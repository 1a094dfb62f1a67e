//! Queries and replies at their limits, and past them.

use serde_json::json;

use crate::harness::{NONE, Server, codes, text};

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(" ")
}

fn nested(depth: usize, open: &str, middle: &str, close: &str) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

fn tree(selection: &str) -> String {
    format!("{{ Echo {{ tree(seed: 1) {{ {selection} }} }} }}")
}

#[tokio::test]
async fn calls_are_limited() {
    let server = Server::start("lab", "").await;
    let calls = |count| format!("{{ Echo {{ {} }} }}", numbered(count, |index| format!("c{index}: big(value: 1)")));
    server.data(&calls(100), NONE).await;
    for count in [101, 2_000, 50_000] {
        server.refuses(&calls(count), NONE, "limits.compose_calls").await;
    }
    let services = numbered(11, |index| format!("s{index}: Echo {{ ...Ten }}"));
    let ten = numbered(10, |index| format!("c{index}: colour"));
    server.refuses(&format!("{{ {services} }} fragment Ten on Echo {{ {ten} }}"), NONE, "more than 100 methods").await;
}

#[tokio::test]
async fn aliases_and_variables_are_limited() {
    let server = Server::start("lab", "").await;
    let aliases = |count| tree(&numbered(count, |index| format!("a{index}: id")));
    server.data(&aliases(1_000), NONE).await;
    server.refuses(&aliases(1_001), NONE, "more than 1000 aliases, the limit where limits.compose_calls is 100").await;
    server.refuses(&tree(&format!("{}: id", "a".repeat(257))), NONE, "256 characters").await;
    server.refuses(&tree(&format!("...{}", "F".repeat(257))), NONE, "256 characters").await;
    let variables = numbered(1_001, |index| format!("$v{index}: Int"));
    server.refuses(&format!("query({variables}) {}", tree("id")), NONE, "more than 1000 variables").await;
}

#[tokio::test]
async fn every_kind_of_nesting_is_limited() {
    for limit in [20, 100] {
        let server = Server::start("lab", &format!("[limits]\ncompose_depth = {limit}")).await;
        // The service and the method are two levels, and the method's fields a third.
        let fields = |depth| tree(&nested(depth - 3, "next { ", "id", " }"));
        let inline = |depth| tree(&nested(depth, "... { ", "id", " }"));
        server.data(&fields(limit), NONE).await;
        server.data(&inline(limit), NONE).await;
        server.data(&tree(&nested(limit - 3, "... { next { ", "id", " } }")), NONE).await;
        for depth in [limit + 1, 100_000] {
            let value = |open, close| format!("{{ Echo {{ free(value: {}) }} }}", nested(depth, open, "1", close));
            for query in [fields(depth), inline(depth), value("[", "]"), value("{a:", "}")] {
                server.refuses(&query, NONE, "limits.compose_depth").await;
            }
        }
        let chain = numbered(2_000, |index| format!("fragment F{index} on Tree {{ ...F{} }}", index + 1));
        let deep_type = format!("query($v: {}) {}", nested(100_000, "[", "Int", "]"), tree("id"));
        let cycle = format!("{} fragment F on Tree {{ next {{ ...F }} }}", tree("...F"));
        for query in [format!("{} {chain}", tree("...F0")), deep_type, cycle] {
            server.refuses(&query, NONE, "limits.compose_depth").await;
        }
        let deep = (0..=limit).fold(json!(1), |value, _| json!([value]));
        server
            .refuses("query($v: JSON) { Echo { free(value: $v) } }", json!({ "v": deep }), "limits.compose_depth")
            .await;
    }
}

#[tokio::test]
async fn fragments_that_multiply_are_refused_before_they_do() {
    let server = Server::start("lab", "").await;
    // Each would make 10^15 selections.
    for spread in ["...NEXT ", "next { ...NEXT } "] {
        let level = |index: usize| {
            format!("fragment F{index} on Tree {{ {} }}", spread.replace("NEXT", &format!("F{}", index + 1)).repeat(10))
        };
        let query = format!("{} {} fragment F15 on Tree {{ id }}", tree("...F0"), numbered(15, level));
        server.refuses(&query, NONE, "more than 10000 selections once its fragments are expanded").await;
    }
}

#[tokio::test]
async fn a_value_that_is_repeated_counts_each_time() {
    let server = Server::start("lab", "[limits]\nrequest_bytes = 10000").await;
    let query = |uses| format!("query($v: JSON) {{ Echo {{ free(value: [{}]) }} }}", "$v ".repeat(uses));
    let variables = json!({ "v": "x".repeat(1_000) });
    server.data(&query(9), variables.clone()).await;
    server.refuses(&query(11), variables, "limits.request_bytes").await;
    let digits =
        format!("query($v: JSON = 0.{}) {{ Echo {{ free(value: [{}]) }} }}", "1".repeat(1_000), "$v ".repeat(11));
    server.refuses(&digits, NONE, "limits.request_bytes").await;
    server.refuses(&" ".repeat(10_001), NONE, "limits.request_bytes").await;
}

#[tokio::test]
async fn small_values_and_long_names_cannot_be_multiplied() {
    let server = Server::start("lab", "").await;
    let query = |uses| format!("query($v: JSON) {{ Echo {{ free(value: [{}]) }} }}", "$v ".repeat(uses));
    let variables = json!({ "v": vec![json!({}); 10_000] });
    server.data(&query(2), variables.clone()).await;
    server.refuses(&query(14), variables, "more than 131072 values").await;
    server.refuses(&tree(&"x".repeat(257)), NONE, "longer than the limit of 256 characters").await;
}

#[tokio::test]
async fn a_refusal_does_not_repeat_a_huge_name() {
    let server = Server::start("lab", "").await;
    let name = "x".repeat(100_000);
    for selection in [name.clone(), format!("id @{name}"), format!("...{name}"), format!("id({name}: 1)")] {
        let reply = server.reply(&tree(&selection), NONE).await;
        assert!(text(&reply["error"]).len() < 1_000);
    }
}

#[tokio::test]
async fn values_that_fit_alone_but_not_together_are_refused() {
    let server = Server::start("lab", "[limits]\nresult_bytes = 2000").await;
    let query = |times| {
        format!(r#"{{ Echo {{ a: repeat(value: "x", times: {times}) b: repeat(value: "x", times: {times}) }} }}"#)
    };
    server.data(&query(900), NONE).await;
    for times in [990, 1_500, 2_500] {
        let reply = server.reply(&query(times), NONE).await;
        assert!(text(&reply["error"]).contains("limits.result_bytes") && reply.to_string().len() < 2_000, "{reply}");
    }
}

#[tokio::test]
async fn a_reply_that_is_too_large_still_tells_what_each_mutation_did() {
    let server = Server::start("project", "[limits]\nresult_bytes = 2000").await;
    let titles = numbered(200, |index| format!("t{index}: title"));
    let query = format!(
        r#"{{ TaskService {{
            list_tasks {{ {titles} }}
            get_task(task_id: 1) {{ id }}
            a: create_task(title: "a") {{ id }}
            b: create_task(title: "b") {{ {titles} }}
            c: create_task(title: "c") {{ id }}
        }} }}"#
    );
    let reply = server.reply(&query, NONE).await;
    assert_eq!(reply["success"], true);
    assert_eq!(
        reply["data"]["TaskService"],
        json!({ "list_tasks": null, "get_task": null, "a": { "id": 6 }, "b": null, "c": { "id": 8 } })
    );
    assert_eq!(codes(&reply), ["QUERY_FAILED", "QUERY_FAILED", "RESULT_OMITTED"]);
    assert_eq!(server.task_count().await, 8);
}

#[tokio::test]
async fn thousands_of_conflicts_with_one_large_argument_are_one_refusal() {
    let query =
        format!(r#"{{ Echo {{ free(value: "{}") {} }} }}"#, "x".repeat(100_000), "free(value: 1) ".repeat(4_000));
    Server::start("lab", "").await.refuses(&query, NONE, "`free` is called twice with different arguments").await;
}

#[tokio::test]
async fn fewer_fields_are_advised_only_where_they_help() {
    let server = Server::start("lab", "[limits]\nresult_bytes = 2000").await;
    for (times, helps) in [(1_500, true), (2_500, false)] {
        let call = format!(r#"repeat(value: "x", times: {times})"#);
        let reply = server.reply(&format!("{{ Echo {{ a: {call} b: {call} }} }}"), NONE).await;
        assert_eq!(text(&reply["error"]).contains("fewer fields"), helps, "{reply}");
    }
}
