//! The way from the reading thread to rmcp and back.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::{RunningService, serve_directly};
use rmcp::transport::Transport;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::outbox::Outbox;
use crate::handler::Handler;

/// What an unanswered request holds: its permit, and the sender whose drop announces the answer.
type Unanswered = Arc<Mutex<HashMap<RequestId, (OwnedSemaphorePermit, oneshot::Sender<()>)>>>;

pub(super) struct Relay {
    to_service: mpsc::Sender<ClientJsonRpcMessage>,
    unanswered: Unanswered,
}

impl Relay {
    /// The service runs until it is dropped. It demands no handshake, so nothing that comes before
    /// `initialize` can end it.
    pub(super) fn start(handler: Handler, outbox: Arc<Outbox>) -> (Self, RunningService<RoleServer, Handler>) {
        let (to_service, incoming) = mpsc::channel(64);
        let unanswered = Unanswered::default();
        let transport = Lines { incoming, outbox, unanswered: unanswered.clone() };
        (Self { to_service, unanswered }, serve_directly(handler, transport, None))
    }

    /// Keeps `permit` until request `id` is answered or forgotten, which the receiver then reports.
    /// `None` means that the id is in use.
    pub(super) fn expect(&self, id: &RequestId, permit: OwnedSemaphorePermit) -> Option<oneshot::Receiver<()>> {
        let mut unanswered = self.unanswered.lock();
        if unanswered.contains_key(id) {
            return None;
        }
        let (sender, answered) = oneshot::channel();
        unanswered.insert(id.clone(), (permit, sender));
        Some(answered)
    }

    pub(super) fn forget(&self, id: &RequestId) {
        self.unanswered.lock().remove(id);
    }

    /// Blocks while rmcp is behind.
    pub(super) fn forward(&self, message: ClientJsonRpcMessage) {
        // The service is gone only once the connection has ended.
        let _ = self.to_service.blocking_send(message);
    }
}

struct Lines {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: Arc<Outbox>,
    unanswered: Unanswered,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sent = self.outbox.send(&message);
        let id = match &message {
            ServerJsonRpcMessage::Response(response) => Some(&response.id),
            ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        if let Some(id) = id {
            self.unanswered.lock().remove(id);
        }
        std::future::ready(sent)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        match self.incoming.recv().await {
            // Told that the input has ended, rmcp would give calls in flight only five seconds.
            None => std::future::pending().await,
            message => message,
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
