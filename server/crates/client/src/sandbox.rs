//! Keeps the server of an `agent --runs` trial away from real data.
//!
//! The agent makes a folder and names it in hidden flags of `serve`. The server then moves its
//! databases there before it opens any.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use toolrack_config::{App, Config, DatabaseUrl};
use toolrack_db::{Database, Location, Options};

use crate::error::{Error, Result};
use crate::target::Process;

/// The hidden flags of `serve`.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "trial")]
#[command(about = None, long_about = None)]
pub struct Args {
    #[arg(long, hide = true, value_name = "FOLDER")]
    sandbox: Option<PathBuf>,

    #[arg(long, hide = true, requires = "sandbox")]
    fresh: bool,
}

impl Args {
    /// Whether this is a trial. Its server must hide mutations that act on the outside world, and
    /// must not reload, which would reopen the real databases.
    pub fn is_on(&self) -> bool {
        self.sandbox.is_some()
    }

    /// In a trial, points `config` at throwaway databases, and turns off the writes to any other.
    pub async fn apply(&self, config: &mut Config) -> Result<()> {
        let Some(folder) = &self.sandbox else { return Ok(()) };
        for (index, (name, database)) in config.databases.iter_mut().enumerate() {
            let throwaway = folder.join(format!("{index}-{name}.db"));
            let fills_itself = database.sample_data && !database.url_from_environment;
            match &database.url {
                _ if self.fresh => (database.sample_data, database.url_from_environment) = (true, false),
                DatabaseUrl::Postgres(_) => continue,
                DatabaseUrl::Sqlite(path) if fills_itself && !path.exists() => {}
                DatabaseUrl::Sqlite(path) => copy(path, &throwaway)
                    .await
                    .map_err(|error| Error::setup(format!("databases.{name} cannot be copied: {error}")))?,
            }
            database.url = DatabaseUrl::Sqlite(throwaway);
        }
        for name in apps_on_postgres(config) {
            config.apps[&name].enable_mutation = false;
        }
        Ok(())
    }
}

async fn copy(real: &Path, throwaway: &Path) -> toolrack_core::Result<()> {
    let database = Database::open(&Location::Sqlite(real.to_owned()), Options::default()).await?;
    let copied = database.snapshot_to(throwaway).await;
    database.close().await;
    copied
}

/// The apps that would write to PostgreSQL, if only their audit rows.
pub(crate) fn apps_on_postgres(config: &Config) -> Vec<String> {
    let on_postgres = |app: &App| {
        let name = app.database.as_ref().or(config.server.state.as_ref());
        let database = name.and_then(|name| config.databases.get(name));
        database.is_some_and(|database| matches!(database.url, DatabaseUrl::Postgres(_)))
    };
    let writers = config.apps.iter().filter(|(_, app)| app.enable_mutation && on_postgres(app));
    writers.map(|(name, _)| name.clone()).collect()
}

/// The folder of one trial. Only its owner can enter it, and dropping it deletes it.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn create() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("toolrack-run-").tempdir();
        folder.map(Self).map_err(|error| Error::failed(format!("cannot make a temporary folder: {error}")))
    }

    /// `serve`, with the flags that keep it in this folder.
    pub(crate) fn confine(&self, serve: &Process, fresh: bool) -> Process {
        let mut confined = serve.clone();
        confined.arguments.extend(["--sandbox".into(), self.0.path().into()]);
        confined.arguments.extend(fresh.then(|| "--fresh".into()));
        confined
    }
}

#[cfg(test)]
mod tests {
    use toolrack_config::Draft;

    use super::*;

    const CONFIG: &str = r#"
        server.state = "remote"
        transports.stdio = {}
        databases.real.url = "real.db"
        databases.unborn = { url = "unborn.db", sample_data = true }
        databases.remote.url = "postgres://127.0.0.1/never_opened"
        apps.on_file = { plugins = ["p"], database = "real" }
        apps.on_server = { plugins = ["p"], database = "remote" }
        apps.on_state = { plugins = ["p"] }
    "#;

    async fn write(path: &Path, statement: &'static str) {
        let options = Options { writable: true, create: true, ..Options::default() };
        let database = Database::open(&Location::Sqlite(path.to_owned()), options).await.unwrap();
        let transaction = database.begin().await.unwrap();
        transaction.tx().execute(statement, ()).await.unwrap();
        transaction.commit().await.unwrap();
        database.close().await;
    }

    async fn confined(home: &TempDir, sandbox: &Sandbox, fresh: bool) -> Result<Config> {
        let mut config = Draft::parse(CONFIG, home.path()).unwrap().finish().unwrap();
        Args { sandbox: Some(sandbox.0.path().to_owned()), fresh }.apply(&mut config).await?;
        Ok(config)
    }

    fn file_in<'a>(sandbox: &Sandbox, config: &'a Config, name: &str) -> &'a Path {
        match &config.databases[name].url {
            DatabaseUrl::Sqlite(path) if path.starts_with(sandbox.0.path()) => path,
            url => panic!("{name} is still {url:?}"),
        }
    }

    #[tokio::test]
    async fn files_are_copied_and_postgres_is_only_read() {
        let (home, sandbox) = (tempfile::tempdir().unwrap(), Sandbox::create().unwrap());
        let real = home.path().join("real.db");
        write(&real, "CREATE TABLE notes (body TEXT)").await;
        let before = std::fs::read(&real).unwrap();

        let config = confined(&home, &sandbox, false).await.unwrap();
        write(file_in(&sandbox, &config, "real"), "INSERT INTO notes VALUES ('trial')").await;
        assert_eq!(std::fs::read(&real).unwrap(), before);
        assert!(!file_in(&sandbox, &config, "unborn").exists());
        let writable: Vec<_> = config.apps.values().map(|app| app.enable_mutation).collect();
        assert_eq!(writable, [true, false, false]);
    }

    #[tokio::test]
    async fn fresh_data_replaces_every_database() {
        let (home, sandbox) = (tempfile::tempdir().unwrap(), Sandbox::create().unwrap());
        let config = confined(&home, &sandbox, true).await.unwrap();
        for (name, database) in &config.databases {
            assert!(database.sample_data && !file_in(&sandbox, &config, name).exists());
        }
        assert!(config.apps.values().all(|app| app.enable_mutation));
    }

    #[tokio::test]
    async fn a_missing_file_is_named() {
        let (home, sandbox) = (tempfile::tempdir().unwrap(), Sandbox::create().unwrap());
        let error = confined(&home, &sandbox, false).await.unwrap_err().to_string();
        assert!(error.contains(home.path().join("real.db").to_str().unwrap()), "{error}");
    }
}
