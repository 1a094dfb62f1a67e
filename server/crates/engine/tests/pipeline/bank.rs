//! A plugin with one method for each way that a call can go.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolrack_core::prelude::*;
use toolrack_core::{ContextRequest, Object, context_extractor, db};

/// The outside world of one test.
pub(crate) struct World {
    /// The call id of each transfer that arrived.
    pub(crate) transfers: Mutex<Vec<String>>,
    /// A handler adds a permit here when it reaches its pause, and then takes one from `resume`.
    pub(crate) paused: Semaphore,
    pub(crate) resume: Semaphore,
}

pub(crate) fn world(name: &str) -> Arc<World> {
    static WORLDS: LazyLock<Mutex<HashMap<String, Arc<World>>>> = LazyLock::new(Mutex::default);
    let new = || World { transfers: Mutex::default(), paused: Semaphore::new(0), resume: Semaphore::new(0) };
    WORLDS.lock().unwrap().entry(name.into()).or_insert_with(|| Arc::new(new())).clone()
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    world: String,
    #[expect(dead_code, reason = "only its checking is tested")]
    token: Option<Secret>,
}

/// A bank.
#[plugin]
fn bank(settings: Settings) -> Result<Plugin> {
    let schema = Schema::new("bank").migration("CREATE TABLE deposits (amount BIGINT NOT NULL)").tables(["deposits"]);
    let plugin = Plugin::new().schema(schema).service(Bank(world(&settings.world)));
    Ok(plugin.instructions("deposit", "Use deposit to add money."))
}

#[context_extractor]
fn user_from_caller(request: &ContextRequest<'_>) -> Result<Object> {
    Ok(Object::from_iter([("user_id".into(), request.caller.len().into())]))
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Then {
    /// Returns.
    Succeed,
    Refuse,
    Crash,
    Panic,
    Pause,
    Overflow,
    Ask,
    Read,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Range {
    low: i32,
    high: Option<i32>,
}

#[derive(Deserialize, JsonSchema)]
struct Card {
    #[expect(dead_code, reason = "only its masking is tested")]
    pin: Secret,
}

#[derive(Deserialize, JsonSchema)]
struct Sure {
    sure: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-confines" = true))]
struct Branch(#[expect(dead_code, reason = "only the framework reads it")] String);

struct Bank(Arc<World>);

#[service]
impl Bank {
    /// Sums the deposits.
    #[query]
    async fn balance(db: Db) -> Result<i64> {
        db.one("SELECT COALESCE(SUM(amount), 0) FROM deposits", ()).await
    }

    /// Returns its arguments.
    #[query]
    fn echo(
        #[arg(default = 6, min = 1, max = 20)] limit: u32,
        text: Option<String>,
        flag: Option<bool>,
        status: Option<Then>,
        ranges: Option<Vec<Range>>,
        pair: Option<(u8, String)>,
        free: Option<Value>,
    ) -> Result<Value> {
        let mut all = json!({
            "limit": limit, "text": text, "flag": flag, "status": status, "ranges": ranges, "pair": pair, "free": free,
        });
        all.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Ok(all)
    }

    /// Says who calls.
    #[query]
    fn whoami(user_id: FromContext<i32>) -> Result<i32> {
        Ok(*user_id)
    }

    /// Tries to write through a query's handle.
    #[query]
    async fn sneak(db: Db) -> Result<i64> {
        db.one("INSERT INTO deposits VALUES (1) RETURNING amount", ()).await
    }

    /// Writes, and then does as told.
    #[mutation]
    async fn deposit(
        &self,
        tx: Tx,
        call: Call,
        amount: i64,
        #[arg(default = "succeed")] then: Then,
        _card: Option<Card>,
        branch: FromContext<Option<Branch>>,
    ) -> Result<String> {
        drop(branch);
        tx.execute("INSERT INTO deposits VALUES ($1)", amount).await?;
        self.go_on(&call, then).await
    }

    /// Acts on the outside world, and then does as told.
    #[mutation]
    async fn transfer(&self, call: Call, _db: Db, #[arg(default = "succeed")] then: Then) -> Result<String> {
        self.0.transfers.lock().unwrap().push(call.id().to_string());
        self.go_on(&call, then).await
    }

    async fn go_on(&self, call: &Call, then: Then) -> Result<String> {
        match then {
            Then::Succeed => {}
            Then::Refuse => return Err(Error::conflict("The account is frozen.")),
            Then::Crash => return Err(std::io::Error::other("a private detail").into()),
            Then::Panic => panic!("a private detail"),
            Then::Pause => {
                self.0.paused.add_permits(1);
                self.0.resume.acquire().await?.forget();
            }
            Then::Read => drop(call.db()?.rows("SELECT $1", &[db::Value::Text("\0".into())]).await?),
            Then::Overflow => return Ok("x".repeat(5 << 20)),
            Then::Ask => return Ok(call.ask::<Sure>("sure", "Sure?")?.is_some_and(|answer| answer.sure).to_string()),
        }
        Ok(format!("receipt {}", call.id()))
    }
}
