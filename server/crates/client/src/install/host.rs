//! What sets the hosts apart: where each keeps its servers, and in which format.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{json, toml};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Host {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
}

/// The folders of a user in which hosts keep their settings.
pub(super) struct Folders {
    pub(super) home: PathBuf,
    /// `~/.config`, `~/Library/Application Support` or `%APPDATA%`.
    pub(super) settings: PathBuf,
    /// `%LOCALAPPDATA%` on Windows.
    pub(super) local_data: PathBuf,
    /// `CLAUDE_CONFIG_DIR`.
    pub(super) claude: Option<PathBuf>,
    /// `CODEX_HOME`.
    pub(super) codex: Option<PathBuf>,
}

impl Folders {
    pub(super) fn of_user() -> Result<Self> {
        let found = |folder: Option<PathBuf>| {
            folder.ok_or_else(|| Error::setup("there is no home folder; name the host's file with --file"))
        };
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        Ok(Self {
            home: found(dirs::home_dir())?,
            settings: found(dirs::config_dir())?,
            local_data: found(dirs::data_local_dir())?,
            claude: variable("CLAUDE_CONFIG_DIR"),
            codex: variable("CODEX_HOME"),
        })
    }
}

impl Host {
    pub(super) fn user_file(self, folders: &Folders) -> PathBuf {
        match self {
            Self::ClaudeCode => folders.claude.as_ref().unwrap_or(&folders.home).join(".claude.json"),
            Self::ClaudeDesktop => packaged_claude(&folders.local_data)
                .unwrap_or_else(|| folders.settings.join("Claude"))
                .join("claude_desktop_config.json"),
            Self::Cursor => folders.home.join(".cursor").join("mcp.json"),
            Self::Vscode => folders.settings.join("Code").join("User").join("mcp.json"),
            Self::Codex => folders.codex.clone().unwrap_or_else(|| folders.home.join(".codex")).join("config.toml"),
        }
    }

    pub(super) fn project_file(self) -> Result<&'static str> {
        match self {
            Self::ClaudeCode => Ok(".mcp.json"),
            Self::ClaudeDesktop => Err(Error::setup("Claude Desktop has no file for a project; leave out --project")),
            Self::Cursor => Ok(".cursor/mcp.json"),
            Self::Vscode => Ok(".vscode/mcp.json"),
            Self::Codex => Ok(".codex/config.toml"),
        }
    }

    /// Whether an entry says `"type": "stdio"`.
    pub(super) fn names_transport(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Cursor | Self::Vscode)
    }

    /// Whether the host replaces `${…}` in an entry. None of those that do documents an escape.
    pub(super) fn expands_variables(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::Codex)
    }

    pub(super) fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Start Claude Code again, and type /mcp to see it.",
            Self::ClaudeDesktop => "Quit Claude Desktop and open it again. Closing its window is not enough.",
            Self::Cursor => "Cursor lists it in its MCP settings.",
            Self::Vscode => "Run \"MCP: List Servers\" in VS Code to start it.",
            Self::Codex => "Start Codex again, and type /mcp to see it.",
        }
    }

    /// The entry called `name` in the text of the host's file.
    pub(super) fn read_entry(self, text: &str, name: &str) -> std::result::Result<Option<Value>, String> {
        let settings = if self == Self::Codex { toml::parse(text) } else { json::parse(text) }?;
        let key = self.servers_key();
        match settings.as_object().ok_or("it does not hold an object. Mend or remove it")?.get(key) {
            Some(Value::Object(servers)) => Ok(servers.get(name).cloned()),
            Some(_) => Err(format!("its {key} is not a map from names to servers. Mend or remove that key")),
            None => Ok(None),
        }
    }

    /// `text` with `entry` under `name`.
    pub(super) fn write_entry(self, text: &str, name: &str, entry: &Value) -> std::result::Result<String, String> {
        let set = if self == Self::Codex { toml::set } else { json::set };
        let key = self.servers_key();
        let edited = set(text, key, name, entry)?;
        // Of two equal keys in JSON, the first is edited and hosts read the last.
        if self.read_entry(&edited, name)?.as_ref() != Some(entry) {
            return Err(format!("it repeats {key} or a key below it. Remove one of the two"));
        }
        Ok(edited)
    }

    fn servers_key(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Cursor => "mcpServers",
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
        }
    }
}

/// Claude Desktop's Windows package reads a private copy of `%APPDATA%`, if it has made one.
fn packaged_claude(local_data: &Path) -> Option<PathBuf> {
    let packages = local_data.join("Packages").read_dir().ok()?.flatten();
    packages
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| package.path().join("LocalCache").join("Roaming").join("Claude"))
        .find(|folder| folder.is_dir())
}
