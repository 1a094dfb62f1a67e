//! Every value of every type, in both directions.

use std::process::Command;

use toolrack_core::ErrorKind::Invalid;
use toolrack_core::db::{Value, ValueType};
use toolrack_db::testing::Scratch;

use crate::support::*;

const OWN_TYPES: &str = "
    CREATE TYPE mood AS ENUM ('NULL', 'a,b'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(30, 2); CREATE DOMAIN ids AS int[]";

/// Each type is tested with every one of these that it accepts.
const SAMPLES: &str = r#"
    '1', '-9223372036854775808', '0.1', '12345678901234567890.10', 'NaN', '-Infinity', '1e300', 't', '', 'NULL',
    ' 李 "雷" \\ {x}', '\x00ff', '2026-01-02 03:04:05.123456+08', '0044-03-15 BC', '24:00', '1 year -2 days 03:00',
    '{"a": [1.10, 12345678901234567890]}', '{1,2}', '(1,2)', '(1,2),(3,4)', '{1,2,3}', '<(1,2),3>', '10.0.0.0/8',
    '08:00:2b:01:02:03', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '0/16B3748', '10:20:14', 'postgres=r/postgres',
    'a,b', 'YES', '[1,5)', '{[1,5)}', '[2026-01-01,2026-02-01)', '{[2026-01-01,2026-02-01)}'"#;

/// What psql prints for each row, under the settings that the manual names.
fn printed(scratch: &Scratch, sql: &str) -> Vec<String> {
    let sql = format!("BEGIN; SET LOCAL TimeZone = UTC; {sql}; COMMIT");
    let output =
        Command::new("psql").args(["-XAtq0", "-c", &sql, &scratch.url()]).env("PGCLIENTENCODING", "UTF8").output();
    let output = output.expect("psql is on the PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(String::from).collect()
}

fn is_printed_as(value: &Value, text: &str) -> bool {
    match value {
        Value::Null => false,
        Value::Boolean(boolean) => text == if *boolean { "t" } else { "f" },
        Value::Integer(integer) => text == integer.to_string(),
        Value::Real(real) => text.parse::<f64>().is_ok_and(|printed| printed.total_cmp(real).is_eq()),
        Value::Bytes(bytes) => text == format!("\\x{}", hex::encode(bytes)),
        Value::Text(time) if time.ends_with('Z') => {
            let time = time.trim_end_matches('Z').replace('T', " ");
            text == format!("{}+00", if time.contains('.') { time.trim_end_matches('0') } else { &time })
        }
        Value::Text(own) | Value::Decimal(own) | Value::Json(own) => own == text,
        Value::List(items) => text == serde_json::to_string(items).unwrap().replace('[', "{").replace(']', "}"),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_of_the_servers_types_and_its_array_is_read_as_printed_and_bound_back() {
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    script(&database, OWN_TYPES).await;
    let find_samples = format!(
        "CREATE TABLE samples (type text, sample text);
         DO $body$ DECLARE name text; sample text; BEGIN
             FOR name IN SELECT format_type(oid, -1) FROM pg_type
                 WHERE typtype <> 'p' AND typarray <> 0 AND (typrelid = 0 OR typname = 'pair')
             LOOP
                 INSERT INTO samples VALUES (name, NULL);
                 FOREACH sample IN ARRAY ARRAY[{SAMPLES}] LOOP
                     BEGIN
                         EXECUTE format('SELECT %L::%s', sample, name);
                         INSERT INTO samples VALUES (name, sample);
                     EXCEPTION WHEN OTHERS THEN END;
                 END LOOP;
             END LOOP;
         END $body$"
    );
    script(&database, &find_samples).await;
    let db = database.reader();
    let sql =
        "SELECT type, array_remove(array_agg(quote_literal(sample) || '::' || type), NULL) FROM samples GROUP BY 1";
    let types: Vec<(String, Vec<String>)> = db.all(sql, ()).await.unwrap();
    assert!(types.len() > 70, "{types:?}");

    for (name, literals) in types {
        // Only the server itself can make one of these.
        assert!(!literals.is_empty() || name == "gtsvector", "no sample suits {name}");
        let Some(first) = literals.first() else { continue };
        let sql = format!("SELECT it FROM (VALUES ({})) AS samples(it)", literals.join("), ("));
        let values = db.rows(&sql, &[]).await.unwrap().values;
        let texts = printed(&scratch, &sql);
        assert_eq!((values.len(), texts.len()), (literals.len(), literals.len()), "{name}");
        for (value, text) in values.iter().zip(&texts) {
            assert!(is_printed_as(value, text), "{name}: {value:?} is printed as {text}");
            let back = db.rows(&format!("SELECT $1::{name}"), std::slice::from_ref(value)).await.unwrap().values;
            assert!(is_printed_as(&back[0], text), "{name}: {value:?} came back as {back:?}");
        }

        let sql = format!("SELECT ARRAY[{}, NULL]::{name}[]", literals.join(", "));
        // `ARRAY[…]` would take these for arrays themselves.
        let sql = if ["int2vector", "oidvector"].contains(&&*name) {
            let quoted: Vec<_> = texts.iter().map(|text| format!("\"{text}\"")).collect();
            format!("SELECT '{{{},NULL}}'::{name}[]", quoted.join(","))
        } else {
            sql
        };
        let array = db.rows(&sql, &[]).await.unwrap().values;
        // Compared as text, since NaN is not equal to itself.
        let expected = format!("{:?}", [Value::List([values, vec![Value::Null]].concat())]);
        assert_eq!(format!("{array:?}"), expected, "{first}");
        let back = db.rows(&format!("SELECT $1::{name}[]"), &array).await.map(|rows| rows.values);
        assert_eq!(format!("{:?}", back.expect(&name)), expected, "{first}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn values_are_exact_whatever_formats_the_database_is_set_to() {
    let scratch = Scratch::postgres().await;
    let name = scratch.url().rsplit('/').next().unwrap().to_owned();
    let settings = "TimeZone = 'Asia/Kathmandu'; DateStyle = 'German'; IntervalStyle = 'sql_standard'; \
                    extra_float_digits = -10; bytea_output = 'escape'; standard_conforming_strings = off; \
                    client_encoding = 'LATIN1'; array_nulls = off";
    let mut setup = format!("{OWN_TYPES}; CREATE TABLE exact AS SELECT 0.123456789012345678910 AS long, 1.50 AS short");
    setup.extend(settings.split(';').map(|setting| format!("; ALTER DATABASE {name} SET {setting}")));
    script(&open_directly(&scratch).await, &setup).await;

    let text = |text: &str| Value::Text(text.into());
    let decimal = |digits: &str| Value::Decimal(digits.into());
    let list = |numbers: &[i64]| Value::List(numbers.iter().copied().map(Value::Integer).collect());
    let database = scratch.open().await;
    let transaction = database.begin().await.unwrap();
    for (expression, expected) in [
        ("0.1::float4", Value::Real(0.1)),
        ("0.1::float8 + 0.2", Value::Real(0.1 + 0.2)),
        ("10.10::numeric(10, 2)", decimal("10.10")),
        ("sum(n::price) FROM unnest(ARRAY[19.90, 12345678901234567.89]) AS n", decimal("12345678901234587.79")),
        ("long FROM exact", text("0.123456789012345678910")),
        ("short FROM exact", decimal("1.50")),
        ("json_agg(1)", Value::Json("[1]".into())),
        (r"'李\雷'", text(r"李\雷")),
        (r"'\x00ff'::bytea", Value::Bytes(vec![0, 255])),
        ("'1999-12-31'::date", text("1999-12-31")),
        ("'-infinity'::timestamp", text("-infinity")),
        ("'09:30:00.1234'::time", text("09:30:00.123400")),
        ("'2026-01-02 03:04:05'::timestamp", text("2026-01-02 03:04:05")),
        ("'2026-01-02 11:04:05.5+08'::timestamptz", text("2026-01-02T03:04:05.500Z")),
        ("'-1 day 2 hours'::interval", text("-1 days +02:00:00")),
        ("'{NULL}'::text[]", Value::List(vec![Value::Null])),
        ("'[0:1][1:1]={{1},{2}}'::int[]", Value::List(vec![list(&[1]), list(&[2])])),
        ("'{}'::int[]", list(&[])),
        ("ROW(1, 'a b')", text("(1,\"a b\")")),
    ] {
        for db in [&database.reader(), &*transaction.tx()] {
            let found = db.rows(&format!("SELECT {expression}"), &[]).await.unwrap().values;
            assert_eq!(found, std::slice::from_ref(&expected), "{expression}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn lists_and_decimals_are_bound_as_the_statement_needs() {
    let scratch = Scratch::postgres().await;
    let db = scratch.open().await.reader();
    let sql = "SELECT id FROM generate_series(1, 3) AS id WHERE id = ANY($1)";
    assert_eq!(db.all::<i64>(sql, (vec![1, 3, 1_i64 << 40],)).await.unwrap(), [1, 3]);
    assert!(db.all::<i64>(sql, (Vec::<i64>::new(),)).await.unwrap().is_empty());
    let decimals = Value::List(["2.0", "2.9999999999999999999"].map(|digits| Value::Decimal(digits.into())).into());
    assert_eq!(db.rows(sql, &[decimals]).await.unwrap().values, [Value::Integer(2)]);
    assert_eq!(db.one::<String>("SELECT $1::jsonb::text", (["a\"", "b"],)).await.unwrap(), r#"["a\"", "b"]"#);
    assert_fails(db.one::<String>("SELECT $1::date", "soon").await, Invalid, "wrong form");
    assert_fails(db.rows("SELECT array_fill(1, ARRAY[3000000])", &[]).await, Invalid, "Ask for less");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn describe_gives_each_column_its_type() {
    use ValueType::{Decimal, Json, List, Text};
    let scratch = Scratch::postgres().await;
    let database = scratch.open().await;
    script(&database, OWN_TYPES).await;
    let sql = "SELECT 1::price, 1.0, '1'::jsonb, ARRAY['a,b'::mood], '{1}'::ids, '1 day'::interval";
    let columns = database.reader().describe(sql).await.unwrap().columns;
    let found: Vec<_> = columns.iter().map(|column| (column.value_type.unwrap(), column.scale)).collect();
    assert_eq!(found, [(Decimal, Some(2)), (Decimal, None), (Json, None), (List, None), (List, None), (Text, None)]);
}
