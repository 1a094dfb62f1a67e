//! Plugins in shared libraries: what the bytes mean that `toolrack-abi` carries, and a library's side.
//!
//! [`message`] and [`cells`] are the formats. `export` offers this binary's plugins to a server, whose
//! side is `toolrack-loader`.

pub mod cells;
mod export;
pub mod message;

use std::any::Any;

pub use toolrack_abi::{DATABASE, Operation, TRANSACTION, VERSION, ready};

use crate::Error;

pub type Handle = toolrack_abi::Handle<Error>;
pub type Request<'a> = toolrack_abi::Request<'a, Error>;
pub type Response = toolrack_abi::Response<Error>;
pub type ResponseFuture = toolrack_abi::ResponseFuture<Error>;

impl toolrack_abi::Error for Error {
    fn protocol(message: String) -> Self {
        Self::internal(message)
    }

    fn panic(payload: Box<dyn Any + Send>) -> Self {
        Self::panicked(payload)
    }
}
