//! The plugin, through a client, on its sample rows.

use toolrack_core::Selection;
use toolrack_testkit::{TestApp, json};

use crate::UserService;

async fn app() -> TestApp {
    TestApp::with(["admin"]).await
}

#[tokio::test]
async fn it_follows_the_rules_for_plugins() {
    app().await.check();
}

#[tokio::test]
async fn a_new_user_follows_the_sample_ones() {
    let app = app().await;
    assert_eq!(
        app.call("create_user", json!({ "name": "Dana" })).await,
        json!({ "id": 4, "name": "Dana", "roles": [] })
    );
    let query = "{ UserService {
        all: list_users { name }
        page: list_users(after: 1, limit: 2) { id }
        get_user(user_id: 9) { id }
    } }";
    assert_eq!(
        app.compose(query).await["UserService"],
        json!({
            "all": [{ "name": "Alice" }, { "name": "Bob" }, { "name": "刘静" }, { "name": "Dana" }],
            "page": [{ "id": 2 }, { "id": 3 }],
            "get_user": null,
        })
    );
}

#[tokio::test]
async fn a_user_has_each_role_once_in_order_of_id() {
    let app = app().await;
    let editor = app.call("create_role", json!({ "name": "editor" })).await;
    let auditor = app.call("create_role", json!({ "name": "auditor" })).await;
    assert_eq!(app.call("list_roles", json!({})).await["result"], json!([editor, auditor]));

    app.call("assign_role", json!({ "user_id": 3, "role_id": 2 })).await;
    app.call("assign_role", json!({ "user_id": 2, "role_id": 2 })).await;
    app.call("assign_role", json!({ "user_id": 2, "role_id": 1 })).await;
    let bob = app.call("assign_role", json!({ "user_id": 2, "role_id": 1 })).await;
    assert_eq!(bob, json!({ "id": 2, "name": "Bob", "roles": [editor, auditor] }));
    assert_eq!(
        app.compose("{ UserService { list_users { roles { id } } } }").await["UserService"]["list_users"],
        json!([{ "roles": [] }, { "roles": [{ "id": 1 }, { "id": 2 }] }, { "roles": [{ "id": 2 }] }])
    );

    let name_only = Selection::from_iter([("name".into(), Selection::all())]);
    let bob = UserService::get_user(app.database().reader(), name_only, 2).await.unwrap().unwrap();
    assert!(bob.roles.is_empty(), "roles that are not selected are not loaded");
}

#[tokio::test]
async fn a_mistake_is_named() {
    let app = app().await;
    app.call("create_role", json!({ "name": "editor" })).await;
    for (tool, arguments, words) in [
        ("create_role", json!({ "name": "editor" }), r#"The role "editor" exists already."#),
        ("create_role", json!({ "name": "x".repeat(101) }), "`name`"),
        ("create_user", json!({ "name": " " }), "`name`: it is blank"),
        ("assign_role", json!({ "user_id": 9, "role_id": 1 }), "There is no user 9."),
        ("assign_role", json!({ "user_id": 1, "role_id": 9 }), "There is no role 9."),
    ] {
        let error = app.fails(tool, arguments).await;
        assert!(error.contains(words), "{tool}: {error}");
    }
}
