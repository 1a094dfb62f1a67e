//! The config and its `.env` on disk, as editors save them.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use toolrack_config::{Config, DatabaseUrl, Draft, Environment, MUTATION_SWITCH, Options, Problems};

fn load(folder: &Path, config: impl AsRef<[u8]>, dotenv: &str) -> Result<Config, Problems> {
    let path = folder.join("config.toml");
    fs::write(&path, config).and_then(|()| fs::write(folder.join(".env"), dotenv)).unwrap();
    Draft::load(&Options { path: Some(path), ..Options::default() })?.finish()
}

#[test]
fn files_saved_on_windows_read_as_the_clean_ones() {
    let folder = TempDir::new().unwrap();
    let config = "[apps.shop]\nplugins = ['${TEST_PLUGIN}']\ndescription = '''\n${TEST_TEXT}\n云簿'''\n";
    let dotenv = "TEST_PLUGIN=sql\n# it's a comment\nexport TEST_TEXT=\"two words\" ";
    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));

    let clean = load(folder.path(), config, dotenv).unwrap();
    assert_eq!(clean.apps["shop"].description.as_deref(), Some("two words\n云簿"));
    assert_eq!(load(folder.path(), on_windows(config), &on_windows(dotenv)).unwrap(), clean);
    // Otherwise a first line that is a comment would silently swallow the whole file.
    assert_eq!(load(folder.path(), config, &format!("# keys\n{dotenv}").replace('\n', "\r")).unwrap(), clean);
}

#[test]
fn a_file_in_another_encoding_is_refused_with_the_fix() {
    let utf16: Vec<u8> = "\u{feff}[server]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(load(TempDir::new().unwrap().path(), utf16, "").unwrap_err().to_string().ends_with("save it as UTF-8"));
}

#[test]
fn a_bad_line_of_the_dotenv_is_numbered_and_not_quoted() {
    let error = load(TempDir::new().unwrap().path(), "", "A=1\n\nB=hunter two\n").unwrap_err().to_string();
    assert!(error.contains(".env: line 3 is not NAME=value") && !error.contains("hunter"), "{error}");
}

#[test]
fn the_process_wins_over_the_dotenv_but_cannot_turn_writes_on() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(".env"), "NAME=file\nDB=real.db\nTOOLRACK_ENABLE_MUTATION=false").unwrap();
    let process = Environment::of([("NAME", "process"), (MUTATION_SWITCH, "true")]);
    let text = "server.name = '${NAME}'\ndatabases.d.url = '${DB}'";
    let config = Draft::parse_with(text, folder.path(), &Options::default(), process).unwrap().finish().unwrap();

    assert_eq!(config.server.name, "process");
    assert_eq!(config.databases["d"].url, DatabaseUrl::Sqlite(folder.path().join("real.db")));
    assert!(config.read_only);
}

#[test]
fn pg_variables_of_the_dotenv_reach_the_driver() {
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join(".env"), "PGSSLMODE=verify-full\nPGPASSWORD='a b'\nPGUSER=file\nPG_OWN=1")
        .unwrap();
    for (text, added) in [
        ("postgres://h/d", "?PGPASSWORD=a%20b&PGSSLMODE=verify%2Dfull"),
        ("postgres://h/d?user=u", "&PGPASSWORD=a%20b&PGSSLMODE=verify%2Dfull"),
        ("host=h", " PGPASSWORD='a b' PGSSLMODE='verify-full'"),
    ] {
        let (config, process) = (format!("databases.d.url = '{text}'"), Environment::of([("PGUSER", "process")]));
        let config = Draft::parse_with(&config, folder.path(), &Options::default(), process).unwrap().config;
        assert!(config.databases["d"].url == DatabaseUrl::Postgres(format!("{text}{added}")), "{text}");
    }
}
