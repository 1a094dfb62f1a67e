//! What a transport knows of one request: who sent it, and the instance that answers it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{ErrorCode, RequestId};
use rmcp::service::RequestContext;
use serde::Deserialize;
use tokio::sync::oneshot;
use toolrack_engine::{Failure, Request, View};

/// The code of a request that was sound but not served. MCP leaves this one to each server.
pub(crate) const REFUSED: ErrorCode = ErrorCode(-32000);

pub(crate) struct Exchange {
    pub(crate) request: Request,
    pub(crate) view: Arc<View>,
    /// Whether the client takes messages ahead of the reply.
    pub(crate) streams: bool,
    pub(crate) by_http: bool,
    refusal_channel: Mutex<Option<oneshot::Sender<Refusal>>>,
}

#[derive(Clone)]
pub(crate) struct Attached(Arc<Mutex<Option<Exchange>>>);

/// A failure for which HTTP has a status of its own.
pub(crate) enum Refusal {
    Scopes(Vec<String>),
    RateLimited(Duration),
}

impl Refusal {
    pub(crate) fn of(failure: &Failure) -> Option<Self> {
        match failure {
            Failure::Scopes(needed) => Some(Self::Scopes(needed.clone())),
            Failure::RateLimited(wait) => Some(Self::RateLimited(*wait)),
            Failure::Error(_) => None,
        }
    }
}

impl Exchange {
    pub(crate) fn new(request: Request) -> Self {
        Self { view: request.view(), request, streams: true, by_http: false, refusal_channel: Mutex::new(None) }
    }

    /// The extension that carries this through rmcp to the handler.
    pub(crate) fn attach(self) -> Attached {
        Attached(Arc::new(Mutex::new(Some(self))))
    }

    /// Takes the exchange out of a request, so that a long-lived one holds no instance.
    pub(crate) fn take(context: &RequestContext<RoleServer>) -> Arc<Self> {
        let by_http = || context.extensions.get::<http::request::Parts>()?.extensions.get();
        let attached = context.extensions.get::<Attached>().or_else(by_http);
        Arc::new(attached.and_then(|attached| attached.0.lock().take()).expect("each request brings one exchange"))
    }

    /// Yields the refusal, or fails once it is certain that there is none.
    pub(crate) fn refusal_channel(&mut self) -> oneshot::Receiver<Refusal> {
        let (sender, receiver) = oneshot::channel();
        *self.refusal_channel.get_mut() = Some(sender);
        receiver
    }

    /// Decides the reply's status, which HTTP must know before it sends anything. The first call counts.
    pub(crate) fn decide_status(&self, refusal: Option<Refusal>) {
        if let (Some(sender), Some(refusal)) = (self.refusal_channel.lock().take(), refusal) {
            let _ = sender.send(refusal);
        }
    }
}

/// The id of a request that may be wrong in every other way.
pub(crate) fn id_of(message: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    let is_object = message.trim_ascii_start().starts_with(b"{");
    serde_json::from_slice(message).ok().filter(|_| is_object).map(|Identified { id }| id)
}
