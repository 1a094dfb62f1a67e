//! Prints a graph, or as much as a model should read of what one method or type reaches.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use apollo_compiler::Name;
use apollo_compiler::schema::{ExtendedType, ObjectType};

use super::{Graph, MUTATION, Method, QUERY};
use crate::answer::{ErrorType, Refusal};

/// What one description may take: about 3,000 tokens.
const EXCERPT_BYTES: usize = 12_000;
/// If not all fits, what the fields of the first type may take, and those of each other.
const FIRST_TYPE_BYTES: usize = 6_000;
const TYPE_BYTES: usize = 2_500;

/// Some of a graph's types.
#[derive(Default)]
pub(crate) struct Excerpt {
    pub(crate) sdl: String,
    /// The types that it names and does not define, nearest first.
    pub(crate) omitted: Vec<Name>,
    /// Whether it lacks a type or a field.
    pub(crate) is_partial: bool,
}

/// A field of an object or input type.
struct Member<'a> {
    name: &'a Name,
    definition: &'a dyn Display,
    /// Whether it leads to other data: it is a relation, or a filter through one.
    is_link: bool,
    result: Option<&'a Name>,
    inputs: Vec<&'a Name>,
}

/// The types to print, in order of the links that lead to them. At one distance, results come first.
#[derive(Default)]
struct Queue {
    waiting: BTreeMap<(Distance, usize), Name>,
    added: usize,
    taken: HashSet<Name>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    links: usize,
    is_input: bool,
}

impl Graph {
    /// Every type. `Mutation` has the fields of `Query`, and is left out where nothing can write.
    pub(crate) fn sdl(&self) -> String {
        let mut roots = vec![self.schema.types[&QUERY].clone()];
        if self.methods().any(|method| method.writes()) {
            roots.push(self.schema.types[&MUTATION].clone());
        }
        self.print_whole(&roots, usize::MAX).unwrap_or_default()
    }

    /// The method, in its service, and the types that its arguments and its value reach.
    pub(crate) fn describe_method(&self, method: &Method) -> Excerpt {
        let service = ObjectType {
            description: None,
            name: method.service.clone(),
            implements_interfaces: <_>::default(),
            directives: <_>::default(),
            fields: [(method.field.name.clone(), method.field.clone().into())].into_iter().collect(),
        };
        self.describe(&service.into(), None)
    }

    /// A type, from the field that follows `after`, and the types that it reaches.
    pub(crate) fn describe_type(&self, name: &str, after: Option<&str>) -> Result<Excerpt, Refusal> {
        let Some(definition) = self.schema.types.get(name).filter(|definition| !definition.is_built_in()) else {
            let known =
                self.schema.types.values().filter(|known| !known.is_built_in()).map(|known| known.name().as_str());
            return Err(Refusal::unknown(
                ErrorType::TypeNotFound,
                &format!("the app {}", self.app),
                "type",
                name,
                known,
            ));
        };
        let fields: Vec<_> = self.members(definition).iter().map(|member| member.name.as_str()).collect();
        match after.filter(|after| !fields.contains(after)) {
            Some(after) => Err(Refusal::unknown(ErrorType::Validation, name, "field", after, fields)),
            None => Ok(self.describe(definition, after)),
        }
    }

    fn describe(&self, root: &ExtendedType, after: Option<&str>) -> Excerpt {
        let whole = after.is_none().then(|| self.print_whole(std::slice::from_ref(root), EXCERPT_BYTES)).flatten();
        whole.map_or_else(|| self.print_nearest(root, after), |sdl| Excerpt { sdl, ..Excerpt::default() })
    }

    /// `None` if it would take more than `limit` bytes.
    fn print_whole(&self, roots: &[ExtendedType], limit: usize) -> Option<String> {
        let mut queue = Queue { taken: roots.iter().map(|root| root.name().clone()).collect(), ..Queue::default() };
        let mut printed: Vec<_> = roots.iter().map(ToString::to_string).collect();
        let mut bytes = printed.iter().map(String::len).sum::<usize>();
        roots.iter().for_each(|root| queue.add(self.members(root), Distance::default()));
        while let Some((distance, definition)) = queue.next(self).filter(|_| bytes <= limit) {
            let text = definition.to_string();
            bytes += text.len();
            printed.push(text);
            queue.add(self.members(definition), distance);
        }
        (bytes <= limit).then(|| printed.join("\n"))
    }

    /// The root, what it is made of, and what fits of the types that are one link away.
    fn print_nearest(&self, root: &ExtendedType, after: Option<&str>) -> Excerpt {
        let mut queue = Queue { taken: [root.name().clone()].into(), ..Queue::default() };
        let (sdl, members) = self.print_part(root, after, FIRST_TYPE_BYTES);
        let mut excerpt = Excerpt { sdl, omitted: Vec::new(), is_partial: true };
        queue.add(members, Distance::default());
        while let Some((distance, definition)) = queue.next(self) {
            let is_wanted = distance.links <= 1 && excerpt.omitted.is_empty();
            let part = is_wanted.then(|| self.print_part(definition, None, TYPE_BYTES));
            match part.filter(|(text, _)| excerpt.sdl.len() + text.len() <= EXCERPT_BYTES) {
                Some((text, members)) => {
                    excerpt.sdl.extend(["\n", &text]);
                    queue.add(members, distance);
                }
                None => excerpt.omitted.push(definition.name().clone()),
            }
        }
        excerpt
    }

    /// A type with as many fields as take `limit` bytes, the links last, and those fields.
    fn print_part<'a>(
        &self,
        definition: &'a ExtendedType,
        after: Option<&str>,
        limit: usize,
    ) -> (String, Vec<Member<'a>>) {
        let mut members = self.members(definition);
        members.sort_by_key(|member| member.is_link);
        members
            .drain(..members.iter().position(|member| Some(member.name.as_str()) == after).map_or(0, |last| last + 1));
        let mut bytes = 0;
        let fitting = members.iter().take_while(|member| {
            let has_room = bytes < limit;
            bytes += member.definition.to_string().len();
            has_room
        });
        let fitting = fitting.count();
        let more = members.drain(fitting..).count();
        let mut text = with_fields(definition, members.iter().map(|member| member.name)).to_string();
        if let Some(Member { name: last, .. }) = members.last().filter(|_| more > 0) {
            let name = definition.name();
            text += &format!(
                "# {name} has {more} more fields. For them, pass type_name \"{name}\" and after \"{last}\".\n"
            );
        }
        (text, members)
    }

    fn members<'a>(&self, definition: &'a ExtendedType) -> Vec<Member<'a>> {
        match definition {
            ExtendedType::Object(object) => Vec::from_iter(object.fields.values().map(|field| Member {
                name: &field.name,
                definition: &*field.node,
                is_link: self.relation(&object.name, &field.name).is_some(),
                result: Some(field.ty.inner_named_type()),
                inputs: field.arguments.iter().map(|argument| argument.ty.inner_named_type()).collect(),
            })),
            ExtendedType::InputObject(input) => Vec::from_iter(input.fields.values().map(|field| Member {
                name: &field.name,
                definition: &*field.node,
                is_link: self.related_inputs.contains(&(input.name.clone(), field.name.clone())),
                result: None,
                inputs: vec![field.ty.inner_named_type()],
            })),
            _ => Vec::new(),
        }
    }
}

impl Queue {
    fn add(&mut self, members: Vec<Member<'_>>, parent: Distance) {
        for Member { is_link, result, inputs, .. } in members {
            let named = inputs.into_iter().map(|name| (name, true)).chain(result.map(|name| (name, false)));
            for (name, is_input) in named.filter(|(name, _)| !self.taken.contains(*name)) {
                let distance = if is_link { Distance { links: parent.links + 1, is_input } } else { parent };
                self.waiting.insert((distance, self.added), name.clone());
                self.added += 1;
            }
        }
    }

    fn next<'g>(&mut self, graph: &'g Graph) -> Option<(Distance, &'g ExtendedType)> {
        loop {
            let ((distance, _), name) = self.waiting.pop_first()?;
            let definition = &graph.schema.types[&name];
            if !definition.is_built_in() && self.taken.insert(name) {
                return Some((distance, definition));
            }
        }
    }
}

/// A copy of an object or input type that has only some of its fields.
fn with_fields<'a>(definition: &ExtendedType, names: impl IntoIterator<Item = &'a Name>) -> ExtendedType {
    let mut copy = definition.clone();
    match (&mut copy, definition) {
        (ExtendedType::Object(copy), ExtendedType::Object(whole)) => {
            copy.make_mut().fields = names.into_iter().map(|name| (name.clone(), whole.fields[name].clone())).collect();
        }
        (ExtendedType::InputObject(copy), ExtendedType::InputObject(whole)) => {
            copy.make_mut().fields = names.into_iter().map(|name| (name.clone(), whole.fields[name].clone())).collect();
        }
        _ => {}
    }
    copy
}
