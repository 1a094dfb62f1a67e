//! Which changes a file watcher may apply.

use std::path::Path;

use toolrack_config::{Changes, Config, Draft};

use crate::{FOLDER, KEY, config};

const STRICT: &str = r#"
[transports.http]
[apps.shop]
plugins = ["shop"]
expose = ["compose"]
enable_mutation = false
[apps.shop.settings]
most_rows = 5
[apps.shop.tools.export]
enabled = false
[apps.shop.tools.refund]
scopes = ["refunds"]
approval = true
[apps.shop.context]
customer = { claim = "customer" }
[apps.desk]
plugins = ["desk"]
context_extractor = "tenant"
[auth.keys.portal]
key = "a-key-of-24-characters-1"
scopes = ["shop:write"]
claims.customer = 12
[local]
claims.customer = 12
[limits]
result_bytes = 1000
calls_per_minute = 60
"#;

fn changes(from: &str, to: &str) -> Changes {
    assert!(STRICT.contains(from), "{from}");
    Changes::between(&config(STRICT, &[]), &config(&STRICT.replacen(from, to, 1), &[]))
}

#[test]
fn each_restriction_is_named_when_it_is_lifted() {
    for (from, to, key) in [
        ("enable_mutation = false", "", "apps.shop.enable_mutation"),
        (r#"expose = ["compose"]"#, "", "apps.shop.expose"),
        ("most_rows = 5", "", "apps.shop.settings.most_rows"),
        ("enabled = false", "", "apps.shop.tools.export.enabled"),
        (r#"scopes = ["refunds"]"#, "", "apps.shop.tools.refund.scopes"),
        ("approval = true", "", "apps.shop.tools.refund.approval"),
        (r#"{ claim = "customer" }"#, "{ header = 'X-Customer' }", "apps.shop.context.customer"),
        ("[apps.desk]", "user = { header = 'X-User' }\n[apps.desk]", "apps.shop.context.user"),
        ("[apps.desk]", "user = { claim = 'other' }\n[apps.desk]", "apps.shop.context.user"),
        (r#"context_extractor = "tenant""#, "", "apps.desk.context_extractor"),
        (r#"["shop:write"]"#, "['shop:write', 'refunds']", "auth.keys.portal.scopes"),
        ("claims.customer = 12", "claims.customer = 1", "auth.keys.portal.claims.customer"),
        ("[local]\nclaims.customer = 12", "", "local.claims.customer"),
        ("[limits]", "[auth.anonymous]\nscopes = ['shop:read']\n[limits]", "auth.anonymous.scopes"),
        ("result_bytes = 1000", "", "limits.result_bytes"),
        ("calls_per_minute = 60", "", "limits.calls_per_minute"),
    ] {
        assert_eq!(changes(from, to).lifted, [key]);
    }
}

#[test]
fn ordinary_edits_need_nothing() {
    for (from, to) in [
        (r#"["shop"]"#, "['shop', 'sql']"),
        (r#"["compose"]"#, "['compose', 'rest']"),
        ("most_rows = 5", "most_rows = 6\nsql.overdue.statement = 'SELECT 1'"),
        ("[limits]", "[apps.new]\nplugins = ['new']\n[limits]"),
        ("[limits]", "[auth.keys.new]\nkey = 'a-key-of-24-characters-2'\n[limits]"),
        ("[apps.desk]", "user = { claim = 'user' }\n[apps.desk]"),
        (KEY, "a-key-of-24-characters-3"),
        ("shop:write", "shop:read"),
        ("calls_per_minute = 60", "calls_per_minute = 600"),
    ] {
        assert_eq!(changes(from, to), Changes::default(), "{to}");
    }
}

#[test]
fn a_first_context_extractor_replaces_the_claims() {
    let without = config(&STRICT.replace(r#"context_extractor = "tenant""#, ""), &[]);
    assert_eq!(Changes::between(&without, &config(STRICT, &[])).lifted, ["apps.desk.context_extractor"]);
}

#[test]
fn the_transports_need_a_restart() {
    let changes = changes("[transports.http]", "[transports.stdio]\n[transports.http]\nbind = '127.0.0.1:1'");
    assert_eq!(changes.need_restart, ["transports.stdio", "transports.http.bind"]);
}

#[test]
fn a_database_that_moves_takes_a_deliberate_reload() {
    let text = "databases.ledger.url = '${DB:-sample.db}'";
    let changes = Changes::between(&config(text, &[("DB", "real.db")]), &config(text, &[]));
    assert_eq!(changes.lifted, ["databases.ledger.url"]);
}

/// Writes each prefix of the file in turn over a running config, as a very slow editor would, with
/// each section last in its turn. Whatever gets applied must hold all that the whole file forbids.
#[test]
fn no_prefix_of_a_file_lifts_a_restriction() {
    let sections: Vec<_> = STRICT.split("\n[").skip(1).map(|section| format!("[{section}\n")).collect();
    let mut applied = 0;
    for first in 0..sections.len() {
        let text = [&sections[first..], &sections[..first]].concat().concat();
        let mut baseline = config(&text, &[]);
        for end in 0..text.len() {
            let Ok(cut) = Draft::parse(&text[..end], Path::new(FOLDER)).and_then(Draft::finish) else { continue };
            let changes = Changes::between(&baseline, &cut);
            if changes.lifted.is_empty() && !changes.removes_auth {
                assert!(is_strict(&cut), "{}", &text[..end]);
                baseline = cut.remembering(baseline);
                applied += 1;
            }
        }
    }
    assert!(applied > sections.len());
}

fn is_strict(config: &Config) -> bool {
    let whole = crate::config(STRICT, &[]);
    let same_key =
        |(name, key)| whole.auth.as_ref().unwrap().keys.get::<String>(name).map(|whole| &whole.claims) == Some(key);
    config.apps.iter().all(|(name, app)| *app == whole.apps[name])
        && config
            .auth
            .as_ref()
            .is_some_and(|auth| auth.keys.iter().map(|(name, key)| (name, &key.claims)).all(same_key))
        && config.local == whole.local
        && config.limits.result_bytes <= whole.limits.result_bytes
        && config.limits.calls_per_minute.is_some_and(|rate| rate.get() <= 60)
}
