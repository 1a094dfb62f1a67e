//! A client of the Chat Completions API, which retries what is worth retrying.

use std::time::{Duration, SystemTime};

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use toolrack_config::Environment;
use url::Url;

use super::excerpt;
use crate::error::{Error, Result, root_cause};
use crate::target::{MODEL_KEY, http_url, is_secret, shown};

const BASE_URL: &str = "LLM_BASE_URL";
const MODEL: &str = "LLM_MODEL";

const ATTEMPTS: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const REPLY_BYTES: usize = 16 * 1024 * 1024;

pub(super) struct Model {
    pub(super) name: String,
    key: Option<String>,
    url: Url,
    http: reqwest::Client,
}

/// One reply of the model.
pub(super) struct Completion {
    /// Kept as it arrived, because some providers need fields of their own sent back.
    pub(super) message: Value,
    pub(super) finish_reason: Option<String>,
    pub(super) usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Usage {
    pub(super) prompt_tokens: u64,
    pub(super) completion_tokens: u64,
}

impl Model {
    /// The model that the `LLM_*` variables name.
    pub(super) fn new(environment: &Environment, timeout: Duration) -> Result<Self> {
        let variable =
            |name| environment.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let (Some(base), Some(name)) = (variable(BASE_URL), variable(MODEL)) else {
            let missing: Vec<_> = [BASE_URL, MODEL].into_iter().filter(|name| variable(name).is_none()).collect();
            return Err(Error::setup(format!(
                "set {} in the environment or in the .env beside the config. {BASE_URL} is an OpenAI-compatible \
                 endpoint such as http://127.0.0.1:8080/v1, {MODEL} a model it serves, and {MODEL_KEY} its key, if any",
                missing.join(" and ")
            )));
        };
        let mut url = http_url(BASE_URL, &base)?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));

        let key = variable(MODEL_KEY);
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let value = HeaderValue::try_from(format!("Bearer {key}"));
            let mut value = value.map_err(|_| Error::setup(format!("{MODEL_KEY} holds a control character")))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let http = reqwest::Client::builder()
            .user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .timeout(timeout)
            .build()
            .map_err(|error| Error::failed(format!("cannot set up HTTP: {}", root_cause(&error))))?;
        Ok(Self { name, key, url, http })
    }

    /// Asks for the next message of a conversation.
    pub(super) async fn complete(&self, messages: &[Value], tools: &[Value]) -> Result<Completion> {
        let mut request = json!({"model": self.name, "messages": messages});
        // OpenAI refuses an empty list.
        if !tools.is_empty() {
            request["tools"] = tools.into();
        }
        let mut attempt = 1;
        loop {
            let sent = self.http.post(self.url.clone()).json(&request).send().await;
            let response = sent.map_err(|error| self.unreachable(error))?;
            let status = response.status();
            let wait = retry_after(response.headers()).unwrap_or(FIRST_WAIT * (1 << (attempt - 1)));
            let body = self.read(response).await?;
            if status.is_success() {
                return Completion::parse(&body)
                    .ok_or_else(|| self.refused("something that is no chat completion", &body));
            }
            if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                return Err(self.refused(&format!("{status}{}", advice(status)), &body));
            }
            if attempt == ATTEMPTS {
                return Err(self.refused(&format!("{status} in the last of {ATTEMPTS} attempts"), &body));
            }
            if wait > LONGEST_WAIT {
                return Err(self.refused(&format!("{status} and asks to wait {} s", wait.as_secs()), &body));
            }
            eprintln!("The model answered {status}; trying again in {:.1} s.", wait.as_secs_f32());
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    async fn read(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            if body.len() + chunk.len() > REPLY_BYTES {
                return Err(Error::failed(format!("the model's reply is over {} MiB", REPLY_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let advice = if error.is_timeout() { "Raise --timeout".into() } else { format!("Check {BASE_URL}") };
        let cause = root_cause(&error.without_url());
        Error::failed(format!("no answer from the model at {}: {cause}. {advice}", shown(&self.url)))
    }

    fn refused(&self, answer: &str, body: &[u8]) -> Error {
        let document: Value = serde_json::from_slice(body).unwrap_or_default();
        let mut said = match document["error"]["message"].as_str() {
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(body).into_owned(),
        };
        // Providers quote a key that they refuse.
        if let Some(key) = self.key.as_deref().filter(|key| is_secret(key)) {
            said = said.replace(key, "***");
        }
        Error::failed(format!("the model at {} answered {answer}: {}", shown(&self.url), excerpt(said.trim(), 500)))
    }
}

impl Completion {
    fn parse(body: &[u8]) -> Option<Self> {
        let completion: Value = serde_json::from_slice(body).ok()?;
        let choice = &completion["choices"][0];
        choice["message"].is_object().then(|| Self {
            message: choice["message"].clone(),
            finish_reason: choice["finish_reason"].as_str().map(str::to_owned),
            usage: Usage::deserialize(&completion["usage"]).ok(),
        })
    }
}

fn advice(status: StatusCode) -> String {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => format!(" (check {MODEL_KEY})"),
        StatusCode::NOT_FOUND => format!(" (check {MODEL}, and whether {BASE_URL} should end in /v1)"),
        _ => String::new(),
    }
}

/// `Retry-After` holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}
