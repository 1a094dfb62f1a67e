//! The plugin against a mock of the API on a loopback port.

use std::collections::HashMap;

use axum::extract::Query;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use toolrack_testkit::{TestApp, json};
use tracing::Level;

const KEY: &str = "0123456789-secret-key";

#[tokio::test]
async fn reports_the_weather_of_a_city() {
    let app = app(&mock().await, KEY).await;
    app.check();
    assert_eq!(
        app.call("get_weather", json!({ "city": "São Paulo&units=imperial" })).await,
        json!({
            "city": "São Paulo&units=imperial",
            "conditions": ["light rain"],
            "celsius": 21.5,
            "humidity_percent": 80.0,
        })
    );
}

#[tokio::test]
async fn a_failure_says_what_to_do_and_the_key_is_in_no_error_or_log() {
    let log = NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(log.reopen().unwrap());
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    let (url, wrong_key) = (mock().await, format!("{KEY}-revoked"));
    let rude_url = hangs_up().await;

    for (url, key, city, advice, logged) in [
        (&url, KEY, "Atlantis", "Check the spelling", ""),
        (&url, KEY, "Busy", "Try again", ""),
        (&url, KEY, "Garbled", "", "no weather report"),
        (&url, KEY, "Moved", "", "answered 302"),
        (&url, &wrong_key, "Paris", "", "refused `api_key`"),
        (&rude_url, KEY, "Paris", "Try again", "no answer from the weather service"),
    ] {
        let error = app(url, key).await.fails("get_weather", json!({ "city": city })).await;
        assert!(error.contains(advice) && !error.contains(KEY), "{city}: {error}");
        let log = std::fs::read_to_string(log.path()).unwrap();
        assert!(log.contains(logged) && !log.contains(KEY), "{city}: {log}");
    }
}

async fn app(url: &str, key: &str) -> TestApp {
    TestApp::with(["weather"]).settings(json!({ "url": url, "api_key": key })).await
}

async fn mock() -> String {
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    url
}

/// Each failure repeats the request, key and all.
async fn answer(uri: Uri, Query(query): Query<HashMap<String, String>>) -> Response {
    let echo = Json(json!({ "name": "x", "main": uri.to_string() }));
    match query["q"].as_str() {
        _ if query["appid"] != KEY => (StatusCode::UNAUTHORIZED, echo).into_response(),
        "Atlantis" => (StatusCode::NOT_FOUND, echo).into_response(),
        "Busy" => (StatusCode::TOO_MANY_REQUESTS, echo).into_response(),
        "Moved" => (StatusCode::FOUND, [(header::LOCATION, "/elsewhere")], echo).into_response(),
        "Garbled" => echo.into_response(),
        city => {
            assert_eq!(query["units"], "metric");
            let readings = json!({ "temp": 21.5, "humidity": 80 });
            Json(json!({ "name": city, "weather": [{ "description": "light rain" }], "main": readings }))
                .into_response()
        }
    }
}

async fn hangs_up() -> String {
    let (listener, url) = listen().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    url
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/weather", listener.local_addr().unwrap());
    (listener, url)
}
