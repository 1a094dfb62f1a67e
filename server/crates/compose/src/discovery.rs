//! The three tools that lead a model from apps to services to one method.

use std::collections::HashSet;

use apollo_compiler::ast::InputValueDefinition;
use serde_json::{Value, json};
use toolrack_core::Object;

use crate::answer::{Answer, Refusal};
use crate::apps::{Apps, ComposeApp};
use crate::graph::{Graph, Method, Service};

pub(crate) fn list_apps(apps: &Apps) -> Answer {
    let entry = |ComposeApp { app, tools, .. }: &ComposeApp| {
        let services: HashSet<&str> = tools.iter().map(|tool| tool.spec.service.as_str()).collect();
        json!({ "name": app.name, "description": app.description, "services_count": services.len() })
    };
    let hint = "Call describe_compose_schema with an app's name to see its services and methods.";
    Answer::success(apps.0.iter().map(entry).collect(), hint)
}

pub(crate) fn describe_schema(app: &ComposeApp) -> Result<Answer, Refusal> {
    let entry = |service: &Service| {
        let methods: Vec<Value> = service.methods.values().map(|method| summary(method)).collect();
        json!({ "description": service.description, "methods": methods })
    };
    let services: Object =
        app.graph()?.services.iter().map(|(name, service)| (name.to_string(), entry(service))).collect();
    let hint = "Call describe_compose_method with a service and a method to see its arguments and fields.";
    Ok(Answer::success(json!({ "services": services }), hint))
}

pub(crate) fn describe_method(app: &ComposeApp, service: &str, method: &str) -> Result<Answer, Refusal> {
    let graph = app.graph()?;
    let method = graph.service(service)?.method(method)?;
    let argument = |argument: &InputValueDefinition| {
        let mut entry = json!({ "name": argument.name.as_str(), "type": argument.ty.to_string() });
        if argument.default_value.is_some() {
            entry["default"] = method.tool.spec.input["properties"][argument.name.as_str()]["default"].clone();
        }
        entry
    };
    let mut data = summary(method);
    data["args"] = method.field.arguments.iter().map(|node| argument(node)).collect();
    data["returns"] = method.field.ty.to_string().into();
    data["sdl"] = graph.method_sdl(method).into();
    let hint = format!("Call compose_query with a query such as: {}", example(graph, service, method));
    Ok(Answer::success(data, &hint))
}

fn summary(method: &Method) -> Value {
    let kind = if method.writes() { "mutation" } else { "query" };
    json!({ "name": method.field.name.as_str(), "kind": kind, "description": method.tool.spec.description })
}

/// A query that passes the required arguments as variables, and selects a few fields.
fn example(graph: &Graph, service: &str, method: &Method) -> String {
    let required: Vec<_> = method.field.arguments.iter().filter(|argument| argument.is_required()).collect();
    let list = |item: fn(&InputValueDefinition) -> String| match required.as_slice() {
        [] => String::new(),
        required => format!("({})", required.iter().map(|argument| item(argument)).collect::<Vec<_>>().join(", ")),
    };
    let variables = list(|argument| format!("${}: {}", argument.name, argument.ty));
    let arguments = list(|argument| format!("{0}: ${0}", argument.name));
    let keyword = if method.writes() { "mutation" } else { "query" };
    let selection = example_selection(graph, method.field.ty.inner_named_type(), 2);
    format!("{keyword}{variables} {{ {service} {{ {}{arguments}{selection} }} }}", method.field.name)
}

/// The first two fields of an object, with objects among them only down to `depth`.
fn example_selection(graph: &Graph, type_name: &str, depth: usize) -> String {
    let Some(object) = graph.schema.get_object(type_name) else { return String::new() };
    let fields = object.fields.values().map(|field| (&field.name, field.ty.inner_named_type()));
    let fields = fields.filter(|(_, inner)| depth > 0 || graph.schema.get_object(inner).is_none()).take(2);
    let fields =
        fields.map(|(name, inner)| format!("{name}{} ", example_selection(graph, inner, depth.saturating_sub(1))));
    format!(" {{ {}}}", fields.collect::<String>())
}
