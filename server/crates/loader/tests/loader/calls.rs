//! What needs finer control than a client has: the factory and its tools, driven as the server drives them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use toolrack_core::db::Sample;
use toolrack_core::server::{CallParts, Client, Notice, PluginParts};
use toolrack_core::{BoxFuture, Call, CallId, ContextRequest, ErrorKind, Level, Object, Question, Result};
use toolrack_testkit::TestApp;
use tracing::Instrument;

use crate::{Linkage, linked_and_loaded};

linked_and_loaded! {
    a_factory_may_refuse
    notices_reach_the_client_and_events_the_log
    a_question_comes_back_and_its_answer_goes_in
    cancellation_wakes_a_call
    sample_data_has_a_size_and_reports_progress
    nothing_outlives_its_plugin
}

async fn a_factory_may_refuse(linkage: Linkage) {
    let factory = linkage.factory("subject");
    assert_eq!(factory.description(), "Keeps a list of entries.");
    assert_eq!(factory.settings_schema(), Linkage::Linked.factory("subject").settings_schema());
    let error = build(linkage, "refuse").err().unwrap();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Invalid, "choose another label"));

    let plugin = build(linkage, "").unwrap();
    let (_, tool) = plugin.tools.iter().find(|(tool, _)| tool.spec.name == "add_entry").unwrap();
    assert!(tool.check(&object(json!({ "id": 1, "text": "" }))).is_ok());
    assert!(tool.check(&object(json!({ "id": -1, "text": "" }))).unwrap_err().message().contains("`id`"));
}

async fn notices_reach_the_client_and_events_the_log(linkage: Linkage) {
    let (client, id) = (Arc::new(Recorder::default()), CallId(u128::MAX - linkage as u128));
    let parts = CallParts { id, client: Some(client.clone()), ..CallParts::default() };
    let reply = run(&build(linkage, "").unwrap(), "report", parts).instrument(tracing::info_span!("outer")).await;
    assert_eq!(reply.unwrap(), id.to_string());
    let progress = Notice::Progress { done: 1.0, total: Some(2.0), message: "half".into() };
    assert_eq!(*client.0.lock(), [progress, Notice::Log { level: Level::Warning, message: "careful".into() }]);

    let log = std::fs::read_to_string(&*LOG).unwrap();
    assert!(log.contains(&format!("INFO outer: subject: reported id={id}\n")), "{log}");
    assert!(!log.contains("too fine"), "{log}");
}

async fn a_question_comes_back_and_its_answer_goes_in(linkage: Linkage) {
    let plugin = build(linkage, "").unwrap();
    assert_eq!(run(&plugin, "confirm", CallParts::default()).await.unwrap(), Value::Null);
    let parts = |answers| CallParts { answers, client: Some(Arc::new(Recorder::default())), ..CallParts::default() };
    let error = run(&plugin, "confirm", parts(Object::new())).await.unwrap_err();
    assert!(
        matches!(&error.questions()[..], [(key, Question::Form { message, .. })] if key == "sure" && message == "Go on?")
    );
    assert_eq!(run(&plugin, "confirm", parts(object(json!({ "sure": { "sure": true } })))).await.unwrap(), true);
}

async fn cancellation_wakes_a_call(linkage: Linkage) {
    let (plugin, parts) = (build(linkage, "").unwrap(), CallParts::default());
    let cancellation = parts.cancellation.clone();
    let call = tokio::spawn(run(&plugin, "wait_for_cancellation", parts));
    tokio::task::yield_now().await;
    cancellation.cancel();
    assert_eq!(call.await.unwrap().unwrap(), json!([false, true]));
}

async fn sample_data_has_a_size_and_reports_progress(linkage: Linkage) {
    let app = TestApp::with(["subject"]).factories(vec![linkage.factory("subject")]).await;
    let steps = Arc::new(Mutex::new(Vec::new()));
    let record = steps.clone();
    let sample = Sample { size: Some(3), progress: Some(Arc::new(move |done, of| record.lock().push((done, of)))) };
    app.database().seed(&[&build(linkage, "").unwrap().schemas[0]], sample, true).await.unwrap();
    assert_eq!(app.rows::<i64>("SELECT id FROM entries ORDER BY id").await, [1, 2, 3]);
    assert_eq!(*steps.lock(), [(1, 3), (2, 3), (3, 3)]);
}

async fn nothing_outlives_its_plugin(linkage: Linkage) {
    let observer = build(linkage, "").unwrap();
    let arguments = || object(json!({ "label": "reloaded" }));
    let count = || run(&observer, "count_builds", CallParts { arguments: arguments(), ..CallParts::default() });
    let plugins: Vec<_> = (0..200).map(|_| build(linkage, "reloaded").unwrap()).collect();
    assert_eq!(count().await.unwrap(), 200);

    let client = Arc::new(Recorder::default());
    let parts = || CallParts { client: Some(client.clone()), ..CallParts::default() };
    run(&plugins[0], "report", parts()).await.unwrap();
    assert!(run(&plugins[0], "wait_for_cancellation", parts()).now_or_never().is_none());
    assert_eq!(Arc::strong_count(&client), 1, "a finished or abandoned call is still held");
    drop(plugins);
    assert_eq!(count().await.unwrap(), 0);
}

#[test]
fn an_extractor_in_a_library_sees_the_caller_and_the_headers() {
    let [extractor] = Linkage::Loaded.factory("subject").context_extractors() else { panic!("it has one") };
    let headers: [(_, &[u8]); 3] = [("x-add", b"20"), ("x-other", b"\xff"), ("x-add", b"300")];
    let headers = &headers
        .into_iter()
        .map(|(name, value)| (http::HeaderName::from_static(name), value.try_into().unwrap()))
        .collect();
    let extract = |claims| (extractor.extract)(&ContextRequest { caller: "key:ann", claims: &object(claims), headers });
    assert_eq!(extract(json!({ "base": 1 })).unwrap(), object(json!({ "user_id": 321 })));
    let refusal = extract(json!({})).unwrap_err();
    assert_eq!((refusal.kind(), refusal.message()), (ErrorKind::Forbidden, "key:ann has no base."));
}

/// The server catches a linked plugin's panics. It cannot catch a library's, so the library must.
#[tokio::test]
async fn a_library_stops_its_own_panics() {
    let error = build(Linkage::Loaded, "panic").err().unwrap();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Internal, "panicked: in the factory"));

    let abandon = |linkage| run(&build(linkage, "").unwrap(), "hang", CallParts::default()).now_or_never().is_none();
    assert!(catch_unwind(AssertUnwindSafe(|| abandon(Linkage::Linked))).is_err());
    assert!(abandon(Linkage::Loaded));
    let log = std::fs::read_to_string(&*LOG).unwrap();
    assert!(log.lines().any(|line| line.contains("subject/src/lib.rs") && line.contains("in a drop")), "{log}");
}

static LOG: LazyLock<NamedTempFile> = LazyLock::new(|| {
    let file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    tracing_subscriber::fmt().with_ansi(false).with_writer(file.reopen().unwrap()).init();
    file
});

fn build(linkage: Linkage, label: &str) -> Result<PluginParts> {
    // An event that is first met with no subscriber may be cached as unwanted.
    LazyLock::force(&LOG);
    linkage.factory("subject").build(object(json!({ "label": label })))
}

fn run(plugin: &PluginParts, name: &str, parts: CallParts) -> BoxFuture<'static, Result<Value>> {
    let tool = plugin.tools.iter().find(|(tool, _)| tool.spec.name == name).unwrap().1.clone();
    Box::pin(async move { Ok(serde_json::from_str(tool.call(Call::from(parts)).await?.get())?) })
}

fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

/// A client that answers questions, and makes a notice wait as a full channel would.
#[derive(Default)]
struct Recorder(Mutex<Vec<Notice>>);

impl Client for Recorder {
    fn notify(&self, notice: Notice) -> BoxFuture<'_, ()> {
        Box::pin(tokio::task::yield_now().map(|()| self.0.lock().push(notice)))
    }

    fn can_answer(&self, _: &Question) -> bool {
        true
    }
}
