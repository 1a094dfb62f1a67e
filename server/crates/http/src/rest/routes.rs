//! From a method and a path to a tool, in time that does not grow with the number of tools.

use std::sync::Arc;

use http::Method;
use matchit::{Match, Router};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use toolrack_config::Expose;
use toolrack_core::Verb;
use toolrack_engine::{Instance, Request, ToolEntry};
use toolrack_schema::{Schema, Types};

use super::arguments::Encoding;
use crate::problem::Problem;

const ENCODED: &AsciiSet = &CONTROLS.add(b' ');

/// The routes of one instance, whoever calls: what a scope withholds must be found to be refused.
#[derive(Default)]
pub(super) struct Routes {
    /// A tree for each method, so that `GET /tasks/open` does not hide `DELETE /tasks/{id}`.
    trees: Vec<(Method, Router<Endpoint>)>,
}

/// A tool, by its place in the instance, so that routes keep no old config alive.
pub(super) struct Endpoint {
    app: usize,
    tool: usize,
    /// How a URL spells each argument.
    pub(super) encodings: Vec<(String, Encoding)>,
    /// Whether null stands for `None`.
    pub(super) is_optional: bool,
}

impl Routes {
    pub(super) fn new(instance: &Instance) -> Self {
        let mut routes = Self::default();
        for (app_index, app) in instance.apps().iter().enumerate().filter(|(_, app)| app.exposes(Expose::Rest)) {
            for (tool_index, tool) in app.tools.iter().enumerate() {
                let fields = tool.input().root().fields();
                let encodings = fields.iter().map(|field| (field.name.to_owned(), Encoding::of(&field.schema)));
                let is_optional = is_optional(tool.output());
                let endpoint =
                    Endpoint { app: app_index, tool: tool_index, encodings: encodings.collect(), is_optional };
                // Paths are matched as they are sent, which is percent-encoded.
                let path = format!("{}{}", app.name, utf8_percent_encode(&tool.route.path, ENCODED));
                if let Err(error) = routes.tree(method_of(tool.route.verb)).insert(&path, endpoint) {
                    tracing::error!(%error, "the route /api/{path} cannot be served");
                }
            }
        }
        routes
    }

    fn tree(&mut self, method: Method) -> &mut Router<Endpoint> {
        let index = self.trees.iter().position(|(known, _)| *known == method).unwrap_or_else(|| {
            self.trees.push((method, Router::new()));
            self.trees.len() - 1
        });
        &mut self.trees[index].1
    }

    pub(super) fn find<'p>(
        &self,
        request: &Request,
        method: &Method,
        path: &'p str,
    ) -> Result<Match<'_, 'p, &Endpoint>, Problem> {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let tree = self.trees.iter().find(|(known, _)| known == method);
        tree.and_then(|(_, tree)| tree.at(path).ok()).ok_or_else(|| self.miss(request, path))
    }

    /// Names the path's other methods, but only those that the caller may use.
    fn miss(&self, request: &Request, path: &str) -> Problem {
        if let Some(error) = path.split('/').next().and_then(|app| request.instance.unavailable(app)) {
            return error.into();
        }
        let may_use = |found: Match<&Endpoint>| request.caller.has_all(&found.value.tool(&request.instance).scopes);
        let usable = self.trees.iter().filter(|(_, tree)| tree.at(path).is_ok_and(may_use));
        let mut allowed: Vec<_> = usable.map(|(method, _)| method.clone()).collect();
        if allowed.contains(&Method::GET) {
            allowed.push(Method::HEAD);
        }
        allowed.sort_by(|first, second| first.as_str().cmp(second.as_str()));
        if allowed.is_empty() { Problem::no_route() } else { Problem::wrong_method(&allowed) }
    }
}

impl Endpoint {
    pub(super) fn tool<'a>(&self, instance: &'a Instance) -> &'a Arc<ToolEntry> {
        &instance.apps()[self.app].tools[self.tool]
    }
}

pub(super) fn method_of(verb: Verb) -> Method {
    match verb {
        Verb::Get => Method::GET,
        Verb::Post => Method::POST,
        Verb::Put => Method::PUT,
        Verb::Patch => Method::PATCH,
        Verb::Delete => Method::DELETE,
    }
}

/// Whether an output is an `Option`. The null of `()`, or of free JSON, is a value like any other.
pub(super) fn is_optional(output: &Schema) -> bool {
    let types = output.root().types();
    types.has(Types::NULL) && types != Types::NULL && types != Types::ANY
}
