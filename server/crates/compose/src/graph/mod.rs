//! One app as GraphQL, made only of the methods that one view shows.

mod kind;
pub(crate) mod scalar;
mod sdl;
mod types;

use std::sync::Arc;

use apollo_compiler::ast::{self, Definition, FieldDefinition, Type};
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Node, Schema, name};
use indexmap::IndexMap;
use toolrack_engine::{App, ToolEntry};

use crate::answer::{ErrorType, Refusal};
use types::{Types, field_definition, object_definition, text};

const QUERY: Name = name!("Query");
const MUTATION: Name = name!("Mutation");
const BUILT_IN: [Name; 7] =
    [QUERY, MUTATION, name!("Boolean"), name!("Float"), name!("ID"), name!("Int"), name!("String")];

/// `Query → Service → method → fields`. `Mutation` is the same, so the keyword makes no difference.
pub(crate) struct Graph {
    pub(crate) schema: Valid<Schema>,
    pub(crate) services: IndexMap<Name, Service>,
    app: Arc<str>,
}

pub(crate) struct Service {
    name: Name,
    pub(crate) description: String,
    pub(crate) methods: IndexMap<Name, Arc<Method>>,
}

pub(crate) struct Method {
    pub(crate) tool: Arc<ToolEntry>,
    pub(crate) field: Node<FieldDefinition>,
    /// `Service.method`.
    pub(crate) path: String,
    service: Name,
}

impl Graph {
    /// The graph of some of an app's tools, or all that keeps them from making one.
    pub(crate) fn new(app: &App, tools: &[Arc<ToolEntry>]) -> Result<Self, Vec<String>> {
        let mut types = Types::default();
        for name in &BUILT_IN {
            types.reserve(name, "GraphQL itself");
        }
        let services = services(app, tools, &mut types);
        if !types.problems.is_empty() {
            return Err(types.problems);
        }

        let service_field = |service: &Service| {
            field_definition(service.name.clone(), None, Type::NonNullNamed(service.name.clone())).into()
        };
        let root = |name| object_definition(name, None, services.values().map(service_field).collect());
        let definitions = [root(&QUERY), root(&MUTATION)].into_iter().chain(services.values().map(Service::definition));
        let document = ast::Document {
            sources: <_>::default(),
            definitions: definitions.chain(types.into_definitions()).collect(),
        };
        let schema = document.to_schema().map_err(|invalid| complaints(&invalid.errors))?;
        // `Graph::problems` validates the whole app at start-up. Doing so here would also drop the
        // built-in scalars that no method uses, and that a query may still declare a variable as.
        Ok(Self { schema: Valid::assume_valid(schema), services, app: app.name.clone() })
    }

    /// What keeps an app from being served by compose.
    pub(crate) fn problems(app: &App) -> Vec<String> {
        match Self::new(app, &app.tools) {
            Ok(graph) if graph.services.is_empty() => Vec::new(),
            Ok(graph) => {
                graph.schema.into_inner().validate().err().map_or(Vec::new(), |invalid| complaints(&invalid.errors))
            }
            Err(problems) => problems,
        }
    }

    pub(crate) fn service(&self, name: &str) -> Result<&Service, Refusal> {
        self.services.get(name).ok_or_else(|| {
            let known = self.services.keys().map(Name::as_str);
            Refusal::unknown(ErrorType::TypeNotFound, &format!("the app {}", self.app), "service", name, known)
        })
    }

    pub(crate) fn methods(&self) -> impl Iterator<Item = &Arc<Method>> {
        self.services.values().flat_map(|service| service.methods.values())
    }
}

impl Service {
    pub(crate) fn method(&self, name: &str) -> Result<&Arc<Method>, Refusal> {
        self.methods.get(name).ok_or_else(|| {
            let known = self.methods.keys().map(Name::as_str);
            Refusal::unknown(ErrorType::OperationNotFound, &self.name, "method", name, known)
        })
    }

    fn definition(&self) -> Definition {
        let fields = self.methods.values().map(|method| method.field.clone());
        object_definition(&self.name, text(&self.description), fields.collect())
    }
}

impl Method {
    pub(crate) fn writes(&self) -> bool {
        self.tool.spec.kind.writes()
    }
}

fn services(app: &App, tools: &[Arc<ToolEntry>], types: &mut Types) -> IndexMap<Name, Service> {
    let mut returning = Vec::new();
    for tool in tools {
        let spec = &tool.spec;
        let path = format!("{}.{}", spec.service, spec.name);
        let names = (types.name("a plugin", "service", &spec.service), types.name(&spec.service, "method", &spec.name));
        if let (Some(service), Some(name)) = names {
            types.reserve(&service, &format!("the service {service}"));
            let ty = types.output(&path, &name, tool.output());
            returning.push((tool, service, path, field_definition(name, text(&spec.description), ty)));
        }
    }
    let mut services = IndexMap::new();
    for (tool, service, path, mut field) in returning {
        field.arguments = types.arguments(&path, &field.name, tool.input());
        let entry = services.entry(service.clone()).or_insert_with(|| Service {
            name: service.clone(),
            description: app.services.get(service.as_str()).cloned().unwrap_or_default(),
            methods: IndexMap::new(),
        });
        entry
            .methods
            .insert(field.name.clone(), Arc::new(Method { tool: tool.clone(), field: field.into(), path, service }));
    }
    services
}

fn complaints(errors: &apollo_compiler::validation::DiagnosticList) -> Vec<String> {
    errors.iter().map(|error| format!("its types are not valid GraphQL: {}", error.error)).collect()
}
