//! Receives a request from the other side, which then polls this side's future.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{self, Context, Poll, RawWaker, RawWakerVTable, Wake};

use crate::raw::{Bytes, Exported, Owned, RawHandle, RawRequest, Reply, Task, Waker, catch_panic};
use crate::{Error, Handle, Request, Response, ResponseFuture};

impl<E: Error> Handle<E> {
    /// A handle whose requests go to `respond`, in the tokio runtime that is current now.
    pub fn new<R: Fn(Request<'_, E>) -> Result<ResponseFuture<E>, E> + Send + Sync + 'static>(respond: R) -> Self {
        Self::from_raw(RawHandle(Owned::new(start::<E, R> as _, respond)))
    }
}

/// Most futures never wait, so each is polled once here, and becomes a task only if it does.
unsafe extern "C" fn start<E: Error, R: Fn(Request<'_, E>) -> Result<ResponseFuture<E>, E>>(
    this: *mut c_void,
    request: RawRequest,
    reply: *const Reply,
) -> Option<Task> {
    let RawRequest { operation, index, input, details, handle } = request;
    let handle = handle.map(Handle::from_raw);
    // SAFETY: `Handle::new` exported an `R` with this function, and its future cannot keep the bytes.
    let (this, input, details) = unsafe { (&*this.cast::<Exported<fn(), R>>(), input.borrow(), details.borrow()) };
    let mut task = None;
    let polled = catch_panic(this.runtime.as_ref(), || {
        let mut future = (this.value)(Request { operation, index, input, details, handle })?;
        // SAFETY: the sender keeps `reply` until this function returns.
        let polled = unsafe { advance(&mut future, reply) };
        if polled.is_pending() {
            task = Some(Task::new(poll::<E>, future));
        }
        polled
    });
    // SAFETY: as above.
    unsafe { deliver(polled, reply) };
    task
}

unsafe extern "C" fn poll<E: Error>(this: *mut c_void, reply: *const Reply) {
    // SAFETY: `start` exported a `ResponseFuture` with this function, and one thread polls a task at a time.
    let Exported { runtime, value: future, .. } = unsafe { &mut *this.cast::<Exported<fn(), ResponseFuture<E>>>() };
    // SAFETY: the sender keeps `reply` until this function returns.
    unsafe { deliver(catch_panic(runtime.as_ref(), || advance(future, reply)), reply) };
}

/// # Safety
/// `reply` must be live.
unsafe fn deliver<E: Error>(polled: std::thread::Result<Poll<Result<Response<E>, E>>>, reply: *const Reply) {
    match polled.unwrap_or_else(|panic| Poll::Ready(Err(E::panic(panic)))) {
        Poll::Pending => {}
        // SAFETY: `reply` is live, and the bytes outlive the call.
        Poll::Ready(Ok(Response { output, handle })) => unsafe {
            ((*reply).succeed)(reply, Bytes::lend(&output), handle.map(Handle::into_raw))
        },
        Poll::Ready(Err(error)) => {
            let error = serde_json::to_vec(&error).unwrap_or_default();
            // SAFETY: as above.
            unsafe { ((*reply).fail)(reply, Bytes::lend(&error)) }
        }
    }
}

/// Polls with a waker that only borrows `reply`, so that a future which does not wait allocates none.
///
/// # Safety
/// `reply` must be live.
unsafe fn advance<E>(future: &mut ResponseFuture<E>, reply: *const Reply) -> Poll<Result<Response<E>, E>> {
    static BORROWED: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});

    unsafe fn owned(reply: *const ()) -> task::Waker {
        let reply = reply.cast::<Reply>();
        // SAFETY: the borrowed waker ends with `advance`, and `reply` is live until then.
        Arc::new(unsafe { ((*reply).waker)(reply) }).into()
    }

    unsafe fn clone(reply: *const ()) -> RawWaker {
        // SAFETY: `reply` is the borrowed waker's data.
        let waker = ManuallyDrop::new(unsafe { owned(reply) });
        RawWaker::new(waker.data(), waker.vtable())
    }

    unsafe fn wake(reply: *const ()) {
        // SAFETY: `reply` is the borrowed waker's data.
        unsafe { owned(reply) }.wake();
    }

    // SAFETY: each function of the table works from any thread, and a clone does not point to `reply`.
    let waker = unsafe { task::Waker::new(reply.cast(), &BORROWED) };
    future.as_mut().poll(&mut Context::from_waker(&waker))
}

impl Wake for Waker {
    fn wake(self: Arc<Self>) {
        let (wake, this) = self.parts();
        // SAFETY: the waker is live until its last `Arc` is dropped.
        unsafe { wake(this) }
    }
}
