//! The log, when callers flood it or nobody reads it.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use reqwest::Client;
use toolrack_tests::{Project, Revision, Value, eventually, json};

const KEY: &str = "reader-0123456789abcdefghijklmnop";

fn project() -> Project {
    Project::new(&format!(
        r#"
        [databases.main]
        url = "main.db"
        sample_data = true
        [apps.project]
        plugins = ["project"]
        database = "main"
        expose = ["tools", "rest"]
        [auth.keys.reader]
        key = "{KEY}"
        scopes = ["project:read", "metrics"]"#
    ))
}

/// A server whose standard error is read as far as the start-up message.
struct Unheard {
    child: Child,
    log: BufReader<ChildStderr>,
    url: String,
    client: Client,
}

impl Unheard {
    /// At `debug` each call has a line, however many there are.
    fn start(project: &Project) -> Self {
        let mut command = project.command(&["serve", "--bind", "127.0.0.1:0", "--log-format", "json"]);
        let mut child = command.env("TOOLRACK_LOG", "toolrack_engine=debug").stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap());
        let lines = log.by_ref().lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let url = lines.into_iter().find_map(|line| line["url"].as_str().map(String::from)).unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(30));
        Self { child, log, url, client: client.build().unwrap() }
    }

    async fn get(&self, path: &str, key: &str) -> (u16, String) {
        let reply = self.client.get(format!("{}{path}", self.url)).bearer_auth(key).send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    async fn call(&self, times: usize) {
        for _ in 0..times {
            assert_eq!(self.get("/api/project/tasks/1", KEY).await.0, 200);
        }
    }

    async fn dropped_lines(&self) -> u64 {
        let metrics = self.get("/metrics", KEY).await.1;
        let count = metrics.lines().find_map(|line| line.strip_prefix("toolrack_log_lines_dropped_total "));
        count.unwrap().parse().unwrap()
    }

    fn terminate(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap().success());
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[tokio::test]
async fn a_server_whose_log_is_not_read_serves_and_stops() {
    let project = project();
    let mut server = Unheard::start(&project);
    for _ in 0..400 {
        assert_eq!(server.get("/api/project/tasks/1", "wrong").await.0, 401);
    }
    // Far more than the pipe and the queue hold.
    let before = server.dropped_lines().await;
    server.call(6000).await;
    assert!(server.dropped_lines().await > before);
    server.terminate();
    eventually("the server ends", async || server.child.try_wait().unwrap().is_some()).await;
    assert!(server.child.wait().unwrap().success());
}

#[tokio::test]
async fn lines_that_wait_at_an_exit_are_written() {
    let project = project();
    let mut server = Unheard::start(&project);
    server.call(1000).await;
    server.terminate();
    let mut log = String::new();
    server.log.read_to_string(&mut log).unwrap();
    assert_eq!(log.matches(r#""outcome":"ok""#).count(), 1000);
    assert!(log.contains("stopping"));
}

#[tokio::test]
async fn a_flood_of_refusals_is_counted_and_hides_no_other_line() {
    let server = project().serve_with(&["serve", "--bind", "127.0.0.1:0", "--log-format", "json"]).await;
    for _ in 0..2000 {
        assert_eq!(server.get("/api/project/tasks/1").send().await.unwrap().status(), 401);
    }
    let call = json!({ "name": "get_task", "arguments": { "task_id": "none" } });
    server.mcp(Revision::Modern).bearer(KEY).request("tools/call", call).await;
    assert!(server.stop().await.success());

    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let logged = lines.iter().filter(|line| line["message"] == "refused").count() as u64;
    let dropped: u64 = lines.iter().filter_map(|line| line["lines"].as_u64()).sum();
    assert!(dropped > 0 && logged + dropped == 2000, "{logged} and {dropped}");
    assert!(lines.iter().any(|line| line["outcome"] == "invalid"));
}
