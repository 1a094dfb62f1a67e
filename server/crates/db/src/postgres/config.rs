//! What a connection string asks for, checked.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use socket2::TcpKeepalive;

use super::auth::Requirements;
use super::connection_string::{Parameters, next_word, stored_password};
use super::tls::Tls;
use crate::statement::quoted;

/// These neither protect nor redirect a connection, and mean nothing here: text is always Unicode.
const WITHOUT_EFFECT: [&str; 7] =
    ["client_encoding", "gsslib", "krbsrvname", "sslcompression", "supa", "uselibpqcompat", "workaround"];

/// Prisma's tuning of its own pool.
const OF_ANOTHER_POOL: [&str; 5] =
    ["connection_limit", "max_connection_lifetime", "max_idle_connection_lifetime", "pool_timeout", "socket_timeout"];

pub(super) struct Config {
    pub(super) hosts: Vec<Host>,
    pub(super) shuffles_hosts: bool,
    pub(super) target: Target,
    pub(super) user: String,
    pub(super) database: String,
    password: Option<String>,
    password_file: Option<PathBuf>,
    pub(super) application_name: String,
    /// The server's settings that were asked for. A pooler refuses them at start-up, so each
    /// transaction sets them.
    pub(super) settings: Vec<(String, String)>,
    /// The words of `options` that are not settings, by which a provider's proxy finds the server.
    pub(super) routing_options: String,
    /// Whether the string says that there is a pooler, which then need not be detected.
    pub(super) has_pooler: bool,
    pub(super) tls: Tls,
    pub(super) auth: Requirements,
    pub(super) connect_timeout: Duration,
    pub(super) keepalive: Option<TcpKeepalive>,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has the option"))]
    pub(super) tcp_user_timeout: Duration,
}

pub(super) struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub(super) name: String,
    /// Where to connect, in place of looking the name up.
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
}

/// `target_session_attrs`: which of several servers will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

const TARGETS: [(&str, Target); 6] = [
    ("any", Target::Any),
    ("read-write", Target::ReadWrite),
    ("read-only", Target::ReadOnly),
    ("primary", Target::Primary),
    ("standby", Target::Standby),
    ("prefer-standby", Target::PreferStandby),
];

impl Config {
    pub(super) fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let mut given = Parameters::gather(text, variable)?;
        for key in WITHOUT_EFFECT {
            given.take(key);
        }
        for key in OF_ANOTHER_POOL.into_iter().filter(|key| given.take(key).is_some()) {
            tracing::warn!("`{key}` in a database's URL has no effect: toolrack has its own pool and timeouts");
        }
        given.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;

        let user = given.take("user").map_or_else(whoami::username, Ok).map_err(|_| "it names no user")?;
        let (mut settings, routing_options) = split_options(&given.take("options").unwrap_or_default())?;
        // The server would read the driver's UTF-8 as that encoding, and store other characters.
        settings.retain(|(name, _)| name != "client_encoding");
        let search_path = given.take("search_path").or(given.take("schema").map(|schema| quoted(&schema)));
        settings.extend(search_path.map(|path| ("search_path".into(), path)));
        let cache_sizes = [given.number("statement_cache_size")?, given.number("prepared_statement_cache_size")?];
        let application_name = given.take("application_name").or(given.take("fallback_application_name"));
        let config = Self {
            hosts: hosts(&mut given)?,
            shuffles_hosts: given.choice("load_balance_hosts", &[("disable", false), ("random", true)])? == Some(true),
            target: given.choice("target_session_attrs", &TARGETS)?.unwrap_or(Target::Any),
            database: given.take("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: given.take("password"),
            password_file: given.take("passfile").map(PathBuf::from).or_else(|| given.in_home(".pgpass")),
            application_name: application_name.unwrap_or_else(|| "toolrack".into()),
            settings,
            routing_options,
            has_pooler: given.flag("pgbouncer")? == Some(true) || cache_sizes.contains(&Some(0)),
            tls: Tls::new(&mut given)?,
            auth: Requirements::new(&mut given)?,
            connect_timeout: seconds(&mut given, "connect_timeout")?.unwrap_or(Duration::from_secs(5)),
            keepalive: keepalive(&mut given)?,
            tcp_user_timeout: Duration::from_millis(given.number("tcp_user_timeout")?.unwrap_or(60_000).into()),
        };
        given.finish()?;
        Ok(config)
    }

    pub(super) fn password(&self, host: &Host) -> Option<String> {
        self.password.clone().or_else(|| {
            let name = if SOCKET_FOLDERS.contains(&&*host.name) { "localhost" } else { &host.name };
            stored_password(self.password_file.as_ref()?, [name, &host.port.to_string(), &self.database, &self.user])
        })
    }
}

/// Where builds of libpq look for a server when no host is named.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

fn hosts(given: &mut Parameters) -> Result<Vec<Host>, String> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"]
        .map(|key| given.take(key).map_or(Vec::new(), |list| list.split(',').map(String::from).collect()));
    let count = names.len().max(addresses.len()).max(1);
    if ![0, count].contains(&names.len()) || ![0, count].contains(&addresses.len()) {
        return Err("host and hostaddr must list as many servers".into());
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err("there must be one port, or one for each host".into());
    }
    let host = |index: usize| {
        let item = |list: &[String]| list.get(index).or(list.first()).filter(|item| !item.is_empty()).cloned();
        let port = item(&ports).map_or(Ok(5432), |port| port.parse()).map_err(|_| "the port must be a number")?;
        let address = item(&addresses).map(|address| address.parse()).transpose();
        let address = address.map_err(|_| "hostaddr must be an IP address")?;
        let name = item(&names).or_else(|| item(&addresses)).unwrap_or_else(|| default_host().into());
        Ok(Host { name, address, port })
    };
    (0..count).map(host).collect()
}

/// Anyone can put a socket in `/tmp`, so that is used only on systems that lack the other folder.
fn default_host() -> &'static str {
    let folder = SOCKET_FOLDERS.into_iter().find(|folder| cfg!(unix) && std::path::Path::new(folder).is_dir());
    folder.unwrap_or("localhost")
}

/// Separates `-c name=value` and `--name=value` from the other words.
fn split_options(mut options: &str) -> Result<(Vec<(String, String)>, String), String> {
    let (mut settings, mut others) = (Vec::new(), Vec::new());
    while !options.is_empty() {
        let mut word;
        (word, options) = next_word(options);
        if word == "-c" {
            (word, options) = next_word(options);
            word.insert_str(0, "-c");
        }
        match word.strip_prefix("-c").or(word.strip_prefix("--")).map(|setting| setting.split_once('=')) {
            Some(Some((name, value))) => settings.push((name.replace('-', "_").to_lowercase(), value.into())),
            Some(None) => return Err("each setting in options must be -c NAME=VALUE".into()),
            None => others.push(word.replace('\\', "\\\\").replace(' ', "\\ ")),
        }
    }
    Ok((settings, others.join(" ")))
}

/// Zero asks for the default.
fn seconds(given: &mut Parameters, key: &str) -> Result<Option<Duration>, String> {
    Ok(given.number(key)?.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.into())))
}

fn keepalive(given: &mut Parameters) -> Result<Option<TcpKeepalive>, String> {
    // With the system's default, a connection that a firewall has forgotten would look alive for hours.
    let idle = seconds(given, "keepalives_idle")?.unwrap_or(Duration::from_secs(60));
    let mut keepalive = TcpKeepalive::new().with_time(idle);
    if let Some(interval) = seconds(given, "keepalives_interval")? {
        keepalive = keepalive.with_interval(interval);
    }
    if let Some(count) = given.number("keepalives_count")?.or(given.number("keepalives_retries")?) {
        keepalive = keepalive.with_retries(count);
    }
    Ok((given.flag("keepalives")? != Some(false)).then_some(keepalive))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
        Config::parse(text, |name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into()))
    }

    fn summary(text: &str, variables: &[(&str, &str)]) -> String {
        let config = parse(text, variables).unwrap_or_else(|error| panic!("{text}: {error}"));
        let hosts: Vec<_> = config.hosts.iter().map(|host| format!("{}:{}", host.name, host.port)).collect();
        let password = config.password(&config.hosts[0]).unwrap_or_default();
        let mut words = vec![config.user, password, hosts.join(","), config.database, format!("{:?}", config.tls.mode)];
        words.extend(config.settings.iter().map(|(name, value)| format!("{name}={value}")));
        words.extend([config.routing_options, if config.has_pooler { "pooled".into() } else { String::new() }]);
        words.retain(|word| !word.is_empty());
        words.join(" ")
    }

    #[test]
    fn strings_mean_what_they_mean_to_the_tools_that_write_them() {
        for (text, expected) in [
            ("postgres://ann:p%40ss+1@db/shop", "ann p@ss+1 db:5432 shop Prefer"),
            ("postgres://ann:p@s#s%@db:6543", "ann p@s#s% db:6543 ann Prefer"),
            ("postgres://ann:a/b?c@db/shop?ssl=true", "ann a/b?c db:5432 shop Require"),
            ("postgres://db/shop?user=ann@azure&ssl=true&sslmode=require", "ann@azure db:5432 shop Require"),
            ("postgres://ann@[::1]:1,b/shop?target_session_attrs=primary", "ann ::1:1,b:5432 shop Prefer"),
            ("postgres://ann@%2Frun%2Fpg/shop?client_encoding=latin1", "ann /run/pg:5432 shop Prefer"),
            ("postgres://ann@localhost:7/shop?host=/cloudsql/a:b:c", "ann /cloudsql/a:b:c:7 shop Prefer"),
            ("postgresql+psycopg2://ann@/shop?host=a:1&host=b:2", "ann a:1,b:2 shop Prefer"),
            ("postgresql+asyncpg://ann@db/shop?ssl=require", "ann db:5432 shop Require"),
            ("postgres://ann@db/shop?sslmode=no-verify", "ann db:5432 shop Require"),
            ("postgres://ann@db/shop?schema=My&pgbouncer=true", "ann db:5432 shop Prefer search_path=\"My\" pooled"),
            (
                "postgres://ann@db/shop?options=endpoint%3Dep-1%20-c%20a.b%3Dc%5C%20d%20--work-mem%3D8MB",
                "ann db:5432 shop Prefer a.b=c d work_mem=8MB endpoint=ep-1",
            ),
            (r"host=db port = 1 user=ann password='it\'s ://' dbname=a\ b", "ann it's :// db:1 a b Prefer"),
        ] {
            assert_eq!(summary(text, &[]), expected, "{text}");
        }
    }

    #[test]
    fn the_string_comes_before_a_service_and_a_service_before_the_variables() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(".pg_service.conf"), "[a]\nport=1\n[b]\n# c=d\nport=2\nuser=bob\n[c]\nhost=x")
            .unwrap();
        let variables = [
            ("HOME", home.path().to_str().unwrap()),
            ("PGHOST", "far"),
            ("PGPORT", "9"),
            ("PGUSER", "cy"),
            ("PGPASSWORD", "secret"),
            ("PGSSLMODE", "require"),
        ];
        assert_eq!(summary("postgres://", &variables), "cy secret far:9 cy Require");
        assert_eq!(summary("service=b user=ann", &variables), "ann secret far:2 ann Require");
        assert_eq!(summary("postgres://db?sslmode=disable", &variables), "cy secret db:9 cy Disable");
        assert_eq!(summary("postgres://?PGDATABASE=shop&PGUSER=di", &variables), "cy secret far:9 shop Require");
    }

    #[test]
    fn a_password_file_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "db:1:*:ann:wrong\ndb:*:shop:ann:a\\:b\n").unwrap();
        let variables = [("PGPASSFILE", file.path().to_str().unwrap())];
        assert_eq!(summary("postgres://ann@db/shop", &variables), "ann a:b db:5432 shop Prefer");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused() {
        for (query, part) in [
            ("gssencmode=require", "gssencmode"),
            ("sslcrl=revoked.pem", "`sslcrl` (or PGSSLCRL)"),
            ("PGREQUIREPEER=postgres", "requirepeer"),
            ("sslmdoe=require", "`sslmdoe`"),
            ("service=absent", "`absent`"),
            ("ssl=true&sslmode=disable", "disagree"),
            ("sslrootcert=system&sslmode=prefer", "verify-full"),
            ("require_auth=pigeon", "require_auth"),
        ] {
            let error = parse(&format!("postgres://ann@db/shop?{query}"), &[]).err().expect(query);
            assert!(error.contains(part), "{query}: {error}");
        }
        assert!(parse("postgres://ann:!p@ss/w@db/shop", &[]).err().unwrap().contains("%40"));
    }
}
