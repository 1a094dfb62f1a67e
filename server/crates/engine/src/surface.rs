//! The ways in.

/// How a request arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Surface {
    /// As an MCP tool, resource or prompt.
    Mcp,
    /// As a method of a compose query.
    Compose,
    /// On a REST route, the HTTP inbox included.
    Rest,
    /// As a field of an operation at `/graphql`.
    Graphql,
    /// From a form of the console.
    Console,
    /// From the command line. It stays last, for `COUNT`.
    Cli,
}

impl Surface {
    pub(crate) const COUNT: usize = Self::Cli as usize + 1;

    /// The word for it in logs, metrics and the audit trail.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::Compose => "compose",
            Self::Rest => "rest",
            Self::Graphql => "graphql",
            Self::Console => "console",
            Self::Cli => "cli",
        }
    }
}
