//! Fields that are loaded only if they are selected, once for all their parents.

use serde_json::{Value, json};

use crate::harness::{NONE, Server, codes, text};

fn authors(selection: &str) -> String {
    format!("{{ Authors {{ list_authors {{ result {{ {selection} }} }} }} }}")
}

fn rows(rows: Value) -> Value {
    json!({ "Authors": { "list_authors": { "result": rows } } })
}

/// How often a relation has been loaded, by the metrics.
fn loads(server: &Server, relation: &str) -> u32 {
    let series = format!(r#"toolrack_calls_total{{app="app",tool="{relation}",surface="compose",outcome="ok"}} "#);
    server.metrics().lines().find_map(|line| line.strip_prefix(&series)?.parse().ok()).unwrap_or(0)
}

#[tokio::test]
async fn a_relation_is_loaded_once_for_the_distinct_keys_at_its_place_and_only_if_selected() {
    let server = Server::start("library", "").await;
    server.data(&authors("id books @skip(if: true) { id }"), NONE).await;
    server.data(&authors("books(from: 9) { author { id } }"), NONE).await;
    assert_eq!((loads(&server, "Author.books"), loads(&server, "Book.author")), (1, 0));

    let book = |id: i32| json!({ "author": { "batch": [1, 2], "id": 2 - id % 2 }, "id": id });
    let expected = rows(json!([
        { "books": [book(1), book(3), book(5)], "id": 1 },
        { "books": [book(2), book(4)], "id": 2 },
        { "books": [], "id": 3 },
    ]));
    server.check(&authors("books { author { batch id } id } id"), NONE, expected).await;
    assert_eq!((loads(&server, "Author.books"), loads(&server, "Book.author")), (2, 1));
}

#[tokio::test]
async fn arguments_variables_aliases_fragments_and_context_work() {
    let server = Server::start("library", "").await;
    let query = format!(
        "query($from: Int!) {} fragment F on Author {{ late: books(from: $from) {{ authorId }} }}",
        authors("late: books(from: $from) { id } last: books(from: 5) { id } ...F is_me")
    );
    let expected = rows(json!([
        { "late": [{ "id": 5, "authorId": 1 }], "last": [{ "id": 5 }], "is_me": true },
        { "late": [{ "id": 4, "authorId": 2 }], "last": [], "is_me": false },
        { "late": [], "last": [], "is_me": false },
    ]));
    server.check(&query, json!({ "from": 4 }), expected).await;
    server.refuses(&authors("books(from: 1) { id } books(from: 2) { id }"), NONE, "different arguments").await;
    server.refuses(&authors("books(form: 1) { id }"), NONE, "Did you mean `from`?").await;
}

#[tokio::test]
async fn a_key_may_be_renamed_null_or_of_several_fields_and_is_in_the_selection() {
    let server = Server::start("library", "").await;
    let data = server
        .data("{ Books { list_books { place author { id } } selected { shelfName author { id } } } }", NONE)
        .await;
    assert_eq!(data["Books"]["list_books"][1], json!({ "place": "a\"2", "author": { "id": 2 } }));
    assert_eq!(data["Books"]["list_books"][5], json!({ "place": null, "author": null }));
    assert_eq!(data["Books"]["selected"]["shelfName"], r#"{"authorId":null,"shelfName":null}"#);
}

#[tokio::test]
async fn siblings_overlap() {
    let server = Server::start("library", "[limits]\ntimeout_seconds = 5").await;
    server.check(&authors("a: meet b: meet"), NONE, rows(json!(vec![json!({ "a": true, "b": true }); 3]))).await;
}

#[tokio::test]
async fn a_relation_that_fails_is_null_and_leaves_the_rest() {
    let server = Server::start("library", "[limits]\ntimeout_seconds = 1").await;
    for (how, words) in [("refuse", "Nothing is here."), ("panic", "request id"), ("wait", "limits.timeout_seconds")] {
        let query = authors(&format!(r#"books(from: 4) {{ by: author {{ id no: fail(how: "{how}") }} }}"#));
        let reply = server.reply(&query, NONE).await;
        let books = |id| json!({ "books": [{ "by": { "id": id, "no": null } }] });
        assert_eq!(
            (&reply["success"], &reply["data"]),
            (&json!(true), &rows(json!([books(1), books(2), { "books": [] }])))
        );
        assert_eq!(codes(&reply), ["RELATION_FAILED"]);
        let error = &reply["errors"][0];
        assert_eq!(error["path"], json!(["Authors", "list_authors", "result", 0, "books", 0, "by", "no"]));
        assert!(text(&error["message"]).contains(words) && !reply.to_string().contains("hunter2"), "{reply}");
    }
}

#[tokio::test]
async fn a_relation_that_fails_under_a_mutation_does_not_fail_the_write() {
    let server = Server::start("library", "").await;
    let query =
        r#"mutation { Authors { a: add_author { id fail(how: "refuse") } b: add_author { books(from: 5) { id } } } }"#;
    let data = json!({ "Authors": { "a": { "id": 1, "fail": null }, "b": { "books": [{ "id": 5 }] } } });
    let reply = server.reply(query, NONE).await;
    assert_eq!(reply["success"], true);
    for reply in [reply, server.graphql(query, None).await.unwrap()] {
        assert_eq!((&reply["data"], codes(&reply)), (&data, vec!["RELATION_FAILED"]));
        assert!(text(&reply["errors"][0]["message"]).starts_with("The mutation took effect"), "{reply}");
    }
}

#[tokio::test]
async fn every_relation_is_admitted_before_anything_runs() {
    let mut server = Server::start("library", "[limits]\ncalls_per_minute = 20").await;
    let write = |selection: &str| format!("{{ Authors {{ add_author {{ {selection} }} }} }}");
    server.refuses(&write("books(from: 0) { id }"), NONE, "Author.books: Invalid argument `from`").await;
    let many: String = (0..20).map(|index| format!("a{index}: batch ")).collect();
    server.refuses(&write(&many), NONE, "That is 21 calls").await;
    server.call_with(&["app:write"]);
    assert!(
        text(&server.reply(&write("is_me"), NONE).await["error"]).contains("Author.is_me: The context value `user_id`")
    );
    server.check("{ Authors { added } }", NONE, json!({ "Authors": { "added": 0 } })).await;
}

#[tokio::test]
async fn a_hidden_query_takes_the_relations_to_its_type_with_it() {
    let assert_absent = async |server: &Server, is_absent: bool| {
        let query = authors("books { id }");
        let reply = server.reply(&query, NONE).await;
        assert_eq!(reply["error"].as_str().is_some_and(|error| error.starts_with("Unknown field `books`")), is_absent);
        assert_eq!(server.graphql(&query, None).await.is_err(), is_absent);
        assert_eq!(!server.sdl().contains("Their books"), is_absent);
    };
    assert_absent(&Server::start("library", "tools.list_books.enabled = false").await, true).await;
    let mut server = Server::start("library", "tools.list_books.scopes = ['books']").await;
    server.call_with(&["app:read", "books"]);
    assert_absent(&server, false).await;
    server.call_with(&["app:read"]);
    assert_absent(&server, true).await;

    let tasks_only = Server::start("project.TaskService", "").await;
    assert!(!tasks_only.sdl().contains("SprintSummary") && tasks_only.sdl().contains("UserSummary"));
    let server = Server::start("library", "tools.list_authors.enabled = false").await;
    server.refuses("{ Books { list_books { place } } }", NONE, "Unknown field `place`").await;
}

#[tokio::test]
async fn a_query_that_multiplies_is_refused_by_a_named_limit() {
    let server = Server::start("library", "[limits]\ncompose_depth = 60").await;
    // It would have 3^25 books.
    let cycle = format!("{}id{}", "books { author { ".repeat(25), " } }".repeat(25));
    let reply = server.reply(&authors(&cycle), NONE).await;
    assert!(text(&reply["error"]).contains("limits.result_bytes") && reply.get("data").is_none(), "{reply}");
    let reply = server.graphql(&authors(&cycle), None).await.unwrap();
    assert!(text(&reply["errors"][0]["message"]).contains("limits.result_bytes") && reply["data"].is_null());

    let reply =
        server.reply(&format!("{{ Authors {{ a: add_author {{ {cycle} }} b: add_author {{ id }} }} }}"), NONE).await;
    assert_eq!((&reply["success"], codes(&reply)), (&json!(true), vec!["RESULT_OMITTED"]));
    assert_eq!(reply["data"]["Authors"], json!({ "a": null, "b": { "id": 1 } }));

    let aliases = |count| authors(&(0..count).map(|index| format!("a{index}: batch ")).collect::<String>());
    server.data(&aliases(300), NONE).await;
    server.refuses(&aliases(301), NONE, "more than 300 relations").await;
}

#[tokio::test]
async fn a_relation_takes_the_place_of_a_field_except_in_the_value_of_a_mutation() {
    let server = Server::project().await;
    let update = |owner| {
        let arguments = format!(r#"task_id: 1, owner_id: {owner}, status: done, idempotency_key: "{owner}""#);
        format!(
            "{{ TaskService {{ it: update_task({arguments}) {{ owner {{ name }} sprint {{ tasks(status: done) {{ id }} }} }} }} }}"
        )
    };
    let task = json!({ "owner": { "name": "Bob" }, "sprint": { "tasks": [{ "id": 1 }] } });
    server.check(&update(2), NONE, json!({ "TaskService": { "it": task } })).await;
    assert_eq!((loads(&server, "TaskSummary.owner"), loads(&server, "SprintSummary.tasks")), (0, 1));
    server.data("{ TaskService { list_tasks { owner { name } } } }", NONE).await;
    assert_eq!(loads(&server, "TaskSummary.owner"), 1);
}
