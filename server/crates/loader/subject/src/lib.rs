//! A plugin that uses the whole plugin API. The loader's tests run it both linked and loaded.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use toolrack_core::inbox::{Decision, Filter, Inbox, InboxSpec, Item, Status, Verdict};
use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, ContextRequest, Level, Object, Question};

/// Keeps a list of entries.
#[plugin]
fn subject(settings: Settings) -> Result<Plugin> {
    let label = settings.label.unwrap_or_default();
    match label.as_str() {
        "refuse" => return Err(Error::invalid("choose another label")),
        "panic" => panic!("in the factory"),
        _ => LIVE.lock()?.push(label.clone()),
    }
    let schema = Schema::new("subject")
        .migration("CREATE TABLE entries (id BIGINT PRIMARY KEY, text TEXT NOT NULL, decided_by TEXT)")
        .tables(["entries"])
        .sample(|tx, sample| async move {
            let size = sample.size.unwrap_or(2);
            for id in 1..=size {
                tx.execute("INSERT INTO entries VALUES ($1, $2, NULL)", (id, format!("entry {id}"))).await?;
                sample.report(id, size);
            }
            Ok(())
        })
        .upkeep("SELECT 1 FROM entries WHERE text = 'untidy'", |tx| async move {
            tx.execute("UPDATE entries SET text = 'tidy' WHERE text = 'untidy'", ()).await.map(drop)
        });
    let plugin = Plugin::new()
        .schema(schema)
        .service(EntryService { label })
        .service(CallService)
        .inbox(Entries)
        .relations::<Entry>();
    Ok(plugin.instructions("list_entries", "List the entries first.").with_database(|db| async move {
        let columns = db.describe("SELECT * FROM entries").await?.columns;
        Ok(Plugin::new().service(LateService { db, columns: columns.into_iter().map(|column| column.name).collect() }))
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Tells this build of the plugin from others.
    label: Option<String>,
}

/// Adds up the claim `base` and each header `x-add`.
#[toolrack_core::context_extractor]
fn summed(request: &ContextRequest<'_>) -> Result<Object> {
    let base = request.claims.get("base").and_then(|base| base.as_i64());
    let mut sum = base.ok_or_else(|| Error::forbidden(format!("{} has no base.", request.caller)))?;
    for value in request.headers.get_all("x-add") {
        sum += value.to_str()?.parse::<i64>()?;
    }
    Ok(Object::from_iter([("user_id".into(), sum.into())]))
}

/// The label of each `EntryService` that is not yet dropped.
static LIVE: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct EntryService {
    label: String,
}

impl Drop for EntryService {
    fn drop(&mut self) {
        let mut live = LIVE.lock().unwrap();
        let index = live.iter().position(|label| *label == self.label).unwrap();
        live.remove(index);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Entry {
    id: i64,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Refuse,
    Internal,
    Panic,
}

/// Entries in the database.
#[service]
impl EntryService {
    /// Lists the entries. Their text tells when `id` is not selected.
    #[query]
    async fn list_entries(db: Db, selection: Selection) -> Result<Vec<Entry>> {
        let text = if selection.has("id") { "text" } else { "'no id' AS text" };
        db.all(&format!("SELECT id, {text} FROM entries ORDER BY id"), ()).await
    }

    /// Adds an entry, and may then fail.
    #[mutation]
    async fn add_entry(tx: Tx, id: u16, text: String, ending: Option<Ending>) -> Result<Entry> {
        tx.lock("entries").await?;
        tx.execute("INSERT INTO entries VALUES ($1, $2, NULL)", (id, text)).await?;
        tokio::time::sleep(Duration::from_millis(1)).await;
        match ending {
            Some(Ending::Refuse) => Err(Error::conflict("Not today.")),
            Some(Ending::Internal) => Err(Error::internal("a private cause")),
            Some(Ending::Panic) => panic!("a private cause"),
            None => tx.one("SELECT id, text FROM entries WHERE id = $1", id).await,
        }
    }

    /// Tries to write from a query.
    #[query]
    async fn write_from_a_query(db: Db) -> Result<Vec<i64>> {
        db.all("DELETE FROM entries RETURNING id", ()).await
    }

    /// Counts the entries in a task of its own.
    #[query]
    async fn count_in_a_task(db: Db) -> Result<i64> {
        // Long enough that the server moves it to another thread, which must then wake this task.
        let slow = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) \
                    SELECT count(*) FROM entries WHERE id < (SELECT max(i) FROM n)";
        tokio::spawn(async move { db.one(slow, ()).await }).await?
    }

    /// Counts the builds of this plugin that have a label and are still in memory.
    #[query]
    fn count_builds(label: String) -> Result<usize> {
        Ok(LIVE.lock()?.iter().filter(|live| **live == label).count())
    }

    /// One entry.
    #[resource(uri = "entries://{id}")]
    async fn entry(&self, db: Db, id: String) -> Result<String> {
        let text: String = db.one("SELECT text FROM entries WHERE id = $1", id.parse::<i64>()?).await?;
        Ok(format!("{}: {text}", self.label))
    }

    #[completion(entry.id)]
    fn entry_ids(id: String) -> Result<Vec<String>> {
        Ok(vec![format!("{id}1")])
    }

    /// Asks for a poem.
    #[prompt]
    fn poem(topic: String) -> Result<String> {
        Ok(format!("Write about {topic}."))
    }

    #[completion(poem.topic)]
    fn topics(topic: String) -> Result<Vec<String>> {
        Ok(vec![format!("{topic}ing")])
    }
}

struct CallService;

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    sure: bool,
}

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("in a drop");
    }
}

/// What a call offers besides the database.
#[service]
impl CallService {
    /// Tells who is calling.
    #[query]
    fn who_am_i(user_id: FromContext<i64>) -> Result<i64> {
        Ok(*user_id)
    }

    /// Reports to the client and to the log, and returns the call's id.
    #[query]
    async fn report(call: Call) -> Result<String> {
        call.progress(1.0, Some(2.0), "half").await;
        call.log(Level::Warning, "careful").await;
        tracing::info!(id = %call.id(), "reported");
        tracing::debug!(id = %call.id(), "too fine for the log");
        Ok(call.id().to_string())
    }

    /// Asks whether to go on, if the client answers questions.
    #[query]
    fn confirm(call: Call) -> Result<Option<bool>> {
        if !call.can_ask(&Question::Roots) {
            return Ok(None);
        }
        Ok(call.ask::<Confirmation>("sure", "Go on?")?.map(|answer| answer.sure))
    }

    /// Waits to be cancelled, and tells whether it was before and after.
    #[query]
    async fn wait_for_cancellation(call: Call) -> Result<Vec<bool>> {
        let before = call.is_cancelled();
        call.cancelled().await;
        Ok(vec![before, call.is_cancelled()])
    }

    /// Never answers, and panics when it is abandoned.
    #[query]
    async fn hang() -> Result<()> {
        let _trap = PanicsWhenDropped;
        std::future::pending().await
    }
}

struct LateService {
    db: Db,
    columns: Vec<String>,
}

/// What is known only once the database is open.
#[service]
impl LateService {
    /// Names the columns of the entries, and counts them through the handle from start-up.
    #[query]
    async fn describe_entries(&self) -> Result<String> {
        let count: i64 = self.db.one("SELECT count(*) FROM entries", ()).await?;
        Ok(format!("{count} of {}", self.columns.join(", ")))
    }
}

struct Entries;

impl Inbox for Entries {
    fn spec(&self) -> InboxSpec {
        InboxSpec { name: "entry".into(), tool: "add_entry".into(), id_field: "id".into() }
    }

    fn list(&self, call: Call, filter: Filter) -> BoxFuture<'_, Result<Vec<Item>>> {
        Box::pin(async move {
            let sql = "SELECT id, decided_by FROM entries WHERE id <= $1 ORDER BY id DESC";
            let rows: Vec<(i64, Option<String>)> = call.db()?.all(sql, filter.up_to).await?;
            let items = rows.into_iter().map(|(id, decided_by)| Item {
                id,
                status: if decided_by.is_some() { Status::Approved } else { Status::Pending },
                created_at: "2026-01-01T00:00:00Z".into(),
                arguments: Object::new(),
                facts: Object::new(),
                decided_at: None,
                decided_by,
            });
            let wanted = items.filter(|item| filter.status.is_none_or(|status| status == item.status));
            Ok(wanted.take(filter.limit as usize).collect())
        })
    }

    fn decide(&self, call: Call, decision: Decision) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            call.tx()?.execute("UPDATE entries SET decided_by = $2 WHERE id = $1", (decision.id, decision.by)).await?;
            match decision.verdict {
                Verdict::Approve => Ok(()),
                Verdict::Reject { reason } => Err(Error::conflict(format!("No entry is rejected for {reason}."))),
            }
        })
    }
}

#[relations]
impl Entry {
    /// The entry that is some steps further on.
    #[relation(key = id)]
    async fn later(db: Db, ids: Vec<i64>, steps: u8) -> Result<HashMap<i64, Entry>> {
        let sql = format!("SELECT id, text FROM entries WHERE id - $2 {}", db.in_list("$1"));
        let entries: Vec<Entry> = db.all(&sql, (ids, steps)).await?;
        Ok(entries.into_iter().map(|entry| (entry.id - i64::from(steps), entry)).collect())
    }
}
