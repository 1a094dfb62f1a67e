//! The start-up message: what is served, from which data, and where.

use std::net::SocketAddr;

use serde::Serialize;
use toolrack_config::Origin;
use toolrack_engine::Instance;

use crate::logging::LogFormat;
use crate::output::{self, table};
use crate::summary::{AppLine, DatabaseLine};

#[derive(Serialize)]
pub(super) struct Greeting {
    message: &'static str,
    version: &'static str,
    config: String,
    is_demo: bool,
    apps: Vec<AppLine>,
    /// The apps that are left out until their database answers.
    waiting_apps: Vec<String>,
    databases: Vec<DatabaseLine>,
    stdio: bool,
    url: Option<String>,
    public_url: Option<String>,
    console: Option<String>,
}

impl Greeting {
    pub(super) fn new(instance: &Instance) -> Self {
        let config = &instance.config;
        let public_url = config.transports.http.as_ref().and_then(|http| http.public_url.as_ref());
        Self {
            message: "serving",
            version: env!("CARGO_PKG_VERSION"),
            config: config.origin.to_string(),
            is_demo: config.origin == Origin::Demo,
            apps: instance.apps().iter().map(|app| AppLine::new(app, config)).collect(),
            waiting_apps: instance.waiting_apps().map(|(app, _)| app.to_owned()).collect(),
            databases: DatabaseLine::all(instance),
            stdio: config.transports.stdio.is_some(),
            url: None,
            public_url: public_url.map(ToString::to_string),
            console: None,
        }
    }

    pub(super) fn listen(&mut self, address: SocketAddr, console_token: Option<&str>) {
        let fragment = console_token.map(|token| format!("#token={token}")).unwrap_or_default();
        self.url = Some(format!("http://{address}"));
        self.console = Some(format!("http://{address}/{fragment}"));
    }

    /// This is no log event, so that no filter hides it and no other subscriber gets the token.
    pub(super) fn print(&self, format: LogFormat) {
        output::note(&match format {
            LogFormat::Text => self.text(),
            LogFormat::Json => serde_json::to_string(self).expect("strings serialize"),
        });
    }

    fn text(&self) -> String {
        let mut text = format!("toolrack {}, from {}\n", self.version, self.config);
        if self.is_demo {
            text += "This is a demo on made-up data, since there is no config.toml here. `toolrack init` writes one.\n";
        }
        let apps = self.apps.iter().map(|app| ["app".to_owned(), app.name.clone(), app.summary()]);
        let databases = self.databases.iter().map(|it| ["database".to_owned(), it.name.clone(), it.location.clone()]);
        let waiting =
            self.waiting_apps.iter().map(|app| ["app".to_owned(), app.clone(), "waiting for its database".to_owned()]);
        text += &table("  ", apps.chain(waiting).chain(databases));
        let places = [
            ("MCP", self.stdio.then(|| "standard input and output".to_owned())),
            ("MCP", self.url.as_ref().map(|url| format!("{url}/mcp"))),
            ("Public URL", self.public_url.clone()),
            ("Console", self.console.clone()),
        ];
        text + &table("", places.into_iter().filter_map(|(label, place)| Some([format!("{label}:"), place?])))
    }
}
