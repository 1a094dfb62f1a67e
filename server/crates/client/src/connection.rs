//! Connects to an MCP server, by URL or by starting it, in whichever revision it speaks.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time;

use crate::error::{Error, Result, root_cause};
use crate::target::{Log, Process, Target};

/// How much of a server's log is kept to explain a failed start.
const LOG_BYTES: usize = 16 * 1024;

/// How long a failed server gets to finish its log.
const LOG_WAIT: Duration = Duration::from_secs(2);

type Client = RunningService<RoleClient, ClientConfig>;

/// An open connection. Dropping it kills a server that it started.
pub(crate) struct Connection {
    pub(crate) client: Client,
    timeout: Duration,
}

impl Connection {
    /// Connects, waiting at most `timeout` for this and for each later request.
    pub(crate) async fn open(target: &Target, timeout: Duration) -> Result<Self> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let client = if let Target::Instance(_) = target {
            let lifecycle = ClientLifecycleMode::Discover { preferred_versions };
            let started = connect(target, lifecycle, timeout).await;
            started.map_err(|reason| Error::setup(format!("the instance did not start: {reason}")))?
        } else {
            let legacy_version = Some(ProtocolVersion::LATEST_WITH_INITIALIZE);
            let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version };
            match connect(target, lifecycle, timeout).await {
                Ok(client) => client,
                // rmcp falls back only after a well-formed refusal, and some older servers answer
                // an unknown first request by exiting.
                Err(_) => connect(target, ClientLifecycleMode::Initialize, timeout)
                    .await
                    .map_err(|reason| Error::failed(format!("cannot connect to {target}: {reason}")))?,
            }
        };
        Ok(Self { client, timeout })
    }

    /// Awaits one of the client's requests, for no longer than this connection's timeout.
    pub(crate) async fn wait<T>(
        &self,
        request: impl Future<Output = std::result::Result<T, ServiceError>>,
    ) -> std::result::Result<T, ServiceError> {
        let late = Err(ServiceError::Timeout { timeout: self.timeout });
        time::timeout(self.timeout, request).await.unwrap_or(late)
    }

    /// Awaits a listing, which `what` names if it fails.
    pub(crate) async fn list<T>(
        &self,
        what: &str,
        request: impl Future<Output = std::result::Result<T, ServiceError>>,
    ) -> Result<T> {
        let listed = self.wait(request).await;
        listed.map_err(|error| Error::failed(format!("cannot list {what}: {}", describe(&error))))
    }

    /// Ends the session, and waits for a server that was started for it to exit.
    pub(crate) async fn close(self) {
        // The work is done by now, so a rough ending changes nothing for the user.
        let _ = self.client.cancel().await;
    }
}

/// What went wrong with a request, without the names of rmcp's types.
pub(crate) fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => describe_transport(&*error.error),
        ServiceError::TransportClosed => "the server closed the connection".into(),
        other => other.to_string(),
    }
}

fn describe_transport(error: &(dyn std::error::Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => error.to_string(),
    }
}

async fn connect(
    target: &Target,
    lifecycle: ClientLifecycleMode,
    timeout: Duration,
) -> std::result::Result<Client, String> {
    let identity = Implementation::new("toolrack", env!("CARGO_PKG_VERSION"));
    let mut client = ClientConfig::new(ClientCapabilities::default(), identity);
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;

    let (result, log) = match target {
        Target::Url { url, token } => {
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            config.auth_header.clone_from(token);
            let transport = StreamableHttpClientTransport::from_config(config);
            (time::timeout(timeout, client.serve_with_lifecycle(transport, lifecycle)).await, None)
        }
        Target::Instance(process) | Target::Program(process) => {
            let (transport, stderr) = spawn(process).map_err(|error| format!("it cannot be run: {error}"))?;
            let log = stderr.map(|stderr| tokio::spawn(tail(stderr)));
            (time::timeout(timeout, client.serve_with_lifecycle(transport, lifecycle)).await, log)
        }
    };
    let mut reason = match result {
        Ok(Ok(client)) => return Ok(client),
        Ok(Err(error)) => describe_start(&error, target),
        Err(_) => format!("no answer in {} s", timeout.as_secs()),
    };
    if let Some(log) = log
        && let Ok(Ok(log)) = time::timeout(LOG_WAIT, log).await
        && !log.is_empty()
    {
        reason = format!("{reason}. It said:\n{log}");
    }
    Err(reason)
}

fn describe_start(error: &ClientInitializeError, target: &Target) -> String {
    use ClientInitializeError::{ConnectionClosed, TransportError};
    let refused = error.is_authorization_required() || error.auth_challenge().is_some();
    match (error, target) {
        (_, Target::Url { token: None, .. }) if refused => {
            "it needs a bearer token. Put one in a variable and pass its name with --token-env".into()
        }
        (_, Target::Url { .. }) if refused => "it refused the token. Check its value, expiry and scopes".into(),
        (TransportError { error, .. }, Target::Url { .. }) => describe_transport(&*error.error),
        (TransportError { .. } | ConnectionClosed(_), Target::Instance(_) | Target::Program(_)) => {
            "it exited without answering".into()
        }
        _ => error.to_string(),
    }
}

fn spawn(process: &Process) -> std::io::Result<(TokioChildProcess, Option<ChildStderr>)> {
    let mut command = tokio::process::Command::new(&process.program);
    command.args(&process.arguments).env_clear().envs(&process.variables);
    if let Some(directory) = &process.directory {
        command.current_dir(directory);
    }
    let stderr = match process.log {
        Log::Shown => Stdio::inherit(),
        Log::ShownOnFailure => Stdio::piped(),
    };
    TokioChildProcess::builder(command).stderr(stderr).spawn()
}

/// Reads a log to its end, so that the server never blocks on it, and keeps the last part.
async fn tail(mut log: ChildStderr) -> String {
    let mut kept = VecDeque::new();
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = log.read(&mut chunk).await {
        kept.extend(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(LOG_BYTES));
    }
    String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
}
