//! `/openapi.json`: the routes that one caller may use, in OpenAPI 3.1.

use axum::response::Response;
use http::StatusCode;
use serde_json::{Value, json};
use toolrack_config::{Config, Expose};
use toolrack_core::{Object, Verb};
use toolrack_engine::{IDEMPOTENCY_KEY, Request, ToolEntry, View, held_schema};
use toolrack_schema::{Field, Schema, hosts};

use super::arguments::{Encoding, IDEMPOTENCY_HEADER};
use super::components::Components;
use super::routes::{is_optional, method_of};
use crate::problem::{JSON, PROBLEM_JSON, reply};

/// The text of a view's document, but for its opening, which depends on how the server was reached.
struct Document(String);

pub(crate) fn openapi(request: &Request, base: &str) -> Response {
    let view = request.view();
    let document = view.cached(|| {
        let text = document(&view, &request.instance.config).to_string();
        view.size.add(text.capacity());
        Document(text)
    });
    let servers = json!([{ "url": base }]);
    reply(StatusCode::OK, JSON, format!(r#"{{"openapi":"3.1.0","servers":{servers},{}"#, &document.0[1..]))
}

fn document(view: &View, config: &Config) -> Value {
    let (mut paths, mut tags, mut components) = (json!({}), Object::new(), Components::default());
    for shown in view.apps.iter().filter(|shown| shown.app.exposes(Expose::Rest)) {
        for tool in &shown.tools {
            let service = &tool.spec.service;
            tags.entry(service)
                .or_insert_with(|| json!({ "name": service, "description": shown.app.services[service] }));
            let path = format!("/api/{}{}", tool.app, tool.route.path);
            let narrowed = shown.narrowed_input(tool);
            paths[path][method_of(tool.route.verb).as_str().to_lowercase()] =
                operation(tool, narrowed.as_ref().unwrap_or(tool.input()), &mut components);
        }
    }
    let mut document = json!({
        "info": { "title": config.server.name, "version": env!("CARGO_PKG_VERSION") },
        "tags": Vec::from_iter(tags.into_values()),
        "paths": paths,
        "components": { "schemas": components.0, "responses": { "Problem": problem() } },
    });
    if let Some(auth) = &config.auth {
        let scheme =
            json!({ "type": "http", "scheme": "bearer", "description": "An API key or an OAuth access token." });
        document["components"]["securitySchemes"] = json!({ "bearer": scheme });
        let none = auth.anonymous.as_ref().map(|_| json!({}));
        document["security"] = [json!({ "bearer": [] })].into_iter().chain(none).collect();
    }
    document
}

fn operation(tool: &ToolEntry, input: &Schema, components: &mut Components) -> Value {
    let spec = &tool.spec;
    let id = format!("{}.{}.{}", tool.app, spec.service, spec.name);
    let mut operation =
        json!({ "operationId": id, "tags": [spec.service], "summary": spec.name, "description": spec.description });

    let has_body = !matches!(tool.route.verb, Verb::Get | Verb::Delete);
    let place = |name: &str| match name {
        IDEMPOTENCY_KEY if tool.spec.kind.writes() => Some("header"),
        _ if tool.route.path.contains(&format!("{{{name}}}")) => Some("path"),
        _ => (!has_body).then_some("query"),
    };
    // A URL cannot spell null, which the plain form of the schema leaves out.
    let plain = hosts::input_schema(input);
    let fields = input.root().fields();
    let parameters =
        fields.iter().filter_map(|field| Some(parameter(field, &plain["properties"][field.name], place(field.name)?)));
    operation["parameters"] = parameters.collect();
    if has_body {
        let mut body = components.adopt(input.bundle(), &format!("{id}.input"));
        if let Some(fields) = body.get_mut("properties").and_then(Value::as_object_mut) {
            fields.retain(|name, _| place(name).is_none());
        }
        // Clients send no content type without a body, and a POST needs one.
        let mut is_needed = tool.route.verb == Verb::Post;
        if let Some(required) = body.get_mut("required").and_then(Value::as_array_mut) {
            required.retain(|name| name.as_str().and_then(place).is_none());
            is_needed |= !required.is_empty();
        }
        operation["requestBody"] = json!({ "required": is_needed, "content": { JSON: { "schema": body } } });
    }
    operation["responses"] = responses(tool, components.adopt(tool.output().bundle(), &format!("{id}.output")));
    operation
}

fn parameter(field: &Field<'_>, schema: &Value, place: &str) -> Value {
    let shown_name = if place == "header" { IDEMPOTENCY_HEADER } else { field.name };
    let mut parameter = json!({ "name": shown_name, "in": place, "required": field.is_required });
    let mut schema = schema.clone();
    if let Some(description) = schema.as_object_mut().and_then(|schema| schema.shift_remove("description")) {
        parameter["description"] = description;
    }
    match Encoding::of(&field.schema) {
        Encoding::Json => parameter["content"] = json!({ JSON: { "schema": schema } }),
        _ => parameter["schema"] = schema,
    }
    parameter
}

fn responses(tool: &ToolEntry, mut value: Value) -> Value {
    let problem = |description: &str| json!({ "$ref": "#/components/responses/Problem", "description": description });
    let is_optional = is_optional(tool.output());
    if is_optional {
        // `None` is answered with 404, so a 200 is never null.
        value = without_null(value);
    }
    let mut responses =
        json!({ "200": { "description": "The method's value.", "content": { JSON: { "schema": value } } } });
    if tool.holds {
        responses["202"] = held();
    }
    if is_optional {
        responses["404"] = problem("The method found nothing.");
    }
    responses["4XX"] = problem("The call was refused; `detail` says what to do.");
    responses["5XX"] = problem("The call failed. After 503 nothing was done, and it can be sent again.");
    responses
}

/// The schema of an `Option` as that of what it holds.
fn without_null(mut schema: Value) -> Value {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        if let Some(choices) = schema.get_mut(keyword).and_then(Value::as_array_mut) {
            choices.retain(|choice| *choice != null);
        }
    }
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([only]) => only.clone(),
        _ => schema,
    }
}

fn held() -> Value {
    json!({
        "description": "The call waits for a person. `GET /approvals/{approval_id}` tells its outcome.",
        "content": { JSON: { "schema": held_schema() } },
    })
}

fn problem() -> Value {
    let text = json!({ "type": "string" });
    let schema = json!({
        "type": "object",
        "properties": { "type": text, "title": text, "status": { "type": "integer" }, "detail": text, "request_id": text },
        "required": ["type", "title", "status", "detail", "request_id"],
    });
    let retry_after =
        json!({ "description": "With 429 and 503: the seconds to wait.", "schema": { "type": "integer" } });
    json!({
        "description": "Problem details, as in RFC 9457.",
        "headers": { "Retry-After": retry_after },
        "content": { PROBLEM_JSON: { "schema": schema } },
    })
}
