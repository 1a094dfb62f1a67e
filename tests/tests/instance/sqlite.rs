//! SQLite files that are replaced under a server, and callers who would hold up the others.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use rusqlite::Connection;
use toolrack_tests::{Project, Server, Value, eventually, json};

const TOOLS: &str = r#"
[databases.main]
url = "live/notes.db"

[apps.notes]
plugins = ["sql"]
database = "main"
expose = ["rest"]

[apps.notes.settings.sql.list]
description = "Lists the notes"
statement = "SELECT text FROM notes ORDER BY id"
"#;

const ADD: &str = r#"
[apps.notes.settings.sql.add]
description = "Adds a note"
statement = "INSERT INTO notes (text) VALUES (:text) RETURNING id"
parameters.text = { type = "string" }
mutation = true
"#;

/// A project whose database has the note `old`.
fn project(tools: &str) -> Project {
    let project = Project::new(&format!("{TOOLS}{tools}"));
    create(&project, "live/notes.db", "old");
    project
}

fn tool(name: &str, statement: &str) -> String {
    let mutation = !statement.starts_with("SELECT");
    format!(
        "[apps.notes.settings.sql.{name}]\ndescription = 'A tool'\nstatement = {statement:?}\nmutation = {mutation}\n"
    )
}

fn create(project: &Project, file: &str, note: &str) {
    fs::create_dir_all(project.path(file).parent().unwrap()).unwrap();
    let sql = format!("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT); INSERT INTO notes VALUES (1, '{note}')");
    open(project, file).execute_batch(&sql).unwrap();
}

fn open(project: &Project, file: &str) -> Connection {
    Connection::open(project.path(file)).unwrap()
}

/// A copy of the live file, with toolrack's tables, whose one note is `backup`.
fn back_up(project: &Project, file: &str) {
    fs::create_dir_all(project.path(file).parent().unwrap()).unwrap();
    open(project, "live/notes.db").execute("VACUUM INTO ?1", [project.path(file).to_str()]).unwrap();
    open(project, file).execute_batch("DELETE FROM notes; INSERT INTO notes VALUES (1, 'backup')").unwrap();
}

/// The notes in a file, which must be sound.
fn stored(project: &Project, file: &str) -> Vec<String> {
    let file = open(project, file);
    assert_eq!(file.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    let mut notes = file.prepare("SELECT text FROM notes ORDER BY id").unwrap();
    notes.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn rename(project: &Project, from: &str, to: &str) {
    fs::rename(project.path(from), project.path(to)).unwrap();
}

async fn status(server: &Server, path: &str) -> u16 {
    server.get(path).send().await.unwrap().status().as_u16()
}

async fn read(server: &Server, tool: &str) -> Value {
    server.get(&format!("/api/notes/SqlService/{tool}")).send().await.unwrap().json().await.unwrap()
}

async fn write(server: &Server, tool: &str, arguments: Value) -> (u16, String) {
    let reply = server.post(&format!("/api/notes/SqlService/{tool}")).json(&arguments).send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

async fn add(server: &Server, text: &str) -> u16 {
    write(server, "add", json!({ "text": text })).await.0
}

/// Asks often enough at once to reach each of the server's connections.
async fn assert_lists(server: &Server, notes: &[&str]) {
    let rows: Vec<_> = notes.iter().map(|text| json!({ "text": text })).collect();
    for reply in join_all((0..20).map(|_| read(server, "list"))).await {
        assert_eq!(reply, json!({ "result": rows }));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn writes_go_to_the_backup_that_replaced_the_file() {
    let ways: [fn(&Project); 4] = [
        |project| rename(project, "new/notes.db", "live/notes.db"),
        |project| {
            rename(project, "live", "previous");
            rename(project, "new", "live");
        },
        |project| {
            std::os::unix::fs::symlink(project.path("new/notes.db"), project.path("link")).unwrap();
            rename(project, "link", "live/notes.db");
        },
        |project| {
            fs::remove_file(project.path("live/notes.db")).unwrap();
            fs::copy(project.path("new/notes.db"), project.path("live/notes.db")).unwrap();
        },
    ];
    for replace in ways {
        let project = project(ADD);
        let server = project.serve().await;
        back_up(&project, "new/notes.db");
        // This one is still in the log, which must not be applied to the backup.
        assert_eq!(add(&server, "before").await, 200);
        replace(&project);
        assert_eq!(add(&server, "after").await, 200);
        assert_lists(&server, &["backup", "after"]).await;
        drop(server);
        assert_eq!(stored(&project, "live/notes.db"), ["backup", "after"]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_file_is_migrated_or_refused_as_at_a_start() {
    let project = project(ADD);
    let server = project.serve().await;
    back_up(&project, "newer.db");
    open(&project, "newer.db").execute("UPDATE toolrack_migrations SET version = 999", []).unwrap();
    project.write("text.db", "id,text\n".repeat(100));
    for unusable in ["newer.db", "text.db"] {
        rename(&project, unusable, "live/notes.db");
        assert_eq!((add(&server, "lost").await, status(&server, "/readyz").await), (503, 503), "{unusable}");
    }

    create(&project, "plain.db", "from before toolrack");
    rename(&project, "plain.db", "live/notes.db");
    assert_eq!((add(&server, "after").await, status(&server, "/readyz").await), (200, 200));
    assert_lists(&server, &["from before toolrack", "after"]).await;
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_is_acknowledged_while_the_file_is_gone() {
    let ways: [fn(&Project); 2] = [
        |project| fs::remove_file(project.path("live/notes.db")).unwrap(),
        |project| fs::write(project.path("live/notes.db"), "").unwrap(),
    ];
    for remove in ways {
        let project = project(ADD);
        let server = project.serve().await;
        back_up(&project, "backup.db");
        assert_eq!(add(&server, "before").await, 200);
        remove(&project);
        assert_eq!((add(&server, "lost").await, status(&server, "/readyz").await), (503, 503));
        assert_eq!(status(&server, "/api/notes/SqlService/list").await, 503);

        fs::copy(project.path("backup.db"), project.path("live/notes.db")).unwrap();
        assert_eq!((status(&server, "/readyz").await, add(&server, "after").await), (200, 200));
        drop(server);
        assert_eq!(stored(&project, "live/notes.db"), ["backup", "after"]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_is_moved_away_takes_every_write_with_it() {
    let project = project(ADD);
    let server = project.serve().await;
    assert_eq!(add(&server, "before").await, 200);
    rename(&project, "live/notes.db", "moved.db");
    assert_eq!(add(&server, "lost").await, 503);
    wait_for_empty_log(&project).await;
    assert_eq!(stored(&project, "moved.db"), ["old", "before"]);
}

#[cfg(unix)]
#[tokio::test]
async fn writes_outlast_the_removal_of_the_log() {
    let project = project(ADD);
    let server = project.serve().await;
    assert_eq!(add(&server, "before").await, 200);
    fs::remove_file(project.path("live/notes.db-wal")).unwrap();
    assert_eq!(add(&server, "after").await, 200);
    drop(server);
    assert_eq!(stored(&project, "live/notes.db"), ["old", "before", "after"]);
}

fn log_bytes(project: &Project) -> u64 {
    project.path("live/notes.db-wal").metadata().map_or(0, |log| log.len())
}

async fn wait_for_empty_log(project: &Project) {
    eventually("the log is empty", async || log_bytes(project) == 0).await;
}

#[tokio::test]
async fn a_backup_may_be_copied_over_an_idle_file() {
    let project = project(ADD);
    let server = project.serve().await;
    back_up(&project, "backup.db");
    assert_eq!(add(&server, "before").await, 200);
    assert_lists(&server, &["old", "before"]).await;
    wait_for_empty_log(&project).await;
    // The server notes the state of the file just after it empties the log.
    tokio::time::sleep(Duration::from_millis(500)).await;
    fs::copy(project.path("backup.db"), project.path("live/notes.db")).unwrap();
    assert_lists(&server, &["backup"]).await;
    assert_eq!(add(&server, "after").await, 200);
    drop(server);
    assert_eq!(stored(&project, "live/notes.db"), ["backup", "after"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_read_only_app_serves_the_new_file_by_itself() {
    for journal_mode in ["DELETE", "WAL"] {
        let project = project("");
        open(&project, "live/notes.db").pragma_update(None, "journal_mode", journal_mode).unwrap();
        let server = project.serve().await;
        // In WAL mode this stays in the log, since the server has the file open.
        open(&project, "live/notes.db").execute("INSERT INTO notes (text) VALUES ('older')", []).unwrap();
        assert_lists(&server, &["old", "older"]).await;
        for note in ["new", "newer"] {
            create(&project, "new.db", note);
            rename(&project, "new.db", "live/notes.db");
            assert_lists(&server, &[note]).await;
        }
        create(&project, "new.db", "copied");
        fs::copy(project.path("new.db"), project.path("live/notes.db")).unwrap();
        assert_lists(&server, &["copied"]).await;
        assert_eq!(stored(&project, "live/notes.db"), ["copied"]);
    }
}

#[tokio::test]
async fn overlapping_reads_leave_the_log_bounded() {
    let numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000) SELECT max(i) FROM n";
    let slow = tool("slow", &format!("SELECT ({numbers}) AS total FROM notes WHERE id = 1"));
    let project = project(&(slow + &tool("fill", "REPLACE INTO notes VALUES (2, hex(randomblob(1000000)))")));
    let (server, is_done) = (project.serve().await, AtomicBool::new(false));
    let reads = join_all((0..6).map(async |_| {
        while !is_done.load(Ordering::Relaxed) {
            read(&server, "slow").await;
        }
    }));
    let writes = async {
        for _ in 0..100 {
            assert_eq!(write(&server, "fill", json!({})).await.0, 200);
            assert!(log_bytes(&project) < 150 << 20, "{} bytes", log_bytes(&project));
        }
        is_done.store(true, Ordering::Relaxed);
    };
    tokio::join!(reads, writes);
}

/// Shows that with one async thread, other calls are answered while `tool` runs one long instruction.
async fn assert_others_go_on(project: Project, tool: &str) {
    let server = project.env("TOKIO_WORKER_THREADS", "1").serve().await;
    assert_lists(&server, &["old"]).await;
    for round in ["first", "second"] {
        let is_done = AtomicBool::new(false);
        let slow = async {
            assert!(read(&server, tool).await["result"].is_array());
            is_done.store(true, Ordering::Relaxed);
        };
        let others = async {
            let mut answered = 0;
            while !is_done.load(Ordering::Relaxed) {
                assert_eq!(status(&server, "/healthz").await, 200);
                answered += 1;
            }
            answered
        };
        let answered = tokio::join!(biased; slow, others).1;
        assert!(answered > 10, "only {answered} calls were answered beside the {round} run");
    }
}

#[tokio::test]
async fn like_on_a_large_value_holds_up_nobody() {
    let pattern = format!("%{}b", "a".repeat(40));
    let project = project(&tool("like", &format!("SELECT text LIKE '{pattern}' AS found FROM pages")));
    let sql = "CREATE TABLE pages AS SELECT printf('%.*c', 1000000, 'a') AS text";
    open(&project, "live/notes.db").execute_batch(sql).unwrap();
    assert_others_go_on(project, "like").await;
}

#[tokio::test]
async fn counting_a_large_table_holds_up_nobody() {
    // Small pages, and two counts, stand in for hundreds of megabytes.
    let project =
        project(&tool("count", &format!("SELECT {} AS total", ["(SELECT count(*) FROM pages)"; 2].join(" + "))));
    let sql = "PRAGMA page_size = 512; VACUUM; CREATE TABLE pages AS
               WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) SELECT zeroblob(400) FROM n";
    open(&project, "live/notes.db").execute_batch(sql).unwrap();
    assert_others_go_on(project, "count").await;
}

#[tokio::test]
async fn a_rollback_fails_only_its_own_caller() {
    let refusals = tool("duplicate", "INSERT OR ROLLBACK INTO notes VALUES (1, 'again')")
        + &tool("erase", "DELETE FROM notes WHERE id = 1");
    let project = project(&format!("{ADD}{refusals}"));
    let trigger = "CREATE TRIGGER keep BEFORE DELETE ON notes BEGIN SELECT RAISE(ROLLBACK, 'Notes are kept'); END";
    open(&project, "live/notes.db").execute_batch(trigger).unwrap();
    let (server, is_done) = (project.serve().await, AtomicBool::new(false));
    let refused = join_all(["duplicate", "erase"].map(async |tool| {
        while !is_done.load(Ordering::Relaxed) {
            assert_eq!(write(&server, tool, json!({})).await.0, 409);
        }
    }));
    let others = async {
        join_all((0..12).map(async |_| {
            for _ in 0..25 {
                assert_eq!(add(&server, "note").await, 200);
            }
        }))
        .await;
        is_done.store(true, Ordering::Relaxed);
    };
    tokio::join!(refused, others);
    assert_eq!(stored(&project, "live/notes.db").len(), 1 + 12 * 25);
    assert!(write(&server, "erase", json!({})).await.1.contains("Notes are kept"));
}

#[tokio::test]
async fn a_stored_view_may_have_a_string_in_double_quotes() {
    let project = project(&tool("labels", r#"SELECT "label" FROM labels"#));
    open(&project, "live/notes.db").execute_batch(r#"CREATE VIEW labels AS SELECT "A note" AS label"#).unwrap();
    assert_eq!(read(&project.serve().await, "labels").await, json!({ "result": [{ "label": "A note" }] }));

    project.write("config.toml", format!("{TOOLS}{}", tool("labels", r#"SELECT "lable" AS label FROM labels"#)));
    assert!(project.run(&["check"]).failure(2).contains("no such column: lable"));
}
