//! The interface as C sees it, with the compiler that Rust already needs for linking.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::tempdir;
use toolrack_core::server::library::{DATABASE, Operation, TRANSACTION, VERSION};
use toolrack_testkit::{TestApp, json};

pub(crate) const BELL: &str = include_str!("../../../../../examples/bell.c");

#[tokio::test]
async fn a_plugin_in_c_reads_and_writes() {
    assert_bell_works(&compile(tempdir().unwrap().path(), BELL)).await;
}

/// The header and the example are those of 0.1.0.
#[tokio::test]
async fn a_plugin_built_for_interface_1_works() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("toolrack.h"), include_str!("../interface-1/toolrack.h")).unwrap();
    let source = [include_str!("../interface-1/bell.c"), r#"_Static_assert(TOOLRACK_INTERFACE_VERSION == 1, "");"#];
    assert_bell_works(&compile(folder.path(), &source.concat())).await;
}

/// In C, since the extractors of the Rust libraries here are linked into this test as well.
#[tokio::test]
async fn an_app_can_name_the_extractor_of_a_library() {
    let refuse = r#"if (request.operation == TOOLRACK_EXTRACT_CONTEXT)
        reply->fail(reply, TEXT("{\"kind\": \"forbidden\", \"message\": \"Refused in C.\"}"));
    if (request.operation == TOOLRACK_BUILD)"#;
    let source = BELL.replace(r#""name": "bell", "desc"#, r#""context_extractors": ["in_c"], "name": "bell", "desc"#);
    let source = source.replace("if (request.operation == TOOLRACK_BUILD)", refuse);
    let mut factories = toolrack_loader::load(&compile(tempdir().unwrap().path(), &source)).unwrap();
    factories.push(crate::Linkage::Loaded.factory("subject"));
    let app =
        |name| TestApp::with(["subject"]).factories(factories.clone()).config(&format!("context_extractor = '{name}'"));
    assert!(app("in_c").await.fails("who_am_i", json!({})).await.contains("Refused in C."));
    // This one is both linked and loaded.
    assert_eq!(app("summed").claims(json!({ "base": 5 })).await.call("who_am_i", json!({})).await["result"], 5);
}

async fn assert_bell_works(library: &Path) {
    let factories = toolrack_loader::load(library).unwrap();
    let app = TestApp::with(["bell"]).factories(factories).await;
    assert_eq!(app.call("echo", json!({ "text": "你好" })).await, json!({ "text": "你好" }));
    assert!(app.fails("echo", json!({})).await.contains("text"));
    assert_eq!(app.call("ring", json!({})).await, json!({ "result": 1 }));
    assert_eq!(app.rows::<i64>("SELECT strokes FROM rings").await, [1]);
}

#[test]
fn the_header_has_the_same_numbers() {
    macro_rules! numbers {
        ($($name:ident)*) => { [$((stringify!($name), Operation::$name.0)),*] };
    }
    let operations = numbers! {
        LIST_PLUGINS BUILD EXTRACT_CONTEXT
        CHECK_TOOL CALL_TOOL READ_RESOURCE COMPLETE_RESOURCE GET_PROMPT COMPLETE_PROMPT LIST_INBOX
        TOOL_REACHES CHECK_RELATION RELATION_REACHES LOAD_RELATION
        DECIDE SAMPLE UPKEEP WITH_DATABASE QUERY EXECUTE LOCK DESCRIBE NOTIFY CAN_ASK CANCELLED LOG_ENABLED LOG
    };
    let others = [("INTERFACE_VERSION", VERSION), ("DATABASE", DATABASE), ("TRANSACTION", TRANSACTION)];
    let check = |(name, number): &(&str, u32)| format!("_Static_assert(TOOLRACK_{name} == {number}, \"{name}\");\n");
    let checks: String = operations.iter().chain(&others).map(check).collect();
    compile(tempdir().unwrap().path(), &format!("#include \"toolrack.h\"\n{checks}"));
}

pub(crate) fn compile(folder: &Path, source: &str) -> PathBuf {
    let (file, library) = (folder.join("plugin.c"), folder.join("plugin.so"));
    std::fs::write(&file, source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args([
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        "-I",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../../core/abi/include"),
    ]);
    let output = compiler.arg(file).arg("-o").arg(&library).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    library
}
