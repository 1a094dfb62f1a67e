//! Users, each with their roles if those are asked for.

use std::collections::HashMap;

use toolrack_core::prelude::*;
use toolrack_users::{Label, page};

use crate::roles::{self, RoleSummary};

/// The methods for users.
pub struct UserService;

/// Users and the roles that they have.
#[service]
impl UserService {
    /// Lists the users, by id.
    #[query(get = "/users")]
    pub async fn list_users(
        db: Db,
        selection: Selection,
        /// The most to return. Leave it out for all.
        #[arg(min = 1)]
        limit: Option<i32>,
        /// The last id of the page before.
        after: Option<i32>,
    ) -> Result<Vec<UserDetail>> {
        let sql = "SELECT id, name FROM users WHERE id > $1 ORDER BY id LIMIT $2";
        let mut users = db.all(sql, page(after, limit)).await?;
        add_roles(&db, &selection, &mut users).await?;
        Ok(users)
    }

    /// Gets one user, or null if there is none with that id.
    #[query(get = "/users/{user_id}")]
    pub async fn get_user(
        db: Db,
        selection: Selection,
        /// The user's id.
        user_id: i32,
    ) -> Result<Option<UserDetail>> {
        let mut user = db.optional("SELECT id, name FROM users WHERE id = $1", user_id).await?;
        add_roles(&db, &selection, user.as_mut_slice()).await?;
        Ok(user)
    }

    /// Creates a user with no roles.
    #[mutation(post = "/users", destructive = false)]
    pub async fn create_user(tx: Tx, name: Label) -> Result<UserDetail> {
        tx.one("INSERT INTO users (name) VALUES ($1) RETURNING id, name", name).await
    }

    /// Gives a user a role, unless they have it already, and returns the user.
    #[mutation(post = "/users/{user_id}/roles", destructive = false, idempotent)]
    pub async fn assign_role(
        tx: Tx,
        /// The user's id.
        user_id: i32,
        /// The role to give.
        role_id: i32,
    ) -> Result<UserDetail> {
        toolrack_users::require(&tx, user_id).await?;
        roles::require(&tx, role_id).await?;
        let sql = "INSERT INTO user_roles (user_id, role_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        tx.execute(sql, (user_id, role_id)).await?;

        let mut user = tx.one("SELECT id, name FROM users WHERE id = $1", user_id).await?;
        add_roles(&tx, &Selection::all(), std::slice::from_mut(&mut user)).await?;
        Ok(user)
    }
}

/// A person, with their roles.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct UserDetail {
    pub id: i32,
    pub name: String,
    /// Their roles, by id.
    #[serde(default)]
    pub roles: Vec<RoleSummary>,
}

#[relations]
impl UserDetail {
    /// Their roles, by id.
    #[relation(key = id)]
    async fn roles(db: Db, ids: Vec<i32>) -> Result<HashMap<i32, Vec<RoleSummary>>> {
        let sql = format!(
            "SELECT user_id, role_id, name FROM user_roles JOIN roles ON roles.id = role_id
             WHERE user_id {} ORDER BY user_id, role_id",
            db.in_list("$1")
        );
        let mut by_user = HashMap::<_, Vec<_>>::new();
        for (user_id, id, name) in db.all::<(i32, i32, String)>(&sql, (ids,)).await? {
            by_user.entry(user_id).or_default().push(RoleSummary { id, name });
        }
        Ok(by_user)
    }
}

/// A tool's or a route's reply has no selection, and always has the roles. A query loads the relation instead.
async fn add_roles(db: &Db, selection: &Selection, users: &mut [UserDetail]) -> Result<()> {
    if selection.has("roles") && !users.is_empty() {
        let mut roles = UserDetail::roles(db.clone(), users.iter().map(|user| user.id).collect()).await?;
        for user in users {
            user.roles = roles.remove(&user.id).unwrap_or_default();
        }
    }
    Ok(())
}
