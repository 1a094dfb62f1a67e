//! The sources that a plugin builds and tests against, carried in this binary.
//!
//! `server/sdk` holds symbolic links to them, which `cargo package` replaces with the files. Its
//! manifests end in `.in`, since Cargo leaves out of a package any folder with a `Cargo.toml`.

use std::path::Path;

use include_dir::{Dir, File, include_dir};
use toml_edit::{Array, DocumentMut, value};

use super::{Error, parse, write};

static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk");

const LOCK_FILE: &str = "Cargo.lock";
const MANIFEST: &str = "Cargo.toml.in";

pub(super) fn lock_file() -> &'static [u8] {
    SDK.get_file(LOCK_FILE).map_or(&[], File::contents)
}

/// Writes a workspace of the core crate, the test kit and what those use.
pub(super) fn write_to(folder: &Path) -> Result<(), Error> {
    for file in files(&SDK).into_iter().filter(|file| file.path() != LOCK_FILE) {
        let path = folder.join(file.path());
        if path.ends_with(MANIFEST) {
            let manifest = parse(&String::from_utf8_lossy(file.contents()), &path)?;
            write(&path.with_extension(""), trimmed(manifest).to_string())?;
        } else {
            write(&path, file.contents())?;
        }
    }
    Ok(())
}

fn files(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files)).collect()
}

/// Removes all mention of what the SDK leaves behind: tests, examples and the other crates.
fn trimmed(mut manifest: DocumentMut) -> DocumentMut {
    manifest.retain(|key, _| !["dev-dependencies", "test", "example", "bench", "profile"].contains(&key));
    let is_carried = |folder: &str| SDK.contains(Path::new(folder).join(MANIFEST));
    if let Some(workspace) = manifest.get_mut("workspace").and_then(|item| item.as_table_mut()) {
        workspace.remove("default-members");
        workspace["members"] = value(Array::from_iter(["server/crates/testkit"]));
        if let Some(crates) = workspace["dependencies"].as_table_mut() {
            crates.retain(|_, source| source.get("path").and_then(|path| path.as_str()).is_none_or(is_carried));
        }
    }
    manifest
}
