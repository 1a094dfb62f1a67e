//! A new crate that stands alone and builds a shared library.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;

use toml_edit::Value;

use super::{Error, Name, sdk, write, write_crate};

pub(super) fn create(name: &Name, here: &Path, checkout: Option<&Path>) -> Result<String, Error> {
    let folder = here.join(name.to_string());
    let root = checkout.unwrap_or(Path::new("sdk"));
    let manifest = name.fill(include_str!("template/library.toml"));
    let manifest = manifest
        .replace("{{core}}", &quoted(&root.join("core")))
        .replace("{{testkit}}", &quoted(&root.join("server/crates/testkit")));
    write_crate(&folder, name, &manifest)?;
    write(&folder.join(".gitignore"), "/target\n")?;
    // Cargo drops what the crate does not use, and keeps the versions that toolrack was tested with.
    write(&folder.join("Cargo.lock"), sdk::lock_file())?;
    if checkout.is_none() {
        sdk::write_to(&folder.join("sdk"))?;
    }

    let target = folder.join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let library = quoted(&target.join("release").join(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.snake_case())));
    Ok(format!(
        "Created {name}/. Its code is in src/lib.rs.\n\n    cd {name}\n    cargo test\n    cargo build --release\n\n\
         To serve it, add this to the config. If that has a [server] table, put `libraries` in it.\n\n\
         [server]\nlibraries = [{library}]\n"
    ))
}

fn quoted(path: &Path) -> String {
    Value::from(path.display().to_string()).to_string()
}
