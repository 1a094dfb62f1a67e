//! `toolrack approvals` and `toolrack audit`: the inbox and the trail, as the trusted operator.

use std::sync::Arc;

use toolrack_config::Options;
use toolrack_core::inbox::Verdict;
use toolrack_engine::{
    Approval, ApprovalFilter, Approvals, Audit, AuditFilter, AuditRow, Caller, Failure, Listing, Rack, Request, Surface,
};

use crate::error::Result;
use crate::output::{Format, table};
use crate::setup::Setup;

#[derive(Debug, clap::Args)]
pub(super) struct ApprovalsArgs {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List requests, newest first
    List {
        /// Which to list
        #[arg(long, default_value = "pending", value_parser = ["pending", "approved", "rejected", "expired", "failed", "all"])]
        status: String,
        #[command(flatten)]
        page: Page,
    },
    /// Show one request in full
    Show {
        /// Its id, such as ledger-refund-7
        id: String,
    },
    /// Approve a request. A held call runs now
    Approve {
        /// Its id, such as ledger-refund-7
        id: String,
    },
    /// Reject a request
    Reject {
        /// Its id, such as ledger-refund-7
        id: String,
        /// Why, for the requester and the audit trail
        #[arg(long, default_value = "Rejected by the operator.")]
        reason: String,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct AuditArgs {
    /// Only the row of this number, in full
    #[arg(long, value_name = "N")]
    id: Option<i64>,
    /// Only this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only this caller, such as key:support-bot
    #[arg(long, value_name = "ID")]
    caller: Option<String>,
    /// Only this outcome
    #[arg(long, value_parser = ["ok", "failed", "unknown", "held", "approved", "rejected"])]
    outcome: Option<String>,
    /// Only from this date or RFC 3339 time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    #[command(flatten)]
    page: Page,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Args)]
struct Page {
    /// Only this app
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// The most to show
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Go on from where a listing stopped
    #[arg(long)]
    cursor: Option<String>,
}

pub(super) async fn approvals(ApprovalsArgs { action, format }: ApprovalsArgs, options: &Options) -> Result {
    let setup = Setup::load(options)?;
    let (id, verdict) = match action {
        Action::List { status, page: Page { app, limit, cursor } } => {
            let filter = ApprovalFilter { status: Some(status), app, limit, cursor };
            let listing =
                as_operator(setup.inspect().await?, async |request| Approvals::of(&request).list(filter).await).await?;
            return format
                .print(&listing, |listing| describe_page(listing, |items| items.iter().map(describe).collect()));
        }
        Action::Show { id } => {
            let item = as_operator(setup.inspect().await?, async |request| Approvals::of(&request).get(&id).await);
            return format.print(&item.await?, describe);
        }
        Action::Approve { id } => (id, Verdict::Approve),
        Action::Reject { id, reason } => (id, Verdict::Reject { reason }),
    };
    let rack = setup.start(Default::default()).await?;
    format
        .print(&as_operator(rack, async |request| Approvals::of(&request).decide(&id, verdict).await).await?, describe)
}

pub(super) async fn audit(args: AuditArgs, options: &Options) -> Result {
    let AuditArgs { id, tool, caller, outcome, since, page: Page { app, limit, cursor }, format } = args;
    let filter = AuditFilter { app, id, tool, caller, outcome, since, limit, cursor };
    let listing =
        as_operator(Setup::load(options)?.inspect().await?, async |request| Audit::of(&request).list(filter).await)
            .await?;
    format.print(&listing, |listing| describe_page(listing, describe_trail))
}

/// Makes one request in the name of the OS user, and shuts the rack down.
async fn as_operator<T>(rack: Rack, ask: impl AsyncFnOnce(Request) -> std::result::Result<T, Failure>) -> Result<T> {
    // Asked of the system, since anyone can set $USER. A container's user may have no name.
    let operator = Caller::operator(&whoami::username().unwrap_or_else(|_| "unnamed".to_owned()));
    let outcome = ask(Request::new(rack.instance(), Arc::new(operator), Surface::Cli)).await;
    rack.shutdown().await;
    Ok(outcome?)
}

fn describe_page<T>(listing: &Listing<T>, describe_items: impl FnOnce(&[T]) -> String) -> String {
    match &listing.next {
        _ if listing.items.is_empty() => "None.".to_owned(),
        Some(next) => format!("{}There are more: add --cursor '{next}'", describe_items(&listing.items)),
        None => describe_items(&listing.items),
    }
}

fn describe(approval: &Approval) -> String {
    let status = format!("{:?}", approval.status).to_lowercase();
    let requesters = approval.requested_by.iter().chain(&approval.also_requested_by).cloned().collect::<Vec<_>>();
    let by = if requesters.is_empty() { "another program".to_owned() } else { requesters.join(", ") };
    let decided = approval.decided_at.as_ref().zip(approval.decided_by.as_ref());
    let details = [
        ("requested", Some(format!("{} by {by}", approval.created_at))),
        ("arguments", Some(approval.arguments.to_string())),
        ("facts", (!approval.facts.is_empty()).then(|| serde_json::Value::from(approval.facts.clone()).to_string())),
        ("definition", approval.definition.as_ref().map(ToString::to_string)),
        (
            "changed",
            approval.definition_changed.then(|| "its tool has another definition now, so it cannot run".into()),
        ),
        ("abridged", approval.abridged.then(|| format!("`toolrack approvals show {}` has all of it", approval.id))),
        ("expires", approval.expires_at.clone()),
        ("decided", decided.map(|(at, by)| format!("{at} by {by}"))),
        ("reason", approval.reason.clone()),
        ("result", approval.result.as_ref().map(ToString::to_string)),
        ("error", approval.error.clone()),
    ];
    let details = table("  ", details.into_iter().filter_map(|(label, text)| Some([label.to_owned(), text?])));
    format!("{}  {status}  {} in {}\n{details}\n", approval.id, approval.tool, approval.app)
}

fn describe_trail(rows: &[AuditRow]) -> String {
    let heading = ["WHEN", "WHO", "SURFACE", "APP", "TOOL", "OUTCOME", "ARGUMENTS"].map(String::from);
    let rows = rows.iter().cloned().map(|row| {
        let hint = if row.abridged { format!("  (abridged; add --id {})", row.id) } else { String::new() };
        let what = format!("{}  {}{hint}", row.arguments, row.detail.unwrap_or_default());
        [row.at, row.caller, row.surface, row.app, row.tool, row.outcome, what]
    });
    table("", [heading].into_iter().chain(rows))
}
