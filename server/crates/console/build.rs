//! Cargo cannot see which files `include_dir!` reads, and would keep stale ones.

fn main() {
    println!("cargo::rerun-if-changed=assets");
}
