//! The official MCP clients, through the drivers in `tests/outside`.

use std::process::Command;

use reqwest::Method;
use toolrack_tests::{Project, Revision, Run, Server, Value, binary, json, repository};

use crate::commands::default_project;
use crate::hosts::every_tool;

/// Has rmcp log each request that it gets, which is each one that misses the fast path.
const LOG_REQUESTS: &str = "rmcp::service=debug";

#[tokio::test]
#[ignore = "needs Python and tests/outside/requirements.txt"]
async fn the_python_client_refunds_the_duplicate_charge() {
    for transport in TRANSPORTS {
        let project = default_project();
        let (target, _server) = transport.open(&project).await;
        let request = run(driver(&project, "python", "python_refund.py").arg("C007").args(target)).json();
        assert_eq!((&request["status"], &request["amount_yuan"]), (&json!("pending_approval"), &json!("2392.00")));

        let inbox = project.run(&["approvals", "list", "--json"]).json();
        let [item] = inbox["items"].as_array().unwrap().as_slice() else { panic!("{inbox}") };
        assert_eq!(item["arguments"]["invoice_id"], "INV-2026-0123");
        assert_eq!(item["arguments"]["reason"], "Duplicate of INV-2026-0026");
    }
}

#[tokio::test]
#[ignore = "needs Python and tests/outside/requirements.txt"]
async fn the_python_client_lists_calls_reads_and_gets_prompts() {
    tour(&Revision::ALL, |visit| visit.by_driver("python", "python_client.py")).await;
}

#[tokio::test]
#[ignore = "needs Python and tests/outside/requirements-1x.txt"]
async fn a_1x_python_client_lists_calls_reads_and_gets_prompts() {
    tour(&[Revision::Legacy], |visit| visit.by_driver("python-1x", "python_client_1x.py")).await;
}

#[tokio::test]
#[ignore = "needs Node 22 and the packages of tests/outside"]
async fn the_typescript_client_lists_calls_reads_and_gets_prompts() {
    tour(&Revision::ALL, |visit| visit.by_driver("node", "typescript-client.js")).await;
}

#[tokio::test]
#[ignore = "needs Node 22 and the packages of tests/outside"]
async fn the_inspector_lists_calls_reads_and_gets_prompts() {
    tour(&Revision::ALL, |visit| visit.by_inspector()).await;
}

/// Clients of 2025 open an event stream after `initialize` and send DELETE at the end. 405 tells them to do without.
#[tokio::test]
async fn a_stream_or_a_delete_without_a_session_is_declined_quietly() {
    for sessions in [false, true] {
        let project = default_project();
        let config = project.read("config.toml");
        project.write("config.toml", config.replace("\nbind = ", &format!("\nsessions = {sessions}\nbind = ")));
        let server = project.serve().await;
        let at_start = server.log();
        for method in [Method::GET, Method::DELETE] {
            for version in [None, Some("2025-03-26"), Some("2025-11-25")] {
                let mut request = server.client.request(method.clone(), format!("{}/mcp", server.url));
                if let Some(version) = version {
                    request = request.header("mcp-protocol-version", version);
                }
                let response = request.header("accept", "text/event-stream").send().await.unwrap();
                assert_eq!(response.status(), 405, "{method} {version:?}");
                assert_eq!(response.headers()["allow"], "POST");
            }
        }
        assert_eq!(server.mcp(Revision::Legacy).names("prompts").await, ["reply_ticket"]);
        assert_eq!(server.log(), at_start);
    }
}

/// Each request, a JSON pointer into its result, and text that must be found there.
fn stops() -> Vec<(&'static str, Value, &'static str, &'static str)> {
    let call = |name, arguments| json!({ "name": name, "arguments": arguments });
    let invoices = |customer| call("list_invoices", json!({ "customer_id": customer, "limit": 1 }));
    let compose = |query| call("compose_query", json!({ "app_name": "project", "query": query }));
    let task = compose("{ TaskService { get_task(task_id: 1) { id } } }");
    let policy = "cloudledger://policy/refund";
    vec![
        ("tools/list", json!({}), "/tools", r#""name":"compose_query""#),
        ("tools/call", invoices("C007"), "/structuredContent/result/0/id", "INV-2026-0123"),
        ("tools/call", invoices("C999"), "/isError", "true"),
        ("tools/call", task, "/structuredContent/data/TaskService/get_task", r#"{"id":1}"#),
        ("tools/call", compose("{ Nothing { id } }"), "/structuredContent/error_type", "type_not_found"),
        ("tools/call", call("delete_task", json!({ "task_id": 1 })), "/structuredContent/status", "pending_approval"),
        ("tools/call", call("get_approval", json!({ "approval_id": "work-call-1" })), "/structuredContent", "pending"),
        ("resources/list", json!({}), "/resources/0/uri", policy),
        ("resources/read", json!({ "uri": policy }), "/contents/0/text", "refund"),
        ("prompts/list", json!({}), "/prompts/0/name", "reply_ticket"),
        ("prompts/get", call("reply_ticket", json!({ "ticket_id": "T1041" })), "/messages", "被扣了两次款"),
    ]
}

/// Has a client make every stop, on each transport. It returns the results, and its standard error.
async fn tour(revisions: &[Revision], client: impl Fn(&Visit) -> (Vec<Value>, String)) {
    for (transport, &revision) in TRANSPORTS.into_iter().flat_map(|each| revisions.iter().map(move |of| (each, of))) {
        let project = every_tool().env("TOOLRACK_LOG", LOG_REQUESTS);
        let (target, server) = transport.open(&project).await;
        let (results, mut log) = client(&Visit { project, target, revision });
        let case = format!("{revision:?} on {transport:?}");

        assert_eq!(results.len(), stops().len(), "{case}");
        for (result, (method, params, pointer, text)) in results.iter().zip(stops()) {
            let found = result.pointer(pointer).is_some_and(|value| value.to_string().contains(text));
            assert!(found, "{case}: {method} {params} gave {result}");
        }
        if let Some(server) = server {
            server.logged("prompts/get").await;
            log += &server.log();
        }
        assert!(log.contains(r#"method="prompts/get""#), "{case}: rmcp logged no requests: {log}");
        assert_eq!(log.contains(r#"method="initialize""#), revision == Revision::Legacy, "{case}: {log}");
        assert!(!log.contains(r#"method="tools/"#), "{case}: a request missed the fast path: {log}");
    }
}

#[derive(Clone, Copy, Debug)]
enum Transport {
    Stdio,
    Http,
}

const TRANSPORTS: [Transport; 2] = [Transport::Stdio, Transport::Http];

impl Transport {
    /// The command or the URL to give a client, and the server behind that URL.
    async fn open(self, project: &Project) -> (Vec<String>, Option<Server>) {
        match self {
            Self::Stdio => {
                // Clients pass on few variables, so the command sets its own.
                let (log, program) = (format!("TOOLRACK_LOG={LOG_REQUESTS}"), binary().to_str().unwrap());
                (["env", &log, program, "serve", "--stdio"].map(str::to_owned).into(), None)
            }
            Self::Http => {
                let server = project.serve().await;
                (vec![format!("{}/mcp", server.url)], Some(server))
            }
        }
    }
}

struct Visit {
    project: Project,
    target: Vec<String>,
    revision: Revision,
}

impl Visit {
    fn era(&self) -> &'static str {
        if self.revision == Revision::Legacy { "legacy" } else { "auto" }
    }

    fn by_driver(&self, program: &str, script: &str) -> (Vec<Value>, String) {
        let requests: Value = stops().into_iter().map(|(method, params, ..)| json!([method, params])).collect();
        let mut command = driver(&self.project, program, script);
        let run = run(command.args([self.era(), &requests.to_string()]).args(&self.target));
        let log = run.stderr.clone();
        (serde_json::from_value(run.json()).unwrap(), log)
    }

    /// The Inspector connects anew for each request.
    fn by_inspector(&self) -> (Vec<Value>, String) {
        let runs = stops().into_iter().map(|(method, params, ..)| {
            let text = |key: &str| params[key].as_str().unwrap().to_owned();
            let options = match method {
                "tools/list" => vec!["--strict".to_owned()],
                "tools/call" => {
                    vec![format!("--tool-name={}", text("name")), format!("--tool-args-json={}", params["arguments"])]
                }
                "resources/read" => vec![format!("--uri={}", text("uri"))],
                "prompts/get" => {
                    let arguments = params["arguments"].as_object().unwrap().iter();
                    let pairs =
                        arguments.map(|(name, value)| format!("--prompt-args={name}={}", value.as_str().unwrap()));
                    pairs.chain([format!("--prompt-name={}", text("name"))]).collect()
                }
                _ => Vec::new(),
            };
            let mut command = driver(&self.project, "node", "node_modules/.bin/mcp-inspector");
            command.arg("--cli").args(&self.target).args(["--", "--protocol-era", self.era(), "--method", method]);
            let run = run(command.args(options));
            let result: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{method}: {run:?}"));
            assert_eq!(run.status == Some(0), result["isError"] != true, "{method}: {run:?}");
            (result, run.stderr)
        });
        runs.unzip()
    }
}

/// Runs a file of `tests/outside` in the project's folder.
pub(crate) fn driver(project: &Project, program: &str, script: &str) -> Command {
    let mut command = project.clone().program(program).env("PYTHONDONTWRITEBYTECODE", "1").command(&[]);
    command.arg(repository().join("tests/outside").join(script));
    command
}

pub(crate) fn run(command: &mut Command) -> Run {
    command.output().unwrap_or_else(|error| panic!("{:?} is not on PATH: {error}", command.get_program())).into()
}
