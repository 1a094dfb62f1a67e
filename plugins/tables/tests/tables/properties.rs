//! Seeded tests on generated schemas, rows, rules and queries.

use fastrand::Rng;

use super::*;
use crate::evaluation::{self, is_visible, visible_rows};
use crate::generated::{self, Fields, Table, with_arguments};

const SEEDS: u64 = 6;
const QUERIES: usize = 24;

/// Every page of a list.
async fn pages(app: &TestApp, table: &Table, arguments: &Value, fields: &Fields) -> Vec<Value> {
    let (mut arguments, mut pages) = (arguments.clone(), Vec::new());
    loop {
        let method = with_arguments(&format!("list_{}", table.name), &arguments);
        let page = query(app, table.name, &format!("{method} {{ result {fields} has_more next }}")).await;
        assert_eq!(page["has_more"] == true, page["next"].is_string(), "{method}");
        assert!(pages.len() <= table.rows.len(), "{method} does not end");
        arguments["after"] = page["next"].clone();
        pages.push(page);
        if arguments["after"].is_null() {
            return pages;
        }
    }
}

async fn get(app: &TestApp, table: &Table, row: &Value, fields: &Fields) -> Value {
    let key: Value = table.key.iter().map(|name| (name.clone(), row[name].clone())).collect();
    query(app, table.name, &format!("{} {fields}", with_arguments(&format!("get_{}", table.name), &key))).await
}

async fn aggregate(app: &TestApp, table: &Table, arguments: &Value) -> Value {
    let method = with_arguments(&format!("aggregate_{}", table.name), arguments);
    query(app, table.name, &format!("{method} {{ result }}")).await["result"].take()
}

#[tokio::test]
async fn queries_give_what_a_plain_evaluation_gives() {
    let mut later_pages = 0;
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let tables = generated::tables(random);
        let app = generated::serve(&tables).await;
        for (position, table) in tables.iter().enumerate().cycle().take(QUERIES) {
            let arguments = generated::arguments(random, &tables, position);
            let fields = generated::fields(random, &tables, position, 2);
            let pages = pages(&app, table, &arguments, &fields).await;
            later_pages += pages.len() - 1;
            let rows: Vec<_> = pages.iter().flat_map(|page| page["result"].as_array().unwrap().clone()).collect();
            let expected = evaluation::list(&tables, position, visible_rows(&tables, position), &arguments, &fields);
            assert_eq!(json!(rows), json!(expected), "seed {seed}: {} {arguments} {fields}", table.name);

            let row = random.choice(&table.rows).unwrap();
            let expected =
                is_visible(&tables, position, row).then(|| evaluation::select(&tables, position, row, &fields));
            assert_eq!(get(&app, table, row, &fields).await, json!(expected), "seed {seed}: {row} {fields}");

            let arguments = generated::aggregate(random, &tables, position);
            let expected = evaluation::aggregate(&tables, position, &arguments);
            assert_eq!(aggregate(&app, table, &arguments).await, json!(expected), "seed {seed}: {arguments}");
        }
    }
    assert!(later_pages > 100, "only {later_pages} pages came after a cursor");
}

#[tokio::test]
async fn databases_that_differ_only_in_what_is_hidden_give_equal_replies() {
    for seed in 100..100 + SEEDS / 2 {
        let random = &mut Rng::with_seed(seed);
        let tables = generated::tables(random);
        let twin = generated::twin(random, &tables);
        assert!(twin[0].rows.len() > tables[0].rows.len(), "seed {seed} hides nothing");
        let (one, other) = (generated::serve(&tables).await, generated::serve(&twin).await);
        for (position, table) in twin.iter().enumerate().cycle().take(QUERIES) {
            let arguments = generated::arguments(random, &tables, position);
            let fields = generated::fields(random, &tables, position, 2);
            let replies =
                [pages(&one, table, &arguments, &fields).await, pages(&other, table, &arguments, &fields).await];
            assert_eq!(json!(replies[0]), json!(replies[1]), "seed {seed}: {} {arguments} {fields}", table.name);

            let row = random.choice(&table.rows).unwrap();
            assert_eq!(
                get(&one, table, row, &fields).await,
                get(&other, table, row, &fields).await,
                "seed {seed}: {row}"
            );

            let arguments = generated::aggregate(random, &tables, position);
            assert_eq!(
                aggregate(&one, table, &arguments).await,
                aggregate(&other, table, &arguments).await,
                "seed {seed}"
            );
        }
    }
}
