//! Reads a library's file only once it is whole. The system would map a part of one, and crash in it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::Problem;

/// How long a file must have gone unchanged to count as written.
const SETTLED: Duration = Duration::from_millis(250);

/// Differs after any write to a file.
#[derive(PartialEq)]
pub(crate) struct Stamp {
    size: u64,
    modified: SystemTime,
    /// The inode, and when it last changed. Unlike `modified`, `cp -p` cannot set these back.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Result<Self, Problem> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let metadata = path.metadata()?;
        // Opening a pipe would wait for a writer.
        if !metadata.is_file() {
            return Err(Problem::NotALibrary("it is not a file".into()));
        }
        Ok(Self {
            size: metadata.len(),
            modified: metadata.modified()?,
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

/// The bytes of the file that had `stamp`.
pub(crate) fn read_whole(path: &Path, stamp: &Stamp) -> Result<Vec<u8>, Problem> {
    std::thread::sleep(SETTLED.saturating_sub(stamp.modified.elapsed().unwrap_or(SETTLED)));
    let bytes = std::fs::read(path)?;
    if Stamp::of(path)? != *stamp || lacks_its_end(&bytes) {
        return Err(Problem::Incomplete);
    }
    Ok(bytes)
}

/// A 64-bit ELF file ends with its table of sections, where the header at its start says. A copy that
/// has stalled has nothing there yet, or zeros, or the bytes of the build that it is written over.
fn lacks_its_end(bytes: &[u8]) -> bool {
    const STRING_TABLE: u32 = 3;

    let Some(header) = bytes.first_chunk::<64>().filter(|header| header.starts_with(b"\x7fELF\x02")) else {
        return false;
    };
    let start = u64::from_ne_bytes(std::array::from_fn(|index| header[40 + index]));
    let [entry_size, entries, names] =
        [58, 60, 62].map(|at| usize::from(u16::from_ne_bytes([header[at], header[at + 1]])));
    let type_of_names = || {
        let table = bytes.get(usize::try_from(start).ok()?..)?.get(..entry_size * entries)?;
        Some(u32::from_ne_bytes(*table.get(names * entry_size + 4..)?.first_chunk()?))
    };
    // `sstrip` removes the table altogether.
    entries > 0 && type_of_names() != Some(STRING_TABLE)
}
