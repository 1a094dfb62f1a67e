//! Keeps a large reply in its request's part of `limits.bytes_in_flight` until the client has read it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use toolrack_engine::Reservation;

use crate::problem::Problem;

/// The response, or 503 if there was no room for its result or is none for its body.
pub(crate) fn count_reply(response: Response, reservation: Reservation) -> Result<Response, Problem> {
    if reservation.was_refused() {
        return Err(Reservation::refusal().into());
    }
    match response.body().size_hint().exact().map(|length| length as usize) {
        Some(length) if length <= Reservation::FREE_BYTES => return Ok(response),
        Some(length) => reservation.set_reply(length)?,
        None => {}
    }
    Ok(response.map(|body| Body::new(Counted { body, reservation })))
}

/// A body whose large pieces each keep the reservation, since the server takes them long before it
/// has sent them. A stream has already sent its status, so one with no room is cut off.
struct Counted {
    body: Body,
    reservation: Reservation,
}

impl HttpBody for Counted {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        Poll::Ready(frame.map(|frame| match frame?.into_data() {
            Ok(bytes) if bytes.len() > Reservation::FREE_BYTES => {
                self.reservation.set_reply(bytes.len()).map_err(|error| axum::Error::new(error.to_string()))?;
                Ok(Frame::data(Bytes::from_owner(Unsent { bytes, _reservation: self.reservation.clone() })))
            }
            Ok(bytes) => Ok(Frame::data(bytes)),
            Err(trailers) => Ok(trailers),
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

struct Unsent {
    bytes: Bytes,
    _reservation: Reservation,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
