//! The plugin, through a client, on its sample rows.

use std::sync::{Arc, Mutex};

use toolrack_core::BoxFuture;
use toolrack_core::db::{Description, Engine, Rows, Value as Cell};
use toolrack_core::prelude::*;
use toolrack_core::server::{Connection, DbExt};
use toolrack_testkit::{TestApp, Value, json};

use crate::SprintService;

async fn app() -> TestApp {
    TestApp::with(["project"]).claims(json!({ "user_id": 1 })).await
}

async fn ids(app: &TestApp, tool: &str, arguments: Value) -> Value {
    let list = app.call(tool, arguments).await;
    list["result"].as_array().unwrap().iter().map(|item| item["id"].clone()).collect()
}

#[tokio::test]
async fn it_follows_the_rules_for_plugins() {
    app().await.check();
}

#[tokio::test]
async fn a_tool_call_gets_every_field() {
    let sprint = app().await.call("get_sprint", json!({ "sprint_id": 2 })).await;
    let tasks = json!([
        {
            "id": 4, "title": "整理发票", "status": "todo", "sprint_id": 2,
            "owner_id": 3, "owner_name": "刘静", "owner": { "id": 3, "name": "刘静" },
        },
        {
            "id": 5, "title": "Plan the launch", "status": "todo", "sprint_id": 2,
            "owner_id": null, "owner_name": null, "owner": null,
        },
    ]);
    assert_eq!(sprint["result"], json!({ "id": 2, "name": "Sprint 2", "tasks": tasks }));
}

#[tokio::test]
async fn a_query_gets_the_owner_however_it_asks() {
    let query = "{ TaskService {
        a: get_task(task_id: 2) { owner_name }
        b: get_task(task_id: 2) { owner { name } }
        c: get_task(task_id: 2) { owner_id }
        d: get_task(task_id: 99) { id }
    } }";
    assert_eq!(
        app().await.compose(query).await["TaskService"],
        json!({ "a": { "owner_name": "Bob" }, "b": { "owner": { "name": "Bob" } }, "c": { "owner_id": 2 }, "d": null })
    );
}

#[tokio::test]
async fn lists_come_in_order_of_id_whole_or_in_pages() {
    let app = app().await;
    // PostgreSQL moves a changed row to the end of its table.
    app.call("update_task", json!({ "task_id": 1, "status": "done" })).await;
    assert_eq!(ids(&app, "list_tasks", json!({})).await, json!([1, 2, 3, 4, 5]));
    assert_eq!(ids(&app, "list_tasks", json!({ "limit": 2, "after": 2 })).await, json!([3, 4]));
    assert_eq!(ids(&app, "list_tasks", json!({ "after": 5 })).await, json!([]));
    assert_eq!(ids(&app, "get_my_tasks", json!({})).await, json!([1, 3]));
    assert_eq!(ids(&app, "get_my_tasks", json!({ "limit": 1, "after": 1 })).await, json!([3]));
    assert_eq!(
        app.compose("{ SprintService { list_sprints(limit: 1) { tasks { id } } } }").await["SprintService"],
        json!({ "list_sprints": [{ "tasks": [{ "id": 1 }, { "id": 2 }, { "id": 3 }] }] })
    );
}

#[tokio::test]
async fn new_ids_follow_the_sample_and_are_never_used_twice() {
    let app = app().await;
    let sprint = app.call("create_sprint", json!({ "name": "Next" })).await;
    assert_eq!(sprint, json!({ "id": 3, "name": "Next", "tasks": [] }));
    let task = app.call("create_task", json!({ "title": "Ship", "owner_id": 2, "sprint_id": 3 })).await;
    assert_eq!([&task["id"], &task["owner_name"], &task["sprint_id"]], [&json!(6), &json!("Bob"), &json!(3)]);

    assert_eq!(app.call("delete_task", json!({ "task_id": 6 })).await, json!({ "result": true }));
    assert_eq!(app.call("create_task", json!({ "title": "Ship again" })).await["id"], 7);
    assert_eq!(ids(&app, "list_tasks", json!({ "after": 5 })).await, json!([7]));
}

#[tokio::test]
async fn an_update_tells_left_out_from_null() {
    let app = app().await;
    let update = async |mut arguments: Value| {
        arguments["task_id"] = 1.into();
        let task = app.call("update_task", arguments).await;
        json!([task["title"], task["status"], task["owner_name"], task["sprint_id"]])
    };
    assert_eq!(update(json!({})).await, json!(["Design the schema", "todo", "Alice", 1]));
    assert_eq!(update(json!({ "title": "Draw", "owner_id": 2 })).await, json!(["Draw", "todo", "Bob", 1]));
    assert_eq!(
        update(json!({ "status": "in_progress", "owner_id": null })).await,
        json!(["Draw", "in_progress", null, 1])
    );
    assert_eq!(update(json!({ "title": null, "sprint_id": null })).await, json!(["Draw", "in_progress", null, null]));
}

#[tokio::test]
async fn updates_of_different_fields_at_once_are_all_kept() {
    let app = app().await;
    tokio::join!(
        app.call("update_task", json!({ "task_id": 1, "title": "Draw" })),
        app.call("update_task", json!({ "task_id": 1, "status": "done" })),
        app.call("update_task", json!({ "task_id": 1, "owner_id": 2 })),
    );
    let rows: Vec<(String, String, i32)> = app.rows("SELECT title, status, owner_id FROM tasks WHERE id = 1").await;
    assert_eq!(rows, [("Draw".into(), "done".into(), 2)]);
}

#[tokio::test]
async fn a_mistake_is_named_and_changes_nothing() {
    let app = app().await;
    let before = app.call("list_sprints", json!({})).await;
    for (tool, arguments, words) in [
        ("create_task", json!({ "title": "x", "owner_id": 9 }), "There is no user 9."),
        ("create_task", json!({ "title": "x", "sprint_id": 9 }), "There is no sprint 9."),
        ("create_task", json!({ "title": "  " }), "`title`: it is blank"),
        ("create_sprint", json!({ "name": "" }), "`name`"),
        ("update_task", json!({ "task_id": 9, "title": "x" }), "There is no task 9."),
        ("update_task", json!({ "task_id": 1, "title": "x", "owner_id": 9 }), "There is no user 9."),
        ("update_task", json!({ "task_id": 1, "status": "lost" }), "in_progress"),
        ("delete_task", json!({ "task_id": 9 }), "There is no task 9."),
        ("get_task", json!({ "task_id": 1_u64 << 40 }), "`task_id`"),
        ("get_my_tasks", json!({ "user_id": 2 }), "`user_id`"),
    ] {
        let error = app.fails(tool, arguments).await;
        assert!(error.contains(words), "{tool}: {error}");
    }
    assert_eq!(app.call("list_sprints", json!({})).await, before);
    assert_eq!(ids(&app, "list_tasks", json!({ "after": 5 })).await, json!([]));
}

#[tokio::test]
async fn only_what_is_selected_is_loaded_and_rows_add_no_statements() {
    let app = app().await;
    let only = |field: &str, within| Selection::from_iter([(field.into(), within)]);
    let owners = only("tasks", only("owner", only("name", Selection::all())));
    let statements = async |selection: Selection| {
        let recorder = Arc::new(Recorder { db: app.database().reader(), statements: Mutex::default() });
        SprintService::list_sprints(Db::new(recorder.clone()), selection, None, None).await.unwrap();
        recorder.statements.lock().unwrap().clone()
    };

    assert_eq!(statements(only("name", Selection::all())).await.len(), 1);
    let titles = statements(only("tasks", only("title", Selection::all()))).await;
    assert!(titles.len() == 2 && !titles.concat().contains("users"), "{titles:?}");
    assert_eq!(statements(owners.clone()).await.len(), 2);

    app.execute("INSERT INTO sprints (name) SELECT a.title FROM tasks a, tasks b, tasks c").await;
    app.execute("INSERT INTO tasks (title, owner_id, sprint_id) SELECT 'x', users.id, sprints.id FROM users, sprints")
        .await;
    assert_eq!(statements(owners).await.len(), 2);
    let data = app.compose("{ SprintService { list_sprints { tasks { owner { name } } } } }").await;
    let sprints = data["SprintService"]["list_sprints"].as_array().unwrap();
    assert_eq!(sprints.len(), 127);
    assert!(sprints[2..].iter().all(|sprint| sprint["tasks"].as_array().unwrap().len() == 3));
}

/// A database that notes each query on its way through.
struct Recorder {
    db: Db,
    statements: Mutex<Vec<String>>,
}

impl Connection for Recorder {
    fn engine(&self) -> Engine {
        self.db.engine()
    }

    fn query<'a>(&'a self, sql: &'a str, parameters: &'a [Cell]) -> BoxFuture<'a, Result<Rows>> {
        self.statements.lock().unwrap().push(sql.into());
        self.db.connection().query(sql, parameters)
    }

    fn execute<'a>(&'a self, sql: &'a str, parameters: &'a [Cell]) -> BoxFuture<'a, Result<u64>> {
        self.db.connection().execute(sql, parameters)
    }

    fn lock<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<()>> {
        self.db.connection().lock(key)
    }

    fn describe<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Description>> {
        self.db.connection().describe(sql)
    }
}
