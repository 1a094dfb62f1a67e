//! Every path that toolrack answers.

/// The paths of [`Gateway::router`](crate::Gateway::router), as axum writes them.
pub(crate) const CALLER_PATHS: [&str; 10] = [
    "/mcp",
    "/mcp/",
    "/mcp/{*app}",
    "/api/{app}/{*route}",
    "/openapi.json",
    "/approvals",
    "/approvals/{*item}",
    "/audit",
    METADATA,
    "/.well-known/oauth-protected-resource/{*resource}",
];

/// The paths of [`Gateway::operator_router`](crate::Gateway::operator_router).
pub(crate) const OPERATOR_PATHS: [&str; 5] = ["/", "/console/{*file}", "/healthz", "/readyz", "/metrics"];

pub(crate) const METADATA: &str = "/.well-known/oauth-protected-resource";

/// What a request is for.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Public(Public<'a>),
    Guarded(Guarded<'a>),
}

/// What anyone may ask for.
#[derive(Clone, Copy)]
pub(crate) enum Public<'a> {
    Liveness,
    Readiness,
    Metadata { app: Option<&'a str> },
    Console { file: Option<&'a str> },
}

/// What takes a caller.
#[derive(Clone, Copy)]
pub(crate) enum Guarded<'a> {
    Mcp { app: Option<&'a str> },
    Rest { path: &'a str },
    OpenApi,
    Inbox(Inbox<'a>),
    Metrics,
    Console { action: &'a str },
}

#[derive(Clone, Copy)]
pub(crate) enum Inbox<'a> {
    List,
    Show { id: &'a str },
    Approve { id: &'a str },
    Reject { id: &'a str },
    Audit,
}

impl<'a> Target<'a> {
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        Guarded::of(path).map(Self::Guarded).or_else(|| Public::of(path).map(Self::Public))
    }
}

impl<'a> Public<'a> {
    fn of(path: &'a str) -> Option<Self> {
        if let Some(file) = path.strip_prefix("/console/") {
            return Some(Self::Console { file: Some(file) });
        }
        match path {
            "/" => Some(Self::Console { file: None }),
            "/healthz" => Some(Self::Liveness),
            "/readyz" => Some(Self::Readiness),
            METADATA => Some(Self::Metadata { app: None }),
            _ => mcp_app(path.strip_prefix(METADATA)?).map(|app| Self::Metadata { app }),
        }
    }
}

impl<'a> Guarded<'a> {
    fn of(path: &'a str) -> Option<Self> {
        if let Some(app) = mcp_app(path) {
            return Some(Self::Mcp { app });
        }
        if let Some(path) = path.strip_prefix("/api/") {
            return Some(Self::Rest { path });
        }
        if let Some(action) = path.strip_prefix("/console/api/") {
            return Some(Self::Console { action });
        }
        Some(match path {
            "/openapi.json" => Self::OpenApi,
            "/metrics" => Self::Metrics,
            "/audit" => Self::Inbox(Inbox::Audit),
            "/approvals" | "/approvals/" => Self::Inbox(Inbox::List),
            _ => {
                let item = path.strip_prefix("/approvals/")?;
                Self::Inbox(match item.split_once('/') {
                    None => Inbox::Show { id: item },
                    Some((id, "approve")) => Inbox::Approve { id },
                    Some((id, "reject")) => Inbox::Reject { id },
                    Some(_) => return None,
                })
            }
        })
    }

    /// The app, if this is `/mcp/{app}`.
    pub(crate) fn mcp_app(self) -> Option<&'a str> {
        if let Self::Mcp { app } = self { app } else { None }
    }
}

/// Reads `/mcp` and `/mcp/{app}`, each with or without a trailing slash.
fn mcp_app(path: &str) -> Option<Option<&str>> {
    match path.strip_suffix('/').unwrap_or(path).strip_prefix("/mcp")? {
        "" => Some(None),
        rest => rest.strip_prefix('/').filter(|app| toolrack_config::is_name(app)).map(Some),
    }
}
