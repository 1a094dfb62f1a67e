//! MCP on standard input and output: one message a line.
//!
//! A thread reads, and answers what the fast path finishes at once; another writes. Their I/O
//! blocks, which works on pipes, sockets, files and terminals alike, and since nothing joins them
//! a client that keeps its input open cannot hold up the exit.

mod group;
mod outbox;
mod reader;
mod relay;

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use toolrack_engine::Rack;

use self::outbox::Outbox;
use self::reader::Reader;
use self::relay::Relay;
use crate::connection::Connection;
use crate::handler::Handler;
use crate::slots::Slots;

const CALLS_IN_FLIGHT: u32 = 256;

/// How long a shutdown waits for a client that has stopped reading.
const LAST_WRITE: Duration = Duration::from_secs(2);

/// The two streams of a stdio connection. Its caller is the config's `[local]`.
pub struct Stdio {
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
}

impl Stdio {
    /// Takes the process's standard input and output for the protocol. Call it before any plugin
    /// code runs: on Unix, whatever is printed afterwards goes to standard error, and a child
    /// process inherits neither stream.
    pub fn claim() -> io::Result<Self> {
        #[cfg(unix)]
        {
            let input = replace(io::stdin(), std::fs::File::open("/dev/null")?)?;
            Ok(Self::new(input, replace(io::stdout(), io::stderr())?))
        }
        #[cfg(not(unix))]
        Ok(Self::new(io::stdin(), io::stdout()))
    }

    /// A connection on any pair of streams.
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        Self { input: Box::new(input), output: Box::new(output) }
    }

    /// Serves until the input closes or `shutdown` is cancelled, then answers the calls in flight.
    pub async fn serve(self, rack: Rack, shutdown: CancellationToken) -> io::Result<()> {
        let closing = shutdown.child_token();
        let outbox = Arc::new(Outbox::new(rack.clone()));
        let permits = Arc::new(Semaphore::new(CALLS_IN_FLIGHT as usize));
        let slots = Slots::new(CALLS_IN_FLIGHT as usize);
        let handler = Handler::new(rack.clone(), Connection::lasting(), slots, closing.clone());
        let (relay, _service) = Relay::start(handler, outbox.clone());

        let (written, writing) = oneshot::channel();
        let (lines, end) = (outbox.clone(), closing.clone().drop_guard());
        thread::Builder::new().name("stdio-writer".into()).spawn(move || {
            let _ = written.send(lines.write_to(self.output));
            drop(end);
        })?;
        let reader = Reader::new(rack, relay, outbox.clone(), permits.clone(), closing.clone());
        thread::Builder::new().name("stdio-reader".into()).spawn(move || reader.run(self.input))?;

        closing.cancelled().await;
        let _all_answered = permits.acquire_many(CALLS_IN_FLIGHT).await;
        outbox.close();
        tokio::select! {
            Ok(result) = writing => match result {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                result => result,
            },
            () = async { shutdown.cancelled().await; tokio::time::sleep(LAST_WRITE).await } => Ok(()),
        }
    }
}

/// Points a standard stream at `replacement`, and returns a private handle to what it was.
///
/// The handle stays open until the process ends. A client kills a server whose stream closes, so
/// closing it sooner would cut off the message that says why the server did not start.
#[cfg(unix)]
#[expect(unsafe_code, reason = "the standard library cannot redirect a descriptor")]
fn replace(stream: impl std::os::fd::AsFd, replacement: impl std::os::fd::AsFd) -> io::Result<&'static std::fs::File> {
    use std::os::fd::AsRawFd;

    let original = stream.as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open for the whole call, and the target stays open after it.
    if unsafe { libc::dup2(replacement.as_fd().as_raw_fd(), stream.as_fd().as_raw_fd()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Box::leak(Box::new(original.into())))
}
