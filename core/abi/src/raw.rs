//! The structs of `toolrack.h`, and who frees them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use tokio::runtime;

use crate::Operation;

/// `toolrack_handle *`: something on either side that responds to requests, or fails with an `E`.
#[repr(transparent)]
pub struct Handle<E>(pub(crate) RawHandle, PhantomData<fn() -> E>);

impl<E> Handle<E> {
    pub(crate) fn from_raw(raw: RawHandle) -> Self {
        Self(raw, PhantomData)
    }

    pub(crate) fn into_raw(self) -> RawHandle {
        self.0
    }
}

#[repr(transparent)]
pub(crate) struct RawHandle(pub(crate) Owned<Start>);

type Start = unsafe extern "C" fn(*mut c_void, RawRequest, *const Reply) -> Option<Task>;

/// `toolrack_task *`: a request that is still running.
pub(crate) type Task = Owned<unsafe extern "C" fn(*mut c_void, *const Reply)>;

/// `toolrack_waker *`: gets a task polled again.
pub(crate) type Waker = Owned<unsafe extern "C" fn(*mut c_void)>;

/// `toolrack_request`.
#[repr(C)]
pub(crate) struct RawRequest {
    pub(crate) operation: Operation,
    pub(crate) index: u32,
    pub(crate) input: Bytes,
    pub(crate) details: Bytes,
    pub(crate) handle: Option<RawHandle>,
}

/// `toolrack_reply`: the callbacks through which a response or an error goes back.
#[repr(C)]
pub(crate) struct Reply {
    pub(crate) succeed: unsafe extern "C" fn(*const Reply, Bytes, Option<RawHandle>),
    pub(crate) fail: unsafe extern "C" fn(*const Reply, Bytes),
    pub(crate) waker: unsafe extern "C" fn(*const Reply) -> Waker,
}

/// `toolrack_bytes`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bytes {
    data: *const u8,
    size: usize,
}

impl Bytes {
    pub(crate) fn lend(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }

    /// # Safety
    /// The slice must not outlive the function call that the bytes were passed to.
    pub(crate) unsafe fn borrow<'a>(self) -> &'a [u8] {
        if self.data.is_null() {
            return &[];
        }
        // SAFETY: the sender keeps `size` bytes at `data` until that call returns.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

/// How a handle, a task and a waker all begin: with their one function, and one to free them.
#[repr(C)]
struct Header<F> {
    function: F,
    release: unsafe extern "C" fn(*mut c_void),
}

/// A pointer that its holder must release, once. Either side may have made it.
#[repr(transparent)]
pub(crate) struct Owned<F>(NonNull<Header<F>>);

// SAFETY: the interface lets any thread use or release any pointer.
unsafe impl<F> Send for Owned<F> {}
// SAFETY: handles and wakers may be used by several threads at once, and `send` never shares a task.
unsafe impl<F> Sync for Owned<F> {}

impl<F: Copy> Owned<F> {
    /// `function` gets the pointer back, and may read it as an `Exported<F, T>`.
    pub(crate) fn new<T: Send + 'static>(function: F, value: T) -> Self {
        let header = Header { function, release: release::<F, T> };
        let exported = Exported { header, runtime: runtime::Handle::try_current().ok(), value };
        Self(NonNull::from(Box::leak(Box::new(exported))).cast())
    }

    /// The function, and its first argument.
    pub(crate) fn parts(&self) -> (F, *mut c_void) {
        // SAFETY: the pointer is live until `drop`.
        (unsafe { self.0.as_ref() }.function, self.0.as_ptr().cast())
    }
}

impl<F> Drop for Owned<F> {
    fn drop(&mut self) {
        // SAFETY: the pointer is live, and nothing uses it after this.
        unsafe { (self.0.as_ref().release)(self.0.as_ptr().cast()) }
    }
}

/// What an [`Owned`] that this side made points to.
#[repr(C)]
pub(crate) struct Exported<F, T> {
    header: Header<F>,
    /// Each side has its own copy of tokio, which knows nothing of the other side's threads.
    pub(crate) runtime: Option<runtime::Handle>,
    pub(crate) value: T,
}

unsafe extern "C" fn release<F, T>(pointer: *mut c_void) {
    // SAFETY: `Owned::new` boxed this type, and its holder releases it once.
    let Exported { runtime, value, .. } = *unsafe { Box::from_raw(pointer.cast::<Exported<F, T>>()) };
    // Nobody is left to tell of a panic here, and the panic hook has logged it.
    let _ = catch_panic(runtime.as_ref(), || drop(value));
}

/// Runs this side's code for the other side: in this side's runtime, and with panics stopped,
/// since one that reached the boundary would abort the process.
pub fn catch_panic<T>(runtime: Option<&runtime::Handle>, work: impl FnOnce() -> T) -> std::thread::Result<T> {
    let work = || {
        let _entered = runtime.map(runtime::Handle::enter);
        work()
    };
    catch_unwind(AssertUnwindSafe(work))
}
