//! A new crate under `plugins/` of a checkout, linked into its server.

use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Item, Value, value};

use super::{Error, Name, parse, read, write, write_crate};

pub(super) const PLUGIN_LIST: &str = "server/src/plugins.rs";

pub(super) fn create(name: &Name, root: &Path) -> Result<String, Error> {
    let (package, folder) = (format!("toolrack-{name}"), format!("plugins/{name}"));
    let [workspace_path, server_path, list_path] =
        ["Cargo.toml", "server/Cargo.toml", PLUGIN_LIST].map(|file| root.join(file));

    // All three edits are prepared first, so that a refusal leaves the checkout as it was.
    let mut workspace = parse(&read(&workspace_path)?, &workspace_path)?;
    if workspace["workspace"]["dependencies"].as_table_like().is_some_and(|crates| crates.contains_key(&package)) {
        return Err(Error::Refused(format!("This workspace already has a crate {package}. Choose another name.")));
    }
    let version = workspace["workspace"]["package"].get("version").and_then(Item::as_str).unwrap_or("*");
    let location = InlineTable::from_iter([("path", folder.as_str()), ("version", version)]);
    workspace["workspace"]["dependencies"][&package] = value(location);
    if let Some(members) = workspace["workspace"]["members"].as_array_mut() {
        add_member(members, &folder);
    }
    let mut server = parse(&read(&server_path)?, &server_path)?;
    add_dependency(&mut server, &package);
    let list = with_import(&read(&list_path)?, &format!("use toolrack_{} as _;", name.snake_case()));

    write_crate(&root.join(&folder), name, &name.fill(include_str!("template/linked.toml")))?;
    write(&workspace_path, workspace.to_string())?;
    write(&server_path, server.to_string())?;
    write(&list_path, list)?;
    Ok(format!(
        "Created {folder}, and linked it in {PLUGIN_LIST}. In {}:\n\n    \
         cargo test -p {package}\n    cargo run\n\nTo serve it, add this to the config:\n",
        root.display()
    ))
}

/// Adds it in alphabetical order, on a line of its own if its neighbour has one.
fn add_member(members: &mut Array, folder: &str) {
    let index = members.iter().take_while(|member| member.as_str() < Some(folder)).count();
    let mut member = Value::from(folder);
    *member.decor_mut() = members.get(index).map(Value::decor).cloned().unwrap_or_default();
    members.insert_formatted(index, member);
}

fn add_dependency(manifest: &mut DocumentMut, package: &str) {
    let mut inherited = InlineTable::from_iter([("workspace", Value::from(true))]);
    inherited.set_dotted(true);
    manifest["dependencies"][package] = value(inherited);
    if let Some(dependencies) = manifest["dependencies"].as_table_mut() {
        dependencies.sort_values();
    }
}

/// Adds the line where rustfmt would put it among the other plugins.
fn with_import(list: &str, import: &str) -> String {
    let mut lines: Vec<_> = list.lines().collect();
    let is_plugin = |line: &&str| line.starts_with("use toolrack_") && line.ends_with(" as _;");
    let next = lines.iter().position(|line| is_plugin(line) && *line > import);
    let end = lines.iter().rposition(is_plugin).map_or(lines.len(), |last| last + 1);
    lines.insert(next.unwrap_or(end), import);
    lines.join("\n") + "\n"
}
