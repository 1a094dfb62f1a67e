//! What SQL tools give and take on each surface, and who sees their held calls.

use toolrack_tests::{Project, Revision, Value, json};

const EXACT: &str = r#"
[apps.reports.settings.sql.exact]
description = "Gives back what it takes."
statement = """
    SELECT value AS id, :amount AS amount, -9e999 AS floor,
        '[9.999999999999999999,' || char(10) || ' {"a": null}]' AS document
    FROM json_each(:ids)"""
parameters.ids = { type = "integer", list = true }
parameters.amount = { type = "decimal" }
columns = { id = "integer", amount = "decimal", floor = "number", document = "json" }
"#;

#[tokio::test]
async fn values_are_exact_on_every_surface() {
    let project = Project::from_file("examples/sql.toml", &format!("\n{EXACT}"));
    let arguments = json!({ "ids": [7, "1915883588174806058"], "amount": "12345678901234587.79" });
    let row = |id: Value| json!({ "id": id, "amount": "12345678901234587.79", "floor": "-Infinity", "document": ["9.999999999999999999", { "a": null }] });
    let expected = json!({ "result": [row(json!(7)), row(json!("1915883588174806058"))] });

    assert_eq!(project.run(&["call", "exact", &arguments.to_string()]).json(), expected);
    assert_eq!(project.stdio(Revision::Modern).await.call("exact", arguments.clone()).await, expected);

    let server = project.serve().await;
    for revision in Revision::ALL {
        assert_eq!(server.mcp(revision).call("exact", arguments.clone()).await, expected);
    }
    let by_rest = server.get("/api/reports/SqlService/exact?ids=7&ids=1915883588174806058&amount=12345678901234587.79");
    assert_eq!(by_rest.send().await.unwrap().json::<Value>().await.unwrap(), expected);
    let query = r#"{ SqlService {
        exact(ids: [7, "1915883588174806058"], amount: 12345678901234587.79) { result { id amount floor document } }
    } }"#;
    let mcp = server.mcp(Revision::Modern);
    let composed = mcp.call("compose_query", json!({ "app_name": "reports", "query": query })).await;
    assert_eq!(composed["data"]["SqlService"]["exact"], expected, "{composed}");
}

const TENANTS: &str = r#"
[apps.reports.tools.solve_my_ticket]
approval = true

[auth.keys]
agent = { key = "agent-0123456789abcdefghijkl", scopes = ["reports:write"], claims = { customer_id = "C007" } }
own = { key = "own-0123456789abcdefghijklmn", scopes = ["reports:approve"], claims = { customer_id = "C007" } }
other = { key = "other-0123456789abcdefghijkl", scopes = ["reports:approve"], claims = { customer_id = "C001" } }
"#;

#[tokio::test]
async fn another_tenants_approver_sees_nothing_of_a_held_call() {
    let project = Project::from_file("examples/sql.toml", &format!("\n{TENANTS}"));
    let server = project.serve().await;
    let [agent, own, other] =
        ["agent-0123456789abcdefghijkl", "own-0123456789abcdefghijklmn", "other-0123456789abcdefghijkl"];
    let call = server.post("/api/reports/SqlService/solve_my_ticket").bearer_auth(agent);
    assert_eq!(call.json(&json!({ "ticket_id": "T1041" })).send().await.unwrap().status(), 202);

    let read = async |path: &str, key: &str| server.get(path).bearer_auth(key).send().await.unwrap();
    let inbox: Value = read("/approvals", own).await.json().await.unwrap();
    let item = format!("/approvals/{}", inbox["items"][0]["id"].as_str().unwrap_or_else(|| panic!("{inbox}")));
    let approve = async |key: &str| {
        server.post(&format!("{item}/approve")).bearer_auth(key).json(&json!({})).send().await.unwrap().status()
    };
    assert_eq!(read("/approvals", other).await.json::<Value>().await.unwrap()["items"], json!([]));
    assert_eq!(read(&item, other).await.status(), 404);
    assert_eq!(approve(other).await, 404);

    assert_eq!(approve(own).await, 200);
    assert!(read("/audit", own).await.text().await.unwrap().contains("T1041"));
    assert_eq!(read("/audit", other).await.json::<Value>().await.unwrap()["items"], json!([]));
}
