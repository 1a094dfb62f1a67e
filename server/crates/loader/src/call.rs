//! What a library may request of the server during a call: its database, its client, its cancellation.

use std::sync::Arc;

use futures_util::FutureExt;
use toolrack_core::db::Sample;
use toolrack_core::server::library::{
    DATABASE, Handle, Operation, Request, Response, ResponseFuture, TRANSACTION, cells, ready,
};
use toolrack_core::server::{CallParts, Client, Connection, DbExt, Notice};
use toolrack_core::{BoxFuture, Call, Question, Result};

/// The library may keep the handle, as a linked plugin may keep a `Db`.
pub(crate) fn handle(call: Call, version: u32) -> Handle {
    Handle::new(move |request| respond(&call, version, &request))
}

fn respond(call: &Call, version: u32, request: &Request<'_>) -> Result<ResponseFuture> {
    Ok(match request.operation {
        Operation::QUERY => {
            let ((connection, sql), parameters) = (statement(call, request)?, cells::read(request.details)?);
            Box::pin(async move {
                let rows = connection.query(&sql, &parameters).await?;
                Ok(cells::write_rows(&if version == 1 { cells::rows_for_interface_1(rows)? } else { rows }).into())
            })
        }
        Operation::EXECUTE => {
            let ((connection, sql), parameters) = (statement(call, request)?, cells::read(request.details)?);
            async move { Response::json(&connection.execute(&sql, &parameters).await?) }.boxed()
        }
        Operation::LOCK => {
            let (connection, key) = statement(call, request)?;
            async move { Response::json(&connection.lock(&key).await?) }.boxed()
        }
        Operation::DESCRIBE => {
            let (connection, sql) = statement(call, request)?;
            Box::pin(async move {
                let description = connection.describe(&sql).await?;
                Response::json(&if version == 1 {
                    cells::description_for_interface_1(description)
                } else {
                    description
                })
            })
        }
        Operation::NOTIFY => {
            let (client, notice) = (CallParts::of(call).client.clone(), serde_json::from_slice(request.input)?);
            Box::pin(async move {
                if let Some(client) = client {
                    client.notify(notice).await;
                }
                Response::json(&())
            })
        }
        Operation::CAN_ASK => ready(Response::json(&call.can_ask(&serde_json::from_slice(request.input)?))?)?,
        Operation::CANCELLED => {
            let call = call.clone();
            async move { call.cancelled().map(|()| Response::json(&())).await }.boxed()
        }
        _ => return Err(request.unknown()),
    })
}

/// The connection that a request names, and its text. These are the handles that a linked plugin
/// would get, so a query still cannot write and nobody can commit.
fn statement(call: &Call, request: &Request<'_>) -> Result<(Arc<dyn Connection>, String)> {
    let connection = match request.index {
        DATABASE => call.db()?.connection().clone(),
        TRANSACTION => call.tx()?.connection().clone(),
        _ => return Err(request.unknown()),
    };
    Ok((connection, str::from_utf8(request.input)?.into()))
}

/// The client of a `SAMPLE` request.
pub(crate) struct ProgressBar(pub(crate) Sample);

impl Client for ProgressBar {
    fn notify(&self, notice: Notice) -> BoxFuture<'_, ()> {
        if let Notice::Progress { done, total: Some(total), .. } = notice {
            self.0.report(done as u64, total as u64);
        }
        Box::pin(async {})
    }

    fn can_answer(&self, _: &Question) -> bool {
        false
    }
}
