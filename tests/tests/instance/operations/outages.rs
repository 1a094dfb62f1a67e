//! The database fails under a server that keeps running: a restart, a full disk, a lost commit, a lock.

use std::fs;
use std::sync::{Arc, Mutex};

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolrack_tests::{Server, eventually};

use super::load::{Answer, Load, Tally, Write};
use super::store::{AGENT, Store, project};

async fn read(server: &Server) -> Answer {
    Answer::to(server.get("/api/project/tasks/1").bearer_auth(AGENT)).await
}

async fn until_ready(server: &Server) {
    eventually("the server is ready", async || Answer::to(server.get("/readyz")).await.is_done()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn service_returns_by_itself_after_postgres_restarts_or_crashes() {
    let store = Store::postgres();
    let server = store.project().serve().await;
    let load = Load::start(&server.client, &server.url, "restart-");
    for mode in ["fast", "immediate"].repeat(3) {
        load.wait_for(50, Answer::is_done).await;
        store.server().stop(mode);
        load.wait_for(20, |answer| *answer == Answer::Unavailable).await;
        assert_eq!(read(&server).await, Answer::Unavailable);
        assert_eq!(Answer::to(server.get("/readyz")).await, Answer::Unavailable);
        assert!(Answer::to(server.get("/healthz")).await.is_done());

        store.server().start();
        until_ready(&server).await;
        assert!(read(&server).await.is_done());
    }
    load.wait_for(50, Answer::is_done).await;
    let writes = load.stop().await;
    assert!(writes.iter().all(|write| write.answer != Answer::Silence));
    let mut tally = Tally::default();
    tally.settle(&store, &server, "restart-", &writes).await;
    println!("PostgreSQL restarts: {tally:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_goes_silent_fails_readiness_before_a_call_would_time_out() {
    let store = Store::postgres();
    let server = project(&store.url(), "[limits]\ntimeout_seconds = 600").serve().await;
    let backends = store.rows("SELECT pid FROM pg_stat_activity WHERE application_name = 'toolrack'").join(" ");
    let signal = |name| store.server().shell(&format!("kill -{name} {backends} $(head -1 data/postmaster.pid)"));

    signal("STOP");
    let answer = Answer::to(server.get("/readyz")).await;
    signal("CONT");
    assert_eq!(answer, Answer::Unavailable);
    until_ready(&server).await;
}

/// A limit on the size of files stands in for the end of the disk, since filling one takes root.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_full_disk_is_never_success_on_sqlite() {
    use rlimit::{INFINITY, Resource, prlimit};

    let store = Store::sqlite();
    // With the signal ignored, the write fails instead of ending the process.
    let script = r#"trap '' XFSZ; exec "$0" serve --bind 127.0.0.1:0"#;
    let binary = toolrack_tests::binary().to_str().unwrap();
    let server = store.project().program("sh").serve_with(&["-c", script, binary]).await;
    let limit = |bytes| prlimit(server.id().cast_signed(), Resource::FSIZE, Some((bytes, INFINITY)), None).unwrap();
    let first = Write::send(&server.client, &server.url, "full-first").await;
    limit(fs::metadata(store.url() + "-wal").unwrap().len() + 500_000);

    let load = Load::start(&server.client, &server.url, "full-");
    load.wait_for(50, |answer| !answer.is_done()).await;
    let mut writes = load.stop().await;
    writes.push(first);
    assert!(read(&server).await.is_done());

    limit(INFINITY);
    let mut tally = Tally::default();
    tally.settle(&store, &server, "full-", &writes).await;
    assert!(tally.acknowledged > 1, "{tally:?}");
    println!("A full disk on SQLite: {tally:?}");
}

/// With no room for its log, PostgreSQL gives up in the middle of a commit.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn a_full_disk_is_never_success_on_postgres() {
    let store = Store::postgres();
    let (server, postgres) = (store.project().serve().await, store.server());
    let used = store.rows("SELECT file_offset FROM pg_walfile_name_offset(pg_current_wal_insert_lsn())");
    postgres.stop("fast");
    postgres.start_after(&format!("ulimit -f {}", (used[0].parse::<u64>().unwrap() + 500_000) / 512));

    let load = Load::start(&server.client, &server.url, "full-");
    load.wait_for(50, |answer| !answer.is_done()).await;
    let writes = load.stop().await;
    assert!(fs::read_to_string(postgres.path("log")).unwrap().contains("PANIC:  could not write to log file"));

    postgres.stop("immediate");
    postgres.start();
    until_ready(&server).await;
    let mut tally = Tally::default();
    tally.settle(&store, &server, "full-", &writes).await;
    assert!(tally.acknowledged > 0, "{tally:?}");
    println!("A full disk on PostgreSQL: {tally:?}");
}

/// Which half of the next commit a relay loses.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Request,
    Reply,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn a_connection_lost_at_the_commit_is_unknown_and_the_key_settles_it() {
    let store = Store::postgres();
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), store.server().port);
    let url = store.url().replace(&format!("127.0.0.1:{port}"), &listener.local_addr().unwrap().to_string());
    let next_loss = Arc::<Mutex<Option<Loss>>>::default();
    let shared = next_loss.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, port, shared.clone()));
        }
    });
    let server = project(&format!("{url}?sslmode=disable"), "").serve().await;

    for (loss, key, stored) in [(Loss::Request, "lost-request", 0), (Loss::Reply, "lost-reply", 1)] {
        *next_loss.lock().unwrap() = Some(loss);
        let write = Write::send(&server.client, &server.url, key).await;
        assert_eq!(write.answer, Answer::Unknown);
        let mut tally = Tally::default();
        tally.settle(&store, &server, key, &[write]).await;
        assert_eq!(tally.unsure_and_stored, stored);
    }
}

async fn relay(mut client: TcpStream, port: u16, next_loss: Arc<Mutex<Option<Loss>>>) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut request, mut reply) = ([0; 8192], [0; 8192]);
    let mut loss = None;
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = &request[..length?];
                if request.windows(7).any(|window| window == b"COMMIT;") {
                    loss = next_loss.lock().unwrap().take();
                }
                if request.is_empty() || loss == Some(Loss::Request) {
                    return Ok(());
                }
                server.write_all(request).await?;
            }
            length = server.read(&mut reply) => {
                let reply = &reply[..length?];
                if reply.is_empty() || loss == Some(Loss::Reply) {
                    return Ok(());
                }
                client.write_all(reply).await?;
            }
        }
    }
}

#[tokio::test]
async fn while_another_program_holds_sqlites_lock_reads_go_on_and_writes_are_told_to_try_again() {
    let store = Store::sqlite();
    let server = store.project().serve().await;
    let other = rusqlite::Connection::open(store.file()).unwrap();
    other.execute_batch("BEGIN IMMEDIATE; DELETE FROM tasks").unwrap();

    let (write, read) = tokio::join!(Write::send(&server.client, &server.url, "locked"), read(&server));
    assert_eq!(write.answer, Answer::Unavailable);
    assert!(read.is_done(), "{read:?}");

    other.execute_batch("ROLLBACK").unwrap();
    Tally::default().settle(&store, &server, "locked", &[write]).await;
}
