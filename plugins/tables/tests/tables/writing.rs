//! Creating, updating and deleting, under the rules.

use super::*;

#[tokio::test]
async fn a_write_gives_the_row_and_presets_come_from_context() {
    let app = confined_shop().await;
    let created = app.call("create_customer", json!({ "values": { "id": 9, "name": "Dune", "city": "Lima" } })).await;
    assert_eq!(created, json!({ "id": 9, "name": "Dune", "city": "Lima", "rep_id": 1 }));
    let updated = app.call("update_customer", json!({ "id": 9, "set": { "city": null } })).await;
    assert_eq!(updated, json!({ "id": 9, "name": "Dune", "city": null, "rep_id": 1 }));
    let sale = app.call("create_sale", json!({ "values": { "id": 9, "customer_id": 9, "total": "5.5" } })).await;
    assert_eq!(sale["total"], "5.50");
    assert_eq!(app.call("delete_sale", json!({ "id": 9 })).await, sale);
    assert_eq!(app.rows::<i64>("SELECT count(*) FROM sale").await, [5]);
}

#[tokio::test]
async fn a_hidden_row_and_a_missing_one_give_the_same_error() {
    let app = confined_shop().await;
    for (tool, arguments, hidden, part) in [
        ("update_sale", r#"{"id": ID, "set": {"total": 1}}"#, "4", "not found"),
        ("update_sale", r#"{"id": ID, "set": {"customer_id": 1}}"#, "4", "not found"),
        ("delete_sale", r#"{"id": ID}"#, "5", "not found"),
        ("update_sale", r#"{"id": 1, "set": {"customer_id": ID}}"#, "3", "`customer_id`"),
        ("create_sale", r#"{"values": {"id": 9, "customer_id": ID, "total": 1}}"#, "3", "`customer_id`"),
    ] {
        let with = |id| serde_json::from_str(&arguments.replace("ID", id)).unwrap();
        let error = app.fails(tool, with(hidden)).await;
        assert_eq!(error, app.fails(tool, with("77")).await);
        assert_has(&error, &[part]);
    }
    let customers = app.rows::<Option<i64>>("SELECT customer_id FROM sale ORDER BY id").await;
    assert_eq!(customers, [Some(1), Some(1), Some(2), Some(3), None]);
}

#[tokio::test]
async fn a_write_cannot_take_a_row_out_of_sight() {
    let app = confined_shop().await;
    for (tool, arguments) in [
        ("update_customer", json!({ "id": 1, "set": { "rep_id": 2 } })),
        ("update_sale", json!({ "id": 1, "set": { "customer_id": null } })),
        ("create_sale", json!({ "values": { "id": 9, "total": 1 } })),
    ] {
        assert_has(&app.fails(tool, arguments).await, &["nothing was changed"]);
    }
    assert_eq!(column(&app.call("list_sale", json!({})).await, "id"), json!([1, 2, 3]));
    assert_eq!(app.rows::<i64>("SELECT count(*) FROM sale").await, [5]);
}

#[tokio::test]
async fn an_error_names_visible_columns_and_quotes_no_row() {
    let app = confined_shop().await;
    app.call("create_customer", json!({ "values": { "id": 8, "name": "Dune" } })).await;
    for (tool, arguments, part) in [
        ("create_customer", json!({ "values": { "id": 9, "name": "Dune" } }), "the same `name`."),
        ("update_customer", json!({ "id": 1, "set": { "city": "Nowhere" } }), "refuses `city`."),
        ("update_customer", json!({ "id": 1, "set": { "name": null, "city": "Bern" } }), "`set.name`"),
        ("update_customer", json!({ "id": 1, "set": {} }), "at least one column"),
        ("update_sale", json!({ "id": 1, "set": { "total": "1.0000000000000001" } }), "`set.total`"),
    ] {
        let error = app.fails(tool, arguments).await;
        assert!(error.contains(part) && !error.contains("pin") && !error.contains("1111"), "{error}");
    }
}

#[tokio::test]
async fn a_write_never_replaces_another_row() {
    let replace = if on_postgres() { "" } else { "ON CONFLICT REPLACE" };
    let script = format!(
        "CREATE TABLE seat (code TEXT PRIMARY KEY {replace}, owner TEXT);
         INSERT INTO seat VALUES ('A1', 'other'), ('A2', 'me');"
    );
    let seat = json!({ "rows": "owner = :me", "create": ["code"], "update": ["code"], "preset": { "owner": "me" } });
    let app = setup(&script, json!({ "seat": seat })).claims(json!({ "me": "me" })).await;
    assert_has(&app.fails("create_seat", json!({ "values": { "code": "A1" } })).await, &["`code`"]);
    assert_has(&app.fails("update_seat", json!({ "code": "A2", "set": { "code": "A1" } })).await, &["`code`"]);
    assert_eq!(app.call("update_seat", json!({ "code": "A2", "set": { "code": "A3" } })).await["code"], "A3");
    assert_eq!(app.rows::<String>("SELECT owner FROM seat ORDER BY code").await, ["other", "me"]);
}

#[tokio::test]
async fn a_part_of_a_foreign_key_is_checked_with_the_rest_of_it() {
    let script = "
        CREATE TABLE room (floor INTEGER, number INTEGER, open BOOLEAN, PRIMARY KEY (floor, number));
        CREATE TABLE stay (id INTEGER PRIMARY KEY, floor INTEGER DEFAULT 1, number INTEGER, FOREIGN KEY (floor, number) REFERENCES room);
        INSERT INTO room VALUES (1, 1, true), (1, 2, false), (1, 3, true), (2, 2, true); INSERT INTO stay VALUES (1, 1, 1);";
    let stay = json!({ "rows": "all", "update": ["number"], "create": ["id", "floor", "number"] });
    let app = setup(script, json!({ "room": { "rows": "open" }, "stay": stay })).await;
    assert_has(&app.fails("update_stay", json!({ "id": 1, "set": { "number": 2 } })).await, &["No row of room"]);
    assert_has(&app.fails("create_stay", json!({ "values": { "id": 2, "number": 2 } })).await, &["Give all of it"]);
    assert_eq!(app.call("update_stay", json!({ "id": 1, "set": { "number": 3 } })).await["number"], 3);
}

#[tokio::test]
async fn a_declared_key_that_is_not_unique_changes_nothing() {
    let script = "CREATE TABLE tag (name TEXT, note TEXT); INSERT INTO tag VALUES ('a', 'x'), ('a', 'y');";
    let app = setup(script, json!({ "tag": { "key": ["name"], "create": ["name"], "delete": true } })).await;
    assert_has(&app.fails("delete_tag", json!({ "name": "a" })).await, &["Several rows"]);
    assert_eq!(
        app.call("create_tag", json!({ "values": { "name": "a" } })).await,
        json!({ "name": "a", "note": null })
    );
    assert_eq!(app.rows::<i64>("SELECT count(*) FROM tag").await, [3]);
}
