//! One connection: queueing statements, and sending them in one round trip.
//!
//! The task that uses a connection also reads and writes its socket, so there is no task to wake.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::{DataRowBody, Message};
use postgres_protocol::message::frontend::{self, BindError};
use toolrack_core::Error;
use toolrack_core::db::Value;

use super::decode::Decoder;
use super::errors::{DriverError, DriverResult, ServerError};
use super::server::{CancelKey, Server, within};
use super::session::Session;
use super::socket::Socket;
use super::statement::{Field, Statement};
use super::{encode, oid};
use crate::failure;
use crate::statement::RESULT_BYTES;

/// How long after a statement's timeout the server's own error may still arrive.
const GRACE: Duration = Duration::from_secs(2);

/// How much a connection keeps prepared on the server, by [`Statement::weight`]: 1,000 tools, and then some.
const PREPARED_BYTES: usize = 2 << 20;

pub(super) struct Connection {
    pub(super) server: Arc<Server>,
    pub(super) socket: Socket,
    key: CancelKey,
    state: State,
    /// Whether each transaction may run in another server process, which other programs use too.
    pub(super) is_pooled: bool,
    pub(super) session: Session,
    /// The server enforces this too. Here it catches a server that has gone silent.
    pub(super) timeout: Option<Duration>,
    /// The statements that the server has by name, and whether their columns are known to be as cached.
    prepared: HashMap<u64, bool>,
    prepared_bytes: usize,
    /// For each queued `Parse`, the id and weight of its statement if it has a name.
    parsing: VecDeque<Option<(u64, usize)>>,
    /// How many statements are queued.
    queued: usize,
    /// Whether the server has confirmed a `COMMIT` in the last round trip, whatever came after.
    pub(super) has_committed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    InTransaction,
    /// The server may be working on a request.
    Busy,
    Broken,
}

/// How to send a statement.
#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    /// By name, so that the server reuses its plan, unless a pooler is in between.
    Prepared,
    /// As text, with these types of parameters.
    Once(&'a [Oid]),
}

/// What the server sent for the one statement of a round trip that matters.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) parameters: Vec<Oid>,
    /// Its columns, if they were asked for.
    pub(super) fields: Option<Vec<Field>>,
    pub(super) rows: Vec<DataRowBody>,
    pub(super) count: u64,
    /// About how much memory the rows will take as values.
    pub(super) bytes: usize,
}

impl Reply {
    /// Every cell as text, row after row. A null is empty.
    pub(super) fn texts(&self) -> DriverResult<Vec<String>> {
        let mut texts = Vec::new();
        for row in &self.rows {
            let text =
                |range: Option<_>| Ok(String::from_utf8_lossy(&row.buffer()[range.unwrap_or(0..0)]).into_owned());
            texts.extend(row.ranges().map(text).collect::<Vec<_>>()?);
        }
        Ok(texts)
    }
}

impl Connection {
    pub(super) fn new(server: Arc<Server>, socket: Socket, key: CancelKey) -> Self {
        Self {
            server,
            socket,
            key,
            state: State::Idle,
            is_pooled: true,
            session: Session::default(),
            timeout: None,
            prepared: HashMap::new(),
            prepared_bytes: 0,
            parsing: VecDeque::new(),
            queued: 0,
            has_committed: false,
        }
    }

    /// Whether it is fit for another caller.
    pub(super) fn is_idle(&self) -> bool {
        self.state == State::Idle && self.socket.output.is_empty()
    }

    /// Whether it is in a transaction, perhaps a failed one, and can take a request.
    pub(super) fn is_in_transaction(&self) -> bool {
        self.state == State::InTransaction && self.socket.output.is_empty()
    }

    /// Keeps it from being used again.
    pub(super) fn discard(&mut self) {
        if self.state != State::Busy {
            self.state = State::Broken;
        }
    }

    /// Queues one of the driver's own statements, and returns its place in the round trip.
    pub(super) fn queue(&mut self, statement: &Statement, parameters: &[Value]) -> DriverResult<usize> {
        self.queue_bind(statement, Form::Prepared, parameters)?;
        self.queue_execute()
    }

    /// Queues a statement and, unless they cannot have changed, a request for its columns.
    pub(super) fn queue_query(&mut self, statement: &Statement, form: Form, values: &[Value]) -> DriverResult<usize> {
        self.queue_bind(statement, form, values)?;
        // The server refuses to run a named statement whose columns have changed.
        if !matches!(form, Form::Prepared) || self.prepared.get(&statement.id) != Some(&true) {
            frontend::describe(b'P', "", &mut self.socket.output)?;
        }
        self.queue_execute()
    }

    /// Notes that a prepared statement gave the columns that the cache has for it.
    pub(super) fn confirm_columns(&mut self, statement: &Statement) {
        self.prepared.entry(statement.id).and_modify(|is_confirmed| *is_confirmed = true);
    }

    /// Queues a statement to be parsed, and not run.
    pub(super) fn queue_parse(&mut self, name: &str, sql: &str, types: &[Oid]) -> DriverResult<()> {
        self.parsing.push_back(None);
        Ok(frontend::parse(name, sql, types.iter().copied(), &mut self.socket.output).map_err(Error::from)?)
    }

    fn queue_bind(&mut self, statement: &Statement, form: Form, values: &[Value]) -> DriverResult<()> {
        let (name, types) = match form {
            Form::Prepared if !self.is_pooled && statement.is_worth_keeping() => {
                (&*statement.name, &*statement.parameters)
            }
            Form::Prepared => ("", &*statement.parameters),
            Form::Once(types) => ("", types),
        };
        if name.is_empty() {
            self.queue_parse(name, &statement.sql, types)?;
        } else if !self.prepared.contains_key(&statement.id) {
            self.queue_parse(name, &statement.sql, types)?;
            *self.parsing.back_mut().expect("one was just queued") = Some((statement.id, statement.weight()));
        }
        let write = |(index, value): (usize, &Value), output: &mut BytesMut| {
            let (type_oid, layout) = (types.get(index), statement.layouts.get(index));
            Ok(encode::parameter(
                value,
                *type_oid.unwrap_or(&oid::UNSPECIFIED),
                layout.unwrap_or(&Decoder::Text),
                output,
            )?)
        };
        // With no formats given, parameters and results are text.
        frontend::bind("", name, [], values.iter().enumerate(), write, [], &mut self.socket.output).map_err(|error| {
            match error {
                BindError::Conversion(error) => Error::internal(error.to_string()).into(),
                BindError::Serialization(error) => Error::from(error).into(),
            }
        })
    }

    fn queue_execute(&mut self) -> DriverResult<usize> {
        frontend::execute("", 0, &mut self.socket.output)?;
        self.queued += 1;
        Ok(self.queued - 1)
    }

    /// Sends what is queued. The reply has the rows of the statement at the place `wanted`.
    ///
    /// There is one `Sync`, so a pooler sends it all to one server process, and an error skips the rest.
    pub(super) async fn send(&mut self, wanted: Option<usize>) -> DriverResult<Reply> {
        frontend::sync(&mut self.socket.output);
        self.round_trip(wanted).await
    }

    /// Runs trusted SQL, which may be several statements.
    pub(super) async fn script(&mut self, sql: &str) -> DriverResult<()> {
        frontend::query(sql, &mut self.socket.output).map_err(Error::from)?;
        self.round_trip(None).await.map(drop)
    }

    /// Runs one trusted statement, and gives its cells.
    pub(super) async fn script_texts(&mut self, sql: &str) -> DriverResult<Vec<String>> {
        frontend::query(sql, &mut self.socket.output).map_err(Error::from)?;
        self.round_trip(Some(0)).await?.texts()
    }

    async fn round_trip(&mut self, wanted: Option<usize>) -> DriverResult<Reply> {
        self.start_request()?;
        let result = match self.timeout {
            Some(timeout) => within(timeout + GRACE, self.read_reply(wanted)).await,
            None => self.read_reply(wanted).await,
        };
        if matches!(result, Err(DriverError::Lost(_))) {
            self.state = State::Broken;
        }
        result
    }

    /// Marks it busy until [`Self::read_reply`] has read to the end.
    pub(super) fn start_request(&mut self) -> DriverResult<()> {
        if matches!(self.state, State::Busy | State::Broken) {
            return Err(DriverError::Lost("the connection is closed".into()));
        }
        (self.state, self.queued, self.has_committed) = (State::Busy, 0, false);
        Ok(())
    }

    pub(super) async fn read_reply(&mut self, wanted: Option<usize>) -> DriverResult<Reply> {
        self.socket.flush().await?;
        let (mut reply, mut place, mut error) = (Reply::default(), 0, None::<Box<ServerError>>);
        loop {
            let message = match (self.socket.receive().await, &error) {
                (Err(_), Some(last)) => return Err(DriverError::Lost(last.message.clone())),
                (message, _) => message?,
            };
            match message {
                Message::DataRow(row) if wanted == Some(place) => {
                    reply.bytes += row.buffer().len() + size_of::<Value>() * row.ranges().size_hint().0.max(1);
                    if reply.bytes > RESULT_BYTES {
                        return Err(failure::too_much().into());
                    }
                    reply.rows.push(row);
                }
                Message::CommandComplete(body) => {
                    let tag = body.tag()?;
                    if wanted == Some(place) {
                        reply.count = tag.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
                    }
                    self.has_committed |= tag == "COMMIT";
                    place += 1;
                }
                Message::ParseComplete => {
                    if let Some((id, weight)) = self.parsing.pop_front().flatten() {
                        self.prepared.insert(id, false);
                        self.prepared_bytes += weight;
                    }
                }
                Message::ParameterDescription(body) => reply.parameters = body.parameters().collect()?,
                Message::RowDescription(body) => reply.fields = Some(body.fields().map(|it| Ok(it.into())).collect()?),
                Message::NoData => reply.fields = Some(Vec::new()),
                Message::ErrorResponse(body) => error = Some(ServerError::read(&body)?),
                Message::ReadyForQuery(body) => {
                    self.state = if body.status() == b'I' { State::Idle } else { State::InTransaction };
                    self.parsing.clear();
                    self.socket.trim(reply.bytes);
                    return error.map_or(Ok(reply), |error| Err(DriverError::Server(error)));
                }
                Message::CopyInResponse(_) => return Err(Error::internal("a script cannot COPY FROM STDIN").into()),
                _ => {}
            }
        }
    }

    /// Once too much is prepared, queues its removal. What is still in use comes back at no extra round trip.
    pub(super) fn limit_prepared(&mut self) -> DriverResult<()> {
        if self.prepared_bytes > PREPARED_BYTES {
            self.prepared_bytes = 0;
            for (id, _) in self.prepared.drain() {
                frontend::close(b'S', &Statement::name(id), &mut self.socket.output)?;
            }
        }
        Ok(())
    }

    pub(super) async fn close(mut self) {
        if self.is_idle() {
            frontend::terminate(&mut self.socket.output);
            let _ = tokio::time::timeout(GRACE, self.socket.flush()).await;
        }
    }
}

impl Drop for Connection {
    /// The server notices a closed socket only when it next writes, so it is told to stop.
    fn drop(&mut self) {
        if let (State::Busy, Ok(runtime)) = (self.state, tokio::runtime::Handle::try_current()) {
            runtime.spawn(self.server.clone().cancel(self.key, self.socket.take()));
        }
    }
}
