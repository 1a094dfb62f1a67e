//! Opens plugins that were built apart, as shared libraries.
//!
//! This is the server's side of the C interface in `toolrack-abi`. What it returns are the
//! same factories as linked plugins have, so nothing else in the server knows the difference.

#![warn(missing_docs)]

mod call;
mod error;
mod factory;
#[expect(unsafe_code, reason = "the boundary to the system's loader")]
mod library;
mod log;
mod plugin;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use toolrack_core::server::registry::Factory;

pub use error::Error;
use error::Problem;

/// The plugins of the library at `path`. This runs its code, with all the rights of the process.
///
/// A library is opened once and never unloaded, since its threads may still be running. Later calls
/// give the same plugins, whatever has become of the file: see [`is_rebuilt`].
pub fn load(path: &Path) -> Result<Vec<Arc<dyn Factory>>, Error> {
    let stamp = stamp(path);
    let mut attempts = ATTEMPTS.lock();
    let outcome = match attempts.get(path) {
        // A refused file is tried again only once it has changed, as each try may stay in memory.
        Some(attempt) if attempt.outcome.is_ok() || attempt.stamp == stamp => attempt.outcome.clone(),
        _ => {
            let source = path.display().to_string();
            let outcome = library::open(path).and_then(|library| factory::list(library, &source));
            if !matches!(outcome, Err(Problem::Missing | Problem::Unreadable(_) | Problem::NotALibrary(_))) {
                attempts.insert(path.into(), Attempt { stamp, outcome: outcome.clone() });
            }
            outcome
        }
    };
    outcome.map_err(|problem| Error { path: path.into(), problem })
}

/// Whether the file has changed since [`load`] opened it. Only a restart loads the new one.
pub fn is_rebuilt(path: &Path) -> bool {
    ATTEMPTS.lock().get(path).is_some_and(|attempt| attempt.outcome.is_ok() && attempt.stamp != stamp(path))
}

/// Every library that is in this process's memory.
static ATTEMPTS: Mutex<BTreeMap<PathBuf, Attempt>> = Mutex::new(BTreeMap::new());

struct Attempt {
    stamp: Option<(u64, SystemTime)>,
    outcome: Result<Vec<Arc<dyn Factory>>, Problem>,
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
