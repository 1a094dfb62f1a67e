//! What the operating system asks of a running server: to reload, or to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal as Interrupt, Signal as Terminate, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{self, CtrlC as Interrupt, CtrlClose as Terminate};
use tokio_util::sync::CancellationToken;

#[cfg(unix)]
pub(super) type Hangup = tokio::signal::unix::Signal;
#[cfg(windows)]
pub(super) type Hangup = windows::CtrlBreak;

pub(super) struct Signals {
    interrupt: Interrupt,
    terminate: Terminate,
    hangup: Hangup,
}

impl Signals {
    /// From here on, these signals are kept for [`Signals::obey`] and no longer kill the process.
    pub(super) fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        let (interrupt, terminate, hangup) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        #[cfg(windows)]
        let (interrupt, terminate, hangup) = (windows::ctrl_c()?, windows::ctrl_close()?, windows::ctrl_break()?);
        Ok(Self { interrupt, terminate, hangup })
    }

    /// Does a step of start-up, or gives it up when told to stop.
    pub(super) async fn unless_stopped<T>(&mut self, step: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = step => Some(outcome),
            () = told_to_stop(&mut self.interrupt, &mut self.terminate) => None,
        }
    }

    /// Reloads until told to stop, then cancels `stop`. Returns if told a second time.
    pub(super) async fn obey(self, reload: impl AsyncFnOnce(Hangup), stop: CancellationToken) {
        let Self { mut interrupt, mut terminate, hangup } = self;
        tokio::select! {
            () = told_to_stop(&mut interrupt, &mut terminate) => {}
            () = reload(hangup) => {}
        }
        tracing::info!("stopping once the calls in flight are answered");
        stop.cancel();
        told_to_stop(&mut interrupt, &mut terminate).await;
    }
}

async fn told_to_stop(interrupt: &mut Interrupt, terminate: &mut Terminate) {
    tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
}
