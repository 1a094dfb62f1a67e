//! The SQL tools of the manual and of the example.

use toolrack_tests::{Project, Revision, Value, json};

use crate::cloudledger::documented;

#[tokio::test]
async fn the_documented_tool_gives_the_same_rows_on_every_surface() {
    let project = Project::from_file("examples/sql.toml", "");
    project.run(&["seed"]).success();
    project.write("config.toml", documented("sql-tools.md", 0));
    let server = project.serve().await;
    let mcp = server.mcp(Revision::Modern);

    let rows = mcp.call("overdue", json!({ "day": "2026-10-10" })).await;
    assert_eq!(rows["result"].as_array().unwrap().len(), 7);
    let by_rest = server.get("/api/reports/SqlService/overdue?day=2026-10-10").send().await.unwrap();
    assert_eq!(by_rest.json::<Value>().await.unwrap(), rows);
    let query = r#"{ SqlService { overdue(day: "2026-10-10") { result { id amount_cents } } } }"#;
    let composed = mcp.call("compose_query", json!({ "app_name": "reports", "query": query })).await;
    assert_eq!(composed["data"]["SqlService"]["overdue"], rows);
}

#[tokio::test]
async fn the_documented_list_and_row_limits_work() {
    let project = Project::from_file("examples/sql.toml", "");
    project.run(&["seed"]).success();
    let [base, list, write] = [0, 1, 2].map(|index| documented("sql-tools.md", index));
    let config = [
        &base,
        "[apps.reports.settings.sql.invoices_by_id]",
        &list,
        "[apps.reports.settings.sql.solve_my_ticket]",
        &write,
        "[local.claims]\ncustomer_id = 'C007'",
    ];
    project.write("config.toml", config.join("\n"));

    let found = project.run(&["call", "invoices_by_id", r#"{"ids": ["INV-2026-0009", "none"]}"#]).json();
    assert_eq!(found, json!({ "result": [{ "id": "INV-2026-0009", "status": "open" }] }));
    project.run(&["call", "solve_my_ticket", r#"{"ticket_id": "T1041"}"#]).success();
    let refusal = project.run(&["call", "solve_my_ticket", r#"{"ticket_id": "T1016"}"#]).failure(1);
    assert!(refusal.contains("needs at least 1"), "{refusal}");
}

#[tokio::test]
async fn each_tool_of_the_example_works() {
    let project = Project::from_file("examples/sql.toml", "");
    let mut stdio = project.stdio(Revision::Modern).await;
    assert_eq!(stdio.call("overdue", json!({ "day": "2027-01-01" })).await["result"].as_array().unwrap().len(), 10);
    let first = json!({ "plan": "企业版", "invoices": 34, "total_cents": 28_285_400 });
    assert_eq!(stdio.call("revenue_by_plan", json!({})).await["result"][0], first);
    for (ticket_id, changed) in [("T1041", 1), ("T1016", 0)] {
        let solved = stdio.call("solve_my_ticket", json!({ "ticket_id": ticket_id })).await;
        assert_eq!(solved, json!({ "result": [{ "rows_changed": changed }] }));
    }
    assert_eq!(stdio.call("my_open_tickets", json!({})).await["result"].as_array().unwrap().len(), 2);

    let read_only = project.env("TOOLRACK_ENABLE_MUTATION", "false");
    let tools = read_only.stdio(Revision::Modern).await.names("tools").await;
    assert!(tools.contains(&"overdue".into()) && !tools.contains(&"solve_my_ticket".into()));
}

#[test]
fn check_finds_a_misspelt_column() {
    let project = Project::from_file("examples/sql.toml", "");
    project.run(&["seed"]).success();
    project.write("config.toml", project.read("config.toml").replace("id, subject", "id, subjcet"));
    let problems = project.run(&["check"]).failure(2);
    assert!(
        problems.contains("apps.reports.settings.sql.my_open_tickets.statement") && problems.contains("subjcet"),
        "{problems}"
    );
}
