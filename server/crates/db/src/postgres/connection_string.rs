//! The parameters of a connection, gathered as libpq does: from the string, then a service file,
//! then the `PG*` variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// Each parameter that has a variable. Those that cannot be honoured are here too, to be refused.
const VARIABLES: [(&str, &str); 28] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];

/// Parameters by libpq's names. Each is taken out as it is used, so that none goes unnoticed.
///
/// No error quotes a value: in a string that is mistyped, any part may be the password.
pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub(super) fn gather(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let pairs = match text.trim().split_once("://") {
            Some((scheme, rest)) if !scheme.contains('=') => url_pairs(rest)?,
            _ => keyword_pairs(text)?,
        };
        // The config passes on the variables of its `.env` as parameters, under their own names.
        let (passed_on, pairs): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(key, _)| key.starts_with("PG"));
        let variable = |name: &str| {
            let passed_on = || passed_on.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
            variable(name).filter(|value| !value.is_empty()).or_else(passed_on)
        };
        let home = variable("HOME").or_else(|| variable("USERPROFILE")).map(PathBuf::from);
        let mut parameters = Self { values: pairs.into_iter().map(in_libpq_terms).collect(), home };
        parameters.values.retain(|_, value| !value.is_empty());

        if let Some(service) = parameters.take("service").or_else(|| variable("PGSERVICE")) {
            let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| parameters.in_home(".pg_service.conf"));
            let shared = variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
            let found = own.into_iter().chain(shared).find_map(|file| service_pairs(&file, &service));
            for (key, value) in found.ok_or_else(|| format!("no service file defines the service `{service}`"))? {
                parameters.values.entry(key).or_insert(value);
            }
        }
        for (key, name) in VARIABLES {
            if let Some(value) = variable(name) {
                parameters.values.entry(key.into()).or_insert(value);
            }
        }
        Ok(parameters)
    }

    pub(super) fn take(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    pub(super) fn number(&mut self, key: &str) -> Result<Option<u32>, String> {
        self.take(key).map(|text| text.parse().map_err(|_| format!("{key} must be a whole number"))).transpose()
    }

    /// What the parameter's value stands for among `choices`.
    pub(super) fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value));
        found.map(|(_, choice)| Some(*choice)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!("{key} must be one of {}", names.join(", "))
        })
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<Option<bool>, String> {
        self.choice(key, &[("true", true), ("false", false), ("1", true), ("0", false)])
    }

    /// A file in the home folder, if it exists.
    pub(super) fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path)).filter(|path| path.exists())
    }

    /// Refuses what nothing has taken, since it might have been meant to protect the connection.
    pub(super) fn finish(self) -> Result<(), String> {
        let Some(key) = self.values.keys().next() else { return Ok(()) };
        let variable = VARIABLES.iter().find(|(known, _)| known == key).map(|(_, name)| format!(" (or {name})"));
        Err(format!("the parameter `{key}`{} is not supported; remove it", variable.unwrap_or_default()))
    }
}

/// Translates what asyncpg, node-postgres and Prisma write.
fn in_libpq_terms((key, value): (String, String)) -> (String, String) {
    let (key, value) = match (&*key, &*value) {
        ("ssl", "true" | "True" | "1") | ("ssl" | "sslmode", "no-verify") => ("ssl", "require"),
        ("ssl", "false" | "False" | "0") => ("ssl", "disable"),
        ("database", value) => ("dbname", value),
        pair => pair,
    };
    (key.into(), value.into())
}

/// Reads `USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?KEY=VALUE`, of which every part is optional.
fn url_pairs(url: &str) -> Result<Vec<(String, String)>, String> {
    let (credentials, rest) = split_credentials(url);
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = address.split_once('/').unwrap_or((address, ""));
    if database.contains('@') {
        return Err("it is unclear where the password ends; write @ as %40 and / as %2F".into());
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let mut pairs = vec![("user", user), ("password", password), ("dbname", database)];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=').ok_or("each parameter after the ? must be KEY=VALUE")?);
    }
    let decode = |text| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| "it is not UTF-8");
    let mut pairs: Vec<(String, String)> =
        pairs.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect::<Result<_, &str>>()?;

    // A `host` parameter replaces the URL's host. SQLAlchemy repeats it, with a port, for each server.
    let given: Vec<String> = pairs.extract_if(.., |(key, _)| key == "host").map(|(_, host)| host).collect();
    let mut lists = vec![decode(hosts)?];
    lists.extend((!given.is_empty()).then(|| given.join(",")));
    let mut addresses = Vec::new();
    for list in lists {
        let (names, ports): (Vec<_>, Vec<_>) = list.split(',').map(split_port).unzip();
        addresses.push(("host".into(), names.join(",")));
        if ports.iter().any(|port| !port.is_empty()) {
            addresses.push(("port".into(), ports.join(",")));
        }
    }
    Ok([addresses, pairs].concat())
}

/// People paste passwords with `@`, `/` or `?` in them, and Azure has an `@` in `?user=`.
fn split_credentials(url: &str) -> (&str, &str) {
    let Some(first) = url.find('@') else { return ("", url) };
    let path = url[..first].split_once('/').and_then(|(_, path)| path.split_once('?'));
    if path.is_some_and(|(_, query)| query.contains('=')) {
        return ("", url);
    }
    let end = url[first..].find(['/', '?']).map_or(url.len(), |length| first + length);
    let last = url[..end].rfind('@').unwrap_or(first);
    (&url[..last], &url[last + 1..])
}

fn split_port(host: &str) -> (&str, &str) {
    if let Some((address, port)) = host.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        return (address, port.trim_start_matches(':'));
    }
    // A folder or a bare IPv6 address has no port.
    host.split_once(':').filter(|(_, port)| !host.starts_with('/') && !port.contains(':')).unwrap_or((host, ""))
}

/// Reads `key=value key='a value'`, in which a backslash escapes the next character.
fn keyword_pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let pair = rest.split_once('=').filter(|(key, _)| !key.trim_end().contains(char::is_whitespace));
        let (key, after) = pair.ok_or("each part must be KEY=VALUE, with 'quotes' around a value that has spaces")?;
        let value;
        (value, rest) = match after.trim_start().strip_prefix('\'') {
            Some(quoted) => match unescape_until(quoted, |character| character == '\'') {
                (value, Some(rest)) => (value, rest.trim_start()),
                (_, None) => return Err("a quote is not closed".into()),
            },
            None => next_word(after),
        };
        pairs.push((key.trim_end().into(), value));
    }
    Ok(pairs)
}

/// The text up to the first space that is not escaped, and what follows.
pub(super) fn next_word(text: &str) -> (String, &str) {
    let (word, rest) = unescape_until(text.trim_start(), char::is_whitespace);
    (word, rest.unwrap_or("").trim_start())
}

/// The text before the first unescaped delimiter and, if there is one, the text after it.
fn unescape_until(text: &str, is_delimiter: impl Fn(char) -> bool) -> (String, Option<&str>) {
    let (mut value, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => value.extend(characters.next()),
            _ if is_delimiter(character) => return (value, Some(characters.as_str())),
            _ => value.push(character),
        }
    }
    (value, None)
}

fn service_pairs(file: &Path, service: &str) -> Option<Vec<(String, String)>> {
    let text = std::fs::read_to_string(file).ok()?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines.find(|line| *line == format!("[{service}]"))?;
    let pairs = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    Some(pairs.map(|(key, value)| (key.trim().into(), value.trim().into())).collect())
}

/// The password on the first line of a `.pgpass` that matches a host, port, database and user.
pub(super) fn stored_password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        tracing::warn!(file = %file.display(), "the password file is ignored, since others may read it; chmod it 600");
        return None;
    }
    std::fs::read_to_string(file).ok()?.lines().find_map(|mut line| {
        for wanted in wanted {
            let (field, rest) = unescape_until(line, |character| character == ':');
            line = rest.filter(|_| field == wanted || field == "*")?;
        }
        Some(unescape_until(line, |character| character == ':').0)
    })
}
