//! Reads a host's settings file, and replaces it in one step.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct SettingsFile {
    /// Empty if there is no file yet, and without a byte order mark.
    pub(super) text: String,
    has_mark: bool,
    /// Past any symbolic links, which replacing the file would otherwise cut.
    path: PathBuf,
}

impl SettingsFile {
    pub(super) fn read(path: &Path) -> std::result::Result<Self, String> {
        let text = match fs::read_to_string(path) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err("it is not UTF-8 text. Save it as UTF-8".into());
            }
            Err(error) => return Err(format!("it cannot be read: {error}")),
        };
        let unmarked = text.strip_prefix(BYTE_ORDER_MARK);
        Ok(Self { text: unmarked.unwrap_or(&text).to_owned(), has_mark: unmarked.is_some(), path: resolve(path) })
    }

    /// Whether Git could commit it, as it would a file linked from a repository of dotfiles.
    pub(super) fn is_in_repository(&self) -> bool {
        self.path.ancestors().any(|folder| folder.join(".git").exists())
    }

    /// Stores `text`, and tells whether that changed anything. Only its owner can read a new file,
    /// or one that `holds_secrets`.
    pub(super) fn save(&self, text: &str, holds_secrets: bool) -> Result<bool> {
        if text == self.text {
            return Ok(false);
        }
        self.replace(text, holds_secrets).map(|()| true).map_err(|error| {
            Error::failed(format!("cannot write {}: {error}. --print shows the entry to add", self.path.display()))
        })
    }

    fn replace(&self, text: &str, holds_secrets: bool) -> io::Result<()> {
        let folder = self.path.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        if let Ok(old) = fs::metadata(&self.path) {
            if old.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            copy_access(&old, file.as_file(), holds_secrets)?;
        }
        let mark = if self.has_mark { BYTE_ORDER_MARK } else { "" };
        write!(file, "{mark}{text}")?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }
}

/// Like `canonicalize`, for a path whose end, or whose link's target, does not exist yet.
fn resolve(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(resolved), ..) => resolved,
        (Err(error), Some(folder), Some(name)) if error.kind() == ErrorKind::NotFound => match path.read_link() {
            Ok(target) => resolve(&folder.join(target)),
            Err(_) => resolve(folder).join(name),
        },
        _ => path.to_owned(),
    }
}

#[cfg(unix)]
fn copy_access(old: &Metadata, new: &File, owner_only: bool) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    fchown(new, Some(old.uid()), Some(old.gid()))?;
    let mode = if owner_only { old.mode() & !0o077 } else { old.mode() };
    new.set_permissions(fs::Permissions::from_mode(mode))
}

/// On Windows a file inherits who may read it from its folder.
#[cfg(not(unix))]
fn copy_access(_: &Metadata, _: &File, _: bool) -> io::Result<()> {
    Ok(())
}
