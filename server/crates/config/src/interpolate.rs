//! Turns the parsed TOML into JSON, filling in `${VAR}` and `${VAR:-default}` on the way.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Number, Value};

use crate::problems::child;
use crate::{Environment, Problems, database_url};

/// What later steps need to know about the values that variables touched, by dotted key.
#[derive(Default)]
pub(crate) struct Provenance {
    /// Values of which a variable supplied some part.
    pub supplied: HashSet<String>,
    /// Values that begin with a variable, and the folder that such a path is relative to.
    pub folders: HashMap<String, PathBuf>,
    /// Values that could not be filled in, of which nothing more should be said.
    pub unfilled: HashSet<String>,
}

pub(crate) struct Interpolator<'a> {
    pub environment: &'a mut Environment,
    pub problems: &'a mut Problems,
    pub provenance: &'a mut Provenance,
    /// Beginnings of the keys that this run has no use for, whose variables may be unset.
    pub idle: &'a [&'a str],
}

impl Interpolator<'_> {
    pub(crate) fn value(&mut self, key: &str, value: toml::Value) -> Value {
        match value {
            toml::Value::String(text) => Value::String(self.string(key, text)),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) => Number::from_f64(number).map_or(Value::Null, Value::Number),
            toml::Value::Boolean(flag) => flag.into(),
            toml::Value::Datetime(moment) => moment.to_string().into(),
            toml::Value::Array(items) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.value(&format!("{key}[{index}]"), item))
                .collect(),
            toml::Value::Table(table) => table
                .into_iter()
                .map(|(name, item)| {
                    let item = self.value(&child(key, &name), item);
                    (name, item)
                })
                .collect(),
        }
    }

    fn string(&mut self, key: &str, text: String) -> String {
        let needed = !self.idle.iter().any(|start| key.starts_with(start));
        self.fill(key, &text, needed).unwrap_or_else(|message| {
            if needed {
                self.problems.push(key, message);
            }
            self.provenance.unfilled.insert(key.to_owned());
            text
        })
    }

    fn fill(&mut self, key: &str, text: &str, needed: bool) -> Result<String, String> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                filled.extend([before, "${"]);
                rest = after;
                continue;
            }
            filled.push_str(before);
            let reference;
            (reference, rest) = Reference::take(after)?;
            let name = reference.name;
            if needed {
                self.environment.mark_used(name);
            }
            let Some(value) = self.environment.get(name) else {
                filled.push_str(reference.default.ok_or_else(|| {
                    let file = self.environment.file_path();
                    format!("the variable {name} is unset or empty; export it, or set it in {}", file.display())
                })?);
                continue;
            };
            if filled.is_empty() {
                let folder = self.environment.folder_of(name).to_owned();
                self.provenance.folders.insert(key.to_owned(), folder);
            }
            // A message about a missing file has to name it. No message quotes a database URL.
            if !key.starts_with("databases.") && !key.starts_with("server.libraries") {
                self.problems.conceal(name, value);
            }
            self.provenance.supplied.insert(key.to_owned());
            if key.starts_with("databases.") && key.ends_with(".url") {
                filled += &database_url::escape(&filled, value, rest);
            } else {
                filled.push_str(value);
            }
        }
        Ok(filled + rest)
    }
}

struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// Reads what follows a `${`, and returns the text after its `}` too.
    fn take(text: &'a str) -> Result<(Self, &'a str), String> {
        let malformed = || "expected ${NAME} or ${NAME:-default}, not nested; write $${ for a plain ${".to_owned();
        let (inside, rest) = text.split_once('}').ok_or_else(malformed)?;
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if !is_name || inside.contains("${") {
            return Err(malformed());
        }
        Ok((Self { name, default }, rest))
    }
}
