//! What is wrong with a config, gathered so that one run reports it all.

use std::fmt;
use std::sync::Arc;

use toolrack_core::nearest;

use crate::lines::Lines;

/// A value shorter than this is no secret, and masking it would garble ordinary words.
const SHORTEST_SECRET: usize = 8;

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The dotted key, flag or file that it concerns.
    pub key: String,
    /// What is wrong, and what would work.
    pub message: String,
    /// The line of the config file that has the key, or the table that lacks it.
    pub line: Option<usize>,
}

/// Everything that is wrong, in the order found.
#[derive(Clone, Default, PartialEq)]
pub struct Problems {
    list: Vec<Problem>,
    /// Values that variables supplied, each with the `${NAME}` that messages show in its place.
    secrets: Vec<(String, String)>,
    lines: Arc<Lines>,
}

impl Problems {
    /// An empty list that gives each problem its line in `text`.
    pub(crate) fn in_file(text: &str) -> Self {
        Self { lines: Arc::new(Lines::of(text)), ..Self::default() }
    }

    /// A list of one problem.
    pub fn one(key: impl Into<String>, message: impl Into<String>) -> Self {
        let mut problems = Self::default();
        problems.push(key, message);
        problems
    }

    /// Adds a problem.
    pub fn push(&mut self, key: impl Into<String>, message: impl Into<String>) {
        let hide = |message: String, (value, name): &(String, String)| message.replace(value, name);
        let message = self.secrets.iter().fold(message.into(), hide);
        self.push_unmasked(key, message);
    }

    /// Adds a problem whose message is known to hold no secret, though it may show a variable's value.
    pub fn push_unmasked(&mut self, key: impl Into<String>, message: impl Into<String>) {
        let key = key.into();
        self.list.push(Problem { line: self.lines.find(&key), key, message: message.into() });
    }

    /// Adds problems that were gathered apart, and so have neither lines nor masked secrets yet.
    pub fn append(&mut self, others: Self) {
        others.list.into_iter().for_each(|problem| self.push(problem.key, problem.message));
    }

    /// Adds "unknown `what` `name`", with the nearest candidate or else the list of them.
    pub fn unknown(
        &mut self,
        key: impl Into<String>,
        what: &str,
        name: &str,
        candidates: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        const LISTED: usize = 12;
        let candidates: Vec<_> = candidates.into_iter().collect();
        let names: Vec<&str> = candidates.iter().map(AsRef::as_ref).collect();
        let advice = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "there are none to choose from".to_owned(),
            None if names.len() > LISTED => {
                format!("expected one of {}, …", names[..LISTED].join(", "))
            }
            None => format!("expected one of {}", names.join(", ")),
        };
        self.push(key, format!("unknown {what} `{name}`; {advice}"));
    }

    /// Whether nothing is wrong.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// How many things are wrong.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// The problems, in the order found.
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.list.iter()
    }

    /// The problems as a log line has them.
    pub fn in_one_line(&self) -> String {
        self.to_string().replace('\n', " | ")
    }

    /// Whether the file has any key at all.
    pub(crate) fn file_has_keys(&self) -> bool {
        *self.lines != Lines::default()
    }

    /// Keeps the value of a variable out of every message from here on.
    pub(crate) fn conceal(&mut self, variable: &str, value: &str) {
        if value.len() >= SHORTEST_SECRET {
            // Longest first: masking a value that is part of another would leave the other's rest.
            let place = self.secrets.partition_point(|(known, _)| known.len() >= value.len());
            self.secrets.insert(place, (value.to_owned(), format!("${{{variable}}}")));
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.message)?;
        self.line.map_or(Ok(()), |line| write!(f, " (line {line})"))
    }
}

/// One problem a line.
impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Debug for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list.fmt(f)
    }
}

impl std::error::Error for Problems {}

/// The dotted key of `name` inside `parent`.
pub(crate) fn child(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
