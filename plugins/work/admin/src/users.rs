//! Users, each with their roles if those are asked for.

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

/// Fills in the roles of users who are in order of id: in one statement however many there are,
/// and in none unless the caller selected `roles`.
async fn add_roles(db: &Db, selection: &Selection, users: &mut [UserDetail]) -> Result<()> {
    let (true, Some(first), Some(last)) = (selection.has("roles"), users.first(), users.last()) else {
        return Ok(());
    };
    let sql = "SELECT user_id, role_id, name FROM user_roles JOIN roles ON roles.id = role_id
               WHERE user_id BETWEEN $1 AND $2 ORDER BY user_id, role_id";
    for (user_id, id, name) in db.all::<(i32, i32, String)>(sql, (first.id, last.id)).await? {
        if let Ok(index) = users.binary_search_by_key(&user_id, |user| user.id) {
            users[index].roles.push(RoleSummary { id, name });
        }
    }
    Ok(())
}
