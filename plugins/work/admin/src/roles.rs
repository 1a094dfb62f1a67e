//! The roles that users can be given.

use toolrack_core::prelude::*;
use toolrack_users::{Label, page};

/// The methods for roles.
pub struct RoleService;

/// The roles that users can be given.
#[service]
impl RoleService {
    /// Lists the roles, by id.
    #[query(get = "/roles")]
    pub async fn list_roles(
        db: Db,
        /// The most to return. Leave it out for all.
        #[arg(min = 1)]
        limit: Option<i32>,
        /// The last id of the page before.
        after: Option<i32>,
    ) -> Result<Vec<RoleSummary>> {
        db.all("SELECT id, name FROM roles WHERE id > $1 ORDER BY id LIMIT $2", page(after, limit)).await
    }

    /// Creates a role. No two have the same name.
    #[mutation(post = "/roles", destructive = false)]
    pub async fn create_role(tx: Tx, #[arg(max_length = 100)] name: Label) -> Result<RoleSummary> {
        // On PostgreSQL a conflict uses up an id, so it is left for callers that race.
        let sql = "INSERT INTO roles (name) SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM roles WHERE name = $1) \
                   ON CONFLICT (name) DO NOTHING RETURNING id, name";
        tx.optional(sql, &name).await?.ok_or_else(|| {
            Error::conflict(format!("The role {:?} exists already. Use it, or choose another name.", name.as_ref()))
        })
    }
}

/// A part that users play.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct RoleSummary {
    pub id: i32,
    pub name: String,
}

/// Fails with "not found" unless the role exists.
pub(crate) async fn require(db: &Db, role_id: i32) -> Result<()> {
    match db.optional::<i32>("SELECT id FROM roles WHERE id = $1", role_id).await? {
        Some(_) => Ok(()),
        None => Err(Error::not_found(format!("There is no role {role_id}. Use the id of an existing role."))),
    }
}
