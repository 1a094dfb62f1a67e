//! A conversation with a server on its standard input and output.

use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::process::ChildStdin;
use std::thread;

use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::timeout;

use crate::mcp::{names, structured};
use crate::process::TIMEOUT;
use crate::{Process, Project, Revision};

/// A running stdio server. It is also its [`Process`].
pub struct Stdio {
    /// What the server sent while [`Stdio::request`] waited for a reply.
    pub notifications: Vec<Value>,
    input: Option<ChildStdin>,
    lines: UnboundedReceiver<String>,
    revision: Revision,
    last_id: u64,
    process: Process,
    _project: Project,
}

impl Stdio {
    /// Runs a whole command line, and sends nothing yet.
    pub fn start(project: &Project, arguments: &[&str], revision: Revision) -> Self {
        let mut process = Process::spawn(project.command(arguments));
        let child = process.child.get_mut().unwrap();
        let (input, output) = (child.stdin.take(), BufReader::new(child.stdout.take().expect("it is piped")));
        let (sender, lines) = mpsc::unbounded_channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { notifications: Vec::new(), input, lines, revision, last_id: 0, process, _project: project.clone() }
    }

    /// Does the handshake, if the revision has one.
    pub async fn shake_hands(&mut self) {
        if self.revision == Revision::Legacy {
            let (version, client) = (self.revision.as_str(), json!({ "name": "test", "version": "1" }));
            let params = json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": client });
            assert_eq!(self.request("initialize", params).await["result"]["protocolVersion"], version);
            self.send_line(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
    }

    /// Writes a line, whatever it holds.
    pub fn send_line(&mut self, line: impl std::fmt::Display) {
        let input = self.input.as_mut().expect("the input is open");
        input.write_all(format!("{line}\n").as_bytes()).expect("the server reads");
    }

    /// Sends a request, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send_line(self.revision.request(self.last_id, method, params));
        self.last_id
    }

    /// The next message, or `None` once the output has closed. Every line must be JSON.
    pub async fn receive(&mut self) -> Option<Value> {
        let line = timeout(TIMEOUT, self.lines.recv()).await.expect("the server writes")?;
        Some(serde_json::from_str(&line).unwrap_or_else(|_| panic!("the output has a line that is not JSON: {line}")))
    }

    /// The whole JSON-RPC reply, with its `result` or its `error`.
    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        loop {
            let message = self.receive().await.expect("the server answers before it ends");
            if message["id"] == id && message.get("method").is_none() {
                return message;
            }
            self.notifications.push(message);
        }
    }

    /// The structured result of a call that must succeed.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        structured(self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await)
    }

    /// The names of the `tools`, `resources` or `prompts`.
    pub async fn names(&mut self, kind: &str) -> Vec<String> {
        names(&self.request(&format!("{kind}/list"), json!({})).await, kind)
    }

    /// Closes the server's standard input.
    pub fn close(&mut self) {
        self.input = None;
    }
}

impl Deref for Stdio {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
