//! A new crate that stands alone and builds a shared library.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;

use toml_edit::Value;

use super::{Error, Name, sdk, write, write_crate};

pub(super) fn create(name: &Name, here: &Path, checkout: Option<&Path>) -> Result<String, Error> {
    let folder = here.join(name.to_string());
    let (core, testkit) = match checkout {
        Some(root) => (root.join("core"), root.join("server/crates/testkit")),
        // With `/` on every system, since the manifest goes into version control.
        None => (format!("sdk/{}", sdk::CORE).into(), format!("sdk/{}", sdk::TESTKIT).into()),
    };
    let manifest = name.fill(include_str!("template/library.toml"));
    let manifest = manifest.replace("{{core}}", &quoted(&core)).replace("{{testkit}}", &quoted(&testkit));
    write_crate(&folder, name, &manifest)?;
    write(&folder.join(".gitignore"), "/target\n")?;
    // Cargo drops what the crate does not use.
    write(&folder.join("Cargo.lock"), sdk::LOCK_FILE)?;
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
