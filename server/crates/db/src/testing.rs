//! Throwaway databases for tests.

use tempfile::TempDir;

#[cfg(feature = "postgres")]
use crate::postgres::administer;
use crate::{Database, Location, Options};

/// The variable that names a PostgreSQL server for tests, as a user who may create databases.
pub const POSTGRES_VARIABLE: &str = "TOOLRACK_TEST_POSTGRES";

/// A database that is removed when this is dropped. Its methods panic on failure.
pub struct Scratch {
    location: Location,
    storage: Storage,
}

enum Storage {
    Folder { _folder: TempDir },
    Server { url: String, name: String },
}

impl Scratch {
    /// On PostgreSQL if [`POSTGRES_VARIABLE`] is set, and on SQLite otherwise.
    pub async fn new() -> Self {
        if std::env::var_os(POSTGRES_VARIABLE).is_some_and(|url| !url.is_empty()) {
            Self::postgres().await
        } else {
            Self::sqlite()
        }
    }

    /// A SQLite file, not yet made, in a temporary folder.
    pub fn sqlite() -> Self {
        let folder = TempDir::new().expect("cannot make a temporary folder");
        Self {
            location: Location::Sqlite(folder.path().join("scratch.db")),
            storage: Storage::Folder { _folder: folder },
        }
    }

    /// A new database on the server that [`POSTGRES_VARIABLE`] names.
    pub async fn postgres() -> Self {
        let url = std::env::var(POSTGRES_VARIABLE)
            .unwrap_or_else(|_| panic!("set {POSTGRES_VARIABLE} to the URL of a PostgreSQL server"));
        let name = format!("toolrack_test_{:016x}", fastrand::u64(..));
        let mut own_url = url::Url::parse(&url).unwrap_or_else(|error| panic!("{POSTGRES_VARIABLE}: {error}"));
        own_url.set_path(&name);
        administer(&url, &format!("CREATE DATABASE {name}")).await.expect("cannot create a database");
        Self { location: Location::Postgres(own_url.into()), storage: Storage::Server { url, name } }
    }

    /// A copy of the SQLite file or PostgreSQL database at `url`, which is only read.
    ///
    /// That of a PostgreSQL database is made by `pg_dump`, on the server that [`POSTGRES_VARIABLE`]
    /// names. `CREATE DATABASE … TEMPLATE` would write to the original's server, and lock others out.
    pub async fn copy_of(url: &str) -> Self {
        let original = Location::parse(url);
        let (copy, outcome) = match original {
            Location::Sqlite(_) => {
                let copy = Self::sqlite();
                let write =
                    async { Database::open(&original, Options::default()).await?.snapshot_to(copy.url()).await };
                let outcome = write.await;
                (copy, outcome)
            }
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => panic!("{}", crate::NO_POSTGRES),
            #[cfg(feature = "postgres")]
            Location::Postgres(_) => {
                let copy = Self::postgres().await;
                let outcome = crate::dump::copy(url, &copy.url());
                (copy, outcome)
            }
        };
        outcome.unwrap_or_else(|error| panic!("cannot copy {original}: {}", error.message()));
        copy
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Its `url` for a config file.
    pub fn url(&self) -> String {
        match &self.location {
            Location::Sqlite(path) => path.display().to_string(),
            Location::Postgres(url) => url.clone(),
        }
    }

    /// Opens it for writing.
    pub async fn open(&self) -> Database {
        let options = Options { writable: true, create: true, ..Options::default() };
        Database::open(&self.location, options).await.expect("cannot open a scratch database")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Storage::Server { url, name } = &self.storage else { return };
        let sql = format!("DROP DATABASE {name} WITH (FORCE)");
        // On a thread of its own, since the test's runtime cannot be entered from a destructor.
        let remove =
            || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(administer(url, &sql));
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(remove).join()) {
            eprintln!("the scratch database {name} was left behind: {error}");
        }
    }
}

#[cfg(not(feature = "postgres"))]
async fn administer(_: &str, _: &str) -> toolrack_core::Result<()> {
    panic!("{POSTGRES_VARIABLE} is set. {}", crate::NO_POSTGRES)
}
