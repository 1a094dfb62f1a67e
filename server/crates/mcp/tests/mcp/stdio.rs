//! stdio, on real pipes.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};

use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc};
use tokio::task::JoinHandle;
use toolrack_mcp::Stdio;

use crate::fixture::EVENTS;
use crate::server::{LEGACY, MODERN, Server, call, in_time, initialize, message};

struct Client {
    input: Option<PipeWriter>,
    lines: mpsc::UnboundedReceiver<String>,
    serving: JoinHandle<io::Result<()>>,
}

impl Client {
    fn of(server: &Server) -> Self {
        let ((requests, input), (output, replies)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let serving = tokio::spawn(Stdio::new(requests, replies).serve(server.rack.clone(), server.shutdown.clone()));
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { input: Some(input), lines, serving }
    }

    fn write(&mut self, text: &str) {
        self.input.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn send(&mut self, id: usize, mut message: Value) {
        message["id"] = id.into();
        self.write(&format!("{message}\n"));
    }

    fn call(&mut self, id: usize, name: &str, arguments: Value) {
        self.send(id, message(LEGACY, "tools/call", call(name, arguments)));
    }

    async fn next(&mut self) -> Value {
        serde_json::from_str(&in_time(self.lines.recv()).await.unwrap()).unwrap()
    }

    /// Closes the input, and gives what is still answered, by id.
    async fn finish(mut self) -> Vec<Value> {
        self.input = None;
        self.rest().await
    }

    async fn rest(mut self) -> Vec<Value> {
        in_time(self.serving).await.unwrap().unwrap();
        let mut replies: Vec<Value> = Vec::new();
        while let Some(line) = in_time(self.lines.recv()).await {
            replies.push(serde_json::from_str(&line).unwrap());
        }
        replies.sort_by_key(|reply| reply["id"].as_u64());
        replies
    }
}

async fn event(events: &mut broadcast::Receiver<String>, wanted: &str) {
    while in_time(events.recv()).await.unwrap() != wanted {}
}

fn value(reply: &Value) -> &Value {
    &reply["result"]["structuredContent"]["result"]
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_before_initialize_ends_the_connection() {
    let server = Server::start("").await;
    let mut client = Client::of(&server);
    client.write("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\r\n\n  \r\nnot json\n{\"id\":2}\n[3]\n");
    client.write("{\"jsonrpc\":\"2.0\",\"id\":9,\"result\":{}}\n");
    client.send(3, initialize());
    client.write(&message(LEGACY, "tools/call", call("laid_out", json!({}))).to_string().replace(":1,", ":4,"));
    let replies = client.finish().await;
    let seen: Vec<_> = replies.iter().map(|reply| (reply["id"].as_u64(), reply["error"]["code"].as_i64())).collect();
    let refused = [(None, Some(-32700)), (None, Some(-32600))];
    assert_eq!(
        seen,
        [&refused[..], &[(Some(1), None), (Some(2), Some(-32600)), (Some(3), None), (Some(4), None)]].concat()
    );
    assert_eq!(replies[4]["result"]["protocolVersion"], LEGACY);
    assert_eq!(replies[5]["result"]["structuredContent"], json!({ "a": 1 }));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pipelined_flood_is_answered_in_full_after_the_input_closes() {
    let server = Server::start("").await;
    let mut client = Client::of(&server);
    for id in 0..1500 {
        match id % 3 {
            0 => client.call(id, "echo", json!({ "text": "a" })),
            1 => client.call(id, "nap", json!({ "millis": 50 })),
            _ => client.send(id, message(MODERN, "resources/read", json!({ "uri": "pages://a" }))),
        }
    }
    let replies = client.finish().await;
    assert_eq!(replies.len(), 1500);
    for (id, reply) in replies.iter().enumerate() {
        assert!(reply["id"] == id && reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_past_the_limit_is_refused_by_its_id() {
    let server = Server::start("[limits]\nrequest_bytes = 1000").await;
    let mut client = Client::of(&server);
    client.call(1, "echo", json!({ "text": "a".repeat(1000) }));
    client.write(&format!("{}\n", "a".repeat(17 << 20)));
    client.call(2, "echo", json!({ "text": "small" }));
    let replies = client.finish().await;
    assert_eq!(replies.iter().map(|reply| reply["id"].as_u64()).collect::<Vec<_>>(), [None, Some(1), Some(2)]);
    assert!(replies[..2].iter().all(|reply| reply["error"].to_string().contains("limits.request_bytes")));
    assert_eq!(value(&replies[2]), "small");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_query_stops_unanswered_on_either_path() {
    let server = Server::start("").await;
    let (mut client, mut events) = (Client::of(&server), EVENTS.subscribe());
    for (name, mut params) in [("direct", json!({})), ("relayed", json!({ "x": 0 }))] {
        (params["name"], params["arguments"]) = ("hang".into(), json!({ "name": name }));
        client.send(1, message(MODERN, "tools/call", params));
        event(&mut events, &format!("started {name}")).await;
        client.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n");
        event(&mut events, &format!("dropped {name}")).await;
    }
    assert_eq!(client.finish().await, [Value::Null; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_past_the_cap_are_refused_and_cancellation_still_gets_through() {
    let server = Server::start("").await;
    let mut client = Client::of(&server);
    (0..257).for_each(|id| client.call(id, "hang", json!({ "name": "crowd" })));
    let refusal = client.next().await;
    assert!(refusal["id"] == 256 && refusal["error"].to_string().contains("Try again"), "{refusal}");
    for id in 0..256 {
        let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
        client.write(&format!("{cancel}\n"));
    }
    client.call(300, "echo", json!({ "text": "free" }));
    assert_eq!(client.finish().await.iter().map(value).collect::<Vec<_>>(), ["free"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_older_client_is_asked_and_hears_of_reloads() {
    let server = Server::start("").await;
    let mut client = Client::of(&server);
    client.send(1, initialize());
    client.call(2, "interview", json!({ "topic": "a" }));
    assert_eq!(client.next().await["result"]["capabilities"]["tools"]["listChanged"], true);
    for text in ["yes", "no"] {
        let id = &client.next().await["id"];
        let answer =
            json!({ "jsonrpc": "2.0", "id": id, "result": { "action": "accept", "content": { "text": text } } });
        client.write(&format!("{answer}\n"));
    }
    assert_eq!(value(&client.next().await), "1 yes no");

    client.send(3, message(LEGACY, "resources/subscribe", json!({ "uri": "pages://a" })));
    assert_eq!(client.next().await["result"], json!({}));
    server.reload("enable_mutation = false").await;
    assert_eq!(client.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(client.next().await["params"]["uri"], "pages://a");
    client.call(4, "add_note", json!({ "body": "a" }));
    assert_eq!(client.next().await["error"]["code"], -32602);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shutdown_waits_for_neither_input_nor_answers_nor_listeners() {
    let server = Server::start("").await;
    let mut client = Client::of(&server);
    client.send(1, initialize());
    client.send(2, message(MODERN, "subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })));
    client.call(3, "interview", json!({ "topic": "a" }));
    for _ in ["initialize result", "acknowledgement", "question"] {
        client.next().await;
    }
    server.shutdown.cancel();
    let replies = client.rest().await;
    assert_eq!(replies.len(), 3, "{replies:?}");
    assert_eq!(replies[0]["method"], "notifications/cancelled");
    assert_eq!((&replies[1]["id"], &replies[2]["result"]["isError"]), (&json!(2), &json!(true)));
}

#[tokio::test(flavor = "multi_thread")]
async fn arguments_may_come_as_a_string() {
    let server = Server::start("").await;
    let mut client = Client::of(&server);
    client.send(1, initialize());
    client.call(2, "echo", r#"{"text":"a"}"#.into());
    assert_eq!(value(&client.finish().await[1]), "a");
}
