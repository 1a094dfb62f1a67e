//! Logging in: with SCRAM, MD5, a plain password or none.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::config::{Config, Host};
use super::connection_string::Parameters;
use super::errors::{DriverError, DriverResult};
use super::socket::Socket;

const METHODS: [&str; 7] = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];

/// `require_auth` and `channel_binding`: which ways of logging in the server may ask for.
pub(super) struct Requirements {
    methods: Vec<&'static str>,
    /// `None` binds the login to the TLS channel if the server can.
    binds_channel: Option<bool>,
}

impl Requirements {
    pub(super) fn new(given: &mut Parameters) -> Result<Self, String> {
        let mut methods = METHODS.to_vec();
        if let Some(list) = given.take("require_auth") {
            let excludes = list.starts_with('!');
            let named = list.split(',').map(|name| if excludes { name.strip_prefix('!') } else { Some(name) });
            let named: Option<Vec<_>> = named.map(|name| name.filter(|name| METHODS.contains(name))).collect();
            let named = named.ok_or_else(|| format!("require_auth must list some of {}", METHODS.join(", ")))?;
            methods.retain(|method| named.contains(method) != excludes);
        }
        let choices = [("disable", Some(false)), ("prefer", None), ("require", Some(true))];
        Ok(Self { methods, binds_channel: given.choice("channel_binding", &choices)?.flatten() })
    }

    fn check(&self, method: &str, is_bound: bool) -> DriverResult<()> {
        if !self.methods.contains(&method) {
            return Err(rejected(format!(
                "the server's way of logging in is `{method}`, which require_auth rules out"
            )));
        }
        if self.binds_channel == Some(true) && !is_bound {
            return Err(rejected("channel_binding is required, and the server did not offer it"));
        }
        Ok(())
    }
}

/// Answers the server until it accepts the login.
pub(super) async fn log_in(socket: &mut Socket, config: &Config, host: &Host) -> DriverResult<()> {
    let password = || config.password(host).ok_or_else(|| rejected("the server wants a password, and none is given"));
    match socket.request().await? {
        Message::AuthenticationOk => return config.auth.check("none", false),
        Message::AuthenticationCleartextPassword => {
            config.auth.check("password", false)?;
            frontend::password_message(password()?.as_bytes(), &mut socket.output)?;
        }
        Message::AuthenticationMd5Password(body) => {
            config.auth.check("md5", false)?;
            let hash = md5_hash(config.user.as_bytes(), password()?.as_bytes(), body.salt());
            frontend::password_message(hash.as_bytes(), &mut socket.output)?;
        }
        Message::AuthenticationSasl(body) => {
            let offers_binding = body.mechanisms().any(|mechanism| Ok(mechanism == SCRAM_SHA_256_PLUS))?;
            let hash = socket.channel_binding.take().filter(|_| config.auth.binds_channel != Some(false));
            let (mechanism, binding) = match hash {
                Some(hash) if offers_binding => (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash)),
                Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
            };
            config.auth.check("scram-sha-256", mechanism == SCRAM_SHA_256_PLUS)?;
            scram(socket, mechanism, ScramSha256::new(password()?.as_bytes(), binding)).await?;
        }
        _ => return Err(rejected("the server asks for a way of logging in that is not supported, such as Kerberos")),
    }
    let Message::AuthenticationOk = socket.request().await? else { return Err(DriverError::unexpected()) };
    Ok(())
}

async fn scram(socket: &mut Socket, mechanism: &str, mut scram: ScramSha256) -> DriverResult<()> {
    frontend::sasl_initial_response(mechanism, scram.message(), &mut socket.output)?;
    let Message::AuthenticationSaslContinue(body) = socket.request().await? else {
        return Err(DriverError::unexpected());
    };
    scram.update(body.data()).map_err(rejected)?;
    frontend::sasl_response(scram.message(), &mut socket.output)?;
    let Message::AuthenticationSaslFinal(body) = socket.request().await? else {
        return Err(DriverError::unexpected());
    };
    scram.finish(body.data()).map_err(rejected)
}

fn rejected(cause: impl ToString) -> DriverError {
    DriverError::Rejected(cause.to_string())
}
