//! A reply is the handler's whole value, cut down to what was selected.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{NONE, Server, text};
use crate::lab::Tree;

/// A selected field of a [`Tree`]. Its key has its name in it, so that no two fields share one.
#[derive(Clone)]
struct Pick {
    key: String,
    field: &'static str,
    within: Vec<Pick>,
}

/// Writes a random selection set, adds its fragments to `fragments`, and returns what it includes.
fn select(random: &mut Rng, depth: u32, query: &mut String, fragments: &mut Vec<String>) -> Vec<Pick> {
    let mut picks = Vec::new();
    query.push_str("{ ");
    for _ in 0..random.usize(1..4) {
        let (directive, included) = match random.u8(..12) {
            0 => ("@skip(if: $yes)", false),
            1 => ("@include(if: false)", false),
            2 => ("@include(if: $yes) @skip(if: false)", true),
            _ => ("", true),
        };
        let found = match random.usize(..if depth == 0 { 3 } else { 9 }) {
            7 => {
                *query += &format!("... {directive} ");
                select(random, depth - 1, query, fragments)
            }
            8 => {
                let mut body = String::new();
                let found = select(random, depth - 1, &mut body, fragments);
                *query += &format!("...F{} {directive} ", fragments.len());
                fragments.push(format!("fragment F{} on Tree {body}", fragments.len()));
                found
            }
            index => {
                let field = ["id", "label", "extra", "next", "grid", "next", "grid"][index];
                let key = if random.bool() { field.into() } else { format!("{field}_{}", random.u8(..2)) };
                *query += &format!("{key}: {field} {directive} ");
                let within = if index < 3 { Vec::new() } else { select(random, depth - 1, query, fragments) };
                vec![Pick { key, field, within }]
            }
        };
        picks.extend(found.into_iter().filter(|_| included));
    }
    query.push_str("} ");
    picks
}

fn cut(value: &Value, picks: &[Pick]) -> Value {
    let field = |pick: &Pick| match pick.field {
        "next" | "grid" => {
            let merged = picks.iter().filter(|other| other.key == pick.key).flat_map(|other| other.within.clone());
            cut(&value[pick.field], &merged.collect::<Vec<_>>())
        }
        leaf => value[leaf].clone(),
    };
    match value {
        Value::Array(items) => items.iter().map(|item| cut(item, picks)).collect(),
        Value::Object(_) => picks.iter().map(|pick| (pick.key.clone(), field(pick))).collect(),
        other => other.clone(),
    }
}

#[tokio::test]
async fn a_random_selection_gives_the_whole_value_cut_down() {
    let server = Server::start("lab", "").await;
    for seed in 0..300 {
        let (mut selection, mut fragments) = (String::new(), Vec::new());
        let picks = select(&mut Rng::with_seed(!seed), 4, &mut selection, &mut fragments);
        let fragments = fragments.join(" ");
        let variables = if format!("{selection}{fragments}").contains("$yes") { "($yes: Boolean = true)" } else { "" };
        let query = format!("query{variables} {{ Echo {{ tree(seed: {seed}) {selection} }} }} {fragments}");
        let whole = json!(Tree::grow(&mut Rng::with_seed(seed), 3));
        server.check(&query, NONE, json!({ "Echo": { "tree": cut(&whole, &picks) } })).await;
    }
}

#[tokio::test]
async fn the_handler_sees_each_selected_field_whatever_its_alias() {
    let query = "{ Echo { selected { label a: next { id } b: next { grid { extra } } grid @skip(if: true) { id } } } }";
    let data = Server::start("lab", "").await.data(query, NONE).await;
    let seen: Value = serde_json::from_str(text(&data["Echo"]["selected"]["label"])).unwrap();
    assert_eq!(seen, json!({ "label": null, "next": { "id": null, "grid": { "extra": null } } }));
}
