//! The console: what its API tells each caller, and its pages in Chromium, driven by `outside/console`.

use std::process::Command;

use toolrack_tests::{Project, Revision, Run, Server, Value, json, repository};

use crate::hosts::with_fixtures;

const KEY: &str = "a-key-that-may-only-read-the-ledger";

fn default_project(more: &str) -> Project {
    Project::from_file("config.toml", more)
}

fn with_a_reader(more: &str) -> Project {
    default_project(&format!("[auth.keys.reader]\nkey = '{KEY}'\nscopes = ['cloudledger:read']\n{more}"))
}

/// Runs a scenario, which is given the server's console token, or else the key.
fn in_chromium(scenario: &str, server: &Server) {
    let script = repository().join(format!("tests/outside/console/{scenario}.js"));
    let secret = server.console_token.as_deref().unwrap_or(KEY);
    Run::from(Command::new("node").arg(script).args([&server.url, secret]).output().expect("`node` is not on PATH"))
        .success();
}

async fn request_refund(server: &Server, reason: &str) {
    let refund = json!({ "invoice_id": "INV-2026-0123", "amount_yuan": 1, "reason": reason });
    server.post("/api/cloudledger/refund-requests").json(&refund).send().await.unwrap().error_for_status().unwrap();
}

fn column(project: &Project, database: &str, sql: &str) -> Vec<String> {
    let connection = rusqlite::Connection::open(project.path(format!("data/{database}.db"))).unwrap();
    connection.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn the_page_is_public_and_all_else_takes_the_callers_scopes() {
    let server = with_a_reader("[apps.cloudledger.tools.get_subscription]\nscopes = ['plans']").serve().await;
    let page = server.get("/").send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
    for (path, status) in [("main.js", 200), ("missing.js", 404), ("api/catalogue", 401)] {
        assert_eq!(server.get(&format!("/console/{path}")).send().await.unwrap().status(), status, "{path}");
    }

    let catalogue = server.get("/console/api/catalogue").bearer_auth(KEY).send().await.unwrap().text().await.unwrap();
    assert!(catalogue.contains("list_invoices"));
    for withheld in ["create_refund_request", "SubscriptionService", "get_subscription", "project", "TaskService"] {
        assert!(!catalogue.contains(withheld), "{withheld}");
    }

    let post = async |action: &str, body: Value| {
        server.post(&format!("/console/api/{action}")).bearer_auth(KEY).json(&body).send().await.unwrap()
    };
    for (app, service, name, status) in [
        ("cloudledger", "TicketService", "list_tickets", 200),
        ("cloudledger", "RefundService", "create_refund_request", 403),
        ("cloudledger", "SubscriptionService", "get_subscription", 403),
        ("project", "TaskService", "list_tasks", 403),
        ("cloudledger", "TicketService", "nothing", 404),
    ] {
        let call = json!({ "app": app, "service": service, "name": name, "arguments": {} });
        assert_eq!(post("call", call).await.status(), status, "{name}");
    }
    let query = json!({ "app_name": "project", "query": "{ TaskService { list_tasks { id } } }" });
    assert_eq!(post("compose", query).await.json::<Value>().await.unwrap()["error_type"], "app_not_found");
}

#[tokio::test]
async fn the_public_demo_reads_for_anyone_and_writes_for_nobody() {
    let server = Project::from_file("examples/public-demo.toml", "").serve().await;
    for (name, status) in [("list_refund_requests", 200), ("create_refund_request", 404)] {
        let call = json!({ "app": "cloudledger", "service": "RefundService", "name": name, "arguments": {} });
        assert_eq!(server.post("/console/api/call").json(&call).send().await.unwrap().status(), status, "{name}");
    }
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn forms_call_tools_and_a_lost_reply_does_not_write_twice() {
    let project = default_project("");
    in_chromium("forms", &project.serve().await);
    assert_eq!(column(&project, "work", "SELECT name FROM sprints WHERE name = 'Only once'").len(), 1);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn forms_keep_every_digit_and_take_nested_values() {
    in_chromium("shapes", &with_fixtures("[apps.test]\nplugins = ['shapes', 'conformance']").serve().await);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn compose_queries_run() {
    in_chromium("compose", &default_project("").serve().await);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn refunds_are_decided_and_markup_stays_text() {
    let project = default_project("[apps.project.tools.delete_task]\napproval = true");
    let server = project.serve().await;
    let markup = r#"UPDATE tickets SET body = '<img src="x" id="injected"><b>bold</b> &amp;' WHERE id = 'T1041'"#;
    column(&project, "cloudledger", markup);
    in_chromium("approvals", &server);
    let refunds = "SELECT concat_ws(' ', amount_cents, status, decided_by) FROM refund_requests ORDER BY id";
    assert_eq!(column(&project, "cloudledger", refunds), ["239200 approved console", "1999 rejected console"]);
    assert!(column(&project, "work", "SELECT title FROM tasks WHERE id = 3").is_empty());
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn an_abridged_call_is_approved_only_once_it_is_shown_in_full() {
    let project = default_project(
        "[apps.edits]\nplugins = ['sql']\ndatabase = 'work'\ntools.retitle.approval = true\n\
         [apps.edits.settings.sql.retitle]\ndescription = 'Retitles the first task'\nmutation = true\n\
         statement = 'UPDATE tasks SET title = :title WHERE id = 1'\nparameters.title.type = 'string'",
    );
    let server = project.serve().await;
    let title = format!("{}the end", "word ".repeat(2000));
    server.mcp(Revision::Modern).call("retitle", json!({ "title": title })).await;
    in_chromium("abridged", &server);
    assert_eq!(column(&project, "work", "SELECT title FROM tasks WHERE id = 1"), [title]);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn the_inbox_and_the_trail_are_paged() {
    let server = default_project("").serve().await;
    for number in 1..=51 {
        request_refund(&server, &format!("Reason {number}")).await;
    }
    in_chromium("paging", &server);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn another_origin_can_neither_decide_nor_frame() {
    let project = default_project("");
    let server = project.serve().await;
    request_refund(&server, "Charged twice").await;
    in_chromium("other-origin", &server);
    assert_eq!(column(&project, "cloudledger", "SELECT status FROM refund_requests"), ["pending_approval"]);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn a_key_signs_in_behind_a_path_prefix() {
    in_chromium("sign-in", &with_a_reader("").serve().await);
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22 and the packages of tests/outside"]
async fn the_public_demo_fits_a_phone_in_chinese() {
    in_chromium("public-demo", &Project::from_file("examples/public-demo.toml", "").serve().await);
}
