//! The `ssl*` parameters, with the meanings that libpq gives them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_rustls::TlsConnector;

use super::certificate::{Trust, Verifier};
use super::connection_string::Parameters;

pub(super) struct Tls {
    pub(super) mode: Mode,
    /// Whether a failure over TLS is tried again without it.
    pub(super) falls_back: bool,
    /// Whether the handshake starts at once, without asking the server first.
    pub(super) is_direct: bool,
    pub(super) connector: TlsConnector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Prefer),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

impl Tls {
    pub(super) fn new(given: &mut Parameters) -> Result<Self, String> {
        let roots = given.take("sslrootcert").map(PathBuf::from);
        let trusts_system = roots.as_deref() == Some(Path::new("system"));
        let mode = mode(given, trusts_system)?;
        let roots = roots.or_else(|| given.in_home(".postgresql/root.crt").filter(|_| mode >= Mode::Require));
        let is_direct = given.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true);
        if is_direct && mode < Mode::Require {
            return Err("sslnegotiation=direct needs sslmode=require or stronger".into());
        }

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let trust = match roots.filter(|_| !trusts_system && mode != Mode::Disable) {
            Some(_) if given.in_home(".postgresql/root.crl").is_some() => {
                return Err("~/.postgresql/root.crl is a list of revoked certificates, which is not supported".into());
            }
            Some(file) => {
                Trust::Roots { roots: certificates("sslrootcert", &file)?, checks_name: mode == Mode::VerifyFull }
            }
            None if mode >= Mode::VerifyCa => {
                Trust::System(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(text)?)
            }
            None => Trust::Anyone,
        };
        let falls_back = mode == Mode::Prefer && matches!(trust, Trust::Anyone);
        let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions(given)?)
            .map_err(text)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match client_certificate(given, mode, &provider)? {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = given.flag("sslsni")? != Some(false);
        config.alpn_protocols = if is_direct { vec![b"postgresql".into()] } else { Vec::new() };
        Ok(Self { mode, falls_back, is_direct, connector: Arc::new(config).into() })
    }
}

fn text(error: impl Error) -> String {
    error.to_string()
}

/// Several tools have a way of their own to ask for TLS. The strongest request holds.
fn mode(given: &mut Parameters, trusts_system: bool) -> Result<Mode, String> {
    let (sslmode, ssl) = (given.choice("sslmode", &MODES)?, given.choice("ssl", &MODES)?);
    if sslmode == Some(Mode::Disable) && ssl > sslmode {
        return Err("ssl and sslmode disagree; remove one".into());
    }
    let required = given.flag("requiressl")?.filter(|required| *required && sslmode.is_none()).map(|_| Mode::Require);
    let prisma = given.choice("sslaccept", &[("strict", Some(Mode::VerifyFull)), ("accept_invalid_certs", None)])?;
    match ssl.max(sslmode).max(required).max(prisma.flatten()) {
        Some(mode) if trusts_system && mode < Mode::Require => {
            Err("sslrootcert=system needs sslmode=verify-full".into())
        }
        _ if trusts_system => Ok(Mode::VerifyFull),
        mode => Ok(mode.unwrap_or(Mode::Prefer)),
    }
}

fn versions(given: &mut Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let names = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let lowest = given.choice("ssl_min_protocol_version", &names)?.unwrap_or(2);
    let highest = given.choice("ssl_max_protocol_version", &names[2..])?.unwrap_or(3);
    let offered = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| (lowest..=highest).contains(minor));
    Ok(offered.map(|(_, version)| version).collect())
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    read.map_err(text)
        .and_then(|found| if found.is_empty() { Err("it has none".into()) } else { Ok(found) })
        .map_err(|error| format!("{parameter} {} is not a readable PEM file of certificates ({error})", file.display()))
}

fn client_certificate(
    given: &mut Parameters,
    mode: Mode,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, String> {
    let is_allowed = given.choice("sslcertmode", &[("allow", true), ("disable", false)])? != Some(false);
    let mut file = |key, default| given.take(key).map(PathBuf::from).or_else(|| given.in_home(default));
    let (chain, key) = (file("sslcert", ".postgresql/postgresql.crt"), file("sslkey", ".postgresql/postgresql.key"));
    let Some(chain) = chain.filter(|_| is_allowed && mode != Mode::Disable) else { return Ok(None) };
    let key = key.ok_or("sslcert needs sslkey; if it is the server's certificate, as in Prisma, write sslrootcert")?;
    let load = || -> Result<_, Box<dyn Error>> {
        Ok(provider.key_provider.load_private_key(PrivateKeyDer::from_pem_file(&key)?)?)
    };
    let key =
        load().map_err(|error| format!("sslkey {} is not a readable, unencrypted PEM key ({error})", key.display()))?;
    // The constructor that compares the two refuses X.509 version 1, which `openssl x509 -req` makes.
    Ok(Some(CertifiedKey::new(certificates("sslcert", &chain)?, key)))
}
