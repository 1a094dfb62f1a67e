//! Queries whose answers are known from elsewhere: pydantic-resolve, and the manual.

use serde_json::Value;

use crate::harness::{NONE, Server, text};

/// Each line has what pydantic-resolve 6.3.0 answered on the same rows, asked in this order. The
/// first three are the examples of its documentation.
#[tokio::test]
async fn data_equals_that_of_pydantic_resolve() {
    let server = Server::project().await;
    for line in include_str!("pydantic-resolve.jsonl").lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        let (variables, data) = (case["variables"].take(), case["data"].take());
        server.check(text(&case["query"]), variables, data).await;
    }
}

/// In the manual, each `graphql` block is followed by a `json` block with a part of its answer.
#[tokio::test]
async fn the_queries_in_the_manual_give_the_answers_shown() {
    let server = Server::project().await;
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/compose.md")).unwrap();
    let blocks: Vec<&str> = manual.split("```").skip(1).step_by(2).collect();
    let mut examples = 0;
    for pair in blocks.windows(2) {
        let Some(query) = pair[0].strip_prefix("graphql") else { continue };
        let expected: Value = serde_json::from_str(pair[1].strip_prefix("json").unwrap()).unwrap();
        let reply = server.reply(query, NONE).await;
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(reply[key], *value, "{query}");
        }
        examples += 1;
    }
    assert_eq!(examples, manual.matches("```graphql").count());
    assert!(examples > 0);
}
