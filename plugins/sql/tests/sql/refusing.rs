//! Definitions that stop start-up.

use super::*;

/// What start-up says of these tools.
async fn problems(mut tools: Value) -> String {
    for tool in tools.as_object_mut().unwrap().values_mut() {
        tool["description"] = "A report for a test.".into();
    }
    TestApp::with(["cloudledger-invoices", "sql"]).settings(json!({ "sql": tools })).problems().await
}

#[track_caller]
fn assert_reported(problems: &str, key: &str, text: &str) {
    let key = format!("settings.sql.{key}");
    assert!(
        problems.lines().any(|line| line.contains(&key) && line.contains(text)),
        "no `{text}` at {key} in:\n{problems}"
    );
}

#[tokio::test]
async fn the_database_refuses_a_query_that_would_write() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("copy.db");
    let statements = [
        "WITH old AS (SELECT id FROM tickets) DELETE FROM tickets WHERE id IN (SELECT id FROM old) RETURNING id",
        "WITH gone AS (DELETE FROM tickets RETURNING id) SELECT id FROM gone",
        &format!("ATTACH '{}' AS other", file.display()),
        &format!("VACUUM INTO '{}'", file.display()),
        "SELECT id FROM tickets; DELETE FROM tickets",
        "SELECT id FROM tickets; SELECT id FROM tickets",
        "PRAGMA query_only = OFF",
        "COMMIT",
    ];
    let tools =
        statements.iter().enumerate().map(|(index, sql)| (format!("tool_{index}"), json!({ "statement": sql })));
    let problems = problems(tools.collect()).await;
    for index in 0..statements.len() {
        assert_reported(&problems, &format!("tool_{index}.statement"), "the database");
    }
    assert!(!file.exists());
}

#[tokio::test]
async fn no_tool_reaches_the_frameworks_tables_or_changes_a_table() {
    let problems = problems(json!({
        "read": { "statement": "SELECT name FROM \"toolrack_migrations\"" },
        "count": { "statement": "SELECT id FROM tickets WHERE EXISTS (SELECT 1 FROM TOOLRACK_MIGRATIONS)" },
        "erase": { "statement": "DELETE FROM toolrack_migrations", "mutation": true },
        "drop": { "statement": "DROP TABLE tickets", "mutation": true },
    }))
    .await;
    for tool in ["read", "count", "erase"] {
        assert_reported(&problems, &format!("{tool}.statement"), "toolrack_* tables");
    }
    assert_reported(&problems, "drop.statement", "rows");
}

#[tokio::test]
async fn every_mistake_is_reported_at_once_by_its_key() {
    let problems = problems(json!({
        "misspelt": {
            "statement": "SELECT amount FROM invoices WHERE issued_at < :dya",
            "parameters": { "day": { "type": "date" } },
        },
        "numbered": { "statement": "SELECT id FROM invoices WHERE id = $1" },
        "twice": { "statement": "SELECT id, id FROM invoices", "columns": { "total": "integer" } },
        "unnamed": { "statement": "SELECT 1 + 1" },
        "rows": {
            "statement": "SELECT :a AS a", "min_rows": 2, "max_rows": 1,
            "parameters": { "a": { "type": "string", "list": true, "default": "x" } },
        },
        "bounds": {
            "statement": "SELECT :a AS a, :b AS b, :c AS c",
            "parameters": {
                "a": { "type": "integer", "default": 0, "min": 1 },
                "b": { "type": "string", "max": 3, "choices": ["x", 1] },
                "c": { "type": "string", "context": true, "default": "C001" },
            },
        },
    }))
    .await;
    for (key, text) in [
        ("misspelt.statement", "amount"),
        ("misspelt.statement", "`:dya` is not declared"),
        ("misspelt.parameters.day", "has no `:day`"),
        ("numbered.statement", "`$1` is not a parameter"),
        ("twice.statement", "two columns are named `id`"),
        ("twice.columns.total", "no such column"),
        ("unnamed.statement", "with AS"),
        ("rows.min_rows", "above `max_rows`"),
        ("rows.parameters.a.default", "write a list"),
        ("bounds.parameters.a.default", "within the bounds"),
        ("bounds.parameters.b.max", "only an integer or a number"),
        ("bounds.parameters.b.choices", "must be a string"),
        ("bounds.parameters.c.context", "always required"),
    ] {
        assert_reported(&problems, key, text);
    }
}

#[tokio::test]
async fn a_misspelt_key_is_never_ignored() {
    let parameters = json!({ "id": { "type": "string", "contxt": true } });
    let problems = problems(json!({ "report": { "statement": "SELECT :id AS id", "parameters": parameters } })).await;
    assert!(problems.contains("contxt"), "{problems}");
}
