//! What only a server can do: connections that fail.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolrack_core::ErrorKind::{Forbidden, Internal, Invalid, NotFound, OutcomeUnknown, Unavailable};
use toolrack_db::testing::Scratch;
use toolrack_db::{Database, Location, Options};
use url::Url;

use crate::support::*;

async fn open(url: impl Into<String>) -> toolrack_core::Result<Database> {
    Database::open(&Location::Postgres(url.into()), Options { writable: true, ..Options::default() }).await
}

/// Ends every other connection to the database, as a restart would.
async fn disconnect_all(scratch: &Scratch) {
    let sql = "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity \
               WHERE datname = current_database() AND pid <> pg_backend_pid()";
    assert!(!open_directly(scratch).await.reader().rows(sql, &[]).await.unwrap().values.is_empty());
}

#[tokio::test]
async fn a_bad_url_or_an_absent_server_is_named_without_the_password() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    for (rest, kind, part) in [
        (format!("{address}/shop"), Unavailable, "server is running"),
        (format!("{address}/shop?sslmode=always"), Invalid, "verify-full"),
        (format!("{address}/shop?sslmode=verify-ca&sslrootcert=missing.pem"), Invalid, "missing.pem"),
        ("127.0.0.1:port/shop".into(), Invalid, "port"),
    ] {
        let text = assert_fails(open(format!("postgres://ann:hunter2@{rest}")).await, kind, part);
        assert!(text.contains("ann:***@127.0.0.1") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_password_is_hidden_in_a_url_that_lacks_its_host() {
    assert_eq!(Location::parse("postgres://ann:hunter2/shop").to_string(), "postgres://ann:***");
    assert_eq!(Location::parse("postgres://[::1]:1,b:2/shop").to_string(), "postgres://[::1]:1,b:2/shop");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_wrong_user_or_database_is_named() {
    let scratch = Scratch::postgres().await;
    let mut url = Url::parse(&scratch.url()).unwrap();
    url.set_path("absent");
    assert_fails(open(url.clone()).await, NotFound, "createdb");
    url.set_username("stranger").unwrap();
    assert_fails(open(url).await, Forbidden, "user and password");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn set_config_does_not_make_a_reader_writable() {
    let scratch = Scratch::postgres().await;
    let db = open_shop(&scratch).await.reader();
    db.rows("SELECT set_config('default_transaction_read_only', 'off', false)", &[]).await.unwrap();
    assert_fails(db.rows("INSERT INTO owners (name) VALUES ('Ann')", &[]).await, Internal, "read-only");

    let url = format!("{}?options=-cdefault_transaction_read_only%3Doff", scratch.url());
    let db = open(url).await.unwrap().reader();
    assert_fails(db.rows("DELETE FROM owners", &[]).await, Internal, "read-only");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn describe_sees_into_functions() {
    let scratch = Scratch::postgres().await;
    let database = open_shop(&scratch).await;
    script(
        &database,
        "CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM pets); END'",
    )
    .await;
    assert_eq!(database.reader().describe("SELECT total()").await.unwrap().tables, ["pets"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn dead_pooled_connections_fail_no_call() {
    let scratch = Scratch::postgres().await;
    let database = open_shop(&scratch).await;
    disconnect_all(&scratch).await;
    assert!(owners(&database).await.is_empty());
    add_owner(&database, "Ann").await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_lost_before_the_commit_means_try_again() {
    let scratch = Scratch::postgres().await;
    let database = open_shop(&scratch).await;
    let transaction = database.begin().await.unwrap();
    transaction.tx().execute("INSERT INTO owners (name) VALUES ('Ann')", ()).await.unwrap();
    disconnect_all(&scratch).await;
    assert_fails(transaction.commit().await, Unavailable, "try again");
    assert!(owners(&database).await.is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_answer_is_lost_is_unknown() {
    let scratch = Scratch::postgres().await;
    let direct = open_shop(&scratch).await;
    let mut url = Url::parse(&scratch.url()).unwrap();
    let server = url.socket_addrs(|| Some(5432)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    url.set_query(Some("sslmode=disable"));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay_until_committed(client, TcpStream::connect(&*server).await.unwrap()));
        }
    });
    assert_fails(add_owner(&open(url).await.unwrap(), "Ann").await, OutcomeUnknown, "same idempotency key");
    assert_eq!(owners(&direct).await, ["Ann"]);
}

async fn relay_until_committed(mut client: TcpStream, mut server: TcpStream) -> std::io::Result<()> {
    let (mut request, mut reply) = ([0; 8192], [0; 8192]);
    loop {
        tokio::select! {
            read = client.read(&mut request) => match read? {
                0 => return Ok(()),
                length => server.write_all(&request[..length]).await?,
            },
            read = server.read(&mut reply) => match &reply[..read?] {
                reply if reply.is_empty() || reply.windows(7).any(|window| window == b"COMMIT\0") => return Ok(()),
                reply => client.write_all(reply).await?,
            },
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deadlock_means_try_again() {
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    let (first, second) = (database.begin().await.unwrap(), database.begin().await.unwrap());
    let (first, second) = (&first.tx(), &second.tx());
    tokio::try_join!(first.lock("a"), second.lock("b")).unwrap();
    let (one, other) = tokio::join!(first.lock("b"), second.lock("a"));
    assert!(one.is_ok() != other.is_ok());
    assert_fails(one.and(other), Unavailable, "try again");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_exhausted_pool_means_try_again_and_leaves_reads_alone() {
    let scratch = Scratch::postgres().await;
    let database = open_with_short_timeout(&scratch).await;
    let results = futures_util::future::join_all((0..11).map(|_| database.begin())).await;
    database.ping().await.unwrap();
    assert_fails(results.into_iter().collect::<Result<Vec<_>, _>>(), Unavailable, "try again");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn writes_resume_once_the_server_takes_them_again() {
    let scratch = Scratch::postgres().await;
    let operator = open_directly(&scratch).await;
    operator.migrate(&[&shop()]).await.unwrap();
    let name = Url::parse(&scratch.url()).unwrap().path().replace('/', "");
    script(&operator, &format!("ALTER DATABASE {name} SET default_transaction_read_only = on")).await;
    let database = open_directly(&scratch).await;
    assert_fails(add_owner(&database, "Ann").await, Unavailable, "try again");
    script(&operator, &format!("ALTER DATABASE {name} RESET ALL")).await;
    add_owner(&database, "Ann").await.unwrap();
}
