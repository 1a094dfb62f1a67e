//! The variables that a config can read: the process's own, then those of a `.env` file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use crate::Problems;
use crate::load::read_text;

/// The variable that turns writes off for every app.
pub const MUTATION_SWITCH: &str = "TOOLRACK_ENABLE_MUTATION";

/// A look-up of variables. The process's environment is read and never changed, so what a `.env`
/// holds reaches no child process, and a reload sees the file afresh.
#[derive(Clone, Default, PartialEq)]
pub struct Environment {
    process: BTreeMap<String, String>,
    file: BTreeMap<String, String>,
    folder: PathBuf,
    used: Vec<String>,
}

impl Environment {
    /// The process's variables, over those of the `.env` in `folder` if there is one.
    pub fn read(folder: &Path) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let environment = Self::of_process().with_file_in(folder, &mut problems);
        if problems.is_empty() { Ok(environment) } else { Err(problems) }
    }

    /// Exactly these variables, as if they were the process's.
    pub fn of<K: Into<String>, V: Into<String>>(variables: impl IntoIterator<Item = (K, V)>) -> Self {
        let process = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { process: process.collect(), ..Self::default() }
    }

    /// The value of a variable. An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.in_process(name).or_else(|| filled(&self.file, name))
    }

    /// The value of a variable if the process has it, rather than the `.env`.
    pub fn in_process(&self, name: &str) -> Option<&str> {
        filled(&self.process, name)
    }

    /// The names of the variables that shape this run of the config, whether or not they are set.
    pub fn used(&self) -> &[String] {
        &self.used
    }

    /// Where the `.env` is, or would be.
    pub fn file_path(&self) -> PathBuf {
        self.folder.join(".env")
    }

    pub(crate) fn of_process() -> Self {
        Self::of(env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))))
    }

    pub(crate) fn with_file_in(mut self, folder: &Path, problems: &mut Problems) -> Self {
        self.folder = folder.to_owned();
        let path = self.file_path();
        // Python projects often keep a virtual environment in a folder of this name.
        if path.is_file() {
            let outcome = read_text(&path).and_then(|text| parse(&text, &mut self.file));
            outcome.unwrap_or_else(|message| problems.push(path.display().to_string(), message));
        }
        self
    }

    /// The `PG*` variables that only the `.env` has. A driver finds those of the process by itself.
    pub(crate) fn postgres_variables(&self) -> Vec<(String, String)> {
        let is_libpqs = |name: &str| {
            name.strip_prefix("PG").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))
        };
        let own = self
            .file
            .iter()
            .filter(|(name, value)| is_libpqs(name) && !value.is_empty() && self.in_process(name).is_none());
        own.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub(crate) fn mark_used(&mut self, name: &str) {
        if !self.used.iter().any(|used| used == name) {
            self.used.push(name.to_owned());
        }
    }

    /// The folder in which a relative path held by the variable starts.
    pub(crate) fn folder_of(&self, name: &str) -> &Path {
        if self.in_process(name).is_some() { Path::new(".") } else { &self.folder }
    }

    /// Whether either source turns writes off. Neither can turn them back on.
    pub(crate) fn forbids_writes(&mut self, problems: &mut Problems) -> bool {
        self.mark_used(MUTATION_SWITCH);
        let values = [&self.process, &self.file].map(|source| filled(source, MUTATION_SWITCH));
        values.into_iter().flatten().any(|value| match value.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => false,
            "false" | "no" | "off" | "0" => true,
            _ => {
                problems.push(MUTATION_SWITCH, "expected true or false");
                true
            }
        })
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("used", &self.used).finish_non_exhaustive()
    }
}

fn filled<'a>(source: &'a BTreeMap<String, String>, name: &str) -> Option<&'a str> {
    source.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

/// The good lines are kept, since a reload takes a missing variable for a key that was revoked.
/// dotenvy's errors quote the line, which may hold a secret, so only its number is passed on.
fn parse(text: &str, variables: &mut BTreeMap<String, String>) -> Result<(), String> {
    let mut outcome = Ok(());
    for line in dotenvy::from_read_iter(format!("{text}\n").as_bytes()) {
        outcome = outcome.and(line.map(|(name, value)| drop(variables.insert(name, value))));
    }
    outcome.map_err(|error| {
        let start = match &error {
            dotenvy::Error::LineParse(piece, _) => text.find(piece.trim_end()),
            _ => None,
        };
        let line = text[..start.unwrap_or_default()].matches('\n').count() + 1;
        format!(
            "line {line} is not NAME=value; put a value with spaces, quotes or backslashes in \
             'single quotes'"
        )
    })
}
