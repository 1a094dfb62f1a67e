//! A database's `url`, in the forms that other programs print it.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The words of which libpq's `host=… dbname=…` form has at least one.
const LIBPQ_KEYWORDS: [&str; 7] = ["host", "hostaddr", "port", "dbname", "user", "password", "service"];

/// Parameters of a SQLite URL that only tune another program's driver.
const DRIVER_PARAMETERS: [&str; 7] =
    ["cache", "check_same_thread", "connection_limit", "pool_timeout", "socket_timeout", "timeout", "uri"];

const EXPECTED: &str = "expected the path of a SQLite file, such as data/app.db, or a URL that starts with postgres://";

/// What a `url` names.
pub(crate) enum UrlKind {
    /// A SQLite file, by a path that may be relative.
    Sqlite(String),
    /// A PostgreSQL server. The text is left for the driver to read.
    Postgres,
}

/// No error quotes the text, which may hold a password.
pub(crate) fn parse(text: &str) -> Result<UrlKind, &'static str> {
    if is_postgres_url(text) || is_libpq_list(text) {
        return Ok(UrlKind::Postgres);
    }
    let path = match scheme(text) {
        // As SQLAlchemy reads it: three slashes come before the path, so an absolute one makes four.
        Some(("sqlite" | "sqlite3", rest)) => {
            let path = without_parameters(rest.strip_prefix("///").or(rest.strip_prefix("//")).unwrap_or(rest))?;
            path.strip_prefix("file:").map_or(Ok(path.to_owned()), file_path)?
        }
        Some(("file", rest)) => file_path(without_parameters(rest)?)?,
        // Kept as a path, it would show in a later message, password and all.
        _ if text.contains("://") || text.to_lowercase().contains("password=") => return Err(EXPECTED),
        _ => text.to_owned(),
    };
    if matches!(&*path, "" | ":memory:") { Err(EXPECTED) } else { Ok(UrlKind::Sqlite(path)) }
}

/// A variable's value as it must be written between `before` and `after` to mean itself. Only a
/// user or a password is escaped, since elsewhere a variable may hold several parts of the URL.
pub(crate) fn escape(before: &str, value: &str, after: &str) -> String {
    let before = before.trim_start();
    if is_libpq_list(before) {
        let escaped = escape_for_quotes(value);
        return match before.rsplit_once("password=") {
            Some((_, "")) => format!("'{escaped}'"),
            Some((_, "'")) => escaped,
            _ => value.to_owned(),
        };
    }
    let Some((_, authority)) = before.split_once("://").filter(|_| is_postgres_url(before)) else {
        return value.to_owned();
    };
    let is_in_credentials = !authority.contains(['@', '/', '?'])
        && after.split_once('@').is_some_and(|(rest, _)| !rest.contains(['/', '?']));
    let may_hold_both = is_in_credentials && !authority.contains(':') && !after.starts_with(':');
    match value.split_once(':') {
        Some((user, password)) if may_hold_both => format!("{}:{}", encode_once(user), encode_once(password)),
        _ if is_in_credentials || before.ends_with("password=") => encode_once(value),
        _ => value.to_owned(),
    }
}

/// Adds `PG*` variables to a PostgreSQL `url` under their own names, where the driver reads them as variables.
pub(crate) fn with_variables(text: &str, variables: &[(String, String)]) -> String {
    variables.iter().fold(text.to_owned(), |text, (name, value)| {
        if !is_postgres_url(&text) {
            return format!("{text} {name}='{}'", escape_for_quotes(value));
        }
        // A password may hold a `?` too, but no `=` follows that one.
        let has_query = text
            .rsplit_once('?')
            .is_some_and(|(_, rest)| rest.split('@').next().is_some_and(|rest| rest.contains('=')));
        format!("{text}{}{name}={}", if has_query { '&' } else { '?' }, utf8_percent_encode(value, NON_ALPHANUMERIC))
    })
}

fn escape_for_quotes(value: &str) -> String {
    value.replace('\\', "\\\\").replace('\'', "\\'")
}

/// Percent-encodes text, unless it reads as encoded already.
fn encode_once(text: &str) -> String {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_encoded = !text.contains('@') && text.split('%').skip(1).all(is_escape);
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|_| is_encoded);
    utf8_percent_encode(decoded.as_deref().unwrap_or(text), NON_ALPHANUMERIC).to_string()
}

/// The scheme without SQLAlchemy's `+driver`, and what follows its colon.
fn scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    Some((scheme.split_once('+').map_or(scheme, |(scheme, _)| scheme), rest))
}

fn is_postgres_url(text: &str) -> bool {
    matches!(scheme(text), Some(("postgres" | "postgresql", rest)) if rest.starts_with("//"))
}

fn is_libpq_list(text: &str) -> bool {
    let is_word = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    text.split_once('=').is_some_and(|(first, _)| is_word(first.trim_end()))
        && text
            .split('=')
            .rev()
            .skip(1)
            .filter_map(|part| part.split_whitespace().last())
            .any(|word| LIBPQ_KEYWORDS.contains(&word))
}

/// What follows `file:`. Prisma writes a plain path there; after `//` it is a URL.
fn file_path(rest: &str) -> Result<String, &'static str> {
    if !rest.starts_with("//") {
        return Ok(rest.to_owned());
    }
    let path = url::Url::parse(&format!("file:{rest}")).ok().and_then(|url| url.to_file_path().ok());
    path.and_then(|path| path.into_os_string().into_string().ok()).ok_or(EXPECTED)
}

/// A parameter such as `mode=ro` limits what may be done, so it cannot just be dropped.
fn without_parameters(text: &str) -> Result<&str, &'static str> {
    let (path, query) = text.split_once('?').unwrap_or((text, ""));
    let is_harmless =
        |(name, value): (&str, &str)| DRIVER_PARAMETERS.contains(&name) || (name == "mode" && value.starts_with("rw"));
    if url::form_urlencoded::parse(query.as_bytes()).all(|(name, value)| is_harmless((&name, &value))) {
        return Ok(path);
    }
    Err(
        "toolrack cannot honour a parameter after the `?`; remove it, and for `mode=ro` set `enable_mutation = false` on the apps",
    )
}
