//! Brings a library into the process, and checks its version before any other call.

use std::error::Error as _;

use libloading::Library;
use toolrack_core::server::library::{Handle, VERSION};

use crate::Problem;

/// The handle that lists and builds the library's plugins, and the version of its interface.
pub(crate) fn open(library: &'static Library) -> Result<(Handle, u32), Problem> {
    let lacks = |name| Problem::NotAPlugin(format!("it has no function `{name}`"));

    let name = "toolrack_interface_version";
    // SAFETY: this function has the same type in every version of the interface.
    let version = unsafe { library.get::<extern "C" fn() -> u32>(name) }.map_err(|_| lacks(name))?();
    if !(1..=VERSION).contains(&version) {
        return Err(Problem::Version(version));
    }

    let name = "toolrack_open";
    // SAFETY: each of those versions gives it this type.
    let open = unsafe { library.get::<extern "C" fn(Handle) -> Option<Handle>>(name) }.map_err(|_| lacks(name))?;
    let handle = open(crate::log::handle()).ok_or_else(|| Problem::Failed("`toolrack_open` returned null".into()))?;
    Ok((handle, version))
}

/// Maps a copy, for good. The file itself may be overwritten, and code that changes under a running
/// process crashes it. The system would also take a second build at the same path for the first.
pub(crate) fn map(bytes: &[u8]) -> Result<&'static Library, Problem> {
    Ok(Box::leak(Box::new(map_copy(bytes)?)))
}

#[cfg(target_os = "linux")]
fn map_copy(bytes: &[u8]) -> Result<Library, Problem> {
    use std::fs::File;
    use std::io::Write;
    use std::os::fd::{AsRawFd, FromRawFd};

    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

    // SAFETY: the name is a C string.
    let mut copy = match unsafe { libc::memfd_create(c"toolrack-library".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(std::io::Error::last_os_error().into()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    copy.write_all(bytes)?;
    let name = format!("/proc/self/fd/{}", copy.as_raw_fd());
    // SAFETY: a library is trusted code. `RTLD_NOW` finds a missing symbol now, and not in a call.
    let library = unsafe { unix::Library::open(Some(name.as_str()), RTLD_NOW | RTLD_LOCAL) };
    let library = library.map_err(|error| Problem::NotALibrary(cause(&error).replace(&format!("{name}: "), "")))?;
    // The system knows the library by that name, so the number must never be used for another.
    std::mem::forget(copy);
    Ok(library.into())
}

#[cfg(not(target_os = "linux"))]
fn map_copy(bytes: &[u8]) -> Result<Library, Problem> {
    // Dropping it removes the file, except on Windows, which keeps a file that is mapped.
    let copy = tempfile::NamedTempFile::with_suffix(std::env::consts::DLL_SUFFIX)?.into_temp_path();
    std::fs::write(&copy, bytes)?;
    // SAFETY: a library is trusted code.
    unsafe { Library::new(copy.as_os_str()) }.map_err(|error| Problem::NotALibrary(cause(&error)))
}

fn cause(error: &libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}
