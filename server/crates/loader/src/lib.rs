//! Opens plugins that were built apart, as shared libraries.
//!
//! This is the server's side of the C interface in `toolrack-abi`. What it returns are the
//! same factories as linked plugins have, so nothing else in the server knows the difference.

#![warn(missing_docs)]

mod call;
mod context;
mod error;
mod factory;
mod file;
#[expect(unsafe_code, reason = "the boundary to the system's loader")]
mod library;
mod log;
mod plugin;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use toolrack_core::server::registry::Factory;

pub use error::Error;
use error::Problem;
use file::Stamp;

type Factories = Vec<Arc<dyn Factory>>;

/// The plugins of the library at `path`, as the file is now. This runs its code, with all the rights
/// of the process.
///
/// Each build of a library is opened once and never unloaded, since its threads may still be running.
/// If the file cannot be loaded and an earlier build was, this logs why and gives that one: a broken
/// file must not hold up a reload that takes away someone's access.
pub fn load(path: &Path) -> Result<Factories, Error> {
    static FILES: Mutex<BTreeMap<PathBuf, Builds>> = Mutex::new(BTreeMap::new());

    let mut files = FILES.lock();
    let builds = files.entry(path.into()).or_default();
    builds.load(path).or_else(|problem| {
        let error = Error { path: path.into(), problem };
        let Some((_, factories)) = &builds.latest else { return Err(error) };
        tracing::error!(cause = %error, "library not reloaded; its last build keeps serving");
        Ok(factories.clone())
    })
}

/// What one path has held.
#[derive(Default)]
struct Builds {
    /// By revision. One that was refused is in memory too, so it is not opened again either.
    opened: BTreeMap<String, Result<Factories, Problem>>,
    latest: Option<(Stamp, Factories)>,
}

impl Builds {
    fn load(&mut self, path: &Path) -> Result<Factories, Problem> {
        let stamp = Stamp::of(path)?;
        if let Some((_, factories)) = self.latest.as_ref().filter(|(latest, _)| *latest == stamp) {
            return Ok(factories.clone());
        }
        let bytes = file::read_whole(path, &stamp)?;
        let revision = hex::encode(Sha256::digest(&bytes));
        if !self.opened.contains_key(&revision) {
            let opened = library::open(library::map(&bytes)?).and_then(|(handle, version)| {
                let source = path.display().to_string();
                factory::list(handle, Build { source, revision: revision.clone(), version })
            });
            self.opened.insert(revision.clone(), opened);
        }
        let factories = self.opened[&revision].clone()?;
        if self.latest.replace((stamp, factories.clone())).is_some() {
            tracing::info!(library = %path.display(), revision, "library loaded again");
        }
        Ok(factories)
    }
}

/// One build of a library.
struct Build {
    /// Its path, for messages.
    source: String,
    /// The SHA-256 of its file, in hexadecimal.
    revision: String,
    /// The version of the interface that it was built for.
    version: u32,
}
