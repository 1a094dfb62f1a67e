//! Settings that stop start-up.

use super::*;

async fn assert_refused(script: &str, tables: Value, expected: &[(&str, &str)]) {
    let problems = setup(script, tables).problems().await;
    for (key, text) in expected {
        let key = format!("settings.tables.{key}");
        assert!(
            problems.lines().any(|line| line.contains(&key) && line.contains(text)),
            "no `{text}` at {key} in:\n{problems}"
        );
    }
}

#[tokio::test]
async fn every_mistake_is_reported_at_once_by_its_key() {
    let tables = json!({
        "rep": { "columns": ["nmae"], "relations": { "desk": { "table": "desk", "columns": ["id"] } } },
        "customer": {
            "columns": ["id", "name"], "rows": "repid = :rep_id", "update": ["pin"], "create": ["name"], "preset": { "name": "name" },
        },
        "sale": { "rows": { "through": "custmer" }, "name": "Rep" },
    });
    let expected = [
        ("rep.columns", "`name`"),
        ("rep.columns", "must include the key"),
        ("rep.relations.desk", "not listed"),
        ("rep.rows", "each table of the app must say"),
        ("customer.rows", "repid"),
        ("customer.update", "`pin` is hidden"),
        ("customer.create", "filled from context"),
        ("sale.rows", "`customer`"),
        ("sale.name", "`list_rep`"),
    ];
    assert_refused(SHOP, tables, &expected).await;
    assert_refused(SHOP, json!({ "Sale": {} }), &[("Sale", "`sale`")]).await;
}

#[tokio::test]
async fn a_rule_is_one_condition_that_ends() {
    let tables = json!({
        "rep": { "rows": { "through": "boss" } },
        "customer": { "rows": "rep_id = 1) OR (1 = 1" },
        "sale": { "rows": "id = $1" },
    });
    assert_refused(SHOP, tables, &[("rep.rows", "circle"), ("customer.rows", "`)`"), ("sale.rows", "`$1`")]).await;
}

#[tokio::test]
async fn the_records_are_never_served() {
    let script = "
        CREATE TABLE toolrack_notes (body TEXT); CREATE TABLE plain (id INTEGER);
        CREATE VIEW inner_view AS SELECT body FROM toolrack_notes; CREATE VIEW outer_view AS SELECT * FROM inner_view;";
    assert_refused(script, json!({ "toolrack_migrations": {} }), &[("toolrack_migrations", "never served")]).await;
    assert_refused(script, json!({ "outer_view": {} }), &[("outer_view", "never served")]).await;
    let rule = json!({ "plain": { "rows": "EXISTS (SELECT 1 FROM inner_view)" } });
    assert_refused(script, rule, &[("plain.rows", "never served")]).await;
}

#[tokio::test]
async fn a_write_that_would_cascade_must_be_allowed() {
    let script = "
        CREATE TABLE list (id INTEGER PRIMARY KEY, twice INTEGER GENERATED ALWAYS AS (id * 2) STORED);
        CREATE TABLE entry (list_id INTEGER REFERENCES list ON DELETE CASCADE ON UPDATE SET NULL);
        CREATE VIEW lists AS SELECT id FROM list; INSERT INTO list (id) VALUES (1); INSERT INTO entry VALUES (1);";
    let tables =
        json!({ "list": { "delete": true, "update": ["id"], "create": ["twice"] }, "lists": { "create": ["id"] } });
    let expected = [
        ("list.delete", "`entry`"),
        ("list.update", "`cascade = true`"),
        ("list.create", "computes `twice`"),
        ("lists.create", "ordinary table"),
    ];
    assert_refused(script, tables, &expected).await;

    let app = setup(script, json!({ "list": { "delete": true, "cascade": true } })).await;
    assert_eq!(app.call("delete_list", json!({ "id": 1 })).await, json!({ "id": 1, "twice": 2 }));
    assert_eq!(app.rows::<i64>("SELECT count(*) FROM entry").await, [0]);
}
