//! A PostgreSQL URL, and connecting to what it names.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;
use toolrack_core::{Error, Result};

use super::errors::Fault;
use super::link::Link;
use super::tls;
use super::wire::Wire;
use crate::Location;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Server {
    pub(super) location: Location,
    config: Config,
    tls: MakeRustlsConnect,
}

impl Server {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let location = Location::Postgres(url.into());
        let bad = |cause: String| {
            Error::invalid(format!(
                "The database URL {location} cannot be used: {cause}. Write it as \
                 postgres://USER:PASSWORD@HOST:5432/DATABASE, with marks in the password percent-encoded."
            ))
        };
        // The driver knows neither `sslrootcert` nor the modes that verify.
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let (ours, others): (Vec<&str>, Vec<&str>) =
            query.split('&').partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let ours = ours.join("&");
        let setting =
            |name| url::form_urlencoded::parse(ours.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value);

        let rest = if query.is_empty() { url.into() } else { format!("{address}?{}", others.join("&")) };
        let mut config: Config = rest.parse().map_err(|error| bad(Error::from(error).to_string()))?;
        let (mode, tls) =
            tls::connector(setting("sslmode").as_deref(), setting("sslrootcert").as_deref()).map_err(bad)?;
        config.ssl_mode(mode);
        if config.get_application_name().is_none() {
            config.application_name("toolrack");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        // Or a connection that a firewall has forgotten would look alive for hours.
        if !query.contains("keepalives_idle=") {
            config.keepalives_idle(Duration::from_secs(60));
        }
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(Duration::from_secs(60));
        }
        Ok(Self { location, config, tls })
    }

    pub(super) async fn connect(&self) -> Result<Link, Fault> {
        // The driver's own limit is for each host, and covers only the opening of its socket.
        let hosts = self.config.get_hosts().len().max(1) as u32;
        let limit = *self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT) * hosts;
        let attempt = tokio::time::timeout(limit, self.config.connect(self.tls.clone()));
        let (client, connection) = attempt.await.map_err(|_| Fault::silence())??;
        let wire = Wire::new(connection, client.cancel_token(), self.tls.clone());
        Ok(Link::new(client, wire))
    }

    /// For the operator, at start-up.
    pub(super) fn cannot_connect(&self, fault: &Fault) -> Error {
        let cause = format!("Cannot connect to the database {}: {fault}.", self.location);
        match fault.code() {
            Some(&SqlState::INVALID_PASSWORD | &SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
                Error::forbidden(format!("{cause} Check the user and password, and the sslmode, in its URL."))
            }
            Some(&SqlState::INVALID_CATALOG_NAME) => {
                Error::not_found(format!("{cause} Correct the name, or make the database with `createdb`."))
            }
            _ => Error::unavailable(format!(
                "{cause} Check that the server is running, and the host, port, password and sslmode in its URL."
            )),
        }
    }
}
