//! Where `/graphql` differs from compose.

use serde_json::json;

use crate::harness::{Server, codes};

#[tokio::test]
async fn type_names_and_introspection_show_what_the_caller_may_use() {
    let mut server = Server::project().await;
    let query = r#"{
        __typename
        TaskService { __typename get_task(task_id: 1) { kind: __typename owner { __typename } } }
        __schema { mutationType { fields { type { kind ofType { name } } } } }
        none: __type(name: "Nothing") { name }
        __type(name: "TaskStatus") { kind enumValues(includeDeprecated: true) { name } }
    }"#;
    let service = |name| json!({ "type": { "kind": "NON_NULL", "ofType": { "name": name } } });
    let task = json!({ "kind": "TaskSummary", "owner": { "__typename": "UserSummary" } });
    let mut data = json!({
        "__typename": "Query",
        "TaskService": { "__typename": "TaskService", "get_task": task },
        "__schema": { "mutationType": { "fields": [service("SprintServiceMutation"), service("TaskServiceMutation")] } },
        "none": null,
        "__type": { "kind": "ENUM", "enumValues": [{ "name": "todo" }, { "name": "in_progress" }, { "name": "done" }] },
    });
    assert_eq!(server.graphql(query, None).await.unwrap(), json!({ "data": data }));

    server.call_with(&["app:read"]);
    data["__schema"]["mutationType"].take();
    assert_eq!(server.graphql(query, None).await.unwrap(), json!({ "data": data }));
    let names = server.graphql("{ __schema { types { name fields { name } } } }", None).await.unwrap().to_string();
    assert!(names.contains("list_tasks") && !names.contains("create_task") && !names.contains("Mutation"), "{names}");
}

#[tokio::test]
async fn introspection_that_multiplies_is_refused() {
    let cycle = format!("{}name{}", "fields { type { ofType { ".repeat(30), " } } }".repeat(30));
    let aliases: String =
        (0..30).map(|index| format!("a{index}: types {{ fields {{ description }} {cycle} }} ")).collect();
    let server = Server::start("project", "[limits]\ncompose_depth = 100\nresult_bytes = 20000").await;
    let refusal = server.graphql(&format!("{{ __schema {{ {aliases} }} }}"), None).await.unwrap_err();
    assert!(refusal.contains("limits.result_bytes"), "{refusal}");
}

#[tokio::test]
async fn a_mutation_is_only_under_mutation_and_a_query_only_under_query() {
    let server = Server::project().await;
    for (query, words) in [
        ("{ TaskService { delete_task(task_id: 1) } }", "`delete_task` is a mutation"),
        ("mutation { TaskService { list_tasks { id } } }", "`list_tasks` is a query"),
        ("{ TaskService { ... on TaskServiceMutation { delete_task(task_id: 1) } } }", "is a mutation"),
    ] {
        let refusal = server.graphql(query, None).await.unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    assert_eq!(server.task_count().await, 5);
}

#[tokio::test]
async fn an_operation_is_picked_by_its_name() {
    let server = Server::project().await;
    let document = "query Read { __typename } mutation Write { TaskService { delete_task(task_id: 1) } }";
    assert_eq!(server.graphql(document, Some("Read")).await.unwrap(), json!({ "data": { "__typename": "Query" } }));
    assert!(server.graphql(document, None).await.unwrap_err().contains("operationName"));
    assert!(server.graphql(document, Some("Wrote")).await.unwrap_err().contains("Did you mean `Write`?"));
    assert_eq!(server.task_count().await, 5);
    server.graphql(document, Some("Write")).await.unwrap();
    assert_eq!(server.task_count().await, 4);
}

#[tokio::test]
async fn null_goes_up_to_the_nearest_nullable_field() {
    let reply = Server::start("lab", "").await.graphql("{ Behaviour { turns refuse } }", None).await.unwrap();
    assert_eq!((&reply["data"], &reply["errors"][0]["path"]), (&json!(null), &json!(["Behaviour", "refuse"])));

    let writes = r#"mutation { TaskService { create_task(title: "a") { id } delete_task(task_id: 99) } }"#;
    let reply = Server::project().await.graphql(writes, None).await.unwrap();
    assert_eq!(reply["data"], json!({ "TaskService": { "create_task": { "id": 6 }, "delete_task": null } }));
    assert_eq!(codes(&reply), ["MUTATION_FAILED"]);
}

#[tokio::test]
async fn a_caller_with_no_query_still_has_a_valid_schema() {
    let hidden = "tools.list_users.enabled = false\ntools.get_user.enabled = false\ntools.list_roles.enabled = false";
    let reply = Server::start("admin", hidden).await.graphql("{ _empty }", None).await.unwrap();
    assert_eq!(reply, json!({ "data": { "_empty": null } }));
}
