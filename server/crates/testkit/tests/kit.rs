//! The kit's helpers work, and its checks can fail.

use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, Json, Kind, Spec, Tool, ToolSpec};
use toolrack_testkit::{TestApp, json};

#[derive(Deserialize, JsonSchema)]
struct Settings {
    #[serde(default)]
    title: String,
}

/// Keeps notes.
#[plugin]
fn notes(settings: Settings) -> Result<Plugin> {
    let schema = Schema::new("notes").migration("CREATE TABLE notes (body TEXT NOT NULL)");
    Ok(Plugin::new().schema(schema).service(NoteService(settings)).instructions("list_notes", "List first."))
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    sure: bool,
}

struct NoteService(Settings);

/// Reads and writes notes.
#[service]
impl NoteService {
    /// Lists the notes.
    #[query]
    async fn list_notes(db: Db) -> Result<Vec<String>> {
        db.all("SELECT body FROM notes ORDER BY body", ()).await
    }

    /// Adds a signed note.
    #[mutation]
    async fn add_note(
        tx: Tx,
        author: FromContext<String>,
        /// What it says.
        body: String,
    ) -> Result<u64> {
        tx.execute("INSERT INTO notes VALUES ($1)", format!("{}: {body}", *author)).await
    }

    /// Reads a table that does not exist.
    #[query]
    async fn count_drafts(db: Db) -> Result<i64> {
        db.one("SELECT count(*) FROM missing_table", ()).await
    }

    /// Asks, and gives the answer.
    #[query]
    fn confirm(call: Call) -> Result<bool> {
        Ok(call.ask("sure", "Sure?")?.is_some_and(|Confirmation { sure }| sure))
    }

    /// A page under the title.
    #[resource(uri = "notes://{page}")]
    fn page(
        &self,
        /// Its name.
        page: String,
    ) -> Result<String> {
        Ok(format!("{}: {page}", self.0.title))
    }

    /// Asks for a summary.
    #[prompt]
    fn summarize(
        /// What about.
        topic: String,
    ) -> Result<String> {
        Ok(format!("Summarize {topic}."))
    }

    #[completion(summarize.topic)]
    fn topics(topic: String) -> Result<Vec<String>> {
        Ok(vec![format!("{topic}s")])
    }
}

/// Breaks the rules.
#[plugin]
fn sloppy() -> Result<Plugin> {
    Ok(Plugin::new().tool(Sloppy).describe_service("SloppyService", "Breaks the rules."))
}

struct Sloppy;

impl Tool for Sloppy {
    fn spec(&self) -> ToolSpec {
        let mut spec = Spec::new("SloppyService", "delete_All", "");
        spec.input["properties"]["limit"] = json!({ "type": "integer", "minimum": 1, "default": 0 });
        ToolSpec::new(spec, Kind::Query, json!({ "type": "integer" }))
    }

    fn call(&self, _: Call) -> BoxFuture<'_, Result<Json>> {
        Box::pin(async { Ok(serde_json::value::to_raw_value("many")?) })
    }
}

#[tokio::test]
async fn calls_and_sql_share_one_database() {
    let app = TestApp::with(["notes"]).claims(json!({ "author": "Ada" })).await;
    app.check();
    app.call("add_note", json!({ "body": "a" })).await;
    app.also(["notes"]).claims(json!({ "author": "Bo" })).await.call("add_note", json!({ "body": "b" })).await;
    assert_eq!(app.execute("INSERT INTO notes VALUES ('C')").await, 1);
    let all = ["Ada: a", "Bo: b", "C"];
    assert_eq!(app.call("list_notes", json!({})).await, json!({ "result": all }));
    assert_eq!(app.compose("{ NoteService { list_notes } }").await["NoteService"]["list_notes"], json!(all));
    assert_eq!(app.rows::<String>("SELECT body FROM notes ORDER BY body").await, all);
    assert!(app.fails("add_note", json!({})).await.contains("body"));
    assert!(app.fails("add_notes", json!({})).await.contains("Unknown tool"));
}

#[tokio::test]
async fn documents_and_questions_are_reachable() {
    let app = TestApp::with(["notes"]).settings(json!({ "title": "Log" })).without_sample_data().await;
    assert_eq!(app.read("notes://中文").await, "Log: 中文");
    assert_eq!(app.prompt("summarize", json!({ "topic": "cats" })).await, "Summarize cats.");
    assert_eq!(app.complete("summarize", "topic", "cat").await, ["cats"]);
    assert_eq!((app.resources().await.len(), app.prompts().await.len()), (1, 1));
    assert_eq!(app.instructions().await, "List first.");
    let answered = app.try_call_answering("confirm", json!({}), json!({ "sure": { "sure": true } })).await;
    assert_eq!(answered, Ok(json!({ "result": true })));
    assert!(app.fails("confirm", json!({})).await.contains("cannot be asked"));
}

#[tokio::test]
async fn the_operator_decides_held_calls() {
    let app =
        TestApp::with(["notes"]).claims(json!({ "author": "Ada" })).config("tools.add_note.approval = true").await;
    let mut ids = Vec::new();
    for body in ["kept", "dropped"] {
        ids.push(app.call("add_note", json!({ "body": body })).await["approval_id"].as_str().unwrap().to_owned());
    }
    assert_eq!(app.pending().await.len(), 2);
    assert_eq!(app.approve(&ids[0]).await.unwrap()["status"], "approved");
    assert_eq!(app.reject(&ids[1], "No.").await.unwrap()["status"], "rejected");
    assert_eq!(app.rows::<String>("SELECT body FROM notes").await, ["Ada: kept"]);
}

#[tokio::test]
#[should_panic(expected = "missing_table")]
async fn a_failed_call_shows_the_cause_of_an_internal_error() {
    TestApp::with(["notes"]).await.call("count_drafts", json!({})).await;
}

#[tokio::test]
#[should_panic(expected = "missing_table")]
async fn so_does_a_failed_compose_query() {
    TestApp::with(["notes"]).await.compose("{ NoteService { count_drafts } }").await;
}

#[tokio::test]
async fn the_text_that_a_model_reads_has_no_cause() {
    let text = TestApp::with(["notes"]).await.fails("count_drafts", json!({})).await;
    assert!(text.contains("request id") && !text.contains("missing_table"), "{text}");
}

#[tokio::test]
async fn a_failed_start_gives_its_problems() {
    assert!(TestApp::with(["notes"]).settings(json!({ "titel": "" })).problems().await.contains("title"));
}

#[tokio::test]
async fn the_check_lists_each_miss() {
    let expected = [
        "tool `delete_All`: name it in snake_case",
        "tool `delete_All`: give it a doc comment",
        "tool `delete_All`: give the argument `limit` a doc comment",
        "tool `delete_All`: the default of `limit`, 0, does not fit its own schema",
        "tool `delete_All`: it is named like a mutation, but is a query",
    ];
    assert_eq!(TestApp::with(["sloppy"]).config("expose = ['tools']").await.misses(), expected);
}

#[tokio::test]
#[should_panic(expected = "does not fit its schema")]
async fn a_result_that_belies_its_schema_fails_the_test() {
    TestApp::with(["sloppy"]).config("expose = ['tools']").await.call("delete_All", json!({ "limit": 1 })).await;
}
