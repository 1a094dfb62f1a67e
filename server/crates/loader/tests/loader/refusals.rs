//! Files that cannot be loaded, and files that change once they are.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tempfile::tempdir;
use toolrack_core::Object;
use toolrack_core::server::library::VERSION;
use toolrack_loader::load;
use toolrack_testkit::TestApp;

use crate::c::{BELL, compile};
use crate::{Linkage, library};

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let error = load(path).err().unwrap().to_string();
    assert!(error.starts_with(path.to_str().unwrap()) && error.contains(cause), "{error}");
    assert!(!error.contains("/proc/"), "{error}");
}

#[test]
fn a_file_that_is_no_library_is_named() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("libnotes.so");
    assert_refused(&path, "does not exist");
    assert_refused(folder.path(), "is not a shared library");
    for contents in ["", &"plain text ".repeat(100)] {
        fs::write(&path, contents).unwrap();
        assert_refused(&path, "is not a shared library");
    }
}

#[test]
fn a_library_that_is_no_plugin_is_named() {
    let version = |number| format!("unsigned toolrack_interface_version(void) {{ return {number}; }}\n");
    let both_versions = format!("version 999 of the plugin interface, and this server loads versions 1 to {VERSION}");
    let must_not_run = "void toolrack_open(void) { __builtin_trap(); }";
    for (source, cause) in [
        ("int answer(void) { return 42; }".into(), "not a toolrack plugin"),
        (version(VERSION), "no function `toolrack_open`"),
        (version(999) + must_not_run, &both_versions),
        (version(VERSION) + "void *toolrack_open(void *log) { return 0; }", "did not start"),
    ] {
        assert_refused(&compile(tempdir().unwrap().path(), &source), cause);
    }
}

#[tokio::test]
async fn a_name_that_is_taken_is_an_error_that_names_both_sources() {
    let factories = vec![Linkage::Linked.factory("subject"), Linkage::Loaded.factory("subject")];
    let problems = TestApp::with(["subject"]).factories(factories).problems().await;
    assert!(
        problems.contains(library("subject").to_str().unwrap()) && problems.contains("toolrack-subject"),
        "{problems}"
    );
}

#[test]
fn a_library_has_only_its_own_plugins() {
    let path = library("subject");
    let found: Vec<_> =
        load(&path).unwrap().iter().map(|plugin| (plugin.name().into(), plugin.source().into())).collect();
    assert_eq!(found, [("subject".to_owned(), path.display().to_string())]);
    let linked = toolrack_core::server::registry::linked();
    assert_eq!(
        linked.iter().map(|plugin| plugin.source()).collect::<Vec<_>>(),
        ["toolrack-subject", "toolrack-weather"]
    );
}

/// Two builds of the C example, which differ in their description and their size.
fn two_builds() -> [Vec<u8>; 2] {
    let second = BELL.replace("A bell, written in C.", &"Another. ".repeat(2000));
    [BELL, &second].map(|source| fs::read(compile(tempdir().unwrap().path(), source)).unwrap())
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_partly_written_is_refused() {
    let folder = tempdir().unwrap();
    let (path, [small, large]) = (folder.path().join("libbell.so"), two_builds());
    let half = &small[..small.len() / 2];
    let (allocated_first, written_over) =
        ([half, &vec![0; small.len()]].concat(), [half, &large[half.len()..]].concat());
    for partial in [half, &small[..small.len() - 1], &allocated_first, &written_over] {
        fs::write(&path, partial).unwrap();
        assert_refused(&path, "only partly written");
    }
}

#[test]
fn each_build_is_opened_once_and_outlives_its_file() {
    let folder = tempdir().unwrap();
    let (path, builds) = (folder.path().join("libbell.so"), two_builds());
    let after_writing = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        load(&path).unwrap().remove(0)
    };
    let (first, second) = (after_writing(&builds[0]), after_writing(&builds[1]));
    assert_eq!(first.description(), "A bell, written in C.");
    assert!(second.description().starts_with("Another."));
    assert_ne!(first.revision().unwrap(), second.revision().unwrap());

    assert!(Arc::ptr_eq(&after_writing(b"overwritten in place"), &second));
    assert!(Arc::ptr_eq(&after_writing(&builds[0]), &first));
    fs::remove_file(&path).unwrap();
    assert!(Arc::ptr_eq(&load(&path).unwrap()[0], &first));
    for factory in [first, second] {
        assert_eq!(factory.build(Object::new()).unwrap().tools.len(), 2);
    }
}
