//! Brings a file into the process, and checks its version before any other call.

use std::error::Error as _;
use std::path::Path;

use libloading::Library;
use toolrack_core::server::library::{Handle, VERSION};

use crate::Problem;

/// The handle that lists and builds the library's plugins.
pub(crate) fn open(path: &Path) -> Result<Handle, Problem> {
    // Opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(Problem::NotALibrary("it is not a file".into()));
    }
    let library = Box::leak(Box::new(map(path)?));
    let lacks = |name| Problem::NotAPlugin(format!("it has no function `{name}`"));

    let name = "toolrack_interface_version";
    // SAFETY: this function has the same type in every version of the interface.
    let version = unsafe { library.get::<extern "C" fn() -> u32>(name) }.map_err(|_| lacks(name))?();
    if version != VERSION {
        return Err(Problem::Version(version));
    }

    let name = "toolrack_open";
    // SAFETY: this version of the interface gives it this type.
    let open = unsafe { library.get::<extern "C" fn(Handle) -> Option<Handle>>(name) }.map_err(|_| lacks(name))?;
    open(crate::log::handle()).ok_or_else(|| Problem::Failed("`toolrack_open` returned null".into()))
}

/// Maps a copy that lives in memory. The file itself may be overwritten, as `cp` does, and
/// code that changes under a running process crashes it.
#[cfg(target_os = "linux")]
fn map(path: &Path) -> Result<Library, Problem> {
    use std::fs::File;
    use std::io::Write;
    use std::os::fd::{AsRawFd, FromRawFd};

    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

    let bytes = std::fs::read(path)?;
    if elf_size(&bytes).is_some_and(|size| size > bytes.len() as u64) {
        return Err(Problem::NotALibrary("it is cut short, as if it were still being copied".into()));
    }
    // SAFETY: the name is a C string.
    let mut copy = match unsafe { libc::memfd_create(c"toolrack-library".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(std::io::Error::last_os_error().into()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    copy.write_all(&bytes)?;
    let name = format!("/proc/self/fd/{}", copy.as_raw_fd());
    // SAFETY: a library is trusted code. `RTLD_NOW` finds a missing symbol now, and not in a call.
    let library = unsafe { unix::Library::open(Some(name.as_str()), RTLD_NOW | RTLD_LOCAL) };
    let library = library.map_err(|error| Problem::NotALibrary(cause(&error).replace(&format!("{name}: "), "")))?;
    // The system knows the library by that name, so the number must never be used for another.
    std::mem::forget(copy);
    Ok(library.into())
}

/// Where the section table of a 64-bit ELF file ends, which is the last thing in it. The system
/// would map a shorter file, and crash on reading the missing part.
#[cfg(target_os = "linux")]
fn elf_size(bytes: &[u8]) -> Option<u64> {
    let header = bytes.first_chunk::<64>().filter(|header| header.starts_with(b"\x7fELF\x02"))?;
    let table = u64::from_ne_bytes(*header[40..].first_chunk()?);
    let [entry_size, entries] = [58, 60].map(|at| u64::from(u16::from_ne_bytes([header[at], header[at + 1]])));
    Some(table.saturating_add(entry_size * entries))
}

#[cfg(not(target_os = "linux"))]
fn map(path: &Path) -> Result<Library, Problem> {
    // A bare name would be looked for in the system's folders.
    let path = std::path::absolute(path)?;
    // SAFETY: a library is trusted code.
    unsafe { Library::new(path.as_os_str()) }.map_err(|error| Problem::NotALibrary(cause(&error)))
}

fn cause(error: &libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}
