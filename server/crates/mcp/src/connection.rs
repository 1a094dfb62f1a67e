//! What links one request of an older client to its next.

#![expect(deprecated, reason = "logging is deprecated in the protocol, and clients still use it")]

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::LoggingLevel;

const SUBSCRIPTIONS: usize = 64;
const URI_BYTES: usize = 8192;

#[derive(Clone)]
pub(crate) enum Connection {
    /// Nothing: stateless HTTP.
    OneRequest,
    /// stdio, or a session.
    Lasting(Arc<Mutex<Preferences>>),
}

impl Connection {
    pub(crate) fn lasting() -> Self {
        Self::Lasting(Arc::default())
    }

    /// Reads or changes the client's preferences, if there is anywhere to keep them.
    pub(crate) fn preferences<T>(&self, with: impl FnOnce(&mut Preferences) -> T) -> Option<T> {
        match self {
            Self::OneRequest => None,
            Self::Lasting(preferences) => Some(with(&mut preferences.lock())),
        }
    }
}

/// What the client has asked to be told.
#[derive(Default)]
pub(crate) struct Preferences {
    /// Changes to the listings, which `initialize` asks for.
    pub(crate) initialized: bool,
    pub(crate) log_level: Option<LoggingLevel>,
    pub(crate) resources: BTreeSet<String>,
}

impl Preferences {
    pub(crate) fn subscribe(&mut self, uri: String) -> Result<(), ErrorData> {
        let bytes = uri.len() + self.resources.iter().map(String::len).sum::<usize>();
        if self.resources.len() >= SUBSCRIPTIONS || bytes > URI_BYTES {
            let text = format!("A client may subscribe to {SUBSCRIPTIONS} URIs, of {URI_BYTES} bytes in all.");
            return Err(ErrorData::invalid_params(text, None));
        }
        self.resources.insert(uri);
        Ok(())
    }
}
