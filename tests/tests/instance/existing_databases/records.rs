//! The records are private, and `records_schema` gives them a schema of their own.

use futures_util::future::join_all;
use toolrack_tests::Project;

use super::{CREDIT, Shop, assert_has, audit_rows, changes, project};
use crate::commands::default_project;

/// As Supabase sets a database up, with a default for all schemas besides.
const OPEN_BY_DEFAULT: &str = "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO web;
                               ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO web;
                               ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC";

const OWN: &str = "records_schema = 'own'";

/// Which of the usual privileges `role` has on some table, column or sequence of the records.
fn privileges(shop: &Shop, role: &str) -> String {
    let sql = format!(
        "SELECT DISTINCT privilege FROM pg_class, unnest('{{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,TRIGGER}}'::text[]) AS privilege
         WHERE relname LIKE 'toolrack%' AND relkind IN ('r', 'S') AND CASE WHEN privilege IN ('SELECT', 'INSERT', 'UPDATE')
             THEN has_any_column_privilege('{role}', oid, privilege) ELSE has_table_privilege('{role}', oid, privilege) END
         UNION SELECT 'USAGE' FROM pg_sequences WHERE sequencename LIKE 'toolrack%'
             AND has_sequence_privilege('{role}', schemaname || '.' || sequencename, 'USAGE') ORDER BY 1"
    );
    shop.sql(&sql).join(" ")
}

/// The schemas that have a table, index or sequence of the records.
fn schemas(shop: &Shop) -> Vec<String> {
    shop.sql("SELECT DISTINCT relnamespace::regnamespace FROM pg_class WHERE relname LIKE 'toolrack%'")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn default_privileges_do_not_open_the_records() {
    let shop = Shop::new(OPEN_BY_DEFAULT);
    let project = shop.project("postgres", "");
    assert_has(&changes(&project), &["revoke on the records from web", "revoke on the records from PUBLIC"]);
    project.run(&CREDIT).success();
    assert_eq!(privileges(&shop, "web"), "");
    assert_eq!(shop.sql("SELECT has_table_privilege('web', 'credit', 'DELETE')"), ["t"]);
    assert_eq!(changes(&project), [""; 0]);

    // As 0.1.0 left them, and with grants that somebody made by hand.
    shop.sql(
        "GRANT ALL ON ALL TABLES IN SCHEMA public TO web; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO web;
         GRANT SELECT, DELETE ON toolrack_audit TO reporting; GRANT UPDATE (status) ON toolrack_held TO agent",
    );
    assert!(project.run(&["check", "--read-only"]).success().contains("the records are open to agent, reporting, web"));
    assert!(project.run(&["check"]).success().contains("can be read by reporting"));
    assert_eq!(privileges(&shop, "agent"), "UPDATE");
    project.run(&CREDIT).success();
    assert_eq!(["web", "agent", "reporting"].map(|role| privileges(&shop, role)), ["", "", "SELECT"]);

    // The default privileges are those of the schema that the records leave.
    shop.sql("GRANT SELECT ON toolrack_audit TO web");
    shop.project("postgres", OWN).run(&CREDIT).success();
    assert_eq!(["web", "reporting"].map(|role| privileges(&shop, role)), ["", "SELECT"]);
    shop.assert_log_has_no_error();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_read_only_role_serves_without_access_to_the_records() {
    let shop = Shop::new("");
    shop.project("postgres", OWN).run(&CREDIT).success();
    shop.sql("GRANT SELECT ON customer TO reporting");
    let reader = shop.project("reporting", OWN);
    reader
        .write("config.toml", reader.read("config.toml").replace("enable_mutation = true", "enable_mutation = false"));
    assert!(reader.run(&["check"]).success().contains("may not read the records"));
    assert!(reader.run(&["call", "names"]).success().contains("Lee"));
    shop.assert_log_has_no_error();
    reader.run(&["audit"]).failure(1);

    shop.sql("GRANT USAGE ON SCHEMA own TO reporting; GRANT SELECT ON ALL TABLES IN SCHEMA own TO reporting");
    shop.project("postgres", OWN).run(&CREDIT).success();
    assert_eq!(audit_rows(&reader), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_records_move_whole_and_are_never_left_behind() {
    let shop = Shop::new("");
    let held = |key: &str| shop.project("postgres", &format!("{key}\n[apps.shop.tools.add_credit]\napproval = true"));
    let id = held("").run(&CREDIT).json()["approval_id"].as_str().unwrap().to_owned();

    let moved = held(OWN);
    assert_has(&changes(&moved), &["create schema own", "move from public to own toolrack_held"]);
    assert_eq!(audit_rows(&moved), 1);
    assert_eq!(schemas(&shop), ["public"]);
    drop(join_all((0..4).map(|_| moved.serve())).await);
    assert_eq!(schemas(&shop), ["own"]);
    assert!(moved.run(&["approvals", "list"]).success().contains(&id));
    moved.run(&["approvals", "approve", &id]).success();
    assert_eq!(shop.sql("SELECT amount FROM credit"), ["5.00"]);
    let rows = audit_rows(&moved);
    assert!(rows > 1);

    for command in [&["check"][..], &["audit"], &CREDIT, &["seed", "shop", "--force"]] {
        let run = held("").run(command);
        assert!(run.status != Some(0) && run.stderr.contains(r#"set `records_schema = "own"`"#), "{run:?}");
    }
    assert_eq!(schemas(&shop), ["own"]);

    for schema in ["other", "public"] {
        shop.project("postgres", &format!("records_schema = '{schema}'")).run(&CREDIT).success();
        assert_eq!(schemas(&shop), [schema]);
    }
    assert_eq!(audit_rows(&held("")), rows + 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn the_records_move_through_a_pooler_and_leave_no_setting_behind() {
    let shop = Shop::new(OPEN_BY_DEFAULT);
    let pooler = shop.0.pooler("pool_size=1").await;
    project(&pooler.url, "").run(&CREDIT).success();
    let moved = project(&pooler.url, OWN);
    assert_has(&changes(&moved), &["move from public to own toolrack_audit"]);
    drop(join_all((0..3).map(|_| moved.serve())).await);
    moved.run(&CREDIT).success();
    assert_eq!((schemas(&shop), audit_rows(&moved), privileges(&shop, "web")), (vec!["own".into()], 2, String::new()));
    let path = Project::empty().program("psql").run(&["-XAtc", "SHOW search_path", &pooler.url]).success();
    assert_eq!(path, "\"$user\", public\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_move_that_fails_moves_nothing() {
    let shop = Shop::new("CREATE SCHEMA own; CREATE VIEW own.toolrack_involved AS SELECT 1");
    shop.project("postgres", "").run(&CREDIT).success();
    let before = shop.dump();
    assert!(shop.project("postgres", OWN).run(&CREDIT).failure(2).contains("toolrack_involved"));
    assert!(shop.dump() == before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_schema_named_after_the_role_gets_only_the_records() {
    let shop = Shop::new("");
    shop.sql("CREATE DATABASE empty OWNER agent");
    let project = Project::new(&format!(
        "databases.main = {{ url = '{}', records_schema = 'agent' }}
         apps.admin = {{ plugins = ['admin'], database = 'main', enable_mutation = true }}",
        shop.url("agent").replace("/postgres", "/empty")
    ));
    shop.0.rows("empty", "GRANT CREATE ON SCHEMA public TO agent");
    project.run(&["seed"]).success();
    let sql =
        "SELECT DISTINCT schemaname, tablename LIKE 'toolrack%' FROM pg_tables WHERE tableowner = 'agent' ORDER BY 1";
    assert_eq!(shop.0.rows("empty", sql), ["agent|t", "public|f"]);
    assert!(project.run(&["seed"]).failure(1).contains("already has data"));

    project.run(&["call", "create_user", r#"{"name": "Ada"}"#]).success();
    assert_eq!(audit_rows(&project), 1);
    project.run(&["seed", "main", "--force"]).success();
    assert_eq!(audit_rows(&project), 0);
    shop.assert_log_has_no_error();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copy_puts_private_records_in_their_schema() {
    let shop = Shop::new("");
    shop.sql("CREATE DATABASE empty");
    shop.0.rows("empty", OPEN_BY_DEFAULT);
    let (source, url) = (default_project(), shop.0.url("empty"));
    let refund = r#"{"invoice_id": "INV-2026-0026", "amount_yuan": 1, "reason": "Charged twice"}"#;
    source.run(&["call", "create_refund_request", refund]).success();
    assert!(source.run(&["db", "copy", "ledger", &url, "--records-schema", "own"]).success().contains(r#""own""#));
    let sql =
        "SELECT count(*), has_table_privilege('web', 'own.toolrack_audit', 'SELECT'), to_regclass('public.invoices')
               FROM own.toolrack_audit";
    assert_eq!(shop.0.rows("empty", sql), ["1|f|invoices"]);
    shop.assert_log_has_no_error();
}

#[test]
fn a_sqlite_file_has_no_schemas() {
    let problem = project("shop.db", OWN).run(&["check"]).failure(2);
    assert!(problem.contains("databases.shop.records_schema") && problem.contains("SQLite"), "{problem}");
}
