//! What models really send, and what they are told when it is wrong.

use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn a_value_with_one_reading_is_accepted() {
    let rig = Rig::start("").await;
    for (sent, read) in [
        (json!({}), json!({ "limit": 6 })),
        (json!({ "limit": "7", "flag": "true", "status": null }), json!({ "limit": 7, "flag": true })),
        (json!({ "limit": 7.0 }), json!({ "limit": 7 })),
        (json!({ "pair": [1.0, "2"] }), json!({ "limit": 6, "pair": [1, "2"] })),
        (json!({ "limit": null, "text": "7", "free": "{}" }), json!({ "limit": 6, "text": "7", "free": "{}" })),
        (json!({ "ranges": r#"[{"low": "1"}]"# }), json!({ "limit": 6, "ranges": [{ "low": 1, "high": null }] })),
    ] {
        assert_eq!(rig.call("echo", sent.clone()).await.unwrap(), read, "{sent}");
    }
}

#[tokio::test]
async fn a_wrong_one_is_named_with_its_fix() {
    let rig = Rig::start("").await;
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    for (tool, sent, message) in [
        ("echo", json!({ "state": "pause" }), "Invalid argument `state`: unknown name; did you mean `status`?"),
        ("echo", json!({ "limit": 21 }), "Invalid argument `limit`: it is greater than the maximum of 20."),
        ("echo", json!({ "limit": true }), r#"Invalid argument `limit`: it is not of type "integer"."#),
        (
            "echo",
            json!({ "ranges": [{ "low": 1, "hihg": 2 }] }),
            "Invalid argument `ranges.0.hihg`: unknown name; did you mean `high`?",
        ),
        ("echo", json!({ "ranges": [{}] }), "Invalid argument `ranges.0.low`: it is required."),
        (
            "echo",
            json!({ "ranges": [{ "low": 1_u64 << 40 }] }),
            "Invalid argument `ranges[0].low`: invalid value: integer `1099511627776`, expected i32.",
        ),
        (
            "echo",
            json!({ "status": "stop" }),
            r#"Invalid argument `status`: use one of "refuse", "crash", "panic", "pause", "overflow", "ask", "read", "succeed"."#,
        ),
        ("echo", json!({ "free": deep }), "Invalid arguments: values may nest at most 64 deep."),
        ("whoami", json!({ "user_id": 2 }), "Invalid argument `user_id`: unknown name; none is taken here."),
        ("deposit", json!({ "_card": { "pin": 1234 } }), "Invalid argument `amount`: it is required."),
    ] {
        rig.reload("[local]\nclaims.user_id = 1").await;
        let told = rig.call(tool, sent).await.unwrap_err().to_string();
        assert!(told.starts_with(message) && !told.contains("1234"), "{told}");
    }
}
