//! Opening SQLite files, and sharing them with other programs.

use std::fs;

use rusqlite::Connection;
use toolrack_core::ErrorKind::{Conflict, Invalid, NotFound, Unavailable};
use toolrack_core::db::Schema;
use toolrack_db::testing::Scratch;
use toolrack_db::{Database, Location, Options};

use crate::support::*;

/// A file that another program made and closed.
fn foreign_file(journal_mode: &str) -> Scratch {
    let scratch = Scratch::sqlite();
    let sql = format!("PRAGMA journal_mode = {journal_mode}; CREATE TABLE owners (id INTEGER PRIMARY KEY, name TEXT)");
    Connection::open(path(&scratch)).unwrap().execute_batch(&sql).unwrap();
    add_as_another_program(&scratch, "Ann");
    scratch
}

fn add_as_another_program(scratch: &Scratch, name: &str) -> Connection {
    let other = Connection::open(path(scratch)).unwrap();
    other.execute("INSERT INTO owners (name) VALUES (?1)", [name]).unwrap();
    other
}

#[tokio::test]
async fn a_bad_path_is_named_with_its_fix() {
    let folder = tempfile::tempdir().unwrap();
    let [missing, text, cut] = ["missing.db", "text.db", "cut.db"].map(|name| folder.path().join(name));
    fs::write(&text, "id,name\n".repeat(100)).unwrap();
    fs::write(&cut, &fs::read(path(&foreign_file("DELETE"))).unwrap()[..4096]).unwrap();
    for writable in [false, true] {
        for (path, kind, part) in [
            (missing.as_path(), NotFound, "toolrack seed"),
            (folder.path(), Invalid, "is a folder"),
            (&text, Invalid, "not a SQLite database"),
            (&cut, Invalid, "corrupt"),
        ] {
            let result =
                Database::open(&Location::Sqlite(path.into()), Options { writable, ..Options::default() }).await;
            assert!(assert_fails(result, kind, part).contains(path.to_str().unwrap()));
        }
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[tokio::test]
async fn a_writable_file_is_durable_and_whole_once_closed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new folder/a?b#c.db");
    let options = Options { writable: true, create: true, ..Options::default() };
    let database = Database::open(&Location::Sqlite(path.clone()), options).await.unwrap();
    database.migrate(&[&shop()]).await.unwrap();
    let transaction = database.begin().await.unwrap();
    assert_eq!(transaction.tx().one::<String>("PRAGMA journal_mode", ()).await.unwrap(), "wal");
    assert_eq!(transaction.tx().one::<i64>("PRAGMA synchronous", ()).await.unwrap(), 2);
    transaction.commit().await.unwrap();
    database.close().await;
    assert_eq!(
        path.parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>(),
        [path]
    );
    assert_fails(database.begin().await, Unavailable, "try again");
}

#[tokio::test]
async fn reading_changes_no_byte_and_sees_later_writes() {
    for journal_mode in ["DELETE", "WAL"] {
        let scratch = foreign_file(journal_mode);
        let before = fs::read(path(&scratch)).unwrap();
        let database = open_read_only(&scratch).await;
        database.check_versions(&[&shop()]).await.unwrap();
        assert_eq!(owners(&database).await, ["Ann"]);
        database.close().await;
        assert!(fs::read(path(&scratch)).unwrap() == before);

        assert_eq!(owners(&database).await, ["Ann"]);
        add_as_another_program(&scratch, "Bob");
        assert_eq!(owners(&database).await, ["Ann", "Bob"]);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_wal_file_is_read_in_a_read_only_folder() {
    use std::os::unix::fs::PermissionsExt;

    // Root ignores permissions. For anyone else this call fails, and changes nothing.
    #[expect(unsafe_code)]
    // SAFETY: it takes no pointer, and affects only this thread and those that it starts.
    unsafe {
        libc::setfsuid(65534)
    };
    let scratch = foreign_file("WAL");
    let folder = path(&scratch).parent().unwrap();
    let set_mode = |mode| fs::set_permissions(folder, fs::Permissions::from_mode(mode)).unwrap();
    let write = |name| {
        set_mode(0o700);
        add_as_another_program(&scratch, name)
    };
    fs::File::open(path(&scratch)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    set_mode(0o500);
    fs::write(folder.join("probe"), "").unwrap_err();

    let writable = Database::open(scratch.location(), Options { writable: true, ..Options::default() }).await;
    assert_fails(writable, Invalid, "--read-only");
    let database = open_read_only(&scratch).await;
    assert_eq!(owners(&database).await, ["Ann"]);

    drop(write("Bob"));
    set_mode(0o500);
    assert_eq!(owners(&database).await, ["Ann", "Bob"]);

    let _still_open = write("Cy");
    set_mode(0o500);
    assert_eq!(owners(&database).await, ["Ann", "Bob", "Cy"]);
    set_mode(0o700);
}

#[tokio::test]
async fn while_another_program_writes_reads_go_on_and_writes_wait() {
    let scratch = foreign_file("WAL");
    let (database, hurried) = (scratch.open().await, open_with_short_timeout(&scratch).await);
    let other = Connection::open(path(&scratch)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(owners(&database).await, ["Ann"]);
    assert_fails(add_owner(&hurried, "Bob").await, Unavailable, "try again");

    let mut waiting = Box::pin(add_owner(&database, "Cy"));
    assert_pending(&mut waiting).await;
    other.execute_batch("COMMIT").unwrap();
    waiting.await.unwrap();
}

#[tokio::test]
async fn a_read_waits_for_a_lock_without_blocking_its_thread() {
    let scratch = foreign_file("DELETE");
    let database = open_read_only(&scratch).await;
    let other = Connection::open(path(&scratch)).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let mut waiting = Box::pin(owners(&database));
    assert_pending(&mut waiting).await;
    other.execute_batch("COMMIT").unwrap();
    assert_eq!(waiting.await, ["Ann"]);
}

#[tokio::test]
async fn a_snapshot_holds_what_was_committed() {
    let (scratch, target) = (Scratch::sqlite(), Scratch::sqlite());
    let database = open_shop(&scratch).await;
    add_owner(&database, "Ann").await.unwrap();
    let unfinished = database.begin().await.unwrap();
    unfinished.tx().execute("DELETE FROM owners", ()).await.unwrap();
    database.snapshot_to(path(&target)).await.unwrap();
    assert_eq!(owners(&target.open().await).await, ["Ann"]);
    assert_fails(database.snapshot_to(path(&scratch)).await, Conflict, "already exists");
}

#[tokio::test]
async fn full_text_search_and_table_functions_are_allowed() {
    let scratch = Scratch::sqlite();
    let database = scratch.open().await;
    let search = Schema::new("search")
        .migration("CREATE VIRTUAL TABLE search USING fts5(text, tokenize = trigram)")
        .migration("CREATE VIRTUAL TABLE terms USING fts5vocab(search, row)");
    database.migrate(&[&search]).await.unwrap();
    assert!(database.is_empty(&[]).await.unwrap());
    let transaction = database.begin().await.unwrap();
    transaction.tx().execute("INSERT INTO search SELECT value FROM json_each($1)", r#"["toolrack"]"#).await.unwrap();
    transaction.commit().await.unwrap();

    let db = open_read_only(&scratch).await.reader();
    assert_eq!(db.describe("SELECT text FROM search").await.unwrap().tables, ["search"]);
    assert_eq!(db.one::<String>("SELECT text FROM search WHERE search MATCH 'olra'", ()).await.unwrap(), "toolrack");
    assert_eq!(db.one::<i64>("SELECT count(*) FROM terms", ()).await.unwrap(), 6);
}
