//! A database's `url` as other programs print it, and with variables inside.

use toolrack_config::DatabaseUrl;

use crate::{config, problems};

fn url(text: &str, value: &str) -> DatabaseUrl {
    config(&format!("databases.d.url = \"{text}\""), &[("V", value)]).databases["d"].url.clone()
}

#[test]
fn a_sqlite_url_means_what_it_means_in_sqlalchemy_and_prisma() {
    for (text, path) in [
        ("sqlite:///a.db", "/etc/toolrack/a.db"),
        ("sqlite:///./data/a.db", "/etc/toolrack/data/a.db"),
        ("sqlite:////var/a.db", "/var/a.db"),
        ("sqlite+aiosqlite:///a.db?check_same_thread=false", "/etc/toolrack/a.db"),
        ("sqlite:///file:a.db?uri=true", "/etc/toolrack/a.db"),
        ("sqlite:a.db", "/etc/toolrack/a.db"),
        ("sqlite://a.db?mode=rwc", "/etc/toolrack/a.db"),
        ("file:./dev.db?connection_limit=1", "/etc/toolrack/dev.db"),
        ("file:/var/a.db", "/var/a.db"),
        ("file:///var/my%20a.db", "/var/my a.db"),
        ("data/host=a?.db", "/etc/toolrack/data/host=a?.db"),
    ] {
        assert_eq!(url(text, ""), DatabaseUrl::Sqlite(path.into()), "{text}");
    }
    for (text, why) in [
        ("sqlite://", "the path of a SQLite file"),
        ("sqlite:///:memory:", "the path of a SQLite file"),
        ("file:a.db?mode=ro", "enable_mutation = false"),
        ("Host=h;Password=secret", "starts with postgres://"),
    ] {
        assert!(problems(&format!("databases.d.url = '{text}'"), &[]).contains(why), "{text}");
    }
}

#[test]
fn what_is_postgresqls_is_passed_on_as_it_is() {
    for text in ["postgresql+psycopg://u@h/d", "host=h dbname=d", "sslmode=require dbname = d"] {
        assert!(url(text, "") == DatabaseUrl::Postgres(text.into()), "{text}");
    }
}

#[test]
fn only_a_user_or_password_from_a_variable_is_escaped_and_only_once() {
    for (text, value, expected) in [
        ("postgres://u:${V}@h/d", "!p@ss#w/rd%", "postgres://u:%21p%40ss%23w%2Frd%25@h/d"),
        ("postgres://u:${V}@h/d", "p%40ss", "postgres://u:p%40ss@h/d"),
        ("postgres://u:${V}@h/d", "p@%40:", "postgres://u:p%40%2540%3A@h/d"),
        ("postgres://${V}:pw@h/d", "me@corp", "postgres://me%40corp:pw@h/d"),
        ("postgres://${V}@h/d", "u:p/w", "postgres://u:p%2Fw@h/d"),
        ("postgres://h/d?password=${V}", "a&b", "postgres://h/d?password=a%26b"),
        ("${V}", "postgres://u:p%40ss@h/d", "postgres://u:p%40ss@h/d"),
        ("postgres://${V}", "u:pw@h:1/d", "postgres://u:pw@h:1/d"),
        ("postgres://u:pw@${V}/d", "h:5433", "postgres://u:pw@h:5433/d"),
        ("postgres://${V}/d?user=me@corp", "h:5433", "postgres://h:5433/d?user=me@corp"),
        ("host=h password=${V} user=u", r"a 'b\", r"host=h password='a \'b\\' user=u"),
        ("host=h password='${V}'", "a'b", r"host=h password='a\'b'"),
    ] {
        let DatabaseUrl::Postgres(found) = url(text, value) else { panic!("{text}") };
        assert_eq!(found, expected);
    }
}

#[test]
fn a_records_schema_is_a_plain_name_on_postgresql() {
    let with = |url, schema| format!("databases.d = {{ url = '{url}', records_schema = '{schema}' }}");
    let accepted = config(&with("postgres://h/d", "toolrack"), &[]);
    assert_eq!(accepted.databases["d"].records_schema.as_deref(), Some("toolrack"));
    assert!(problems(&with("postgres://h/d", "a\"; --"), &[]).contains("lower-case letters"));
    assert!(problems(&with("a.db", "toolrack"), &[]).contains("only PostgreSQL has schemas"));
}
