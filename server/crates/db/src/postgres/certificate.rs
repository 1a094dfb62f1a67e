//! Checking a server's certificate, so that what psql accepts is accepted.
//!
//! rustls follows the rules of the web, which both recipes in the PostgreSQL manual break: they
//! make certificates that are their own authority or are of X.509 version 1, and that name the host
//! only as the common name. Those are checked here, and only against the user's own `sslrootcert`.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

/// The most certificates from a server's own to a root.
const LONGEST_CHAIN: u8 = 6;

#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) trust: Trust,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) enum Trust {
    /// Encrypts without asking who the server is.
    Anyone,
    /// Always checks the name, since anyone can get a certificate for some name from a public authority.
    System(rustls_platform_verifier::Verifier),
    Roots {
        roots: Vec<CertificateDer<'static>>,
        checks_name: bool,
    },
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (roots, checks_name) = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::System(system) => return system.verify_server_cert(der, intermediates, name, ocsp, now),
            Trust::Roots { roots, checks_name } => (roots, *checks_name),
        };
        let certificate = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
        if is_version_1(&certificate) || extension::<BasicConstraints>(&certificate).is_some_and(|basic| basic.ca) {
            self.check_chain(&certificate, &parse_all(intermediates), &parse_all(roots), now)?;
        } else {
            let mut store = RootCertStore::empty();
            // rustls takes only a name and a key from a root, even one that has expired or may not issue.
            let is_usable = |root: &&CertificateDer| {
                Certificate::from_der(root).is_ok_and(|parsed| {
                    check_dates(&parsed, now).is_ok() && (root[..] == der[..] || may_issue(&parsed, true, 0))
                })
            };
            store.add_parsable_certificates(roots.iter().filter(is_usable).cloned());
            let parsed = ParsedCertificate::try_from(der)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)?;
        }
        // rustls holds only alternative names to an authority's constraints.
        let constrains = |authority: &Certificate| extension::<NameConstraints>(authority).is_some();
        let may_use_common_name = || !parse_all(roots).iter().chain(&parse_all(intermediates)).any(constrains);
        if checks_name && !has_name(&certificate, &name.to_str(), may_use_common_name()) {
            return Err(Error::General(format!("the certificate is not valid for name {:?}", name.to_str())));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_with_version_1(message, der, signed)
            .unwrap_or_else(|| verify_tls12_signature(message, der, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_with_version_1(message, der, signed)
            .unwrap_or_else(|| verify_tls13_signature(message, der, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Checks the handshake's signature if the certificate is of version 1, which rustls cannot read.
    fn verify_with_version_1(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        let certificate = Certificate::from_der(der).ok().filter(is_version_1)?;
        let mut schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid = schemes.any(|(_, algorithms)| has_signed(&certificate, message, signed.signature(), algorithms));
        Some(if is_valid {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        })
    }

    /// Follows signatures up to a root. A chain with a restriction that is not checked here is refused.
    fn check_chain(
        &self,
        server: &Certificate,
        intermediates: &[Certificate],
        roots: &[Certificate],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        check_dates(server, now)?;
        let mut current = server;
        for below in 0..LONGEST_CHAIN {
            check_extensions(current)?;
            if roots.contains(current) {
                return Ok(());
            }
            let signed = current.tbs_certificate.to_der().map_err(|_| CertificateError::BadEncoding)?;
            let issuer = roots.iter().chain(intermediates).find(|issuer| {
                may_issue(issuer, roots.contains(issuer), below)
                    && check_dates(issuer, now).is_ok()
                    && issuer.tbs_certificate.subject == current.tbs_certificate.issuer
                    && has_signed(issuer, &signed, current.signature.raw_bytes(), self.algorithms.all)
            });
            current = issuer.ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer)
    }
}

/// Whether it may sign certificates, with `below` other authorities between it and the server's.
fn may_issue(certificate: &Certificate, is_root: bool, below: u8) -> bool {
    let usage = extension::<KeyUsage>(certificate);
    let is_authority = match extension::<BasicConstraints>(certificate) {
        Some(basic) => basic.ca && basic.path_len_constraint.is_none_or(|most| below <= most),
        None => is_root && (is_version_1(certificate) || usage.is_some()),
    };
    is_authority && usage.is_none_or(|usage| usage.key_cert_sign())
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

fn check_extensions(certificate: &Certificate) -> Result<(), CertificateError> {
    let understood = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    if extensions.any(|it| it.extn_id == NameConstraints::OID || it.critical && !understood.contains(&it.extn_id)) {
        Err(CertificateError::UnhandledCriticalExtension)
    } else if extension::<ExtendedKeyUsage>(certificate).is_some_and(|it| !it.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

/// libpq's rule: an alternative name matches or, if there is none of the host's kind, the common name.
fn has_name(certificate: &Certificate, host: &str, may_use_common_name: bool) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let matches = |pattern: &[u8]| match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) if address.is_none() => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    };
    let mut has_kind = false;
    for name in extension::<SubjectAltName>(certificate).map_or(Vec::new(), |names| names.0) {
        match (name, address) {
            (GeneralName::DnsName(name), _) if matches(name.as_bytes()) => return true,
            (GeneralName::IpAddress(ip), Some(IpAddr::V4(host))) if ip.as_bytes() == host.octets() => return true,
            (GeneralName::IpAddress(ip), Some(IpAddr::V6(host))) if ip.as_bytes() == host.octets() => return true,
            (GeneralName::DnsName(_), None) | (GeneralName::IpAddress(_), Some(_)) => has_kind = true,
            _ => {}
        }
    }
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
    may_use_common_name && !has_kind && common_name.is_some_and(|name| matches(name.value.value()))
}

fn has_signed(
    signer: &Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    let key =
        SubjectPublicKeyInfoDer::from(signer.tbs_certificate.subject_public_key_info.to_der().unwrap_or_default());
    webpki::RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}

fn parse_all(certificates: &[CertificateDer<'_>]) -> Vec<Certificate> {
    certificates.iter().filter_map(|der| Certificate::from_der(der).ok()).collect()
}

fn is_version_1(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.version == Version::V1
}

fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Certificate) -> Option<T> {
    Some(certificate.tbs_certificate.get().ok()??.1)
}

/// The hash by which SCRAM ties a login to this certificate: `tls-server-end-point` of RFC 5929.
pub(super) fn channel_binding(der: &CertificateDer<'_>) -> Option<Vec<u8>> {
    use sha2::{Digest, Sha256, Sha384, Sha512};
    use x509_cert::der::oid::db::rfc5912::*;
    match Certificate::from_der(der).ok()?.signature_algorithm.oid {
        SHA_1_WITH_RSA_ENCRYPTION | SHA_256_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_256 => {
            Some(Sha256::digest(der).to_vec())
        }
        SHA_384_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_384 => Some(Sha384::digest(der).to_vec()),
        SHA_512_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_512 => Some(Sha512::digest(der).to_vec()),
        _ => None,
    }
}
