//! Compiles the text of a query, once.

use std::collections::HashSet;
use std::sync::Arc;

use apollo_compiler::Node;
use apollo_compiler::ast::{self, OperationDefinition};
use apollo_compiler::parser::Parser;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use toolrack_engine::ViewSize;

use super::plan::{Plan, Planner};
use super::validate::{refusal, validate};
use super::variables::{Declared, Variables};
use crate::answer::Refusal;
use crate::graph::Graph;
use crate::limits::{Limits, Part};

/// The memory that the documents of one app may take, in one view.
const CACHE_BYTES: u64 = 4 << 20;

/// A query that is valid, and within the limits.
pub(super) struct Document {
    pub(super) declared: Declared,
    body: Body,
    /// An estimate of its memory, on the high side.
    bytes: usize,
}

enum Body {
    Fixed(Arc<Plan>),
    /// With `@skip` or `@include`, the plan depends on the call.
    Conditional(ast::Document, Node<OperationDefinition>),
}

impl Document {
    fn compile(graph: &Graph, limits: &Limits, text: &str) -> Result<Self, Refusal> {
        let (document, tokens) = parse(limits, text)?;
        let operation = operation(&document)?.clone();
        limits.check(Part::Variables, operation.variables.len())?;
        operation.variables.iter().try_for_each(|variable| Limits::check_name(&variable.name))?;
        let declared = operation.variables.iter().map(|variable| (variable.name.clone(), variable.clone())).collect();

        let mut planner = Planner::new(graph, limits, &document, None);
        let plan = planner.plan(&operation)?;
        let findings = planner.findings;
        validate(&graph.schema, text, &document, &declared, findings.calls.into_values())?;

        let bytes = 1024 + 3 * text.len() + 64 * tokens + 256 * findings.selections;
        let body = match findings.has_directives {
            true => Body::Conditional(document, operation),
            false => Body::Fixed(Arc::new(plan)),
        };
        Ok(Self { declared, body, bytes })
    }

    pub(super) fn plan(&self, graph: &Graph, limits: &Limits, variables: &Variables<'_>) -> Result<Arc<Plan>, Refusal> {
        match &self.body {
            Body::Fixed(plan) => Ok(plan.clone()),
            Body::Conditional(document, operation) => {
                Planner::new(graph, limits, document, Some(variables)).plan(operation).map(Arc::new)
            }
        }
    }
}

/// The syntax tree, and how many tokens it took.
fn parse(limits: &Limits, text: &str) -> Result<(ast::Document, usize), Refusal> {
    limits.check_bytes(text.len())?;
    // The parser counts fields, fragments and values as one depth. Each is held to its own later.
    let deepest = 3 * limits.depth;
    let mut parser = Parser::new().recursion_limit(deepest).token_limit(limits.most(Part::Tokens));
    let parsed = parser.parse_ast(text, "query");
    if parser.recursion_reached() > deepest {
        return Err(Refusal::invalid(limits.too_deep()));
    }
    limits.check(Part::Tokens, parser.tokens_reached())?;
    let document = parsed.map_err(|invalid| {
        refusal(text, &invalid.errors, &HashSet::new()).unwrap_or_else(|| Refusal::invalid("The query is not valid."))
    })?;
    Ok((document, parser.tokens_reached()))
}

fn operation(document: &ast::Document) -> Result<&Node<OperationDefinition>, Refusal> {
    let mut operations = document.definitions.iter().filter_map(|definition| definition.as_operation_definition());
    match (operations.next(), operations.next()) {
        (Some(operation), None) if operation.operation_type.is_subscription() => {
            Err(Refusal::invalid("Subscriptions are not available. Use `query` or `mutation`."))
        }
        (Some(operation), None) => Ok(operation),
        _ => Err(Refusal::invalid(
            "The query must have exactly one operation, such as `{ Service { method { field } } }`.",
        )),
    }
}

/// The documents that one graph has compiled lately, by their text.
pub(crate) struct Documents {
    by_text: Cache<Box<str>, Arc<Document>, ByBytes>,
    size: ViewSize,
}

impl Documents {
    pub(crate) fn new(size: ViewSize) -> Self {
        Self { by_text: Cache::with_weighter(128, CACHE_BYTES, ByBytes), size }
    }

    pub(super) fn get(&self, graph: &Graph, limits: &Limits, text: &str) -> Result<Arc<Document>, Refusal> {
        if let Some(document) = self.by_text.get(text) {
            return Ok(document);
        }
        let document = Arc::new(Document::compile(graph, limits, text)?);
        let before = self.by_text.weight();
        self.by_text.insert(text.into(), document.clone());
        self.size.add(self.by_text.weight().saturating_sub(before) as usize);
        Ok(document)
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Box<str>, Arc<Document>> for ByBytes {
    fn weight(&self, _: &Box<str>, document: &Arc<Document>) -> u64 {
        document.bytes as u64
    }
}

#[cfg(test)]
mod tests {
    use toolrack_config::Draft;
    use toolrack_db::testing::Scratch;
    use toolrack_engine::{Options, Rack};
    use toolrack_project as _;

    use super::*;

    #[tokio::test]
    async fn the_cache_serves_a_query_again_and_stays_within_its_bytes() {
        let scratch = Scratch::sqlite();
        let config = format!(
            "[transports.stdio]\n[databases.main]\nurl = '{}'\nsample_data = true\n\
             [apps.app]\nplugins = ['project']\ndatabase = 'main'",
            scratch.url()
        );
        let draft = Draft::parse(&config, ".".as_ref()).unwrap();
        let rack = Rack::start(draft, &toolrack_core::server::registry::linked(), Options::default()).await.unwrap();
        let instance = rack.instance();
        let app = &instance.apps()[0];
        let (graph, limits) = (Graph::new(app, &app.tools).unwrap(), Limits::from(&instance.config.limits));
        let documents = Documents::new(ViewSize::default());
        let get = |title: &str| {
            let text = format!(r#"{{ TaskService {{ create_task(title: "{title}") {{ id }} }} }}"#);
            documents.get(&graph, &limits, &text).unwrap()
        };

        assert!(Arc::ptr_eq(&get("a"), &get("a")));
        let filler = "x".repeat(50_000);
        for index in 0..100 {
            get(&format!("{index}{filler}"));
        }
        let kept: usize = documents.by_text.iter().map(|(text, _)| text.len()).sum();
        assert!(kept > filler.len() && 3 * kept as u64 <= CACHE_BYTES, "{kept}");
    }
}
