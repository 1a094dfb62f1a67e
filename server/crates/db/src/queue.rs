//! Waiting for a scarce thing, bounded in both number and time.

use std::time::Duration;

use tokio::sync::Semaphore;
use toolrack_core::Result;

use crate::failure;

/// Long enough for each of a thousand connections to have a call waiting.
const LENGTH: usize = 2048;

pub(crate) struct Queue {
    places: Semaphore,
}

impl Queue {
    pub(crate) fn new() -> Self {
        Self { places: Semaphore::new(LENGTH) }
    }

    /// Awaits `turn`, unless the queue is full or `patience` runs out.
    pub(crate) async fn wait<T>(&self, patience: Duration, turn: impl Future<Output = T>) -> Result<T> {
        let _place = self.places.try_acquire().map_err(|_| failure::busy())?;
        tokio::time::timeout(patience, turn).await.map_err(|_| failure::busy())
    }
}
