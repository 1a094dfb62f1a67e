//! Keeping the records private to toolrack's role on PostgreSQL.
//!
//! Another role keeps one privilege: a `SELECT` that was granted to it by name. Default privileges
//! leave no trace in a table's own list, so a role that they name is taken to have got it from them.

use serde::Deserialize;
use toolrack_core::Result;
use toolrack_core::db::{Db, Engine};

use crate::Transaction;

/// The roles to which default privileges give new tables or sequences in the schema `$1`.
const DEFAULT_GRANTEES: &str = "
    SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
    WHERE defaclobjtype IN ('r', 'S') AND defaclnamespace IN (0, to_regnamespace(quote_ident($1)))";

/// A grantee as SQL spells it.
const ROLE: &str = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(grantee)) END";

/// What another role may do with one table or sequence of the records.
#[derive(Deserialize)]
pub(crate) struct Grant {
    object: String,
    pub(crate) role: String,
    privileges: String,
    pub(crate) is_kept: bool,
    /// Only the owner of a table can revoke.
    pub(crate) is_owned: bool,
}

impl Grant {
    pub(crate) fn is_to_revoke(&self) -> bool {
        self.is_owned && !self.is_kept
    }
}

/// The grants on the records in `schema`, those on single columns included.
pub(crate) async fn grants(db: &Db, schema: &str) -> Result<Vec<Grant>> {
    if db.engine() == Engine::Sqlite {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT format('%I.%I', $1::text, relname) AS object, {ROLE} AS role, pg_has_role(relowner, 'USAGE') AS is_owned,
                privilege_type = 'SELECT' AND grantee <> 0 AND grantee NOT IN ({DEFAULT_GRANTEES}) AS is_kept,
                string_agg(DISTINCT privilege_type, ', ') AS privileges
         FROM pg_class AS class,
              LATERAL (SELECT relacl UNION ALL
                       SELECT attacl FROM pg_attribute WHERE attrelid = class.oid AND NOT attisdropped) AS lists(list),
              aclexplode(list)
         WHERE relnamespace = to_regnamespace(quote_ident($1)) AND relkind IN ('r', 'p', 'S')
           AND starts_with(relname, 'toolrack_') AND grantee NOT IN (relowner, to_regrole(quote_ident(current_user)))
         GROUP BY 1, 2, 3, 4 ORDER BY 2, 1"
    );
    db.all(&sql, schema).await
}

/// The roles that would be given the tables which this role makes in `schema`.
pub(crate) async fn default_grantees(db: &Db, schema: &str) -> Result<Vec<String>> {
    let own = "defaclrole = to_regrole(quote_ident(current_user)) AND grantee <> defaclrole";
    db.all(&format!("SELECT DISTINCT {ROLE} FROM ({DEFAULT_GRANTEES} AND {own}) AS roles ORDER BY 1"), schema).await
}

/// Revokes the grants on the records in `schema` that are not kept.
pub(crate) async fn make_private(transaction: &Transaction, schema: &str) -> Result<()> {
    for grant in grants(&transaction.tx(), schema).await?.into_iter().filter(Grant::is_to_revoke) {
        let Grant { object, role, privileges, .. } = grant;
        tracing::info!(object, role, privileges, "revoking access to the records");
        transaction.script(&format!("REVOKE {privileges} ON {object} FROM {role} CASCADE")).await?;
    }
    Ok(())
}
