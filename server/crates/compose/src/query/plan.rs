//! Turns an operation into the calls that it makes, with its fragments expanded and its fields merged.
//!
//! This walk comes before GraphQL's own validation, which costs more. So it is here that a query
//! meets its limits, and that an unknown name gets a list of the known ones.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use apollo_compiler::ast::{self, Argument, DirectiveList, Field, FragmentDefinition, OperationDefinition};
use apollo_compiler::{Name, Node};
use indexmap::IndexMap;
use toolrack_core::Selection;

use super::projection::Projection;
use super::variables::Variables;
use crate::answer::{ErrorType, Refusal};
use crate::graph::{Graph, Method};
use crate::limits::{Limits, Part};

/// What a query does.
#[derive(Default)]
pub(super) struct Plan {
    /// The key of each service in the reply, and its part of `steps`.
    pub(super) services: Vec<(Name, Range<usize>)>,
    /// The calls, in the order of the reply.
    pub(super) steps: Vec<Step>,
}

/// One call of a method.
pub(super) struct Step {
    pub(super) key: Name,
    pub(super) method: Arc<Method>,
    pub(super) arguments: Vec<Node<Argument>>,
    pub(super) projection: Projection,
    pub(super) selection: Selection,
    /// Its place in the document. That is not its place in the reply if a service is named twice.
    pub(super) position: (usize, usize),
}

pub(super) struct Planner<'a> {
    graph: &'a Graph,
    limits: &'a Limits,
    fragments: HashMap<&'a Name, &'a FragmentDefinition>,
    /// What decides `@skip` and `@include`. Without it everything is included, so all is checked.
    variables: Option<&'a Variables<'a>>,
    pub(super) findings: Findings<'a>,
}

/// What the walk saw on its way.
#[derive(Default)]
pub(super) struct Findings<'a> {
    pub(super) has_directives: bool,
    pub(super) selections: usize,
    aliases: usize,
    /// Each field that calls a method, once, however often its fragment is used.
    pub(super) calls: IndexMap<*const Field, (&'a Field, &'a Method)>,
}

/// One mention of a field.
#[derive(Clone, Copy)]
struct Mention<'a> {
    field: &'a Field,
    /// The order of its parent's mention, and its own, in the expanded document.
    position: (usize, usize),
    /// How many fragments are around it, all the way up.
    fragments: usize,
}

/// The mentions that merge into each key of an object.
type Groups<'a> = IndexMap<&'a Name, Vec<Mention<'a>>>;

impl<'a> Planner<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        limits: &'a Limits,
        document: &'a ast::Document,
        variables: Option<&'a Variables<'a>>,
    ) -> Self {
        // Of two with one name the first stays, which is the one that validation goes on to read.
        let fragments = document.definitions.iter().rev().filter_map(|definition| definition.as_fragment_definition());
        let fragments = fragments.map(|fragment| (&fragment.name, &**fragment)).collect();
        Self { graph, limits, fragments, variables, findings: Findings::default() }
    }

    pub(super) fn plan(&mut self, operation: &'a OperationDefinition) -> Result<Plan, Refusal> {
        let mut plan = Plan::default();
        let mut services = Groups::new();
        self.collect(&operation.selection_set, 0, 0, &mut Vec::new(), &mut services)?;
        for (key, mentions) in services {
            let service = self.graph.service(&mentions[0].field.name)?;
            refuse_arguments(&mentions)?;
            let known = || service.methods.keys().map(Name::as_str).collect();
            let first = plan.steps.len();
            for (key, mentions) in self.children(&mentions, 2, known)? {
                self.limits.check_calls(plan.steps.len() + 1)?;
                plan.steps.push(self.step(key, service.method(&mentions[0].field.name)?, &mentions)?);
            }
            plan.services.push((key.clone(), first..plan.steps.len()));
        }
        Ok(plan)
    }

    fn step(&mut self, key: &Name, method: &'a Arc<Method>, mentions: &[Mention<'a>]) -> Result<Step, Refusal> {
        if self.variables.is_none() {
            self.findings
                .calls
                .extend(mentions.iter().map(|Mention { field, .. }| (ptr::from_ref(*field), (*field, &**method))));
            check_agreement(key, mentions)?;
        }
        let projection = self.projection(method.field.ty.inner_named_type(), mentions, 3)?;
        Ok(Step {
            key: key.clone(),
            method: method.clone(),
            arguments: mentions[0].field.arguments.clone(),
            selection: projection.selection(),
            projection,
            position: mentions[0].position,
        })
    }

    /// What `mentions` keep of a value of the named type.
    fn projection(&mut self, type_name: &Name, mentions: &[Mention<'a>], depth: usize) -> Result<Projection, Refusal> {
        let Some(object) = self.graph.schema.get_object(type_name) else {
            return match mentions.iter().find(|mention| !mention.field.selection_set.is_empty()) {
                None => Ok(Projection::default()),
                Some(Mention { field, .. }) => Err(Refusal::invalid(format!(
                    "`{}` has the type {type_name}, which has no fields. Remove the braces after it.",
                    field.name
                ))),
            };
        };
        let known = || object.fields.keys().map(Name::as_str).collect::<Vec<_>>();
        let mut fields = Vec::new();
        for (key, mentions) in self.children(mentions, depth, known)? {
            let name = &mentions[0].field.name;
            let Some(field) = object.fields.get(name) else {
                return Err(Refusal::unknown(ErrorType::Validation, type_name, "field", name, known()));
            };
            refuse_arguments(&mentions)?;
            let within = self.projection(field.ty.inner_named_type(), &mentions, depth + 1)?;
            fields.push((key.clone(), field.name.clone(), within));
        }
        Ok(Projection::of(fields))
    }

    /// The fields that are selected inside `parents`, which must each select some of `known`.
    fn children<'k>(
        &mut self,
        parents: &[Mention<'a>],
        depth: usize,
        known: impl Fn() -> Vec<&'k str>,
    ) -> Result<Groups<'a>, Refusal> {
        self.limits.check_depth(depth)?;
        let mut groups = Groups::new();
        for &Mention { field, position, fragments } in parents {
            if field.selection_set.is_empty() {
                let (name, known) = (&field.name, known().join(" "));
                return Err(Refusal::invalid(format!("`{name}` needs a selection from among {{ {known} }}.")));
            }
            self.collect(&field.selection_set, position.1, fragments, &mut Vec::new(), &mut groups)?;
        }
        Ok(groups)
    }

    fn collect(
        &mut self,
        selections: &'a [ast::Selection],
        parent: usize,
        fragments: usize,
        spreading: &mut Vec<&'a Name>,
        groups: &mut Groups<'a>,
    ) -> Result<(), Refusal> {
        self.limits.check_depth(fragments)?;
        for selection in selections {
            self.findings.selections += 1;
            self.limits.check(Part::Selections, self.findings.selections)?;
            match selection {
                ast::Selection::Field(field) if self.includes(&field.directives)? => {
                    self.add(Mention { field, position: (parent, self.findings.selections), fragments }, groups)?;
                }
                ast::Selection::InlineFragment(inline) if self.includes(&inline.directives)? => {
                    self.collect(&inline.selection_set, parent, fragments + 1, spreading, groups)?;
                }
                ast::Selection::FragmentSpread(spread) if self.includes(&spread.directives)? => {
                    let fragment = self.fragment(&spread.fragment_name, spreading)?;
                    spreading.push(&fragment.name);
                    self.collect(&fragment.selection_set, parent, fragments + 1, spreading, groups)?;
                    spreading.pop();
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, mention: Mention<'a>, groups: &mut Groups<'a>) -> Result<(), Refusal> {
        let field = mention.field;
        Limits::check_name(&field.name)?;
        if matches!(field.name.as_str(), "__schema" | "__type" | "__typename") {
            return Err(Refusal::invalid(format!(
                "Introspection (`{}`) is not available. Use describe_compose_schema and describe_compose_method.",
                field.name
            )));
        }
        if let Some(alias) = &field.alias {
            self.findings.aliases += 1;
            self.limits.check(Part::Aliases, self.findings.aliases)?;
            Limits::check_name(alias)?;
        }
        let group = groups.entry(field.response_name()).or_default();
        if group.first().is_some_and(|first| first.field.name != field.name) {
            return Err(Refusal::invalid(format!(
                "The key `{}` is used for two different fields. Give each an alias of its own.",
                field.response_name()
            )));
        }
        group.push(mention);
        Ok(())
    }

    fn fragment(&self, name: &Name, spreading: &[&Name]) -> Result<&'a FragmentDefinition, Refusal> {
        Limits::check_name(name)?;
        let problem = match self.fragments.get(name) {
            Some(fragment) if !spreading.contains(&name) => return Ok(fragment),
            Some(_) => "contains itself. Break the cycle",
            None => "is not defined. Define it after the operation",
        };
        Err(Refusal::invalid(format!("The fragment `{name}` {problem}.")))
    }

    fn includes(&mut self, directives: &DirectiveList) -> Result<bool, Refusal> {
        self.findings.has_directives |= !directives.is_empty();
        let Some(variables) = self.variables else { return Ok(true) };
        for directive in directives {
            let Some(condition) = directive.specified_argument_by_name("if") else { continue };
            if variables.condition(condition)? == (directive.name == "skip") {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Mentions of a method merge only if their arguments agree. Validation would say so too, but it
/// copies an argument for each complaint, and a query can make thousands about one large value.
fn check_agreement(key: &Name, mentions: &[Mention<'_>]) -> Result<(), Refusal> {
    fn sorted(field: &Field) -> Vec<&Node<Argument>> {
        let mut arguments: Vec<_> = field.arguments.iter().collect();
        arguments.sort_by_key(|argument| &argument.name);
        arguments
    }
    let [first, others @ ..] = mentions else { return Ok(()) };
    let (expected, mut seen) = (sorted(first.field), HashSet::new());
    if others.iter().any(|other| seen.insert(ptr::from_ref(other.field)) && sorted(other.field) != expected) {
        return Err(Refusal::invalid(format!(
            "`{key}` is called twice with different arguments. Give each call an alias of its own."
        )));
    }
    Ok(())
}

fn refuse_arguments(mentions: &[Mention<'_>]) -> Result<(), Refusal> {
    match mentions.iter().find(|mention| !mention.field.arguments.is_empty()) {
        Some(Mention { field, .. }) => {
            Err(Refusal::invalid(format!("`{}` takes no arguments. Only methods do.", field.name)))
        }
        None => Ok(()),
    }
}
