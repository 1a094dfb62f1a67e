//! A PostgreSQL server that belongs to one test, which may stop it, starve it or change its settings.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{Run, eventually, spare_port};

/// A server on loopback. It is stopped and removed when dropped.
pub struct Postgres {
    /// Its port, which a restart keeps.
    pub port: u16,
    /// The password of `postgres`. Other users of the machine can reach the port.
    pub password: String,
    folder: TempDir,
    /// The user and group to run as when the test is root, which PostgreSQL refuses to be.
    owner: Option<(u32, u32)>,
}

/// A PgBouncer in transaction mode. It is stopped when dropped.
pub struct Pooler {
    /// The URL of the database `postgres` through it.
    pub url: String,
    process: Child,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Postgres {
    /// Makes a cluster with `initdb`, and starts it.
    pub fn create() -> Self {
        let folder = TempDir::new().expect("a folder is made");
        let nobody = |flag| output(Command::new("id").args([flag, "nobody"])).trim().parse().expect("it is a number");
        let owner = (folder.path().metadata().unwrap().uid() == 0).then(|| (nobody("-u"), nobody("-g")));
        let server = Self { port: spare_port(), password: format!("{:032x}", fastrand::u128(..)), folder, owner };
        server.write("password", &server.password);
        if let Some((user, group)) = owner {
            chown(server.folder.path(), Some(user), Some(group)).unwrap();
        }
        // An unoptimized client spends longer on SCRAM than on the rest of a test.
        server.shell("chmod 700 . && initdb --no-sync -U postgres -A password --pwfile password -E UTF8 --locale C");
        server.start();
        server
    }

    /// The URL of a database, for the superuser. A new cluster has the database `postgres`.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// Runs SQL, and returns a line for each row, with `|` between its columns.
    pub fn rows(&self, database: &str, sql: &str) -> Vec<String> {
        let mut psql = Command::new("psql");
        psql.args(["-XAtq", "-c", sql, &self.url(database)]).env("PGCLIENTENCODING", "UTF8");
        output(&mut psql).lines().map(str::to_owned).collect()
    }

    /// Starts a pooler in front of it. `options` go on the database's line in PgBouncer's config.
    pub async fn pooler(&self, options: &str) -> Pooler {
        let port = spare_port();
        self.write("users", &format!("\"postgres\" \"{}\"\n", self.password));
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} {options}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = users\npool_mode = transaction\n",
            self.port
        );
        self.write("pgbouncer.ini", &config);
        let process = self.command("PATH=$PATH:/usr/sbin exec pgbouncer pgbouncer.ini").stderr(Stdio::null()).spawn();
        let url = format!("postgres://postgres:{}@127.0.0.1:{port}/postgres", self.password);
        let pooler = Pooler { url, process: process.expect("a shell starts") };
        eventually("PgBouncer listens", async || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
        pooler
    }

    /// Starts it, and waits until it takes connections.
    pub fn start(&self) {
        self.start_after("true");
    }

    /// The same, in a shell that first runs `setup`, such as a `ulimit`.
    pub fn start_after(&self, setup: &str) {
        // No test cuts the power, so none needs to wait for the disk.
        let options = format!("-h 127.0.0.1 -p {} -k '' -c fsync=off", self.port);
        self.shell(&format!("{setup} && pg_ctl start --silent --log log --options \"{options}\""));
    }

    /// Stops it, if it is running. The mode is `fast`, or `immediate` for a crash.
    pub fn stop(&self, mode: &str) {
        // It may be in the middle of stopping by itself.
        self.shell(&format!("pg_ctl stop --silent --mode {mode} || ! pg_ctl status"));
    }

    /// The path of something in its folder, which has the cluster in `data` and the log in `log`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in its folder.
    pub fn write(&self, name: &str, contents: &str) {
        fs::write(self.path(name), contents).unwrap();
        chown(self.path(name), self.owner.map(|(user, _)| user), None).unwrap();
    }

    /// Runs a script in its folder, as its user.
    pub fn shell(&self, script: &str) {
        output(&mut self.command(script));
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(self.folder.path()).env("PGDATA", self.path("data"));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl stop --mode immediate").output();
        if std::thread::panicking() {
            eprintln!("--- the log of PostgreSQL ---\n{}", fs::read_to_string(self.path("log")).unwrap_or_default());
        }
    }
}

fn output(command: &mut Command) -> String {
    Run::from(command.output().expect("PostgreSQL's programs are on the PATH")).success()
}
