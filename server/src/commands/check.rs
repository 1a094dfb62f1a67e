//! `toolrack check`: builds the instance without writing anything, and shows what it exposes to whom.

use std::path::PathBuf;

use serde::Serialize;
use toolrack_config::{Config, Expose};
use toolrack_engine::{App, Caller, Instance, ToolEntry};

use crate::error::Result;
use crate::output::{Format, table};
use crate::serve::Selection;
use crate::setup::Setup;
use crate::summary::{AppLine, DatabaseLine};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args, path: Option<PathBuf>) -> Result {
    let rack = Setup::load(&args.selection.options(path))?.inspect().await?;
    let report = Report::new(&rack.instance());
    rack.shutdown().await;
    args.format.print(&report, Report::text)
}

#[derive(Serialize)]
struct Report {
    config: String,
    transports: Vec<String>,
    databases: Vec<DatabaseLine>,
    apps: Vec<AppReport>,
    callers: Vec<CallerReport>,
}

impl Report {
    fn new(instance: &Instance) -> Self {
        let config = &instance.config;
        let http = config.transports.http.iter().map(|http| format!("http://{}", http.bind));
        let stdio = config.transports.stdio.iter().map(|_| "stdio".to_owned());
        let local = (config.auth.is_none() || config.transports.stdio.is_some()).then(|| instance.local());
        let callers = local.into_iter().chain(instance.key_holders().cloned()).chain(instance.anonymous());
        Self {
            config: config.origin.to_string(),
            transports: http.chain(stdio).collect(),
            databases: DatabaseLine::all(instance),
            apps: instance.apps().iter().map(|app| AppReport::new(app, config)).collect(),
            callers: callers.map(|caller| CallerReport::new(&caller, instance)).collect(),
        }
    }

    fn text(&self) -> String {
        let transports = self.transports.iter().map(|place| ["transport".to_owned(), place.clone()]);
        let databases = self.databases.iter().map(|it| [format!("database {}", it.name), it.location.clone()]);
        let mut sections =
            vec![format!("No problems in {}\n{}", self.config, table("  ", transports.chain(databases)))];
        sections.extend(self.apps.iter().map(AppReport::text));
        sections.extend(self.callers.iter().map(CallerReport::text));
        sections.join("\n")
    }
}

#[derive(Serialize)]
struct AppReport {
    #[serde(flatten)]
    line: AppLine,
    tools: Vec<ToolReport>,
    resources: Vec<String>,
    prompts: Vec<String>,
}

impl AppReport {
    fn new(app: &App, config: &Config) -> Self {
        Self {
            line: AppLine::new(app, config),
            tools: app.tools.iter().map(|tool| ToolReport::new(tool, app)).collect(),
            resources: app.resources.iter().map(|resource| resource.spec.uri.clone()).collect(),
            prompts: app.prompts.iter().map(|prompt| prompt.name.clone()).collect(),
        }
    }

    fn text(&self) -> String {
        let tools = self.tools.iter().map(|tool| {
            let held = if tool.approval { ", held for approval" } else { "" };
            let needs = format!("needs {}{held}", tool.scopes.join(" "));
            [tool.kind.to_owned(), tool.name.clone(), needs, tool.route.clone().unwrap_or_default()]
        });
        let resources = self.resources.iter().map(|uri| ["resource".to_owned(), uri.clone()]);
        let prompts = self.prompts.iter().map(|name| ["prompt".to_owned(), name.clone()]);
        let (tools, others) = (table("  ", tools), table("  ", resources.chain(prompts)));
        format!("App {}: {}\n{tools}{others}", self.line.name, self.line.summary())
    }
}

#[derive(Serialize)]
struct ToolReport {
    name: String,
    service: String,
    kind: &'static str,
    scopes: Vec<String>,
    approval: bool,
    route: Option<String>,
}

impl ToolReport {
    fn new(tool: &ToolEntry, app: &App) -> Self {
        let verb = tool.route.verb.as_str();
        Self {
            name: tool.name.clone(),
            service: tool.spec.service.clone(),
            kind: if tool.spec.kind.writes() { "mutation" } else { "query" },
            scopes: tool.scopes.clone(),
            approval: tool.holds,
            route: app.exposes(Expose::Rest).then(|| format!("{verb} /api/{}{}", app.name, tool.route.path)),
        }
    }
}

#[derive(Serialize)]
struct CallerReport {
    id: String,
    apps: Vec<Reach>,
}

/// What one caller may do in one app.
#[derive(Serialize)]
struct Reach {
    name: String,
    tools: Vec<String>,
    may_approve: bool,
}

impl CallerReport {
    fn new(caller: &Caller, instance: &Instance) -> Self {
        let view = instance.view(caller, None);
        let reaches = instance.apps().iter().map(|app| {
            let seen = view.apps.iter().filter(|seen| seen.app.name == app.name);
            Reach {
                name: app.name.to_string(),
                tools: seen.flat_map(|seen| &seen.tools).map(|tool| tool.name.clone()).collect(),
                may_approve: caller.has(&app.approve_scope()),
            }
        });
        let apps = reaches.filter(|reach| reach.may_approve || !reach.tools.is_empty()).collect();
        Self { id: caller.id.to_string(), apps }
    }

    fn text(&self) -> String {
        let rows = self.apps.iter().map(|reach| {
            let uses = reach.tools.iter().map(String::as_str).chain(reach.may_approve.then_some("(decides approvals)"));
            [reach.name.clone(), Vec::from_iter(uses).join(", ")]
        });
        format!(
            "Caller {} may use{}\n{}",
            self.id,
            if self.apps.is_empty() { " nothing" } else { "" },
            table("  ", rows)
        )
    }
}
