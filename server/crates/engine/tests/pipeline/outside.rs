//! Mutations that act on the outside world.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::json;
use toolrack_core::ErrorKind;

use crate::rig::{Rig, assert_fails};

fn transfers(rig: &Rig) -> Vec<String> {
    rig.world.transfers.lock().unwrap().clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_wait_for_the_first_call_which_holds_up_no_other_write() {
    let rig = Rig::start("").await;
    let retries = join_all((0..50).map(|_| rig.call("transfer", json!({ "then": "pause", "idempotency_key": "k" }))));
    let meanwhile = async {
        rig.until_paused().await;
        assert_eq!(rig.outcomes().await, ["unknown"]);
        rig.call("deposit", json!({ "amount": 1 })).await.unwrap();
        rig.world.resume.add_permits(1);
    };
    let (replies, ()) = tokio::join!(retries, meanwhile);
    assert_eq!(replies.into_iter().map(|reply| reply.unwrap().to_string()).collect::<HashSet<_>>().len(), 1);
    assert_eq!(transfers(&rig).len(), 1);
    assert_eq!(rig.outcomes().await, ["ok", "ok"]);
}

#[tokio::test]
async fn one_that_is_cut_off_is_never_run_again() {
    let mut rig = Rig::start("").await;
    for then in ["pause", "panic", "crash", "read"] {
        let arguments = json!({ "then": then, "idempotency_key": then });
        rig.reload(if then == "pause" { "[limits]\ntimeout_seconds = 2" } else { "" }).await;
        let first = rig.call("transfer", arguments.clone()).await.unwrap_err();
        assert_eq!(first.kind(), ErrorKind::OutcomeUnknown);
        assert!(!first.to_string().contains("private"));
        rig.restart("").await;
        assert_fails(rig.call("transfer", arguments).await, "outcome is unknown");
    }
    assert_eq!(transfers(&rig).len(), 4);
    assert_eq!(rig.outcomes().await, ["unknown"; 4]);
}

#[tokio::test]
async fn one_that_stops_to_ask_leaves_no_record() {
    let rig = Rig::start("").await;
    let asked = rig.call("transfer", json!({ "then": "ask", "idempotency_key": "k" })).await;
    assert_eq!(asked.unwrap_err().kind(), ErrorKind::Question);
    assert_eq!((rig.count("toolrack_audit").await, rig.count("toolrack_idempotency").await), (0, 0));
}

#[tokio::test]
async fn one_that_refuses_keeps_its_key_free_and_its_call_id() {
    let rig = Rig::start("").await;
    for _ in 0..2 {
        assert_fails(rig.call("transfer", json!({ "then": "refuse", "idempotency_key": "k" })).await, "frozen");
    }
    rig.call("transfer", json!({})).await.unwrap();
    let ids = transfers(&rig);
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
    assert_eq!(rig.outcomes().await, ["failed", "failed", "ok"]);
}
