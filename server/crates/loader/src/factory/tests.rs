//! A library whose bytes are damaged on their way, in either direction, causes errors and nothing worse.

use std::sync::Arc;

use fastrand::Rng;
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::json;
use toolrack_core::db::{Db, Description, Engine, Rows, Tx, Value};
use toolrack_core::inbox::Filter;
use toolrack_core::server::library::{Handle, Operation, Request, Response, VERSION, cells, ready};
use toolrack_core::server::{CallParts, Connection, DbExt};
use toolrack_core::{BoxFuture, Call, Error, Object, Result};

#[test]
fn damaged_responses_are_errors() {
    let mut failures = 0;
    for seed in 0..2000 {
        let rng = Arc::new(Mutex::new(Rng::with_seed(seed)));
        let Err(error) = use_every_part(library(move |bytes| sometimes_damage(&mut rng.lock(), bytes))) else {
            continue;
        };
        assert!(error.contains("malformed") || error.contains("did not start"), "seed {seed}: {error}");
        failures += 1;
    }
    assert!(failures > 500, "only {failures} runs noticed the damage");
    assert_eq!(use_every_part(library(|bytes| bytes)), Ok(()));
}

#[test]
fn damaged_requests_are_errors() {
    let parameters = cells::write(&every_value());
    let requests: [(_, &[u8], &[u8]); 6] = [
        (Operation::QUERY, b"SELECT 1", &parameters),
        (Operation::EXECUTE, b"SELECT 1", &parameters),
        (Operation::LOCK, b"key", b""),
        (Operation::NOTIFY, br#"{"kind":"progress","done":1,"total":2,"message":""}"#, b""),
        (Operation::CAN_ASK, br#"{"kind":"roots"}"#, b""),
        (Operation::LOG, b"target", b"line"),
    ];
    let handles = [crate::call::handle(call(), VERSION), crate::log::handle()];
    let mut rng = Rng::with_seed(1);
    let (mut answered, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let (operation, input, details) = requests[rng.usize(..requests.len())];
        let (input, details) = (&sometimes_damage(&mut rng, input.into()), &sometimes_damage(&mut rng, details.into()));
        let request = Request { operation, index: rng.u32(..6), input, details, handle: None };
        match handles[rng.usize(..2)].send_now(request) {
            Ok(_) => answered += 1,
            Err(error) if error.message().contains("panicked") => panic!("{input:?} {details:?}: {error}"),
            Err(_) => refused += 1,
        }
    }
    assert!(answered > 1000 && refused > 1000, "{answered} answered, {refused} refused");
}

#[test]
fn rows_cross_unchanged_and_damaged_ones_are_whole_or_refused() {
    let rows = Rows { columns: ["a".into(), "名".into()].into(), values: every_value() };
    let bytes = cells::write_rows(&rows);
    assert_eq!(cells::read_rows(&bytes).unwrap(), rows);
    assert_eq!(cells::read_rows(&cells::write_rows(&Rows::default())).unwrap(), Rows::default());
    assert!(cells::read_rows(&cells::write(&[Value::Integer(-1)])).is_err(), "a negative number of columns");
    let mut rng = Rng::with_seed(2);
    for _ in 0..20_000 {
        if let Ok(rows) = cells::read_rows(&sometimes_damage(&mut rng, bytes.clone())) {
            assert_eq!(rows.iter().len() * rows.columns.len(), rows.values.len());
        }
    }
}

#[test]
fn a_library_of_interface_1_gets_only_the_cells_that_it_knows() {
    let values = [Value::Decimal("2.50".into()), Value::Json("{}".into()), Value::List(vec![Value::Integer(1)])];
    let read = |version| {
        let request = Request { details: &cells::write(&values), ..Request::new(Operation::QUERY, 0, b"") };
        cells::read_rows(&crate::call::handle(call(), version).send_now(request).unwrap().output).unwrap().values
    };
    assert_eq!(read(VERSION), values);
    assert_eq!(read(1), [Value::Real(2.5), Value::Text("{}".into()), Value::Text("[1]".into())]);
}

#[test]
fn a_result_is_sent_on_as_one_line() {
    let library = library(|bytes| if bytes == RESULT { b"[1,\r\n \"a\\n\"]\n".into() } else { bytes });
    let plugin = super::list(library, build()).unwrap()[0].build(Object::new()).unwrap();
    assert_eq!(now(plugin.tools[0].1.call(call())).unwrap().get(), r#"[1, "a\n"]"#);
}

const RESULT: &[u8] = br#"{"count":1}"#;

/// A library with one of everything, whose responses pass through `change`.
fn library(change: impl Fn(Vec<u8>) -> Vec<u8> + Clone + Send + Sync + 'static) -> Handle {
    Handle::new(move |request| {
        let spec = r#""service":"S","name":"n","description":"d","input":{"properties":{"a":{"type":"string"}}}"#;
        let output = match request.operation {
            Operation::LIST_PLUGINS => br#"[{"name":"n","description":"d"}]"#.into(),
            Operation::BUILD => format!(
                r#"{{"tools":[{{{spec},"kind":"query","output":{{}}}}],"prompts":[{{{spec}}}],
                    "resources":[{{{spec},"uri":"a://b","mime_type":"text/plain"}}],
                    "inboxes":[{{"name":"n","tool":"n","id_field":"id"}}]}}"#
            )
            .into(),
            Operation::CALL_TOOL => RESULT.into(),
            Operation::READ_RESOURCE => br#"{"text":"t"}"#.into(),
            Operation::GET_PROMPT => br#"[{"role":"user","content":{"type":"text","text":"t"}}]"#.into(),
            Operation::COMPLETE_PROMPT => br#"["a"]"#.into(),
            _ => json!([{"id": 1, "status": "approved", "created_at": "", "arguments": {}, "facts": {}}])
                .to_string()
                .into(),
        };
        ready(Response { output: change(output), handle: Some(library(change.clone())) })
    })
}

fn use_every_part(library: Handle) -> Result<(), String> {
    let factories = super::list(library, build()).map_err(|problem| problem.to_string())?;
    let run = || {
        let plugin = factories[0].build(Object::new())?;
        for (_, tool) in plugin.tools {
            now(tool.call(call()))?;
        }
        for (_, resource) in plugin.resources {
            now(resource.read(call()))?;
        }
        for (_, prompt) in plugin.prompts {
            now(prompt.get(call()))?;
            now(prompt.complete("a", call()))?;
        }
        for inbox in plugin.inboxes {
            now(inbox.list(call(), Filter { status: None, up_to: 1, limit: 1 }))?;
        }
        Ok(())
    };
    run().map_err(|error: Error| error.to_string())
}

fn sometimes_damage(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    let at = rng.usize(..=bytes.len());
    match rng.u8(..16) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2 if at < bytes.len() => bytes[at] = rng.u8(..),
        3 => drop(bytes.splice(at..at, [rng.choice(*b"[{\xff").unwrap(); 500])),
        _ => {}
    }
    bytes
}

fn every_value() -> Vec<Value> {
    let (text, bytes) = (Value::Text("名\0".into()), Value::Bytes(vec![0, 255]));
    vec![Value::Null, Value::Boolean(true), Value::Integer(i64::MIN), Value::Real(f64::INFINITY), text, bytes]
}

fn build() -> crate::Build {
    crate::Build { source: "test".into(), revision: String::new(), version: VERSION }
}

fn now<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

fn call() -> Call {
    CallParts { db: Some(Db::new(Arc::new(Echo))), tx: Some(Tx::new(Arc::new(Echo))), ..CallParts::default() }.into()
}

/// A database that accepts any statement, and gives its parameters back as rows.
struct Echo;

impl Connection for Echo {
    fn engine(&self) -> Engine {
        Engine::Sqlite
    }

    fn query<'a>(&'a self, _: &'a str, parameters: &'a [Value]) -> BoxFuture<'a, Result<Rows>> {
        Box::pin(async { Ok(Rows { columns: ["parameter".into()].into(), values: parameters.into() }) })
    }

    fn execute<'a>(&'a self, _: &'a str, _: &'a [Value]) -> BoxFuture<'a, Result<u64>> {
        Box::pin(async { Ok(0) })
    }

    fn lock<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn describe<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Description>> {
        Box::pin(async { Err(Error::internal("no statement to describe")) })
    }
}
