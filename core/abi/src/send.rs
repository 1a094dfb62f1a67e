//! Sends a request to the other side, and polls it on this thread until the response comes.

use std::cell::Cell;
use std::ffi::c_void;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{self, Context, Poll};

use crate::raw::{Bytes, Exported, RawHandle, RawRequest, Reply, Task, Waker, catch_panic};
use crate::{Error, Handle, Request, Response};

impl<E: Error> Handle<E> {
    /// Sends a request. Dropping the future abandons it.
    pub fn send(&self, request: Request<'_, E>) -> impl Future<Output = Result<Response<E>, E>> + Send {
        let mut unsent = Some(request);
        let mut task: Option<Task> = None;
        poll_fn(move |context| {
            let slot = ReplySlot::<E> {
                reply: Reply { succeed: succeed::<E>, fail: fail::<E>, waker: waker::<E> },
                waker: context.waker(),
                result: Cell::new(None),
            };
            let reply = (&raw const slot).cast();
            if let Some(Request { operation, index, input, details, handle }) = unsent.take() {
                let (input, details) = (Bytes::lend(input), Bytes::lend(details));
                let (start, this) = self.0.0.parts();
                let handle = handle.map(Handle::into_raw);
                // SAFETY: the handle, the bytes and the slot all outlive the call.
                task = unsafe { start(this, RawRequest { operation, index, input, details, handle }, reply) };
            } else if let Some((poll, this)) = task.as_ref().map(Task::parts) {
                // SAFETY: the task and the slot outlive the call, and only this future has the task.
                unsafe { poll(this, reply) };
            }
            match slot.result.into_inner() {
                None if task.is_some() => Poll::Pending,
                result => {
                    task = None;
                    Poll::Ready(result.unwrap_or_else(|| Err(E::protocol("neither a response nor a task came".into()))))
                }
            }
        })
    }

    /// Sends a request that the receiver must respond to without waiting.
    pub fn send_now(&self, request: Request<'_, E>) -> Result<Response<E>, E> {
        let Request { operation, .. } = request;
        match pin!(self.send(request)).poll(&mut Context::from_waker(task::Waker::noop())) {
            Poll::Ready(result) => result,
            Poll::Pending => Err(E::protocol(format!("operation {} did not respond at once", operation.0))),
        }
    }
}

/// A [`Reply`], followed by what its functions work on.
#[repr(C)]
struct ReplySlot<'a, E> {
    reply: Reply,
    waker: &'a task::Waker,
    result: Cell<Option<Result<Response<E>, E>>>,
}

unsafe extern "C" fn succeed<E>(reply: *const Reply, output: Bytes, handle: Option<RawHandle>) {
    // SAFETY: only a `ReplySlot` holds this function, and the bytes are copied before it returns.
    let (slot, output) = unsafe { (&*reply.cast::<ReplySlot<'_, E>>(), output.borrow().to_vec()) };
    slot.result.set(Some(Ok(Response { output, handle: handle.map(Handle::from_raw) })));
}

unsafe extern "C" fn fail<E: Error>(reply: *const Reply, error: Bytes) {
    // SAFETY: only a `ReplySlot` holds this function, and the bytes are parsed before it returns.
    let (slot, error) = unsafe { (&*reply.cast::<ReplySlot<'_, E>>(), error.borrow()) };
    let error = serde_json::from_slice(error);
    slot.result.set(Some(Err(error.unwrap_or_else(|why| E::protocol(format!("a malformed error: {why}"))))));
}

unsafe extern "C" fn waker<E>(reply: *const Reply) -> Waker {
    // SAFETY: only a `ReplySlot` holds this function. Another thread may call it, so it reads no other field.
    let waker = unsafe { (*reply.cast::<ReplySlot<'_, E>>()).waker };
    Waker::new(wake, waker.clone())
}

unsafe extern "C" fn wake(this: *mut c_void) {
    // SAFETY: `waker` exported this type with this function.
    let this = unsafe { &*this.cast::<Exported<unsafe extern "C" fn(*mut c_void), task::Waker>>() };
    let _ = catch_panic(None, || this.value.wake_by_ref());
}
