//! On someone else's PostgreSQL: behind a pooler, under a greedy caller, and with the manual's certificates.

use std::fs;
use std::process::Command;

use toolrack_tests::{Postgres, Project, Run, Server, eventually, json};

const ANN: &str = "ann-0123456789abcdefghijklmn";
const BOB: &str = "bob-0123456789abcdefghijklmn";

/// SQL tools on `url`. A statement that starts with `INSERT` is a mutation.
fn project(url: &str, tools: &[(&str, &str)]) -> Project {
    let mut config = format!(
        "limits.timeout_seconds = 300
         databases.shop.url = '{url}'
         auth.keys.ann = {{ key = '{ANN}', scopes = ['shop:write'] }}
         auth.keys.bob = {{ key = '{BOB}', scopes = ['shop:write'] }}
         [apps.shop]
         plugins = ['sql']
         database = 'shop'
         expose = ['tools', 'rest']\n"
    );
    for (name, sql) in tools {
        let mutation = sql.starts_with("INSERT");
        config +=
            &format!("settings.sql.{name} = {{ description = 'A', mutation = {mutation}, statement = \"{sql}\" }}\n");
    }
    Project::new(&config)
}

fn read(server: &Server, tool: &str, key: &str) -> impl Future<Output = u16> + use<> {
    status(server.get(&format!("/api/shop/SqlService/{tool}")).bearer_auth(key))
}

fn write(server: &Server, tool: &str) -> impl Future<Output = u16> + use<> {
    status(server.post(&format!("/api/shop/SqlService/{tool}")).bearer_auth(ANN).json(&json!({})))
}

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.map_or(0, |response| response.status().as_u16())
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_second_client_of_a_pooler_finds_its_server_process_as_it_was() {
    let postgres = Postgres::create();
    postgres.rows("postgres", "CREATE TABLE notes (body text)");
    let pooler = postgres.pooler("pool_size=1 connect_query='SET lock_timeout = 1234'").await;
    let look = || {
        let sql = "SELECT pg_backend_pid(), current_user, nullif(current_setting('app.tenant', true), ''), \
                   (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') \
                   FROM pg_sleep(0); SELECT name, setting FROM pg_settings";
        Run::from(Command::new("psql").args(["-XAtq", "-c", sql, &pooler.url]).output().unwrap()).success()
    };
    let before = look();
    assert!(before.contains("lock_timeout|1234"), "{before}");

    let meddle = "SELECT concat(set_config('app.tenant', 'a', false), set_config('lock_timeout', '9', false), \
                  pg_advisory_lock(1), set_config('role', 'pg_write_all_data', false)) AS body";
    let project = project(&pooler.url, &[("peek", meddle), ("poke", &format!("INSERT INTO notes {meddle}"))]);
    project.run(&["check"]).success();
    assert_eq!(look(), before);
    project.write("config.toml", project.read("config.toml").replace("pg_write_all_data", "postgres"));
    let server = project.serve().await;
    for _ in 0..2 {
        assert_eq!(read(&server, "peek", ANN).await, 200);
        assert_eq!(look(), before);
        assert_eq!(write(&server, "poke").await, 200);
        assert_eq!(look(), before);
    }
    assert_eq!(postgres.rows("postgres", "SELECT count(*) FROM notes"), ["2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_plain_read_leaves_another_programs_lock_in_a_poolers_process() {
    let postgres = Postgres::create();
    let pooler = postgres.pooler("pool_size=1").await;
    let server = project(&pooler.url, &[("count", "SELECT count(*) AS n FROM pg_class")]).serve().await;
    Run::from(Command::new("psql").args(["-Xc", "SELECT pg_advisory_lock(1)", &pooler.url]).output().unwrap())
        .success();
    assert_eq!((read(&server, "count", ANN).await, status(server.get("/readyz")).await), (200, 200));
    assert_eq!(postgres.rows("postgres", "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), ["1"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_second_host_is_tried_and_may_be_a_unix_socket() {
    let postgres = Postgres::create();
    let (folder, port) = (postgres.path("data").display().to_string(), postgres.port);
    postgres.stop("fast");
    postgres.shell(&format!("pg_ctl start --silent --log log --options \"-h '' -p {port} -k {folder}\""));
    let absent = postgres.path("absent").display().to_string();
    let url = format!("postgres://postgres:{}@/postgres?host={absent},{folder}&port={port}", postgres.password);
    let project = project(&url, &[("local", "SELECT inet_server_addr() IS NULL AS is_local")]);
    assert_eq!(project.run(&["call", "local", "{}"]).json(), json!({ "result": [{ "is_local": true }] }));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_keys_slow_reads_leave_connections_for_another_key_and_for_readiness() {
    let postgres = Postgres::create();
    let tools = [("slow", "SELECT pg_sleep(250)::text AS done"), ("quick", "SELECT 1 AS one")];
    let server = project(&postgres.url("postgres"), &tools).serve().await;
    for _ in 0..20 {
        tokio::spawn(read(&server, "slow", ANN));
    }
    let sleeping = "SELECT count(*) >= 10 FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("ten reads are running", async || postgres.rows("postgres", sleeping) == ["t"]).await;
    assert_eq!(read(&server, "quick", BOB).await, 200);
    assert_eq!(status(server.get("/readyz")).await, 200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_column_fails_no_mutation_that_returns_every_column() {
    let postgres = Postgres::create();
    postgres.rows("postgres", "CREATE TABLE notes (body text)");
    let add = "INSERT INTO notes (body) SELECT pg_sleep(0.2)::text RETURNING *";
    let server = project(&postgres.url("postgres"), &[("add", add)]).serve().await;
    // At once, so that each of the pool's connections has run it.
    let writes: Vec<_> = (0..8).map(|_| tokio::spawn(write(&server, "add"))).collect();
    for write in writes {
        assert_eq!(write.await.unwrap(), 200);
    }
    postgres.rows("postgres", "ALTER TABLE notes ADD COLUMN author text");
    for _ in 0..8 {
        assert_eq!(write(&server, "add").await, 200);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_optional_filter_puts_no_error_in_the_servers_log() {
    let postgres = Postgres::create();
    let project = project(&postgres.url("postgres"), &[("find", "SELECT 1 AS n WHERE :n IS NULL OR 1 = :n")]);
    let parameter = "parameters.n = { type = 'integer', description = 'A' }, statement";
    project.write("config.toml", project.read("config.toml").replace("statement", parameter));
    project.run(&["check"]).success();
    let log = fs::read_to_string(postgres.path("log")).unwrap();
    assert!(!log.contains("ERROR") && !log.contains("WARNING"), "{log}");
}

/// The section "Creating Certificates" of the PostgreSQL manual: one that signs itself, and one from
/// a root by way of an intermediate. The server's and the client's have no extensions.
const CERTIFICATES: &str = r#"
    set -e
    printf 'basicConstraints = critical, CA:TRUE' > authority.cnf
    request() { openssl req -new -nodes -text -out $1.csr -keyout $1.key -subj /CN=$2; }
    sign() { openssl x509 -req -in $1.csr -text -days ${3-9} -CA $2.crt -CAkey $2.key -CAcreateserial -out $1.crt $4; }
    openssl req -new -x509 -days 9 -nodes -text -out alone.crt -keyout alone.key -subj /CN=localhost
    for name in root impostor; do
        request $name root.example.com
        openssl x509 -req -in $name.csr -text -days 9 -extfile authority.cnf -signkey $name.key -out $name.crt
    done
    request middle middle.example.com; sign middle root 9 '-extfile authority.cnf'
    request chained localhost; sign chained middle; cat middle.crt >> chained.crt
    request expired localhost; sign expired root -1
    request client postgres; sign client root
    request forged localhost; sign forged client; cat client.crt >> forged.crt
    printf 'basicConstraints = CA:FALSE' > server.cnf
    self_sign() { request $1 $2; openssl x509 -req -in $1.csr -days $3 -extfile $4.cnf -signkey $1.key -out $1.crt; }
    self_sign old_root old.example.com -1 authority
    self_sign other_server other.example.com 9 server
    for issuer in root old_root other_server; do
        request by_$issuer localhost; sign by_$issuer $issuer 9 '-extfile server.cnf'
    done
    chmod 600 *.key"#;

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn certificates_are_accepted_where_psql_accepts_them() {
    let postgres = Postgres::create();
    postgres.shell(CERTIFICATES);
    let folder = postgres.path("").display().to_string();
    // A key must belong to whoever runs psql.
    let own = Project::empty();
    fs::copy(postgres.path("client.key"), own.path("client.key")).unwrap();
    let client = format!("sslcert=@client.crt sslkey={}", own.path("client.key").display());

    let serve = |name: &str, login: &str, highest: &str| {
        postgres.stop("fast");
        postgres.write("data/pg_hba.conf", &format!("hostssl all all 127.0.0.1/32 {login}\n"));
        let files =
            format!("ssl_cert_file = '../{name}.crt'\nssl_key_file = '../{name}.key'\nssl_ca_file = '../root.crt'");
        postgres
            .write("data/postgresql.auto.conf", &format!("ssl = on\n{files}\nssl_max_protocol_version = '{highest}'"));
        postgres.start();
    };
    let check = |parameters: &str, variables: &[(&str, &str)], is_accepted: bool| {
        let parameters = parameters.replace('@', &folder);
        let text = format!("host=localhost hostaddr=127.0.0.1 port={} user=postgres {parameters}", postgres.port);
        let (mut psql, mut project) = (Command::new("psql"), project(&text, &[("one", "SELECT 1 AS one")]));
        for (name, value) in variables.iter().chain(&[("PGPASSWORD", &*postgres.password)]) {
            psql.env(name, value.replace('@', &folder));
            project = project.env(name, value.replace('@', &folder));
        }
        let by_psql = psql.args(["-Xwc", "SELECT 1", &text]).output().unwrap();
        assert_eq!(by_psql.status.success(), is_accepted, "psql, {parameters}: {by_psql:?}");
        let by_toolrack = project.command(&["check"]).output().unwrap();
        assert_eq!(by_toolrack.status.success(), is_accepted, "{parameters}: {by_toolrack:?}");
    };

    serve("alone", "scram-sha-256", "TLSv1.3");
    check("sslmode=verify-full sslrootcert=@alone.crt channel_binding=require", &[], true);
    check("", &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "@alone.crt")], true);
    check("", &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "@root.crt")], false);
    check("", &[("PGSSLMODE", "verify-full")], false);
    for highest in ["TLSv1.2", "TLSv1.3"] {
        serve("chained", "password", highest);
        check("sslmode=prefer", &[], true);
        check("sslmode=verify-full sslrootcert=@root.crt", &[], true);
    }
    check("sslmode=verify-full sslrootcert=@root.crt host=db.example.com", &[], false);
    check("sslmode=verify-ca sslrootcert=@root.crt host=db.example.com", &[], true);
    check("sslmode=require sslrootcert=@impostor.crt", &[], false);
    check("sslmode=require channel_binding=require", &[], false);
    for name in ["expired", "forged"] {
        serve(name, "password", "TLSv1.3");
        check("sslmode=require", &[], true);
        check("sslmode=verify-ca sslrootcert=@root.crt", &[], false);
    }
    for (issuer, is_accepted) in [("root", true), ("old_root", false), ("other_server", false)] {
        serve(&format!("by_{issuer}"), "password", "TLSv1.3");
        check(&format!("sslmode=verify-full sslrootcert=@{issuer}.crt"), &[], is_accepted);
    }
    serve("chained", "cert", "TLSv1.3");
    check(&format!("sslmode=verify-full sslrootcert=@root.crt {client}"), &[], true);
    check("sslmode=verify-full sslrootcert=@root.crt", &[], false);
}
