//! A child process whose log can be waited on, and which does not outlive its test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Long enough for a loaded machine. Only a failing test waits this long.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(5);

/// Waits until `condition` holds.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(POLL * 4).await;
    }
}

/// A running program. It is killed when dropped, and its log is shown if the test has failed.
pub struct Process {
    pub(crate) child: Mutex<Child>,
    log: Arc<Mutex<String>>,
    log_reader: JoinHandle<()>,
}

impl Process {
    pub(crate) fn spawn(mut command: Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the program starts");
        let lines = BufReader::new(child.stderr.take().expect("it is piped")).lines().map_while(Result::ok);
        let log = Arc::<Mutex<String>>::default();
        let sink = log.clone();
        let log_reader = thread::spawn(move || lines.for_each(|line| sink.lock().unwrap().push_str(&(line + "\n"))));
        Self { child: Mutex::new(child), log, log_reader }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    /// All that it has written to standard error.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits until `text` is in the log.
    pub async fn logged(&self, text: &str) {
        self.logged_times(text, 1).await;
    }

    /// Waits until `text` is in the log this many times.
    pub async fn logged_times(&self, text: &str, times: usize) {
        eventually(&format!("the log has `{text}`"), async || {
            let has_ended = self.log_reader.is_finished();
            let found = self.log.lock().unwrap().matches(text).count() >= times;
            assert!(found || !has_ended, "the process ended before it logged `{text}`");
            found
        })
        .await;
    }

    /// Sends a signal, such as `libc::SIGHUP`.
    #[cfg(unix)]
    #[expect(unsafe_code, reason = "the standard library sends only SIGKILL")]
    pub fn signal(&self, signal: i32) {
        let mut child = self.child.lock().unwrap();
        assert_eq!(child.try_wait().unwrap(), None, "the process has ended");
        // SAFETY: `kill` takes no pointers, and the id is that of a child which has not been reaped.
        assert_eq!(unsafe { libc::kill(child.id().cast_signed(), signal) }, 0);
    }

    /// Waits until it has ended and its log is complete.
    pub async fn exited(&self) -> ExitStatus {
        let status = || self.child.lock().unwrap().try_wait().unwrap();
        eventually("the process ends", async || status().is_some() && self.log_reader.is_finished()).await;
        status().expect("it has ended")
    }

    /// Asks it to stop with SIGTERM, and waits.
    #[cfg(unix)]
    pub async fn stop(&self) -> ExitStatus {
        self.signal(libc::SIGTERM);
        self.exited().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let _ = child.kill().and_then(|()| child.wait());
        if thread::panicking() {
            eprintln!("--- the log of process {} ---\n{}", child.id(), self.log.lock().unwrap());
        }
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    /// Its exit status, or `None` if a signal ended it.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Run {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The same, as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).expect("the output is JSON")
    }

    /// The standard error of a command that must have ended with `status`.
    #[track_caller]
    pub fn failure(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
