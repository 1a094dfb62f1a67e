//! `/graphql/{app}` over HTTP: the manual's examples, the rules of the transport, and other people's clients.

use toolrack_tests::{Project, Value, code_blocks, json};

use crate::clients::{driver, run};

const PAGE: &str = "docs/graphql.md";
const DELETE: &str = "mutation { TaskService { delete_task(task_id: 1) } }";

fn project(more: &str) -> Project {
    Project::new(&format!("{}{more}", code_blocks(PAGE, "toml")[0]))
}

#[tokio::test]
async fn the_queries_in_the_manual_give_the_responses_shown() {
    let project = project("");
    let server = project.serve().await;
    let (queries, responses) = (code_blocks(PAGE, "graphql"), code_blocks(PAGE, "json"));
    assert!(queries.len() == responses.len() && !queries.is_empty());
    for (query, expected) in queries.iter().zip(responses) {
        let response = server.post("/graphql/project").json(&json!({ "query": query })).send().await.unwrap();
        assert_eq!(response.json::<Value>().await.unwrap(), serde_json::from_str::<Value>(&expected).unwrap());
    }
}

#[tokio::test]
async fn only_a_post_of_json_writes() {
    let project = project("[apps.admin]\nplugins = ['admin']\ndatabase = 'main'");
    let server = project.serve().await;
    let get = |query: &str| server.get(&format!("/graphql/project?query={}", query.replace(' ', "+")));
    let post = || server.post("/graphql/project");
    let body = json!({ "query": DELETE });
    let newer = "application/json;q=0.9, application/graphql-response+json";
    for (request, status, words) in [
        (get(DELETE), 405, "POST"),
        (post().header("content-type", "text/plain").body(body.to_string()), 415, "application/json"),
        (post().header("origin", "https://other.example").json(&body), 403, "Origin"),
        (post().header("accept", "text/html").json(&body), 406, "application/json"),
        (server.post("/graphql/admin").json(&body), 404, "no such route"),
        (get("{ Tasks }"), 200, "TaskService"),
        (get("{ Tasks }").header("accept", newer), 400, "TaskService"),
        (get("{ TaskService { get_task(task_id: 1) { id } } }"), 200, r#"{"id":1}"#),
        (post().json(&body), 200, r#"{"delete_task":true}"#),
    ] {
        let response = request.send().await.unwrap();
        let (got, text) = (response.status().as_u16(), response.text().await.unwrap());
        assert!(got == status && text.contains(words), "expected {status}, got {got} {text}");
    }
}

#[tokio::test]
#[ignore = "needs Node 22 and the packages of tests/outside"]
async fn it_passes_the_audit_of_graphql_http_and_graphql_js_reads_its_schema() {
    let project = project("");
    let server = project.serve().await;
    let mut command = driver(&project, "node", "graphql-client.js");
    let report = run(command.arg(format!("{}/graphql/project", server.url)).args(code_blocks(PAGE, "graphql"))).json();
    assert_eq!((&report["failed"], &report["invalid"]), (&json!([]), &json!([])));
    assert!(report["audits"].as_u64().unwrap() >= 60, "{report}");
    let sdl = report["sdl"].as_str().unwrap();
    assert!(
        ["type TaskServiceMutation", "status: TaskStatus", "): [TaskSummary!]!"].iter().all(|it| sdl.contains(it)),
        "{sdl}"
    );
}
