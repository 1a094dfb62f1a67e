//! The reading thread: splits the input into messages and sends each to the fast path or to rmcp.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ClientRequest, RequestId, ServerJsonRpcMessage};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use toolrack_engine::{Instance, Rack, Request, Reservation, Surface};
use toolrack_schema::numbers;

use super::CALLS_IN_FLIGHT;
use super::group::{Call, Group};
use super::outbox::Outbox;
use super::relay::Relay;
use crate::exchange::{Exchange, REFUSED, id_of};
use crate::fast_path::{FastRequest, SimpleRequest};
use crate::quoted::unquote_arguments;

const READ_BYTES: usize = 64 << 10;

/// Replies are handed to the writer when this much has gathered, or when the input runs dry.
const BATCH_BYTES: usize = 32 << 10;

/// How far past the size limit a line is kept, to find the id that its refusal must carry.
const OVERRUN_BYTES: usize = 16 << 20;

/// A pipelined client is slowed to the pace of its calls. But the wait must end: the calls that
/// hold the permits may need a line that comes later, such as a cancellation or an answer.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Reader {
    rack: Rack,
    runtime: Handle,
    relay: Relay,
    outbox: Arc<Outbox>,
    closing: CancellationToken,
    permits: Arc<Semaphore>,
    /// Held while `batch` has replies, so that a shutdown waits for them.
    permit: Option<OwnedSemaphorePermit>,
    batch: Vec<u8>,
    group: Group,
    /// Fast-path calls that had to wait, and so moved to a task.
    tasks: Arc<Mutex<HashMap<RequestId, AbortHandle>>>,
}

impl Reader {
    pub(super) fn new(
        rack: Rack,
        relay: Relay,
        outbox: Arc<Outbox>,
        permits: Arc<Semaphore>,
        closing: CancellationToken,
    ) -> Self {
        let (runtime, tasks, group) = (Handle::current(), Arc::default(), Group::default());
        Self { rack, runtime, relay, outbox, closing, permits, permit: None, batch: Vec::new(), group, tasks }
    }

    /// Blocks until the input ends, then starts the connection's close.
    pub(super) fn run(mut self, input: impl Read) {
        let _close = self.closing.clone().drop_guard();
        let runtime = self.runtime.clone();
        let _entered = runtime.enter();
        if let Err(error) = self.read(BufReader::with_capacity(READ_BYTES, input)) {
            tracing::warn!(%error, "cannot read standard input");
        }
        self.flush();
    }

    fn read(&mut self, mut input: BufReader<impl Read>) -> io::Result<()> {
        let mut line = Vec::new();
        let mut limit = self.rack.instance().config.limits.request_bytes;
        loop {
            if self.batch.len() >= BATCH_BYTES || !input.buffer().contains(&b'\n') {
                self.flush();
                self.outbox.wait_for_room();
            }
            line.clear();
            line.shrink_to(READ_BYTES);
            let most = limit + OVERRUN_BYTES;
            match input.by_ref().take(most as u64).read_until(b'\n', &mut line)? {
                0 => return Ok(()),
                length if length == most && !line.ends_with(b"\n") => drop(input.skip_until(b'\n')?),
                _ => {}
            }
            if self.closing.is_cancelled() {
                return Ok(());
            }
            let instance = self.rack.instance();
            limit = instance.config.limits.request_bytes;
            match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
                [] => {}
                message if message.len() > limit => {
                    let text = format!("The request is larger than the limit of {limit} bytes (limits.request_bytes).");
                    self.refuse(id_of(message), ErrorData::invalid_request(text, None));
                }
                message => self.dispatch(message, instance),
            }
        }
    }

    fn dispatch(&mut self, line: &[u8], instance: Arc<Instance>) {
        let caller = instance.local();
        let reservation = Reservation::new(&instance.config.limits, Some(caller.clone()));
        if let Err(error) = reservation.grow_to_parse(line)
            && let Some(id) = id_of(line)
        {
            return self.refuse(Some(id), ErrorData::new(REFUSED, error.to_string(), None));
        }
        let request = Request { reservation: Some(reservation), ..Request::new(instance, caller, Surface::Mcp) };
        let exchange = Exchange::new(request);
        let line = &*numbers::protect_arguments(line);
        match SimpleRequest::decode(line).and_then(|simple| simple.route(&exchange)) {
            Some(routed) => self.answer(routed, exchange),
            None => self.forward(line, exchange),
        }
    }

    /// Reads wait for those right behind them. Anything else runs alone, so no read passes a write.
    fn answer(&mut self, routed: FastRequest, exchange: Exchange) {
        let (id, runs_alone) = (routed.id.clone(), !routed.only_reads());
        if runs_alone {
            self.run_group();
        }
        let Some(permit) = self.take_permit(&id) else { return };
        self.group.add(Call { id, permit, future: Box::pin(routed.run(exchange)) });
        if runs_alone || self.group.is_full() {
            self.run_group();
        }
    }

    fn run_group(&mut self) {
        for (call, response) in self.group.run() {
            match response {
                Some(response) => {
                    response.write_line(&mut self.batch);
                    self.permit = Some(call.permit);
                }
                None => self.spawn(call),
            }
        }
    }

    /// Moves a call that has to wait for something to a task.
    fn spawn(&mut self, Call { id, permit, future }: Call) {
        self.send_batch();
        let (outbox, tasks, own_id) = (self.outbox.clone(), self.tasks.clone(), id.clone());
        // Locked first, so that the task cannot remove its entry before it is there.
        let mut entries = self.tasks.lock();
        let task = self.runtime.spawn(async move {
            let mut line = Vec::new();
            future.await.write_line(&mut line);
            tasks.lock().remove(&own_id);
            outbox.append(&mut line);
            drop(permit);
        });
        entries.insert(id, task.abort_handle());
    }

    fn forward(&mut self, line: &[u8], exchange: Exchange) {
        self.flush();
        let mut message = match serde_json::from_slice(unquote_arguments(line).as_deref().unwrap_or(line)) {
            Ok(message) => message,
            Err(error) => {
                let (text, id) = (format!("Send one JSON-RPC message on each line: {error}."), id_of(line));
                let refusal = if error.is_data() { ErrorData::invalid_request } else { ErrorData::parse_error };
                return self.refuse(id, refusal(text, None));
            }
        };
        let mut handshake = None;
        match &message {
            ClientJsonRpcMessage::Request(request) => {
                let Some(permit) = self.take_permit(&request.id) else { return };
                let Some(answered) = self.relay.expect(&request.id, permit) else {
                    let refusal = ErrorData::invalid_request("A request with this id is still running.", None);
                    return self.refuse(Some(request.id.clone()), refusal);
                };
                handshake = matches!(request.request, ClientRequest::InitializeRequest(_)).then_some(answered);
            }
            ClientJsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notification.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.cancel(id);
                }
            }
            _ => {}
        }
        message.insert_extension(exchange.attach());
        self.relay.forward(message);
        // What a script sends right behind `initialize` must find the handshake done.
        if let Some(answered) = handshake {
            let _ = answered.blocking_recv();
        }
    }

    fn cancel(&self, id: &RequestId) {
        self.relay.forget(id);
        if let Some(task) = self.tasks.lock().remove(id) {
            task.abort();
        }
    }

    /// A permit for request `id`, or `None` after refusing it.
    fn take_permit(&mut self, id: &RequestId) -> Option<OwnedSemaphorePermit> {
        let permit = self.permits.clone().try_acquire_owned().ok().or_else(|| {
            self.flush();
            self.runtime.block_on(tokio::time::timeout(PERMIT_TIMEOUT, self.permits.clone().acquire_owned())).ok()?.ok()
        });
        if permit.is_none() {
            let text = format!("{CALLS_IN_FLIGHT} requests are already running. Try again when one has finished.");
            self.refuse(Some(id.clone()), ErrorData::internal_error(text, None));
        }
        permit
    }

    fn refuse(&mut self, id: Option<RequestId>, error: ErrorData) {
        self.flush();
        self.outbox.send(&ServerJsonRpcMessage::error(error, id)).expect("an error serializes");
    }

    fn flush(&mut self) {
        self.run_group();
        self.send_batch();
    }

    fn send_batch(&mut self) {
        self.outbox.append(&mut self.batch);
        self.batch.shrink_to(2 * BATCH_BYTES);
        self.permit = None;
    }
}
