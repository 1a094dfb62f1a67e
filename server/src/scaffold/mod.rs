//! `toolrack new`: writes a plugin crate that builds and passes its test as it is.

mod library;
mod linked;
mod name;
mod sdk;

use std::io;
use std::path::{Path, PathBuf};

use name::Name;
use toml_edit::DocumentMut;

/// The arguments of `toolrack new`.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The plugin's name, such as `order-status`
    name: String,
    /// Make a crate in this folder that builds a shared library, which a running server can load
    #[arg(long)]
    library: bool,
    /// Use this toolrack checkout, not the SDK in this binary or the checkout around this folder
    #[arg(long, value_name = "PATH")]
    sdk: Option<PathBuf>,
}

/// Why no crate was made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Refused(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
}

impl Error {
    fn at<E: ToString>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::File { path: path.into(), cause: cause.to_string() }
    }
}

/// Returns what to tell the user.
pub(crate) fn run(args: Args) -> Result<String, Error> {
    let here = std::env::current_dir().map_err(Error::at(Path::new(".")))?;
    create(&args, &here)
}

fn create(args: &Args, here: &Path) -> Result<String, Error> {
    let name = Name::parse(&args.name)?;
    let checkout = args.sdk.as_ref().map(|path| here.join(path));
    if let Some(path) = checkout.as_ref().filter(|path| !is_checkout(path)) {
        let path = path.display();
        return Err(Error::Refused(format!(
            "{path} is not the root of a toolrack checkout. Correct --sdk, or drop it."
        )));
    }
    let steps = if args.library {
        library::create(&name, here, checkout.as_deref())?
    } else {
        let root =
            checkout.as_deref().or_else(|| here.ancestors().find(|path| is_checkout(path))).ok_or_else(|| {
                Error::Refused(format!(
                    "A linked plugin goes in a toolrack checkout, and this folder is not in one. \
                 For a crate of its own, run `toolrack new {name} --library`."
                ))
            })?;
        linked::create(&name, root)?
    };
    Ok(format!("{steps}\n[apps.{name}]\nplugins = [\"{name}\"]\n"))
}

fn is_checkout(path: &Path) -> bool {
    path.join(linked::PLUGIN_LIST).is_file() && path.join("server/crates/testkit").is_dir()
}

/// Makes the crate's folder, which must be new, with its manifest and source.
fn write_crate(folder: &Path, name: &Name, manifest: &str) -> Result<(), Error> {
    std::fs::create_dir(folder).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::Refused(format!("{} already exists. Choose another name, or move it away.", folder.display()))
        }
        _ => Error::at(folder)(error),
    })?;
    write(&folder.join("Cargo.toml"), manifest)?;
    write(&folder.join("src/lib.rs"), name.fill(include_str!("template/lib.rs.in")))
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, contents)).map_err(Error::at(path))
}

fn read(path: &Path) -> Result<String, Error> {
    std::fs::read_to_string(path).map_err(Error::at(path))
}

fn parse(manifest: &str, path: &Path) -> Result<DocumentMut, Error> {
    manifest.parse().map_err(Error::at(path))
}

#[cfg(test)]
mod tests;
