//! The rules that every plugin keeps, so that hosts accept its tools and models can use them.

use toolrack_core::Spec;
use toolrack_engine::ToolEntry;
use toolrack_schema::{Schema, hosts};

use crate::{APP, TestApp};

/// Some model APIs refuse a longer description.
const DESCRIPTION_CHARACTERS: usize = 1024;

const WRITING_VERBS: [&str; 6] = ["add", "create", "delete", "remove", "set", "update"];
const READING_VERBS: [&str; 4] = ["find", "get", "list", "search"];

impl TestApp {
    /// Holds the app's plugins to the rules for names, descriptions and schemas, and panics with
    /// each miss.
    #[track_caller]
    pub fn check(&self) {
        let misses = self.misses();
        assert!(misses.is_empty(), "the plugin breaks {} rules:\n- {}", misses.len(), misses.join("\n- "));
    }

    /// What [`check`](Self::check) would report.
    pub fn misses(&self) -> Vec<String> {
        let instance = self.rack.instance();
        let app = instance.app(APP).expect("the app is served");
        let mut misses = Vec::new();
        let mut add = |what: &str, name: &str, found: Vec<String>| {
            misses.extend(found.into_iter().map(|miss| format!("{what} `{name}`: {miss}")));
        };
        for (name, text) in &app.services {
            add("service", name, service(name, text));
        }
        for entry in &app.tools {
            add("tool", &entry.name, tool(entry));
        }
        for entry in &app.resources {
            add("resource", &entry.spec.uri, common(&entry.spec, &Schema::new(entry.spec.input.clone())));
        }
        for entry in &app.prompts {
            add("prompt", &entry.name, common(&entry.spec, entry.input()));
        }
        misses
    }
}

fn service(name: &str, text: &str) -> Vec<String> {
    let is_pascal_case = name.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains('_');
    let misses = [(!is_pascal_case).then(|| "name it in PascalCase".into()), description(text)];
    misses.into_iter().flatten().collect()
}

fn tool(tool: &ToolEntry) -> Vec<String> {
    let mut misses = common(&tool.spec, tool.input());
    let verb = tool.spec.name.split('_').next().unwrap_or_default();
    match tool.spec.kind.writes() {
        false if WRITING_VERBS.contains(&verb) => misses.push("it is named like a mutation, but is a query".into()),
        true if READING_VERBS.contains(&verb) => misses.push("it is named like a query, but is a mutation".into()),
        _ => {}
    }
    let host_problems = hosts::problems(&hosts::input_schema(tool.input()));
    misses.extend(host_problems.into_iter().map(|problem| format!("hosts mishandle its input schema: {problem}")));
    misses.extend(validity("output", tool.output()));
    misses
}

fn common(spec: &Spec, input: &Schema) -> Vec<String> {
    let mut misses = Vec::from_iter(hosts::name_problem(&spec.name));
    if !spec.name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_')) {
        misses.push("name it in snake_case".into());
    }
    misses.extend(description(&spec.description));
    misses.extend(validity("input", input));
    for (name, argument) in hosts::input_schema(input)["properties"].as_object().into_iter().flatten() {
        if argument["description"].as_str().is_none_or(|text| text.trim().is_empty()) {
            misses.push(format!("give the argument `{name}` a doc comment"));
        }
        if let Some(default) = argument.get("default")
            && jsonschema::validator_for(argument).is_ok_and(|validator| !validator.is_valid(default))
        {
            misses.push(format!("the default of `{name}`, {default}, does not fit its own schema"));
        }
    }
    misses
}

fn description(text: &str) -> Option<String> {
    match text.trim().chars().count() {
        0 => Some("give it a doc comment".into()),
        1..=DESCRIPTION_CHARACTERS => None,
        length => Some(format!("cut its description from {length} characters to {DESCRIPTION_CHARACTERS}")),
    }
}

fn validity(which: &str, schema: &Schema) -> Option<String> {
    schema.check().err().map(|error| format!("its {which} schema is not valid: {error}"))
}
