//! The console: a page that anyone may load, and the calls that it makes for whoever signs in.
//!
//! The inbox and the audit trail need nothing here, since the page uses their public routes.

mod actions;
mod catalogue;
mod files;

use axum::body::Body;
use axum::response::Response;
use http::Method;
use toolrack_engine::{Request, Surface};

pub(crate) use self::files::file;
use crate::body;
use crate::problem::{Problem, expect_get};

/// Serves `/console/api/{action}`.
pub(crate) async fn serve(request: Request, method: &Method, action: &str, body: Body) -> Result<Response, Problem> {
    let request = Request { surface: Surface::Console, ..request };
    if action == "catalogue" {
        return expect_get(method).map(|()| catalogue::catalogue(&request));
    }
    if method != Method::POST {
        return Err(Problem::wrong_method(&[Method::POST]));
    }
    match action {
        "call" => actions::call(&request, body::read_fields(&request, body).await?).await,
        "compose" => Ok(actions::compose(&request, body::read_object(&request, body).await?).await),
        "read" => actions::read(&request, body::read_fields(&request, body).await?).await,
        "prompt" => actions::prompt(&request, body::read_fields(&request, body).await?).await,
        "complete" => actions::complete(&request, body::read_fields(&request, body).await?).await,
        _ => Err(Problem::no_route()),
    }
}
