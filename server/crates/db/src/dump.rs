//! Copying a PostgreSQL database for a test, with PostgreSQL's own programs.

use std::process::Command;

use toolrack_core::{Error, Result};

/// Copies the database at the URL `from` into the empty one at `to`, without owners or grants.
pub(crate) fn copy(from: &str, to: &str) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let path = file.path().to_string_lossy();
    // A subscription would connect the copy to the original's publisher.
    run("pg_dump", from, &["--format=custom", "--no-subscriptions", "--no-publications", "--file", &path])?;
    run("pg_restore", to, &["--no-owner", "--no-privileges", "--no-tablespaces", "--single-transaction", &path])
}

/// Runs one of PostgreSQL's programs on the database at `url`.
fn run(program: &str, url: &str, arguments: &[&str]) -> Result<()> {
    let (mut command, mut url) = (Command::new(program), url::Url::parse(url)?);
    // Other users of the machine can see a program's arguments.
    if let Some(password) = url.password() {
        command.env("PGPASSWORD", &*percent_encoding::percent_decode_str(password).decode_utf8()?);
        let _ = url.set_password(None);
    }
    match command.args(["--no-password", "--dbname", url.as_str()]).args(arguments).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(Error::invalid(String::from_utf8_lossy(&output.stderr))),
        Err(error) => Err(Error::invalid(format!("{program} does not start ({error}); put it on the PATH"))),
    }
}
