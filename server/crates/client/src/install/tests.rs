//! Installs into real files, up to but without starting the server.

use clap::ValueEnum;
use serde_json::json;
use tempfile::TempDir;
use toolrack_config::{Draft, Environment, Options};

use super::*;

const CONFIG: &str = r#"
[databases.ledger]
url = "${LEDGER:-ledger.db}"
[apps.shop]
plugins = ["shop"]
database = "ledger"
settings.token = "${SHOP_TOKEN:-none}"
[transports.stdio]
"#;
const TOKEN: (&str, &str) = ("SHOP_TOKEN", "very-secret");

fn installation(host: Host, variables: &[(&str, &str)]) -> Installation {
    let folder = tempfile::tempdir().unwrap();
    let environment = Environment::of(variables.iter().copied());
    let config = Draft::parse_with(CONFIG, folder.path(), &Options::default(), environment).unwrap().finish().unwrap();
    let entry = Entry::new(host, Path::new("/bin/toolrack"), Path::new("/srv/config.toml"), &config).unwrap();
    Installation { host, name: "shop".into(), entry, in_project: false, force: false }
}

fn install(installation: &Installation, path: &Path) -> Result<bool> {
    let plan = installation.plan(path)?;
    plan.file.save(&plan.text, installation.entry.secret_names().is_some())
}

fn file_with(bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("settings");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// The file after an install, which a second install must not change.
fn installed(installation: &Installation, before: &str) -> String {
    let (_folder, path) = file_with(before);
    assert!(install(installation, &path).unwrap());
    let after = fs::read_to_string(&path).unwrap();
    assert!(!install(installation, &path).unwrap());
    assert_eq!(fs::read_to_string(&path).unwrap(), after);
    after
}

/// Checks a clean file, and the same file as Windows saves it.
fn check(installation: &Installation, before: &str, after: &str) {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(installed(installation, before), after);
    assert_eq!(installed(installation, &windows(before)), windows(after));
}

fn refusal(installation: &Installation, before: &[u8]) -> String {
    let (_folder, path) = file_with(before);
    let error = install(installation, &path).unwrap_err().to_string();
    assert_eq!(fs::read(&path).unwrap(), before);
    assert!(!error.contains(TOKEN.1), "{error}");
    error
}

#[test]
fn the_manual_shows_what_is_written() {
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/hosts.md")).unwrap();
    for host in [Host::Cursor, Host::Codex] {
        let snippet = installed(&installation(host, &[("LEDGER", "/srv/ledger.db")]), "");
        assert!(manual.replace("\r\n", "\n").contains(&snippet), "{snippet}");
    }
}

#[test]
fn each_host_gets_its_own_file_and_format() {
    let home = tempfile::tempdir().unwrap();
    let at = |path: &str| home.path().join(path);
    let mut folders =
        Folders { home: at(""), settings: at("settings"), local_data: at("local"), claude: None, codex: None };
    let expected = [
        (".claude.json", "mcpServers", Some("stdio")),
        ("settings/Claude/claude_desktop_config.json", "mcpServers", None),
        (".cursor/mcp.json", "mcpServers", Some("stdio")),
        ("settings/Code/User/mcp.json", "servers", Some("stdio")),
        (".codex/config.toml", "mcp_servers", None),
    ];
    for (host, (path, key, transport)) in Host::value_variants().iter().zip(expected) {
        install(&installation(*host, &[]), &host.user_file(&folders)).unwrap();
        let text = fs::read_to_string(at(path)).unwrap();
        let settings: Value =
            if *host == Host::Codex { ::toml::from_str(&text).unwrap() } else { text.parse().unwrap() };
        let entry = &settings[key]["shop"];
        assert_eq!(entry["type"].as_str(), transport);
        assert_eq!(entry["args"], json!(["serve", "--stdio", "--config", "/srv/config.toml"]));
    }

    let package = at("local/Packages/Claude_abc/LocalCache/Roaming/Claude");
    fs::create_dir_all(&package).unwrap();
    (folders.claude, folders.codex) = (Some(at("a")), Some(at("b")));
    assert_eq!(Host::ClaudeDesktop.user_file(&folders), package.join("claude_desktop_config.json"));
    assert_eq!(Host::ClaudeCode.user_file(&folders), at("a/.claude.json"));
    assert_eq!(Host::Codex.user_file(&folders), at("b/config.toml"));
}

#[test]
fn json_keeps_comments_indentation_and_numbers() {
    let start =
        "// 我的\n{\n\t\"servers\": {\n\t\t\"other\": { \"id\": 12345678901234567890123, \"x\": 1.50 }, // mine\n";
    let ours = "\t\t\"shop\": {\n\t\t\t\"type\": \"stdio\",\n\t\t\t\"command\": \"/bin/toolrack\",\n\
        \t\t\t\"args\": [\"serve\", \"--stdio\", \"--config\", \"/srv/config.toml\"],\n\t\t},\n";
    let end = "\t},\n\t/* later */ \"inputs\": []\n}";
    check(&installation(Host::Vscode, &[]), &[start, end].concat(), &[start, ours, end].concat());
}

#[test]
fn toml_keeps_comments_and_order() {
    let before = "a.x = 1\nmodel = 'o'  # mine\na.y = 2\n[mcp_servers.other]\ncommand = \"x\"\n# the end";
    let ours = "\n\n[mcp_servers.shop]\ncommand = \"/bin/toolrack\"\n\
        args = [\"serve\", \"--stdio\", \"--config\", \"/srv/config.toml\"]\n";
    check(&installation(Host::Codex, &[]), before, &[before, ours].concat());
}

#[test]
fn toml_servers_in_an_inline_table_get_one_more() {
    let after = installed(&installation(Host::Codex, &[TOKEN]), "mcp_servers = { other = { command = 'x' } }\n# end\n");
    let servers = &toml::parse(&after).unwrap()["mcp_servers"];
    assert_eq!((&servers["other"]["command"], &servers["shop"]["env"][TOKEN.0]), (&json!("x"), &json!(TOKEN.1)));
    assert!(after.ends_with("}\n# end\n"), "{after}");
}

#[test]
fn an_update_keeps_what_the_user_added() {
    let arguments = r#"["serve",  "--stdio", "--config", "/srv/config.toml"]"#;
    let json = format!(
        "{{\"mcpServers\": {{\"shop\": {{\n  \"command\": \"/old/toolrack\", // moved\n  \"args\": {arguments},\n  \
         \"env\": {{\"MINE\": \"1\", \"SHOP_TOKEN\": \"stale\"}}, \"disabled\": true\n}}}}}}\n"
    );
    let toml = format!(
        "[mcp_servers.shop]\n# mine\ncommand = \"/old/toolrack\" # moved\nargs = {arguments}\n\
         env = {{ MINE = '1', SHOP_TOKEN = \"stale\" }}\nenabled = false\n\n[other]\nx = 1"
    );
    for (host, before) in [(Host::ClaudeDesktop, json), (Host::Codex, toml)] {
        check(&installation(host, &[TOKEN]), &before, &before.replace("/old/", "/bin/").replace("stale", TOKEN.1));
    }
}

#[test]
fn another_entry_of_the_same_name_is_replaced_only_by_force() {
    let json = r#"{"mcpServers": {"shop": {"url": "http://127.0.0.1/mcp"}}}"#;
    for (host, before) in [(Host::Cursor, json), (Host::Codex, "[mcp_servers.shop]\nurl = 'http://127.0.0.1/mcp'\n")] {
        let mut installation = installation(host, &[TOKEN]);
        assert!(refusal(&installation, before.as_bytes()).contains("--force"));
        installation.force = true;
        assert!(!installed(&installation, before).contains("url"));
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_left_alone() {
    let cases: [(Host, &[u8], &str); 8] = [
        (Host::Cursor, br#"{"a": "very-secret" "b": 1}"#, "not valid JSON"),
        (Host::Cursor, br#"{"mcpServers": {"#, "not valid JSON"),
        (Host::Cursor, b"[]", "does not hold an object"),
        (Host::Cursor, br#"{"mcpServers": []}"#, "not a map"),
        (Host::Cursor, br#"{"mcpServers": {}, "mcpServers": {}}"#, "repeats mcpServers"),
        (Host::Cursor, b"\xff\xfe{\0}\0", "not UTF-8"),
        (Host::Codex, b"\nkey = \"very-secret", "not valid TOML. Line 2"),
        (Host::Codex, b"[[mcp_servers]]", "not a map"),
    ];
    for (host, before, expected) in cases {
        let error = refusal(&installation(host, &[]), before);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn carries_only_the_variables_that_the_config_reads() {
    let switch = ("TOOLRACK_ENABLE_MUTATION", "false");
    let installation = installation(Host::Cursor, &[("LEDGER", "data/my.db"), TOKEN, switch, ("LLM_API_KEY", "sk")]);
    let database = path::absolute("data/my.db").unwrap();
    assert_eq!(installation.entry.value["env"], json!({"LEDGER": database, TOKEN.0: TOKEN.1, switch.0: switch.1}));
    assert_eq!(installation.entry.secret_names().as_deref(), Some(TOKEN.0));
    assert!(installation.snippet().unwrap().contains(r#""SHOP_TOKEN": "<the value of SHOP_TOKEN>""#));
}

#[test]
fn a_secret_stays_out_of_files_that_get_committed() {
    let mut installation = installation(Host::Cursor, &[("LEDGER", "postgres://me:very-secret@db/shop")]);
    let (folder, path) = file_with("{}");
    fs::create_dir(folder.path().join(".git")).unwrap();
    assert!(install(&installation, &path).unwrap_err().to_string().contains("the value of LEDGER"));
    installation.in_project = true;
    assert!(refusal(&installation, b"{}").contains("the value of LEDGER"));
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive_unless_a_secret_needs_more() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let (folder, real) = file_with("{}");
    let [link, dangling] = ["link", "dangling"].map(|name| folder.path().join(name));
    symlink("settings", &link).unwrap();
    symlink("new/settings", &dangling).unwrap();

    fs::set_permissions(&real, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(install(&installation(Host::Cursor, &[]), &link).unwrap_err().to_string().contains("read-only"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o664)).unwrap();
    for (variables, path, expected) in [(&[][..], &link, 0o664), (&[TOKEN], &link, 0o600), (&[], &dangling, 0o600)] {
        assert!(install(&installation(Host::Cursor, variables), path).unwrap());
        assert!(path.is_symlink());
        assert_eq!(mode(path), expected);
    }
}
