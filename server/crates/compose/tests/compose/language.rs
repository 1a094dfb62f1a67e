//! GraphQL as specified: what it accepts, and what it refuses before anything runs.

use serde_json::json;

use crate::harness::{NONE, Server};

#[tokio::test]
async fn services_fields_and_fragments_merge() {
    let query = "query($id: Int! = 2) {
        TaskService { get_task(task_id: $id) { ...A name: title } }
        SprintService { get_sprint(sprint_id: 1) { id } }
        TaskService { get_task(task_id: $id) { ...B ... { title } } }
    }
    fragment A on TaskSummary { id owner { name } }
    fragment B on TaskSummary { owner { id name } id }";
    let title = "Write the importer";
    let expected = json!({
        "TaskService": { "get_task": { "id": 2, "owner": { "name": "Bob", "id": 2 }, "name": title, "title": title } },
        "SprintService": { "get_sprint": { "id": 1 } },
    });
    Server::project().await.check(query, NONE, expected).await;
}

#[tokio::test]
async fn skip_and_include_are_honoured_on_each_call_of_a_cached_query() {
    let server = Server::project().await;
    let query = r#"query($more: Boolean!) { TaskService {
        get_task(task_id: 1) { id title @skip(if: true) ... @include(if: $more) { status } ...Owner @skip(if: $more) }
        create_task(title: "x") @include(if: $more) { id }
    } } fragment Owner on TaskSummary { owner_id }"#;
    let less = json!({ "TaskService": { "get_task": { "id": 1, "owner_id": 1 } } });
    let more = json!({ "TaskService": { "get_task": { "id": 1, "status": "todo" }, "create_task": { "id": 6 } } });
    server.check(query, json!({ "more": false }), less.clone()).await;
    assert_eq!(server.task_count().await, 5);
    server.check(query, json!({ "more": true }), more).await;
    server.check(query, json!({ "more": false }), less).await;
    server.refuses(query, json!({ "more": 1 }), "`$more` must be true or false").await;

    let nothing = "mutation { TaskService { delete_task(task_id: 1) @include(if: false) } }";
    server.check(nothing, NONE, json!({ "TaskService": {} })).await;
    let empty = "{ TaskService { get_task(task_id: 1) { id @skip(if: true) } } }";
    server.check(empty, NONE, json!({ "TaskService": { "get_task": {} } })).await;
    assert_eq!(server.task_count().await, 6);
}

#[tokio::test]
async fn a_fault_after_a_valid_mutation_stops_it_too() {
    let server = Server::project().await;
    for (rest, words) in [
        (r#"get_task(task_id: "one") { id }"#, "expected value of type Int!"),
        ("get_task(task_id: null) { id }", "Int!"),
        ("get_task(task_id: 3000000000) { id }", "32-bit"),
        ("get_task(task_id: 1, task_id: 2) { id }", "`task_id` is given twice"),
        ("get_task { id }", "task_id"),
        ("get_task(task_id: $id) { id }", "`$id` is not declared"),
        ("get_task(task_id: 1)", "needs a selection from among { id title"),
        ("get_task(task_id: 1) { id { x } }", "has no fields"),
        ("get_task(task_id: 1) { id(x: 1) }", "`id` takes no arguments"),
        ("get_task(task_id: 1) { nope @skip(if: true) }", "Unknown field `nope`"),
        ("get_task(task_id: 1) { id @shout }", "@shout"),
        ("get_task(task_id: 1) { id: title id }", "two different fields"),
        ("get_task(task_id: 1) { id } get_task(task_id: 2) { id }", "different arguments"),
        ("get_task(task_id: 1) { ... on UserSummary { id } }", "UserSummary"),
        ("get_task(task_id: 1) { ...Missing }", "`Missing` is not defined"),
        ("list_tasks(limit: 0) { id }", "TaskService.list_tasks: Invalid argument `limit`"),
        (r#"blank: create_task(title: " ") { id }"#, "blank"),
        (r#"update_task(task_id: 1, status: "lost") { id }"#, "TaskStatus"),
        ("get_my_tasks(user_id: 2) { id }", "Unknown argument `user_id`"),
        ("__typename", "Introspection"),
        ("list_tasks { kind: __typename }", "Introspection"),
        ("list_tasks { id", "line 1, column"),
    ] {
        server
            .refuses(&format!(r#"{{ TaskService {{ create_task(title: "x") {{ id }} {rest} }} }}"#), NONE, words)
            .await;
    }
    assert_eq!(server.task_count().await, 5);
}

#[tokio::test]
async fn a_document_has_one_operation_and_no_introspection() {
    let server = Server::project().await;
    let body = "{ TaskService { list_tasks { id } } }";
    for (query, words) in [
        (String::new(), "not valid"),
        (format!("query A {body} query B {body}"), "exactly one operation"),
        ("{\n  TaskService { # 发票\n    get_task(task_id: 1.5) { id } } }".into(), "(line 3, column 23)"),
        (format!("subscription {body}"), "Subscriptions"),
        (format!("{body} type Extra {{ id: Int }}"), "must not contain"),
        (format!("{body} fragment Unused on TaskSummary {{ id }}"), "Unused"),
        (format!("query($unused: Int) {body}"), "$unused"),
        ("{ ...A } fragment A on Query { ...B } fragment B on Query { ...A }".into(), "contains itself"),
        ("{ __schema { types { name } } }".into(), "Introspection"),
        (r#"{ __type(name: "Query") { name } }"#.into(), "Introspection"),
    ] {
        server.refuses(&query, NONE, words).await;
    }
}

#[tokio::test]
async fn text_stays_text() {
    let server = Server::project().await;
    for (literal, title) in [
        ("__schema { __typename }", "__schema { __typename }"),
        ("# not a comment", "# not a comment"),
        (r"\u53d1\u7968 \ud83c\udf89", "发票 🎉"),
        (r"\\ud83c\\udf89", r"\ud83c\udf89"),
    ] {
        let query = format!(r#"{{ TaskService {{ create_task(title: "{literal}") {{ title }} }} }}"#);
        server.check(&query, NONE, json!({ "TaskService": { "create_task": { "title": title } } })).await;
    }
    server.refuses(r#"{ TaskService { create_task(title: "\ud83c") { id } } }"#, NONE, "not valid").await;
}

#[tokio::test]
async fn a_variable_that_is_left_out_differs_from_null() {
    let server = Server::project().await;
    let query = "mutation($owner: Int) { TaskService { update_task(task_id: 1, owner_id: $owner) { owner_id } } }";
    for (variables, owner) in
        [(json!({}), json!(1)), (json!({ "owner": 2 }), json!(2)), (json!({ "owner": null }), NONE)]
    {
        server.check(query, variables, json!({ "TaskService": { "update_task": { "owner_id": owner } } })).await;
    }
    server.refuses(query, json!({ "ownerId": 3 }), "has `ownerId`, which the query does not declare").await;
}

#[tokio::test]
async fn variables_are_checked() {
    let server = Server::project().await;
    let query =
        |declaration| format!("query($id: {declaration}) {{ TaskService {{ get_task(task_id: $id) {{ id }} }} }}");
    server.refuses(&query("Int!"), NONE, "`$id` is declared as Int!").await;
    server.refuses(&query("Int!"), json!({ "id": null }), "`$id` is declared as Int!").await;
    server.refuses(&query("Int = 1"), json!({ "id": null }), "cannot be null").await;
    server.refuses(&query("Int!"), json!({ "id": "one" }), "`task_id`").await;
    server.refuses(&query("Int!"), json!({ "id": 1.5 }), "`task_id`").await;
    server.refuses(&query("String!"), json!({ "id": "1" }), "String!").await;
    server.refuses(&query("Int"), json!({ "id": 1 }), "Int!").await;

    let found = json!({ "TaskService": { "get_task": { "id": 1 } } });
    server.check(&query("ID!"), json!({ "id": "1" }), found.clone()).await;
    server.check(&query("Int!"), json!({ "id": "1", "user_id": 2 }), found).await;
}

#[tokio::test]
async fn a_number_or_boolean_may_be_in_quotes() {
    let server = Server::project().await;
    let found = json!({ "TaskService": { "get_task": { "id": 1 } } });
    server.check(r#"{ TaskService { get_task(task_id: "1") { id } } }"#, NONE, found.clone()).await;
    let skip =
        r#"query($less: Boolean = "true") { TaskService { get_task(task_id: 1) { id title @skip(if: $less) } } }"#;
    server.check(skip, NONE, found).await;
    for text in ["1.5", "", "true", "3000000000"] {
        server.refuses(&format!(r#"{{ TaskService {{ get_task(task_id: "{text}") {{ id }} }} }}"#), NONE, "Int!").await;
    }
}
