//! The config file, from text to `Config`.

mod database_urls;
mod files;
mod problems;
mod reload;
mod variables;

use std::path::Path;

use toolrack_config::{Config, Draft, Environment, Options};

const FOLDER: &str = "/etc/toolrack";
const KEY: &str = "a-key-of-24-characters-1";

fn draft(text: &str, options: &Options, variables: &[(&str, &str)]) -> Draft {
    Draft::parse_with(text, Path::new(FOLDER), options, Environment::of(variables.iter().copied())).unwrap()
}

#[track_caller]
fn config(text: &str, variables: &[(&str, &str)]) -> Config {
    draft(text, &Options::default(), variables).finish().unwrap()
}

fn problems(text: &str, variables: &[(&str, &str)]) -> String {
    draft(text, &Options::default(), variables).problems.to_string()
}
