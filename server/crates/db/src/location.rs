//! Where a database is, and how to show that without its password.

use std::fmt::{self, Debug, Display};
use std::path::PathBuf;

use toolrack_core::db::Engine;

/// A SQLite file or a PostgreSQL database. Both `Display` and `Debug` mask a password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    /// The path of a file.
    Sqlite(PathBuf),
    /// A `postgres://` URL.
    Postgres(String),
}

impl Location {
    /// Reads a `postgres://` or `postgresql://` URL as such, and anything else as a path.
    pub fn parse(text: &str) -> Self {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Self::Postgres(text.into()),
            _ => Self::Sqlite(text.into()),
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
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let rest = ["?password=", "&password="]
        .iter()
        .fold(rest, |rest, key| rest.split_once(key).map_or(rest, |(before, _)| before));
    let (credentials, address) = rest.rsplit_once('@').unwrap_or(("", rest));
    let address = address.split_once('?').map_or(address, |(address, _)| address);
    match credentials.split_once(':') {
        Some((user, _)) => format!("postgres://{user}:***@{address}"),
        None if credentials.is_empty() => format!("postgres://{address}"),
        None => format!("postgres://{credentials}@{address}"),
    }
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
