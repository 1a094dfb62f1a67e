//! Finds the file and takes it through the steps that make a [`Config`].

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, path};
use toolrack_schema::Schema;

use crate::conform::conform;
use crate::interpolate::{Interpolator, Provenance};
use crate::resolve::Resolver;
use crate::{Config, Environment, Origin, Problems, file};

/// The default config: what `toolrack init` writes, and what runs where there is no file.
pub const DEFAULT_CONFIG: &str = include_str!("demo.toml");

/// The file that is read from the working directory if no other is named.
pub const FILE_NAME: &str = "config.toml";

/// What the command line says about a config.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--config`. Without it the file is `./config.toml`, or else the built-in demo.
    pub path: Option<PathBuf>,
    /// Which transports run.
    pub listen: Listen,
    /// `--app`.
    pub app: Option<String>,
    /// `--read-only`.
    pub read_only: bool,
}

/// Which transports run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Listen {
    /// Those that the file lists.
    #[default]
    AsConfigured,
    /// Those that the file lists, and an application serves HTTP in any case.
    Embedded,
    /// These instead.
    Only {
        /// `--stdio`.
        stdio: bool,
        /// `--bind`. The file's other HTTP keys still apply.
        bind: Option<SocketAddr>,
    },
}

impl Listen {
    /// For a command that serves nothing.
    pub const NOWHERE: Self = Self::Only { stdio: false, bind: None };
    /// `--stdio` alone.
    pub const STDIO: Self = Self::Only { stdio: true, bind: None };
}

/// A config as far as it could be understood. It may be served only if `problems` stays empty.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The config, with defaults in place of what was wrong.
    pub config: Config,
    /// What was wrong.
    pub problems: Problems,
}

impl Draft {
    /// Loads the config that `options` names. Fails only if it cannot be read or is not TOML.
    pub fn load(options: &Options) -> Result<Self, Problems> {
        let origin = options.origin()?;
        let text = match &origin {
            Origin::File(path) => read_text(path).map_err(|why| Problems::one(origin.to_string(), why))?,
            Origin::Demo => DEFAULT_CONFIG.to_owned(),
        };
        Self::build(&text, origin, options, Environment::of_process())
    }

    /// Loads `text` as if it were the `config.toml` in `folder`, in an empty process environment.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Problems> {
        Self::parse_with(text, folder, &Options::default(), Environment::default())
    }

    /// Like [`Draft::parse`], with flags and the process's variables.
    pub fn parse_with(
        text: &str,
        folder: &Path,
        options: &Options,
        environment: Environment,
    ) -> Result<Self, Problems> {
        let origin = Origin::File(absolute(&folder.join(FILE_NAME))?);
        Self::build(text, origin, options, environment)
    }

    /// Whether the file has no key at all, as when a program has emptied it in order to write it.
    pub fn is_blank(&self) -> bool {
        !self.problems.file_has_keys()
    }

    /// The config, if nothing is wrong with it.
    pub fn finish(self) -> Result<Config, Problems> {
        if self.problems.is_empty() { Ok(self.config) } else { Err(self.problems) }
    }

    fn build(text: &str, origin: Origin, options: &Options, environment: Environment) -> Result<Self, Problems> {
        let table = parse_toml(text).map_err(|why| Problems::one(origin.to_string(), why))?;
        let beside = origin.path().and_then(Path::parent);
        let folder = beside.map_or_else(demo_folder, |folder| Ok(folder.to_owned()))?;

        let mut problems = Problems::in_file(text);
        let mut environment = environment.with_file_in(beside.unwrap_or(Path::new(".")), &mut problems);
        let read_only = environment.forbids_writes(&mut problems) || options.read_only;

        let mut provenance = Provenance::default();
        let mut value = Interpolator {
            environment: &mut environment,
            problems: &mut problems,
            provenance: &mut provenance,
            idle: idle_keys(options.listen, &table),
        }
        .value("", table.into());

        conform("", &mut value, &Schema::new(file::schema()).root(), &mut problems);
        let file = serde_json::from_value(value).expect("what fits the schema fits its types");

        let resolver = Resolver::new(&mut problems, provenance, &folder, options, read_only);
        let config = resolver.config(file, origin, environment);
        Ok(Self { config, problems })
    }
}

impl Options {
    /// Which config these options name.
    pub fn origin(&self) -> Result<Origin, Problems> {
        let default = Path::new(FILE_NAME);
        match &self.path {
            Some(path) => absolute(path).map(Origin::File),
            // A link that leads nowhere is a broken config, and must not start the demo.
            None if default.symlink_metadata().is_ok() => absolute(default).map(Origin::File),
            None => Ok(Origin::Demo),
        }
    }
}

/// Reads a file as editors on any system save it. The error says what to do.
pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")),
        Err(error) => Err(match error.kind() {
            ErrorKind::NotFound => "no such file; check the path, or write one with `toolrack init`".to_owned(),
            ErrorKind::InvalidData => "this is not UTF-8 text; save it as UTF-8".to_owned(),
            _ => format!("cannot be read: {error}"),
        }),
    }
}

/// toml's own report quotes the line, which may hold a key.
fn parse_toml(text: &str) -> Result<toml::Table, String> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
        let advice = text.lines().nth(line - 1).and_then(pasting_advice).unwrap_or_default();
        format!("not valid TOML at line {line}, column {column}: {}{advice}", error.message())
    })
}

/// Names what comes along when a line is copied from a web page or a chat, and is hard to see.
fn pasting_advice(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("```") {
        Some("; remove the ``` lines around the config")
    } else if line.contains(|letter: char| letter == '\u{200b}' || (letter.is_whitespace() && !letter.is_ascii())) {
        Some("; the line has a no-break or other special space, so retype its spaces")
    } else {
        line.contains(['“', '”', '‘', '’']).then_some("; the line has curly quotes, so retype them as straight ones")
    }
}

/// The beginnings of the keys that only a transport which is not running would read.
fn idle_keys(listen: Listen, table: &toml::Table) -> &'static [&'static str] {
    let lists_http = table.get("transports").is_some_and(|listed| listed.get("http").is_some());
    match listen {
        Listen::AsConfigured if lists_http => &[],
        Listen::Embedded => &[],
        Listen::Only { bind: Some(_), .. } => &["transports.http.bind"],
        _ => &["transports.http.", "auth."],
    }
}

/// Where the built-in demo keeps its data.
pub fn demo_folder() -> Result<PathBuf, Problems> {
    let advice = "not found, and there is no home folder for the demo's data; run `toolrack init`";
    let data = dirs::data_dir().ok_or_else(|| Problems::one(FILE_NAME, advice))?;
    Ok(data.join("toolrack"))
}

fn absolute(path: &Path) -> Result<PathBuf, Problems> {
    path::absolute(path).map_err(|error| Problems::one("--config", format!("cannot be found: {error}")))
}
