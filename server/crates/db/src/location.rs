//! Where a database is, and how to show that without its password.

use std::fmt::{self, Debug, Display};
use std::path::PathBuf;

use toolrack_core::db::Engine;

/// What a `key=value` connection string may start with.
const KEYWORDS: [&str; 8] = ["dbname", "host", "hostaddr", "password", "port", "service", "sslmode", "user"];

/// A SQLite file or a PostgreSQL database. Both `Display` and `Debug` mask a password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    /// The path of a file.
    Sqlite(PathBuf),
    /// A `postgres://` URL, or libpq's `host=… dbname=…`.
    Postgres(String),
}

impl Location {
    /// Reads a PostgreSQL URL or connection string as such, and anything else as a path.
    pub fn parse(text: &str) -> Self {
        // As in SQLAlchemy's `postgresql+psycopg://`.
        let scheme = text.split_once("://").and_then(|(scheme, _)| scheme.split('+').next());
        let keyword = text.split_once('=').map(|(keyword, _)| keyword.trim());
        if matches!(scheme, Some("postgres" | "postgresql")) || keyword.is_some_and(|word| KEYWORDS.contains(&word)) {
            Self::Postgres(text.into())
        } else {
            Self::Sqlite(text.into())
        }
    }

    /// Which kind of database is there.
    pub fn engine(&self) -> Engine {
        match self {
            Self::Sqlite(_) => Engine::Sqlite,
            Self::Postgres(_) => Engine::Postgres,
        }
    }
}

impl Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => {
                Display::fmt(&std::path::absolute(path).as_ref().unwrap_or(path).display(), formatter)
            }
            Self::Postgres(url) => formatter.pad(&masked(url)),
        }
    }
}

impl Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

/// Works on the text, since a URL that does not parse is shown too, and an unescaped `@`, `/` or
/// `?` in its password is the likeliest reason.
fn masked(url: &str) -> String {
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains('=')) else {
        // Where a mistyped password ends cannot be known, so nothing after it is shown.
        let password = url.to_ascii_lowercase().find("password");
        return password.map_or_else(|| url.into(), |start| format!("{}password=***", &url[..start]));
    };
    let rest = ["?password=", "&password=", "sslpassword=", "PGPASSWORD="]
        .iter()
        .fold(rest, |rest, key| rest.split_once(key).map_or(rest, |(before, _)| before));
    let (credentials, address) = rest.rsplit_once('@').unwrap_or(("", rest));
    let address = address.split_once('?').map_or(address, |(address, _)| address);
    match credentials.split_once(':') {
        Some((user, _)) => format!("postgres://{user}:***@{address}"),
        // If `@HOST` was left out, the password stands where a port would.
        None if credentials.is_empty() => match address.split_once(':') {
            Some((user, _)) if has_bad_port(address) => format!("postgres://{user}:***"),
            _ => format!("postgres://{address}"),
        },
        None => format!("postgres://{credentials}@{address}"),
    }
}

fn has_bad_port(address: &str) -> bool {
    let hosts = address.split_once('/').map_or(address, |(hosts, _)| hosts).split(',');
    // The colons of an IPv6 address are in brackets.
    hosts.filter_map(|host| host.rsplit(']').next()?.split_once(':')).any(|(_, port)| port.parse::<u16>().is_err())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown() {
        for (url, shown) in [
            ("postgres://ann:secret@db:5432/shop", "postgres://ann:***@db:5432/shop"),
            ("postgresql://ann:se@c/r?et@db/shop?sslmode=require", "postgres://ann:***@db/shop"),
            ("postgres://ann@db/shop?sslmode=require&password=sec@ret", "postgres://ann@db/shop"),
            ("postgres://db/shop?password=secret", "postgres://db/shop"),
            ("postgresql+psycopg://db/shop?PGPASSWORD=sec@ret", "postgres://db/shop"),
            ("host=db password='a ://b' dbname=shop", "host=db password=***"),
        ] {
            let location = Location::parse(url);
            assert_eq!(format!("{location} {location:?}"), format!("{shown} {shown}"));
        }
    }

    #[test]
    fn a_path_is_shown_in_full() {
        let expected = std::env::current_dir().unwrap().join("shop.db");
        assert_eq!(Location::parse("shop.db").to_string(), expected.display().to_string());
    }
}
