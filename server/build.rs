//! Hands the workspace's manifest and lock file to `src/scaffold/sdk.rs`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // A packaged crate has no workspace around it: Cargo has filled in what its manifest inherited.
    let is_packaged = !fs::read_to_string("Cargo.toml")?.contains("workspace = true");
    let root = Path::new(if is_packaged { "." } else { ".." });
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in ["Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(name).display());
        fs::copy(root.join(name), out.join(name))?;
    }
    Ok(())
}
