//! The authorizer: what SQLite lets a plugin's statement do.

use std::collections::BTreeSet;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

/// Pragmas that only report, though they take an argument.
const REPORTS: [&str; 9] = [
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that only report when they have none. Full-text search itself runs the first two.
const SETTINGS: [&str; 7] =
    ["data_version", "page_size", "foreign_keys", "journal_mode", "schema_version", "synchronous", "user_version"];

/// Whose SQL is being compiled.
#[derive(Default)]
pub(super) enum Guard {
    /// The driver's own, which may do anything.
    #[default]
    Trusted,
    /// A migration, which may do anything but end its transaction.
    Script,
    /// A plugin's.
    Plugin,
    /// A plugin's, noting what it does.
    Noting(Notes),
}

/// What a statement does, with its views and triggers.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) tables: BTreeSet<String>,
    /// Whether it does anything but insert given values and look up their foreign keys.
    pub(super) does_more_than_insert: bool,
}

impl Guard {
    pub(super) fn into_notes(self) -> Notes {
        if let Self::Noting(notes) = self { notes } else { Notes::default() }
    }

    pub(super) fn authorize(&mut self, context: AuthContext<'_>) -> Authorization {
        if let Self::Noting(notes) = self {
            notes.tables.extend(table(context.action).map(String::from));
            notes.does_more_than_insert |=
                !matches!(context.action, AuthAction::Insert { .. } | AuthAction::Read { .. });
        }
        let allowed = match self {
            Self::Trusted => true,
            Self::Script => !matches!(context.action, AuthAction::Transaction { .. }),
            Self::Plugin | Self::Noting(_) => suits_a_plugin(context),
        };
        if allowed { Authorization::Allow } else { Authorization::Deny }
    }
}

/// `VACUUM` is not named here: it cannot run in a transaction, and it writes.
fn suits_a_plugin(context: AuthContext<'_>) -> bool {
    use AuthAction::*;
    match context.action {
        Transaction { .. } | Savepoint { .. } | Attach { .. } | Detach { .. } | Unknown { .. } => false,
        Pragma { pragma_name, pragma_value } => {
            let is_in = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(pragma_name));
            is_in(&REPORTS) || pragma_value.is_none() && is_in(&SETTINGS)
        }
        // A temporary table or trigger would stay on the connection, for other callers to meet.
        Insert { .. } => context.database_name != Some("temp"),
        _ => true,
    }
}

fn table(action: AuthAction<'_>) -> Option<&str> {
    use AuthAction::*;
    match action {
        Read { table_name, .. }
        | Insert { table_name }
        | Update { table_name, .. }
        | Delete { table_name }
        | AlterTable { table_name, .. }
        | CreateTable { table_name }
        | CreateIndex { table_name, .. }
        | CreateTrigger { table_name, .. }
        | DropTable { table_name }
        | DropIndex { table_name, .. }
        | DropTrigger { table_name, .. } => Some(table_name),
        _ => None,
    }
}
