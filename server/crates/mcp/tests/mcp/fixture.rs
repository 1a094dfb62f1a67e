//! A plugin with one tool for each thing that the surface treats differently.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::broadcast;
use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, Json, Kind, Level, Spec, Tool, ToolSpec};

/// `started NAME` and `dropped NAME`, from the tool `hang`.
pub(crate) static EVENTS: LazyLock<broadcast::Sender<String>> = LazyLock::new(|| broadcast::Sender::new(4096));

/// Things to call.
#[plugin]
fn fixture() -> Result<Plugin> {
    let schema = Schema::new("fixture").migration("CREATE TABLE notes (body TEXT NOT NULL)");
    Ok(Plugin::new().schema(schema).service(FixtureService).tool(Laid).instructions("add_note", "Use add_note."))
}

#[derive(Serialize, JsonSchema)]
struct Tree {
    name: String,
    size: u32,
    children: Vec<Tree>,
}

#[derive(Serialize, JsonSchema)]
struct Note {
    status: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Reply {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline, extend("x-mcp-header" = "Region"))]
struct Region(String);

struct Announced(String);

impl Drop for Announced {
    fn drop(&mut self) {
        let _ = EVENTS.send(format!("dropped {}", self.0));
    }
}

struct FixtureService;

/// Things to call.
#[service]
impl FixtureService {
    /// Gives the text back.
    #[query]
    fn echo(text: Option<String>) -> Result<Option<String>> {
        Ok(text)
    }

    /// Gives a recursive object.
    #[query]
    fn tree() -> Result<Tree> {
        Ok(Tree { name: "a".into(), size: 1, children: vec![Tree { name: "b".into(), size: 2, children: Vec::new() }] })
    }

    /// Gives a list of objects.
    #[query]
    fn forest() -> Result<Vec<Tree>> {
        Ok(vec![Self::tree()?])
    }

    /// Has an argument that clients copy into a header.
    #[query]
    fn locate(region: Region) -> Result<String> {
        Ok(region.0)
    }

    /// Gives content.
    #[query]
    fn picture() -> Result<Vec<Content>> {
        Ok(vec![
            Content::text("Look:"),
            Content::image(b"png", "image/png"),
            Content::resource("a://b", "text/plain", "c"),
        ])
    }

    /// Fails as expected.
    #[query]
    fn miss() -> Result<Tree> {
        Err(Error::not_found("There is no \"tree\"."))
    }

    /// Waits for a while.
    #[query]
    async fn nap(millis: u32) -> Result<u32> {
        tokio::time::sleep(Duration::from_millis(millis.into())).await;
        Ok(millis)
    }

    /// Never answers.
    #[query]
    async fn hang(name: String) -> Result<()> {
        let _ = EVENTS.send(format!("started {name}"));
        let _announced = Announced(name);
        std::future::pending().await
    }

    /// Reports as it goes.
    #[query]
    async fn chatter(call: Call) -> Result<()> {
        call.progress(1.0, Some(2.0), "Half").await;
        call.log(Level::Debug, "quiet").await;
        call.log(Level::Warning, "loud").await;
        Ok(())
    }

    /// Writes.
    #[mutation]
    async fn add_note(tx: Tx, body: String) -> Result<Note> {
        Ok(Note { status: tx.execute("INSERT INTO notes VALUES ($1)", body).await? })
    }

    /// Writes, asks twice, and gives the number of notes with the answers.
    #[mutation]
    async fn interview(call: Call, tx: Tx, topic: String) -> Result<String> {
        tx.execute("INSERT INTO notes VALUES ($1)", topic).await?;
        let Some(Reply { text: first }) = call.ask("first", "First?")? else { return Ok("declined".into()) };
        let second = call.ask("second", "Second?")?.map_or_else(String::new, |Reply { text }| text);
        Ok(format!("{} {first} {second}", tx.one::<i64>("SELECT count(*) FROM notes", ()).await?))
    }

    /// A page.
    #[resource(uri = "pages://{name}", mime_type = "text/markdown")]
    fn page(name: String) -> Result<String> {
        Ok(format!("# {name}"))
    }

    /// A greeting.
    #[prompt]
    fn greet(name: String) -> Result<String> {
        if name == "nobody" { Err(Error::not_found("There is no nobody.")) } else { Ok(format!("Greet {name}.")) }
    }

    #[completion(greet.name)]
    fn names(name: String) -> Result<Vec<String>> {
        Ok((0..150).map(|number| format!("{name}{number}")).collect())
    }
}

/// Returns JSON that is laid out on several lines.
struct Laid;

impl Tool for Laid {
    fn spec(&self) -> ToolSpec {
        let output = json!({ "type": "object", "properties": { "a": { "type": "integer" } } });
        ToolSpec::new(Spec::new("FixtureService", "laid_out", "Gives pretty JSON."), Kind::Query, output)
    }

    fn call(&self, _: Call) -> BoxFuture<'_, Result<Json>> {
        Box::pin(async { Ok(RawValue::from_string("{\r\n  \"a\": 1\n}".into())?) })
    }
}
