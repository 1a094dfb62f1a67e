//! The server that a connection string names: finding it among the hosts, and connecting.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tokio::time::timeout;
use toolrack_core::{Error, Result};

use super::auth::log_in;
use super::config::{Config, Host, Target};
use super::connection::Connection;
use super::errors::{DriverError, DriverResult};
use super::socket::{Route, Socket};
use super::statement::Cache;
use super::tls::Mode;
use crate::Location;

/// How long to go on asking the server to cancel a statement.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

const FACTS: &str = "SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('transaction_read_only'), \
                     current_setting('server_version_num')::int >= 140000";

pub(super) struct Server {
    location: Location,
    pub(super) config: Config,
    pub(super) cache: Cache,
}

/// What it takes to cancel a connection's statement.
#[derive(Clone, Copy)]
pub(super) struct CancelKey {
    route: Route,
    process_id: i32,
    secret: i32,
}

impl Server {
    pub(super) fn parse(text: &str) -> Result<Arc<Self>> {
        let location = Location::Postgres(text.into());
        let config = Config::parse(text, |name| std::env::var(name).ok()).map_err(|cause| {
            Error::invalid(format!(
                "The database URL {location} cannot be used: {cause}. The usual form is \
                 postgres://USER:PASSWORD@HOST:5432/DATABASE, with punctuation in the password percent-encoded."
            ))
        })?;
        Ok(Arc::new(Self { location, config, cache: Cache::new() }))
    }

    pub(super) async fn connect(self: &Arc<Self>) -> DriverResult<Connection> {
        match self.connect_to_any(self.config.target).await {
            Err(_) if self.config.target == Target::PreferStandby => self.connect_to_any(Target::Any).await,
            result => result,
        }
    }

    async fn connect_to_any(self: &Arc<Self>, target: Target) -> DriverResult<Connection> {
        let config = &self.config;
        let mut hosts: Vec<_> = (0..config.hosts.len()).collect();
        if config.shuffles_hosts {
            fastrand::shuffle(&mut hosts);
        }
        let mut errors = Vec::new();
        for host in hosts {
            let found = within(config.connect_timeout, addresses(&config.hosts[host])).await;
            for address in found.map_err(|error| errors.push(error)).unwrap_or_default() {
                let route = Route { host, address, tries_tls: config.tls.mode != Mode::Disable };
                match within(config.connect_timeout, self.connect_by(route, target)).await {
                    Ok(connection) => return Ok(connection),
                    Err(error) => errors.push(error),
                }
            }
        }
        // A server that answered says more than one that did not.
        let error = errors.into_iter().min_by_key(|error| matches!(error, DriverError::Lost(_) | DriverError::Timeout));
        Err(error.unwrap_or_else(|| DriverError::Lost("the host has no address".into())))
    }

    async fn connect_by(self: &Arc<Self>, route: Route, target: Target) -> DriverResult<Connection> {
        let (socket, key) = match self.start(route).await {
            Err(error) if self.config.tls.falls_back && error.may_be_due_to_tls() => {
                self.start(Route { tries_tls: false, ..route }).await.map_err(|_| error)?
            }
            started => started?,
        };
        let mut connection = Connection::new(self.clone(), socket, key);
        let facts = connection.script_texts(FACTS).await?;
        let [process_id, in_recovery, read_only, is_recent] = &facts[..] else { return Err(DriverError::unexpected()) };
        if is_recent != "t" {
            return Err(DriverError::Rejected("the server is older than PostgreSQL 14".into()));
        }
        let suits = match target {
            Target::Any => true,
            Target::ReadWrite => read_only == "off",
            Target::ReadOnly => read_only == "on",
            Target::Primary => in_recovery == "f",
            Target::Standby | Target::PreferStandby => in_recovery == "t",
        };
        if !suits {
            connection.close().await;
            return Err(DriverError::Lost("the server is not of the kind that target_session_attrs asks for".into()));
        }
        // A pooler makes up a process id, since it must route a cancellation to whichever server
        // process its client has at the time.
        connection.is_pooled = self.config.has_pooler || *process_id != key.process_id.to_string();
        Ok(connection)
    }

    async fn start(&self, route: Route) -> DriverResult<(Socket, CancelKey)> {
        let config = &self.config;
        let mut socket = Socket::open(config, route).await?;
        let parameters = [
            ("user", &*config.user),
            ("database", &config.database),
            ("application_name", &config.application_name),
            ("client_encoding", "UTF8"),
            ("options", &config.routing_options),
        ];
        frontend::startup_message(parameters.into_iter().filter(|(_, value)| !value.is_empty()), &mut socket.output)?;
        log_in(&mut socket, config, &config.hosts[route.host]).await?;
        let mut key = CancelKey { route: Route { tries_tls: socket.is_encrypted, ..route }, process_id: 0, secret: 0 };
        loop {
            match socket.request().await? {
                Message::BackendKeyData(body) => (key.process_id, key.secret) = (body.process_id(), body.secret_key()),
                Message::ReadyForQuery(_) => return Ok((socket, key)),
                _ => return Err(DriverError::unexpected()),
            }
        }
    }

    /// Stops the statement that `busy` is running, and only then closes it: a pooler ignores a
    /// cancellation for a client that has left.
    pub(super) async fn cancel(self: Arc<Self>, key: CancelKey, mut busy: Socket) {
        let ask = async {
            loop {
                let mut socket = Socket::open(&self.config, key.route).await?;
                frontend::cancel_request(key.process_id, key.secret, &mut socket.output);
                // The only answer is that the server closes it.
                let _ = socket.request().await;
                // A request that arrives before the statement starts has no effect.
                if timeout(Duration::from_millis(250), busy.receive()).await.is_ok() {
                    return Ok(());
                }
            }
        };
        if let Err(error) = within(CANCEL_TIMEOUT, ask).await {
            tracing::debug!(%error, "a statement could not be cancelled");
        }
    }

    /// For the operator, at start-up. It is `Unavailable` only if waiting may help.
    pub(super) fn cannot_connect(&self, error: &DriverError) -> Error {
        let cause = format!("Cannot connect to the database {}: {error}.", self.location);
        let wrong_login =
            || Error::forbidden(format!("{cause} Check the user and password, and the sslmode, in its URL."));
        let no_database =
            || Error::not_found(format!("{cause} Correct the name, or make the database with `createdb`."));
        // PgBouncer gives one code, 08P01, for all of its own errors.
        match (error.code().unwrap_or(""), error.to_string()) {
            ("28000" | "28P01" | "42501", _) => wrong_login(),
            ("08P01", text) if text.contains("authentication failed") || text.contains("no such user") => wrong_login(),
            ("3D000", _) => no_database(),
            ("08P01", text) if text.contains("no such database") || text.contains("does not exist") => no_database(),
            (code, _)
                if matches!(error, DriverError::Rejected(_) | DriverError::Tls(_)) || code.starts_with(['2', '4']) =>
            {
                Error::invalid(format!("{cause} Check the password and the parameters in its URL."))
            }
            _ => Error::unavailable(format!(
                "{cause} Check that the server is running, and the host, port, password and sslmode in its URL."
            )),
        }
    }
}

async fn addresses(host: &Host) -> DriverResult<Vec<Option<SocketAddr>>> {
    Ok(match host.address {
        Some(address) => vec![Some((address, host.port).into())],
        None if host.name.starts_with('/') => vec![None],
        None => tokio::net::lookup_host((&*host.name, host.port)).await?.map(Some).collect(),
    })
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = DriverResult<T>>) -> DriverResult<T> {
    timeout(limit, work).await.map_err(|_| DriverError::Timeout)?
}
