//! Where `FromContext` values come from.

use serde_json::json;

use crate::rig::{Rig, assert_fails, call};

#[tokio::test]
async fn a_value_comes_from_a_claim_or_an_extractor() {
    for (config, user) in [
        ("[local]\nclaims.user_id = 7", 7),
        ("context.user_id.claim = 'uid'\n[local]\nclaims.uid = '8'", 8),
        ("context_extractor = 'user_from_caller'", "local".len()),
    ] {
        assert_eq!(Rig::start(config).await.call("whoami", json!({})).await.unwrap(), user, "{config}");
    }
}

#[tokio::test]
async fn a_header_counts_only_where_listed_and_sent_once() {
    let rig = Rig::start("").await;
    let whoami = |values: &[&str]| {
        let mut request = rig.from("local");
        for value in values {
            request.headers.append("user_id", value.parse().unwrap());
        }
        call(request, "whoami", json!({}))
    };
    assert_fails(whoami(&["7"]).await, "`user_id` is missing. It comes from the claim `user_id`");
    rig.reload("context.user_id.header = 'User_Id'").await;
    assert_eq!(whoami(&["7"]).await.unwrap(), 7);
    assert_fails(whoami(&[]).await, "is missing. It comes from the HTTP header");
    assert_fails(whoami(&["7", "8"]).await, "once");
    assert_fails(whoami(&["seven"]).await, "wrong type");
}

#[tokio::test]
async fn an_optional_value_is_never_dropped() {
    for (config, text) in
        [("[local]\nclaims.branch = 7", "wrong type"), ("context.branch.claim = 'branch'", "is missing")]
    {
        assert_fails(Rig::start(config).await.call("deposit", json!({ "amount": 1 })).await, text);
    }
}
