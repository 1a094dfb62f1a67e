//! An example plugin: it calls an HTTP API, OpenWeather's, with a secret from the config.
//!
//! ```toml
//! [server]
//! libraries = ["target/release/libweather.so"]
//!
//! [apps.weather]
//! plugins = ["weather"]
//! settings.api_key = "${OPENWEATHER_KEY}"
//! ```

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, Url};
use toolrack_core::prelude::*;

/// The current weather, from OpenWeather.
#[plugin]
fn weather(settings: Settings) -> Result<Plugin> {
    let url = settings.url.as_deref().unwrap_or("https://api.openweathermap.org/data/2.5/weather");
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::invalid("`url` must be an address that starts with https:// or http://"))?;
    // A redirect would pass the URL on as its referrer, and the URL holds the key.
    let client = Client::builder().redirect(Policy::none()).timeout(Duration::from_secs(10)).build()?;
    Ok(Plugin::new().service(WeatherService { client, url, api_key: settings.api_key }))
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// A key for the OpenWeather API.
    api_key: Secret,
    /// Where the current weather is, if not at OpenWeather's own address.
    url: Option<String>,
}

struct WeatherService {
    client: Client,
    url: Url,
    api_key: Secret,
}

/// The weather at one place.
#[derive(Serialize, JsonSchema)]
struct Weather {
    /// The place that was found.
    city: String,
    /// Such as "light rain".
    conditions: Vec<String>,
    celsius: f64,
    humidity_percent: f64,
}

/// Weather around the world.
#[service]
impl WeatherService {
    /// Gets the weather in a city now.
    #[query(get = "/cities/{city}", open_world)]
    async fn get_weather(
        &self,
        /// A city, with a country code if several have its name: "Paris,FR".
        #[arg(min_length = 1, max_length = 100)]
        city: String,
    ) -> Result<Weather> {
        let query = [("q", city.as_str()), ("units", "metric"), ("appid", self.api_key.expose())];
        let response = self.client.get(self.url.clone()).query(&query).send().await.map_err(|error| {
            // reqwest puts the URL in its errors, and with it the key.
            tracing::warn!(cause = %Error::from(error.without_url()), "no answer from the weather service");
            unavailable()
        })?;
        // No error quotes the body, which could repeat the request.
        let report: Report = match response.status() {
            StatusCode::OK => response.json().await.map_err(|_| Error::internal("the reply is no weather report"))?,
            StatusCode::NOT_FOUND => {
                return Err(Error::not_found(format!("No city is called {city:?}. Check the spelling.")));
            }
            StatusCode::UNAUTHORIZED => return Err(Error::internal("the weather service refused `api_key`")),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => return Err(unavailable()),
            status => return Err(Error::internal(format!("the weather service answered {status}"))),
        };
        Ok(Weather {
            city: report.name,
            conditions: report.weather.into_iter().map(|condition| condition.description).collect(),
            celsius: report.main.temp,
            humidity_percent: report.main.humidity,
        })
    }
}

fn unavailable() -> Error {
    Error::unavailable("The weather service is not available. Try again in a minute.")
}

/// What is read of the API's reply.
#[derive(Deserialize)]
struct Report {
    name: String,
    weather: Vec<Condition>,
    main: Readings,
}

#[derive(Deserialize)]
struct Condition {
    description: String,
}

#[derive(Deserialize)]
struct Readings {
    temp: f64,
    humidity: f64,
}

#[cfg(test)]
mod tests;
