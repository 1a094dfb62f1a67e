//! `toolrack check` finds what a start or a call would trip on, and says what a start would change.

use std::fs;

use rusqlite::Connection;
use toolrack_tests::Project;

use super::{CREDIT, Shop, assert_has, changes, project};

fn with_plugins(url: &str, plugins: &str) -> Project {
    Project::new(&format!(
        "databases.main.url = '{url}'
         apps.main = {{ plugins = [{plugins}], database = 'main', enable_mutation = true }}"
    ))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_that_cannot_create_tables_is_told_the_grant() {
    let shop = Shop::new("");
    shop.sql("GRANT ALL ON customer, credit, credit_id_seq TO agent");
    let project = shop.project("agent", "");
    project.run(&["check", "--read-only"]).success();
    assert!(project.run(&CREDIT).failure(2).contains("GRANT CREATE ON SCHEMA public TO agent;"));
    assert_eq!(shop.follow(&project.run(&["check"]).failure(2)), "GRANT CREATE ON SCHEMA public TO agent;");
    project.run(&CREDIT).success();

    let project = shop.project("agent", "records_schema = 'own'");
    assert_eq!(shop.follow(&project.run(&["check"]).failure(2)), "CREATE SCHEMA own AUTHORIZATION agent;");
    project.run(&CREDIT).success();

    shop.sql("REASSIGN OWNED BY agent TO postgres; GRANT USAGE ON SCHEMA own TO agent");
    assert!(
        shop.follow(&project.run(&["check"]).failure(2)).contains("ALTER TABLE own.toolrack_audit OWNER TO agent;")
    );
    project.run(&CREDIT).success();
    shop.assert_log_has_no_error();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_missing_privilege_is_found_and_its_grant_is_enough() {
    let shop = Shop::new(
        r#"GRANT CREATE ON SCHEMA public TO agent;
           CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Order" (total integer); GRANT SELECT ON "Sales"."Order" TO agent;
           CREATE TABLE stock (item text PRIMARY KEY, count integer, cost integer);
           CREATE TABLE note (id integer GENERATED ALWAYS AS IDENTITY, body text);
           CREATE FUNCTION twice(n integer) RETURNS integer STRICT LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END';
           REVOKE EXECUTE ON FUNCTION twice FROM PUBLIC"#,
    );
    shop.sql("GRANT SELECT (customer_id) ON customer TO agent");
    for (statement, expected) in [
        ("SELECT email FROM customer WHERE customer_id = :n", "SELECT (email) ON customer"),
        ("SELECT * FROM customer AS c WHERE c.customer_id = :n", "SELECT (last_name) ON customer"),
        (r#"SELECT total FROM "Sales"."Order" LIMIT :n"#, r#"USAGE ON SCHEMA "Sales""#),
        ("SELECT twice(:n) AS doubled", "EXECUTE ON FUNCTION twice(integer)"),
        ("INSERT INTO note (body) VALUES (CAST(:n AS integer))", "INSERT ON note"),
        ("INSERT INTO credit (id) VALUES (:n + 100)", "INSERT ON credit"),
        ("INSERT INTO credit (amount) VALUES (:n)", "USAGE ON SEQUENCE credit_id_seq"),
        ("UPDATE stock SET count = :n", "UPDATE ON stock"),
        ("DELETE FROM credit WHERE id = :n", "SELECT, DELETE ON credit"),
        ("INSERT INTO note (body) SELECT item FROM stock WHERE count = :n", "SELECT ON stock"),
    ] {
        let project = Project::new(&format!(
            "databases.shop.url = '{}'
             apps.shop = {{ plugins = ['sql'], database = 'shop', enable_mutation = true, settings.sql.tool = {{ \
                 description = 'A tool.', statement = '{statement}', parameters.n.type = 'integer', mutation = {} }} }}",
            shop.url("agent"),
            !statement.starts_with("SELECT")
        ));
        assert_eq!(shop.follow(&project.run(&["check"]).failure(2)), format!("GRANT {expected} TO agent;"));
        project.run(&["check"]).success();
        project.run(&["call", "tool", r#"{"n": 1}"#]).success();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_tools_that_are_served_need_privileges() {
    let shop = Shop::new("");
    shop.sql("GRANT SELECT ON customer TO agent; GRANT CREATE ON SCHEMA public TO agent");
    shop.project("agent", "").run(&["check", "--read-only"]).success();
    shop.project("agent", "[apps.shop.tools.add_credit]\nenabled = false").run(&["check"]).success();
    shop.assert_log_has_no_error();

    shop.sql("REVOKE USAGE ON SCHEMA public FROM PUBLIC");
    let problems = shop.project("agent", "").run(&["check", "--read-only"]).failure(2);
    assert!(problems.contains("GRANT USAGE ON SCHEMA public TO agent;"), "{problems}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn check_announces_every_table_and_index_and_changes_nothing() {
    let shop = Shop::new("");
    let project = with_plugins(&shop.url("postgres"), "'cloudledger-customers', 'admin'");
    let objects = || {
        shop.sql(
            "SELECT 'create ' || CASE relkind WHEN 'r' THEN 'table ' ELSE 'index ' END || relname FROM pg_class
             WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')
             AND NOT EXISTS (SELECT 1 FROM pg_constraint WHERE conindid = pg_class.oid)
             UNION SELECT 'create extension ' || extname FROM pg_extension",
        )
    };
    let (dump, before) = (shop.dump(), objects());
    let mut announced = changes(&project);
    assert!(shop.dump() == dump);

    project.run(&["call", "create_user", r#"{"name": "Ada"}"#]).success();
    let mut made: Vec<_> = objects().into_iter().filter(|object| !before.contains(object)).collect();
    assert_has(&made, &["create extension pg_trgm", "create table toolrack_audit"]);
    announced.retain(|change| change.starts_with("create "));
    announced.sort();
    made.sort();
    assert_eq!(announced, made);
    assert!(project.run(&["check"]).success().contains("the next start changes nothing"));
    project.run(&["audit"]).success();
    shop.assert_log_has_no_error();

    let reader = with_plugins(&shop.url("agent"), "'admin'");
    assert!(shop.follow(&reader.run(&["check", "--read-only"]).failure(2)).contains("GRANT SELECT ON public.users"));
    reader.run(&["check", "--read-only"]).success();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_that_is_in_the_way_of_a_migration_is_named() {
    let shop = Shop::new("CREATE TABLE roles (id integer, name text)");
    let problems = with_plugins(&shop.url("postgres"), "'admin'").run(&["check"]).failure(2);
    assert!(problems.contains("public.roles is there already"), "{problems}");
    shop.assert_log_has_no_error();
}

#[test]
fn check_says_what_a_start_does_to_a_sqlite_file_and_leaves_it_alone() {
    let project = project("shop.db", "");
    let tables = "CREATE TABLE customer (last_name TEXT); CREATE TABLE credit (customer_id, amount)";
    Connection::open(project.path("shop.db")).unwrap().execute_batch(tables).unwrap();
    let before = fs::read(project.path("shop.db")).unwrap();
    assert_has(&changes(&project), &["set journal mode wal, in place of delete", "create table toolrack_audit"]);
    assert!(project.run(&["check", "--read-only"]).success().contains("the next start changes nothing"));
    assert!(fs::read(project.path("shop.db")).unwrap() == before);
    project.run(&CREDIT).success();
    assert_eq!(changes(&project), [""; 0]);
}

#[test]
fn check_says_what_a_plugin_adds_to_a_sqlite_file() {
    let project = with_plugins("a.db", "'cloudledger-customers'");
    let tables = "CREATE TABLE customers (id TEXT PRIMARY KEY, name, email, company, created_at);
                  CREATE TABLE roles (id, name); INSERT INTO roles VALUES (1, 'theirs')";
    Connection::open(project.path("a.db")).unwrap().execute_batch(tables).unwrap();
    let found = changes(&project);
    assert_has(&found, &["create trigger cloudledger_search_insert on customers", "create table invoices"]);
    assert!(!found.contains(&"create table customers".into()));

    project.write("config.toml", project.read("config.toml").replace("cloudledger-customers", "admin"));
    assert!(project.run(&["check"]).failure(2).contains("table roles already exists"));

    project.write(
        "config.toml",
        project.read("config.toml").replace("url = 'a.db'", "url = 'b.db'\ndatabases.main.sample_data = true"),
    );
    assert_has(&changes(&project), &["create file", "create table roles", "write sample data of"]);
    assert!(!project.path("b.db").exists());
}

#[test]
fn a_plugins_note_is_shown_under_its_app() {
    let project = Project::new("apps.files = { plugins = ['outside'], enable_mutation = false }");
    let project = project.program(toolrack_tests::build("--example", "fixtures"));
    assert!(project.run(&["check"]).success().contains("\n  note: All callers share one folder.\n"));
    assert_eq!(project.run(&["check", "--json"]).json()["apps"][0]["notes"][0], "All callers share one folder.");
}
