//! Renames the invoices plugin, since a server refuses a library whose plugin it also links.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const INVOICES: &str = "../../../plugins/cloudledger/invoices/src/lib.rs";

fn main() -> io::Result<()> {
    let copy = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("invoices.rs");
    // `cargo package --workspace` builds this crate apart from the checkout, though it is never published.
    if Path::new("Cargo.toml.orig").exists() {
        return fs::write(copy, "");
    }
    println!("cargo::rerun-if-changed={INVOICES}");
    let source = fs::read_to_string(INVOICES)?;
    let renamed = source.replace("fn cloudledger_invoices(", "fn loaded_invoices(");
    assert_ne!(source, renamed, "{INVOICES} no longer has the function cloudledger_invoices");
    // `include!` takes no inner doc comments.
    fs::write(copy, renamed.replace("//!", "//"))
}
