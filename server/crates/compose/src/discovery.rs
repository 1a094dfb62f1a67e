//! The three tools that lead a model from apps to services to one method. However large an
//! app is, each answer takes a few thousand tokens at most, and says how to see more.

use std::collections::HashSet;
use std::sync::Arc;

use apollo_compiler::Name;
use apollo_compiler::ast::{InputValueDefinition, OperationType};
use serde_json::{Value, json};
use toolrack_core::Object;

use crate::answer::{Answer, Refusal};
use crate::apps::{Apps, GraphApp};
use crate::graph::{Graph, Method};

/// A list of methods that takes no more than this is given whole.
const WHOLE_BYTES: usize = 16_000;
/// A longer one comes in pages of this size, each with the names of the services that follow.
const PAGE_BYTES: usize = 5_000;
const SERVICE_NAME_BYTES: usize = 7_000;
const TYPE_NAME_BYTES: usize = 800;
const SEARCH_WORDS: usize = 16;

pub(crate) fn list_apps(apps: &Apps) -> Answer {
    let entry = |GraphApp { app, tools, .. }: &GraphApp| {
        let services: HashSet<&str> = tools.iter().map(|tool| tool.spec.service.as_str()).collect();
        json!({ "name": app.name, "description": app.description, "services_count": services.len() })
    };
    let hint = "Call describe_compose_schema with an app's name to see its services and methods.";
    Answer::success(apps.compose.iter().map(entry).collect(), hint)
}

/// Every method that matches `search` or, if they are too many, the first and the names of further services.
pub(crate) fn describe_schema(app: &GraphApp, search: Option<&str>, after: Option<&str>) -> Result<Answer, Refusal> {
    let graph = app.graph()?;
    let methods = matching(graph, search);
    let methods = &methods[after.map_or(Ok(0), |after| following(&methods, after))?..];
    let shown = match fitting(graph, methods, WHOLE_BYTES) == methods.len() {
        true => methods.len(),
        false => fitting(graph, methods, PAGE_BYTES).max(1),
    };
    let (shown, rest) = methods.split_at(shown);
    let entry = |methods: &[&Method]| {
        let name = &methods[0].service;
        let methods: Vec<Value> = methods.iter().map(|method| summary(method)).collect();
        (name.to_string(), json!({ "description": graph.services[name].description, "methods": methods }))
    };
    let mut data = json!({ "services": by_service(shown).map(entry).collect::<Object>() });
    let mut hint =
        "Call describe_compose_method with a service and a method to see its arguments and fields.".to_owned();
    if shown.is_empty() && search.is_some() {
        hint = "No method has all of those words. Try fewer, or leave `search` out.".into();
    }
    if let Some(last) = shown.last().filter(|_| !rest.is_empty()) {
        let others: Vec<_> =
            by_service(rest).map(|methods| &methods[0].service).filter(|name| **name != last.service).collect();
        let listed = first_names(others.iter().copied(), SERVICE_NAME_BYTES);
        hint += &format!(
            " {} more methods follow, and {} more services, of which `more_services` names {}. To see them, pass a \
             service's name or some words as `search`, or pass `next` or a service's name as `after`.",
            rest.len(),
            others.len(),
            listed.len()
        );
        data["next"] = last.path.as_str().into();
        data["more_services"] = listed.into();
    }
    Ok(Answer::success(data, &hint))
}

/// The methods of the service that `search` names, or else those that have all of its words.
fn matching<'g>(graph: &'g Graph, search: Option<&str>) -> Vec<&'g Method> {
    let methods = graph.methods().map(Arc::as_ref);
    let Some(search) = search else { return methods.collect() };
    if graph.services.contains_key(search) {
        return methods.filter(|method| method.service == search).collect();
    }
    let words: Vec<_> = search.split_whitespace().take(SEARCH_WORDS).map(str::to_lowercase).collect();
    let has_words = |method: &&Method| {
        let service = &graph.services[&method.service].description;
        let text = format!("{} {} {service}", method.path, method.tool.spec.description).to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    methods.filter(has_words).collect()
}

/// The position that follows a method or a whole service.
fn following(methods: &[&Method], after: &str) -> Result<usize, Refusal> {
    let last = methods.iter().rposition(|method| method.path == after || method.service == after);
    let advice = "`after` must be the `next` of an answer to the same search, or a service that it names.";
    last.map(|last| last + 1).ok_or_else(|| Refusal::invalid(advice))
}

/// How many of the methods can be listed in about `limit` bytes.
fn fitting(graph: &Graph, methods: &[&Method], limit: usize) -> usize {
    /// The keys and punctuation of one entry.
    const ENTRY_BYTES: usize = 45;
    let (mut bytes, mut service) = (0, None);
    let fits = |method: &&&Method| {
        if service.replace(method.service.clone()).as_ref() != Some(&method.service) {
            bytes += ENTRY_BYTES + method.service.len() + graph.services[&method.service].description.len();
        }
        bytes += ENTRY_BYTES + method.field.name.len() + method.tool.spec.description.len();
        bytes <= limit
    };
    methods.iter().take_while(fits).count()
}

fn by_service<'a, 'g>(methods: &'a [&'g Method]) -> impl Iterator<Item = &'a [&'g Method]> {
    methods.chunk_by(|one, next| one.service == next.service)
}

fn first_names<'a>(names: impl IntoIterator<Item = &'a Name>, limit: usize) -> Vec<&'a str> {
    let mut bytes = 0;
    let fits = |name: &&str| {
        bytes += name.len() + r#""","#.len();
        bytes <= limit
    };
    names.into_iter().map(Name::as_str).take_while(fits).collect()
}

/// Where the SDL of a method's description starts, if not at the method.
pub(crate) struct Start<'a> {
    pub(crate) type_name: Option<&'a str>,
    pub(crate) after: Option<&'a str>,
}

pub(crate) fn describe_method(
    app: &GraphApp,
    service: &str,
    method: &str,
    start: Start<'_>,
) -> Result<Answer, Refusal> {
    let graph = app.graph()?;
    let method = graph.method(OperationType::Query, service, method)?;
    let excerpt = match start {
        Start { type_name: Some(name), after } => graph.describe_type(name, after)?,
        Start { type_name: None, after: None } => graph.describe_method(method),
        Start { .. } => return Err(Refusal::invalid("`after` names a field, so pass its type as `type_name`.")),
    };
    let fields = method.tool.input().root().fields();
    let argument = |argument: &InputValueDefinition| {
        let mut entry = json!({ "name": argument.name.as_str(), "type": argument.ty.to_string() });
        if argument.default_value.is_some() {
            let field = fields.iter().find(|field| field.name == argument.name.as_str());
            entry["default"] = field.and_then(|field| field.schema.default()).cloned().unwrap_or_default();
        }
        entry
    };
    let mut data = summary(method);
    data["args"] = method.field.arguments.iter().map(|node| argument(node)).collect();
    data["returns"] = method.field.ty.to_string().into();
    data["sdl"] = excerpt.sdl.into();
    let mut hint = format!("Call compose_query with a query such as: {}", example(graph, service, method));
    if excerpt.is_partial {
        data["more_types"] = first_names(&excerpt.omitted, TYPE_NAME_BYTES).into();
        hint.insert_str(
            0,
            "`sdl` has only the nearest types. For any other that it names, call again with `type_name`. ",
        );
    }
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
    let fields = object.fields.values().filter(|field| !field.arguments.iter().any(|argument| argument.is_required()));
    let fields = fields.map(|field| (&field.name, field.ty.inner_named_type()));
    let fields = fields.filter(|(_, inner)| depth > 0 || graph.schema.get_object(inner).is_none()).take(2);
    let fields =
        fields.map(|(name, inner)| format!("{name}{} ", example_selection(graph, inner, depth.saturating_sub(1))));
    format!(" {{ {}}}", fields.collect::<String>())
}
