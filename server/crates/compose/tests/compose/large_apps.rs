//! Hundreds of tables that refer to one another, written by hand on shared definitions.

use std::collections::HashSet;

use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, Json, Kind, Object, Relation, RelationSpec, Spec, Tool, ToolSpec};
use toolrack_schema::hosts;

use crate::harness::{NONE, Server, text};

/// About 4,000 tokens.
const SMALL: usize = 16_000;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    tables: usize,
}

/// Each table refers to the next, and the first to all.
#[plugin]
fn web(Settings { tables }: Settings) -> Result<Plugin> {
    let mut plugin = Plugin::new().schema(Schema::new("none").sample(|_, _| async { Ok(()) }));
    for from in 0..tables {
        let mut filter =
            json!({ "type": "object", "properties": { "id": { "type": "integer" } }, "additionalProperties": false });
        for to in if from == 0 { 1..tables } else { (from + 1) % tables..(from + 1) % tables + 1 } {
            filter["properties"][format!("t{to}")] =
                json!({ "$ref": format!("#/$defs/Where{to}"), "x-requires": [format!("list_{to}")] });
            plugin = plugin.relation(Link { from, to });
        }
        let row = json!({ "type": "object", "properties": { "id": { "type": "integer" } } });
        plugin = plugin.definition(format!("Row{from}"), to_raw_value(&row)?);
        plugin = plugin.definition(format!("Where{from}"), to_raw_value(&filter)?).tool(List(from));
    }
    Ok(plugin)
}

fn spec(table: usize, name: String) -> (Spec, Value) {
    let input = json!({ "type": "object", "properties": { "where": { "$ref": format!("#/$defs/Where{table}") } } });
    let spec =
        Spec { input, ..Spec::new(format!("Table{table}"), name, format!("Lists the rows of table number {table}.")) };
    (spec, json!({ "type": "array", "items": { "$ref": format!("#/$defs/Row{table}") } }))
}

fn reached(arguments: &Object) -> Vec<String> {
    let fields = arguments.get("where").and_then(Value::as_object).into_iter().flat_map(Object::keys);
    fields.filter_map(|field| Some(format!("list_{}", field.strip_prefix('t')?))).collect()
}

struct List(usize);

impl Tool for List {
    fn spec(&self) -> ToolSpec {
        let (spec, output) = spec(self.0, format!("list_{}", self.0));
        ToolSpec::new(spec, Kind::Query, output)
    }

    fn reaches(&self, arguments: &Object) -> Vec<String> {
        reached(arguments)
    }

    fn call(&self, _: Call) -> BoxFuture<'_, Result<Json>> {
        Box::pin(async { Ok(to_raw_value(&json!([{ "id": self.0 }]))?) })
    }
}

struct Link {
    from: usize,
    to: usize,
}

impl Relation for Link {
    fn spec(&self) -> RelationSpec {
        let (spec, output) = spec(self.to, format!("t{}", self.to));
        let (parent, requires) = (format!("Row{}", self.from), vec![format!("list_{}", self.to)]);
        RelationSpec { spec, parent, key: vec!["id".into()], output, requires }
    }

    fn load(&self, _: Call, keys: Vec<Json>) -> BoxFuture<'_, Result<Vec<Json>>> {
        Box::pin(async move { keys.iter().map(|_| Ok(to_raw_value(&json!([{ "id": self.to }]))?)).collect() })
    }
}

async fn small(server: &Server, tool: &str, mut arguments: Value) -> Value {
    arguments["app_name"] = "app".into();
    let reply = server.call(tool, arguments).await;
    assert!(reply.to_string().len() < SMALL, "{} bytes: {reply}", reply.to_string().len());
    reply
}

#[tokio::test]
async fn a_long_chain_of_types_is_built_and_queried() {
    let server = Server::start("web", "settings.tables = 3000").await;
    let data = json!({ "Table2999": { "list_2999": [{ "t0": [{ "t7": [{ "id": 7 }] }] }] } });
    server.check("{ Table2999 { list_2999 { t0(where: { t1: { id: 1 } }) { t7 { id } } } } }", NONE, data).await;
}

#[tokio::test]
async fn every_method_is_found_in_small_answers() {
    let server = Server::start("web", "settings.tables = 500").await;
    let describe = async |arguments| small(&server, "describe_compose_schema", arguments).await["data"].take();
    let first = describe(json!({})).await;
    assert_eq!(first["more_services"].as_array().unwrap().last().unwrap(), "Table499");

    let (mut services, mut after) = (Vec::new(), Value::Null);
    while services.is_empty() || !after.is_null() {
        let page = describe(json!({ "after": after })).await;
        services.extend(page["services"].as_object().unwrap().keys().cloned());
        after = page["next"].clone();
    }
    assert_eq!(services, Vec::from_iter((0..500).map(|table| format!("Table{table}"))));
    for (search, expected) in [("Table7", vec!["Table7"]), ("NUMBER 499.", vec!["Table499"]), ("nothing", vec![])] {
        let found = describe(json!({ "search": search })).await;
        assert_eq!(Vec::from_iter(found["services"].as_object().unwrap().keys()), expected);
    }
}

#[tokio::test]
async fn a_method_is_described_with_its_nearest_types_and_a_way_to_the_rest() {
    let server = Server::start("web", "settings.tables = 500").await;
    let describe = async |table: usize, type_name: Value, after: Option<&str>| {
        let (service, method) = (format!("Table{table}"), format!("list_{table}"));
        let arguments =
            json!({ "service_name": service, "method_name": method, "type_name": type_name, "after": after });
        small(&server, "describe_compose_method", arguments).await["data"].take()
    };
    let data = describe(7, NONE, None).await;
    for (definition, is_shown) in
        [("input Where7 ", true), ("type Row7 ", true), ("type Row8 ", true), ("type Row9 ", false)]
    {
        assert_eq!(text(&data["sdl"]).contains(definition), is_shown, "{data}");
    }
    assert_eq!(data["more_types"], json!(["Row9", "Where9"]));
    let hub = describe(0, NONE, None).await;
    assert!(["type Row0 ", "input Where0 ", "type Row1 "].iter().all(|it| text(&hub["sdl"]).contains(it)), "{hub}");

    let (mut fields, mut after) = (HashSet::new(), None::<String>);
    while fields.is_empty() || after.is_some() {
        let page = describe(0, "Row0".into(), after.as_deref()).await;
        let (first, rest) = text(&page["sdl"]).split_once("}\n").unwrap();
        fields.extend(first.lines().filter_map(|line| Some(line.strip_prefix("  t")?.split_once('(')?.0.to_owned())));
        after = rest.strip_prefix("# Row0 has").and_then(|comment| comment.split('"').nth(3)).map(String::from);
    }
    assert_eq!(fields.len(), 499);
}

#[tokio::test]
async fn an_unknown_name_gets_a_short_list() {
    let server = Server::start("web", "settings.tables = 500").await;
    for query in [
        "{ Tabel7 { a } }",
        "{ Table0 { list_0 } }",
        "{ Table0 { list_0 { t500 } } }",
        "{ Table0 { list_0(where: { t500: {} }) { id } } }",
    ] {
        let reply = server.reply(query, NONE).await;
        assert!(text(&reply["error"]).contains(" and 450 more") && reply.to_string().len() < 1_000, "{reply}");
    }
}

#[tokio::test]
async fn a_filter_cannot_reach_what_the_caller_cannot_call() {
    let hidden = "settings.tables = 4\ntools.list_2.enabled = false\ntools.list_3.scopes = ['three']";
    let mut server = Server::start("web", hidden).await;
    let call = async |server: &Server, field: &str| {
        let request = server.request();
        let arguments = serde_json::from_value(json!({ "where": { field: {} } })).unwrap();
        request.call(&request.instance.apps()[0].tools[0], arguments).await.map(drop).map_err(|why| why.to_string())
    };
    assert_eq!(call(&server, "t3").await, Ok(()));
    assert_eq!(call(&server, "t2").await.unwrap_err().replace("t2", "t9"), call(&server, "t9").await.unwrap_err());

    server.call_with(&["app:read"]);
    assert_eq!(call(&server, "t1").await, Ok(()));
    assert!(call(&server, "t3").await.unwrap_err().contains("not available to you"));
    assert!(!call(&server, "t33").await.unwrap_err().replace("t33", "").contains("t3"));
    let view = server.request().view();
    let input = view.apps[0].narrowed_input(&view.apps[0].tools[0]).unwrap();
    for described in [hosts::input_schema(&input), input.bundle().into_json()] {
        assert!(
            ["t1", "t2", "t3"].map(|name| described.to_string().contains(name)) == [true, false, false],
            "{described}"
        );
    }
    let query = "query($where: Where0) { Table0 { list_0(where: $where) { id } } }";
    server.refuses(query, json!({ "where": { "t3": {} } }), "Its fields are: id, t1.").await;
    assert!(["t2", "t3", "Row3", "Where3"].iter().all(|name| !server.sdl().contains(name)), "{}", server.sdl());
}
