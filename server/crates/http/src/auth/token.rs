//! Verifies OAuth access tokens, and remembers those that passed.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;
use toolrack_config::OAuth;
use toolrack_core::Object;
use toolrack_engine::Caller;

use super::AuthError;
use super::keys::{Key, Keyring, NoSigner};

/// The memory that verified tokens may take.
const CACHE_BYTES: u64 = 32 << 20;
const UNSIGNED: AuthError =
    AuthError::BadCredential("This is neither a known API key nor a token that the issuer signed.");
const EXPIRED: AuthError = AuthError::BadCredential("The token has expired.");

/// Accepts the tokens of one issuer for one audience.
pub(super) struct Verifier {
    pub(super) config: OAuth,
    keyring: Arc<Keyring>,
    verified: Cache<Box<str>, Arc<Token>, ByLength>,
}

/// A token whose signature and issuer are good.
pub(super) struct Token {
    caller: Arc<Caller>,
    signer: Arc<Key>,
    /// Whether it was made for the configured audience.
    is_for_all: bool,
    /// The apps for whose own `/mcp/{app}` it was made.
    apps: Vec<String>,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Box<str>, Arc<Token>> for ByLength {
    fn weight(&self, text: &Box<str>, _: &Arc<Token>) -> u64 {
        // Its text, and its claims and scopes as trees.
        1024 + 8 * text.len() as u64
    }
}

impl Verifier {
    pub(super) fn new(config: OAuth) -> Self {
        let verified = Cache::with_weighter(CACHE_BYTES as usize / 8192, CACHE_BYTES, ByLength);
        Self { keyring: Keyring::new(&config.issuer), config, verified }
    }

    /// A token that was verified before, if its key is still published.
    pub(super) async fn cached(&self, text: &str) -> Option<Arc<Token>> {
        let token = self.verified.get(text)?;
        self.keyring.keep_fresh().await;
        (!token.signer.is_retired()).then_some(token)
    }

    pub(super) async fn verify(&self, text: &str) -> Result<Arc<Token>, AuthError> {
        let header = jsonwebtoken::decode_header(text).ok();
        let header = header.filter(|header| header.alg.family() != AlgorithmFamily::Hmac).ok_or(UNSIGNED)?;
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);
        validation.set_issuer(&[&self.config.issuer]);
        validation.validate_nbf = true;
        // The audience depends on the path, so `caller_at` checks it.
        validation.validate_aud = false;

        self.keyring.keep_fresh().await;
        let (signer, claims) = match self.keyring.signer(&header, |key| decode(text, key, &validation)).await {
            Ok(found) => found,
            Err(NoSigner::Unknown) => return Err(UNSIGNED),
            Err(NoSigner::IssuerDown) => return Err(AuthError::IssuerDown),
        };
        let token =
            Arc::new(self.token(claims?, signer).ok_or(AuthError::BadCredential("The token's claims are malformed."))?);
        self.verified.insert(text.into(), token.clone());
        Ok(token)
    }

    fn token(&self, claims: Object, signer: Arc<Key>) -> Option<Token> {
        let OAuth { issuer, audience } = &self.config;
        let audiences = || texts(claims.get("aud"));
        let is_for_all = audiences().any(|name| name == audience);
        let apps = audiences().filter_map(|name| name.strip_prefix(audience.trim_end_matches('/'))?.strip_prefix('/'));
        let apps = apps.map(String::from).collect();

        let granted = texts(claims.get("scope")).chain(texts(claims.get("scp")));
        let scopes: Vec<_> = granted.flat_map(str::split_whitespace).map(String::from).collect();
        let subject = claims.get("sub")?.as_str().filter(|subject| !subject.is_empty())?.to_owned();
        let expires_at = UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims.get("exp")?.as_f64()?).ok()?)?;
        let caller = Arc::new(Caller::token(issuer, &subject, &scopes, claims, expires_at));
        Some(Token { caller, signer, is_for_all, apps })
    }
}

impl Token {
    /// Its holder, if it is good just now, and at this path: `/mcp/{app}` if there is an `app`.
    pub(super) fn caller_at(&self, app: Option<&str>) -> Result<Arc<Caller>, AuthError> {
        if self.caller.expires_at.is_none_or(|expiry| expiry <= SystemTime::now()) {
            return Err(EXPIRED);
        }
        if !self.is_for_all && !app.is_some_and(|app| self.apps.iter().any(|name| name.eq_ignore_ascii_case(app))) {
            return Err(AuthError::BadCredential("The token was made for another audience."));
        }
        Ok(self.caller.clone())
    }
}

/// The claims of a token or what is wrong with them, or nothing if `key` did not sign it.
fn decode(text: &str, key: &DecodingKey, validation: &Validation) -> Option<Result<Object, AuthError>> {
    let error = match jsonwebtoken::decode(text, key, validation) {
        Ok(token) => return Some(Ok(token.claims)),
        Err(error) => error,
    };
    Some(Err(match error.kind() {
        ErrorKind::ExpiredSignature => EXPIRED,
        ErrorKind::ImmatureSignature => AuthError::BadCredential("The token is not valid yet."),
        ErrorKind::InvalidIssuer => AuthError::BadCredential("The token names another issuer."),
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) => {
            AuthError::BadCredential("The token must have the claims iss, sub, aud and exp.")
        }
        _ => return None,
    }))
}

/// A claim that is a string or a list of them.
fn texts(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = claim.map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
    items.into_iter().flatten().filter_map(Value::as_str)
}
