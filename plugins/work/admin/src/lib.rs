//! The `admin` plugin: users and their roles.

mod roles;
#[cfg(test)]
mod tests;
mod users;

use toolrack_core::prelude::*;

pub use roles::{RoleService, RoleSummary};
pub use users::{UserDetail, UserService};

/// Users and their roles.
#[plugin]
fn admin() -> Result<Plugin> {
    let plugin = Plugin::new().schema(toolrack_users::schema()).schema(schema());
    Ok(plugin.service(UserService).service(RoleService).relations::<UserDetail>())
}

fn schema() -> Schema {
    Schema::new("admin")
        .migration_by_engine(include_str!("../migrations/1.sqlite.sql"), include_str!("../migrations/1.postgres.sql"))
        .tables(["roles", "user_roles"])
}
