//! A server on HTTP.

use std::ops::Deref;

use reqwest::{Client, RequestBuilder};

use crate::process::TIMEOUT;
use crate::{Mcp, Process, Project, Revision};

/// A running HTTP server. It is also its [`Process`].
pub struct Server {
    /// `http://ADDRESS`, with no slash at the end.
    pub url: String,
    /// The token of the console link, which only a server without `[auth]` prints.
    pub console_token: Option<String>,
    /// A client that uses no proxy and follows no redirect.
    pub client: Client,
    process: Process,
    _project: Project,
}

impl Server {
    pub(crate) async fn start(project: &Project, arguments: &[&str]) -> Self {
        let process = Process::spawn(project.command(arguments));
        // The console link ends the start-up message, in text and in JSON.
        let label = if arguments.contains(&"json") { r#""console":"# } else { "Console:" };
        process.logged(label).await;
        let log = process.log();
        let link =
            log.split_once(label).and_then(|(_, rest)| rest.split([' ', '"', '\n']).find(|word| !word.is_empty()));
        let link = link.expect("a link follows its label");
        let (url, token) = link.split_once("#token=").map_or((link, None), |(url, token)| (url, Some(token)));
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self {
            url: url.trim_end_matches('/').to_owned(),
            console_token: token.map(str::to_owned),
            client: client.timeout(TIMEOUT).build().expect("a client is built"),
            process,
            _project: project.clone(),
        }
    }

    /// Starts a GET of a path.
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    /// Starts a POST to a path.
    pub fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    /// A stateless MCP client of `/mcp`.
    pub fn mcp(&self, revision: Revision) -> Mcp {
        self.mcp_at("/mcp", revision)
    }

    /// A stateless MCP client of another path.
    pub fn mcp_at(&self, path: &str, revision: Revision) -> Mcp {
        Mcp::new(self.client.clone(), format!("{}{path}", self.url), revision)
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
