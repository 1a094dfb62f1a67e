//! What `toolrack new` writes and refuses. `scripts/test-install` also builds and serves it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use super::{Args, create, linked};

#[test]
fn a_library_needs_nothing_outside_its_folder() {
    let here = tempdir().unwrap();
    let said = new(here.path(), "order_status", true, None).unwrap();
    let config: toml_edit::DocumentMut = said[said.find("[server]\n").unwrap()..].parse().unwrap();
    assert!(config["server"]["libraries"][0].as_str().unwrap().contains("order_status."));
    assert_eq!(config["apps"]["order-status"]["plugins"][0].as_str(), Some("order-status"));

    let folder = here.path().join("order-status").canonicalize().unwrap();
    let packages = [packages(&folder), packages(&folder.join("sdk"))].concat();
    let dependencies = packages.iter().flat_map(|package| package["dependencies"].as_array().unwrap());
    let paths: Vec<_> = dependencies.filter_map(|dependency| dependency["path"].as_str()).map(Path::new).collect();
    assert!(paths.contains(&folder.join("sdk/server/crates/testkit").as_path()));
    for path in paths {
        assert!(path.starts_with(&folder) && path.join("src/lib.rs").is_file(), "link {path:?} in server/sdk");
    }
    assert!(fs::read_to_string(folder.join("Cargo.lock")).unwrap().contains("name = \"schemars\""));
    assert_includes_exist(&folder.join("sdk"));
}

#[test]
fn a_library_can_use_a_checkout_instead() {
    let (here, checkout) = (tempdir().unwrap(), checkout());
    new(here.path(), "notes", true, Some(checkout.path())).unwrap();
    let manifest = fs::read_to_string(here.path().join("notes/Cargo.toml")).unwrap();
    assert!(manifest.contains(checkout.path().join("core").to_str().unwrap()));
    assert!(!here.path().join("notes/sdk").exists());
}

#[test]
fn a_linked_plugin_is_added_to_the_server_from_any_folder_of_a_checkout() {
    let root = checkout();
    new(&root.path().join("server/src"), "notes", false, None).unwrap();
    let read = |file| fs::read_to_string(root.path().join(file)).unwrap();
    assert!(read("plugins/notes/src/lib.rs").contains("fn notes(settings: Settings)"));
    assert!(read("Cargo.toml").contains("\ntoolrack-notes = { path = \"plugins/notes\", version = \""));
    assert!(read("server/Cargo.toml").contains("\ntoolrack-notes.workspace = true\n"));
    assert!(read(linked::PLUGIN_LIST).contains(" as _;\nuse toolrack_notes as _;\nuse toolrack_"));
}

#[test]
fn a_refusal_gives_the_fix_and_changes_nothing() {
    let (empty, root) = (tempdir().unwrap(), checkout());
    fs::create_dir(root.path().join("plugins/taken")).unwrap();
    let manifest = fs::read(root.path().join("Cargo.toml")).unwrap();
    for (here, name, library, sdk, advice) in [
        (&empty, "notes", false, None, "toolrack new notes --library"),
        (&empty, "notes", true, Some(empty.path()), "not the root of a toolrack checkout"),
        (&empty, "../notes", true, None, "lower-case letters"),
        (&empty, "Notes", true, None, "lower-case letters"),
        (&empty, "2fa", true, None, "start with a letter"),
        (&empty, "", true, None, "start with a letter"),
        (&empty, "match", true, None, "keyword"),
        (&empty, "project", true, None, "already has a plugin"),
        (&root, "taken", false, None, "already exists"),
        (&root, "db", false, None, "already has a crate toolrack-db"),
    ] {
        let error = new(here.path(), name, library, sdk).unwrap_err();
        assert!(error.contains(advice), "{name}: {error}");
    }
    assert_eq!(fs::read_dir(empty.path()).unwrap().count(), 0);
    assert_eq!(fs::read(root.path().join("Cargo.toml")).unwrap(), manifest);
}

fn new(here: &Path, name: &str, library: bool, sdk: Option<&Path>) -> Result<String, String> {
    create(&Args { name: name.into(), library, sdk: sdk.map(Into::into) }, here).map_err(|error| error.to_string())
}

/// The files of this checkout that `new` looks at.
fn checkout() -> TempDir {
    let root = tempdir().unwrap();
    for folder in ["server/src", "server/crates/testkit", "plugins"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    for file in ["Cargo.toml", "server/Cargo.toml", linked::PLUGIN_LIST] {
        fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file), root.path().join(file)).unwrap();
    }
    root
}

fn packages(workspace: &Path) -> Vec<Value> {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(workspace).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["packages"].as_array().unwrap().clone()
}

/// A crate may embed a file from outside its `src`, which then needs a link of its own.
fn assert_includes_exist(folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_includes_exist(&path);
        } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
            for rest in fs::read_to_string(&path).unwrap().split("include_str!(\"").skip(1) {
                let file = folder.join(rest.split('"').next().unwrap());
                assert!(file.is_file(), "link {file:?} in server/sdk");
            }
        }
    }
}
