//! A plugin with a route of each shape.

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolrack_core::prelude::*;

/// Gets a permit when `wait` has started.
pub(crate) static WAITING: Semaphore = Semaphore::const_new(0);
/// Lets `wait` finish.
pub(crate) static RELEASE: Semaphore = Semaphore::const_new(0);

/// A shop.
#[plugin]
fn shop() -> Result<Plugin> {
    let schema = Schema::new("shop").migration("CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT NOT NULL)");
    Ok(Plugin::new().schema(schema).service(ShopService))
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Item {
    id: i64,
    name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Range {
    from: i32,
    to: i32,
}

struct ShopService;

/// Sells things.
#[service]
impl ShopService {
    /// Lists the items.
    #[query(get = "/items")]
    async fn list_items(db: Db) -> Result<Vec<Item>> {
        db.all("SELECT id, name FROM items ORDER BY id", ()).await
    }

    /// Gets an item.
    #[query(get = "/items/{id}")]
    async fn get_item(db: Db, id: i64) -> Result<Option<Item>> {
        db.optional("SELECT id, name FROM items WHERE id = $1", id).await
    }

    /// Adds an item.
    #[mutation(post = "/items")]
    async fn add_item(tx: Tx, name: String) -> Result<Item> {
        tx.one("INSERT INTO items (name) VALUES ($1) RETURNING id, name", name).await
    }

    /// Renames an item.
    #[mutation(put = "/items/{id}")]
    async fn rename_item(tx: Tx, id: i64, name: String) -> Result<Option<Item>> {
        tx.optional("UPDATE items SET name = $2 WHERE id = $1 RETURNING id, name", (id, name)).await
    }

    /// Removes an item.
    #[mutation(delete = "/items/{id}")]
    async fn remove_item(tx: Tx, id: i64) -> Result<()> {
        tx.execute("DELETE FROM items WHERE id = $1", id).await.map(drop)
    }

    /// Returns its arguments.
    #[query(get = "/echo/{text}")]
    fn echo(
        text: String,
        note: Option<String>,
        flag: Option<bool>,
        ratio: Option<f64>,
        ids: Option<Vec<u64>>,
        range: Option<Range>,
    ) -> Result<Value> {
        Ok(json!([text, note, flag, ratio, ids, range]))
    }

    /// Names the caller.
    #[query]
    fn whoami(user: FromContext<String>) -> Result<String> {
        Ok(user.0)
    }

    /// Fails.
    #[query]
    fn fail(how: String) -> Result<()> {
        Err(match how.as_str() {
            "missing" => Error::not_found("No such thing."),
            "conflict" => Error::conflict("Sold out."),
            "forbidden" => Error::forbidden("Staff only."),
            "busy" => Error::unavailable("Try again."),
            _ => Error::internal("the password is hunter2"),
        })
    }

    /// Returns when the test says so.
    #[query(get = "/等待")]
    async fn wait() -> Result<bool> {
        WAITING.add_permits(1);
        RELEASE.acquire().await?.forget();
        Ok(true)
    }
}
