//! `[auth]`: keys, the OAuth issuer and anonymous callers.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};
use url::Host;

use super::Resolver;
use crate::{Anonymous, App, Auth, Key, OAuth, file};

const SHORTEST_KEY: usize = 24;

impl Resolver<'_> {
    pub(super) fn auth(&mut self, auth: file::Auth, apps: &IndexMap<String, App>) -> Auth {
        if let Some(oauth) = &auth.oauth {
            self.check_oauth(oauth);
        }
        if let Some(anonymous) = &auth.anonymous {
            self.check_anonymous(anonymous, apps);
        }
        let known = known_scopes(apps);
        let mut owners = HashMap::new();
        let resolve = |(name, entry): (String, file::Key)| {
            let key = format!("auth.keys.{name}");
            self.check_name(&key, &name);
            let digest = self.digest(&key, &entry);
            if let Some(owner) = digest.and_then(|digest| owners.insert(digest, name.clone())) {
                self.report(&key, format!("has the same key as `{owner}`; give each caller its own"));
            }
            for (index, scope) in entry.scopes.iter().enumerate() {
                // A free name that no tool asks for yet grants nothing, and so does no harm.
                let is_about_an_app = scope.contains(':') || apps.contains_key(scope);
                let is_unread = self.unread.contains(&format!("{key}.scopes[{index}]"));
                if is_about_an_app && !is_unread && !known.contains(scope) {
                    self.problems.unknown(format!("{key}.scopes"), "scope", scope, &known);
                }
            }
            let sha256 = digest.unwrap_or_default();
            (name, Key { sha256, scopes: entry.scopes, claims: entry.claims })
        };
        let keys = auth.keys.0.into_iter().map(resolve).collect();
        Auth { keys, oauth: auth.oauth, anonymous: auth.anonymous }
    }

    fn digest(&mut self, key: &str, entry: &file::Key) -> Option<[u8; 32]> {
        let (plain_key, hashed_key) = (format!("{key}.key"), format!("{key}.sha256"));
        if self.unread.contains(&plain_key) || self.unread.contains(&hashed_key) {
            return None;
        }
        // A secret that was read from a file often ends in a line break.
        match (entry.key.as_deref().map(str::trim), entry.sha256.as_deref().map(str::trim)) {
            (Some(plain), None) if !plain.bytes().all(|byte| byte.is_ascii_graphic()) => {
                self.report(&plain_key, "a key travels in a header, so it has only ASCII and no spaces");
            }
            (Some(plain), None) if plain.len() < SHORTEST_KEY => {
                self.report(
                    &plain_key,
                    format!("a key has {SHORTEST_KEY} characters or more; `toolrack key new NAME` makes one"),
                );
            }
            (Some(plain), None) => return Some(Sha256::digest(plain).into()),
            (None, Some(hashed)) => {
                let mut digest = [0; 32];
                if hex::decode_to_slice(hashed, &mut digest).is_ok() {
                    return Some(digest);
                }
                self.report(&hashed_key, "expected 64 hexadecimal digits");
            }
            _ => self.report(key, "needs exactly one of `key` and `sha256`"),
        }
        None
    }

    fn check_oauth(&mut self, oauth: &OAuth) {
        let key = "auth.oauth.issuer";
        if let Some(url) = self.web_url(key, &oauth.issuer) {
            let is_loopback = url.host().is_some_and(|host| match host {
                Host::Domain(name) => name == "localhost",
                Host::Ipv4(address) => address.is_loopback(),
                Host::Ipv6(address) => address.is_loopback(),
            });
            if url.scheme() == "http" && !is_loopback {
                self.report(
                    key,
                    "signing keys are fetched from the issuer, so it needs https unless it is on loopback",
                );
            }
        }
        if oauth.audience.trim().is_empty() {
            self.report("auth.oauth.audience", "must not be empty");
        }
    }

    fn check_anonymous(&mut self, anonymous: &Anonymous, apps: &IndexMap<String, App>) {
        let key = "auth.anonymous.scopes";
        for scope in &anonymous.scopes {
            match scope.strip_suffix(":read") {
                Some(app) if apps.contains_key(app) => {}
                Some(app) => self.problems.unknown(key, "app", app, apps.keys()),
                None => self
                    .report(key, format!("anonymous callers may only read, so `{scope}` is not allowed; use APP:read")),
            }
        }
    }
}

fn known_scopes(apps: &IndexMap<String, App>) -> IndexSet<String> {
    let of_apps = apps.keys().flat_map(|app| ["read", "write", "approve"].map(|right| format!("{app}:{right}")));
    let of_tools = apps.values().flat_map(|app| app.tools.values()).flat_map(|tool| tool.scopes.clone());
    of_apps.chain(of_tools).collect()
}
