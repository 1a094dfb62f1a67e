//! Prints a graph, or the part of it that one method reaches.

use apollo_compiler::Name;
use apollo_compiler::schema::{ExtendedType, ObjectType};
use indexmap::IndexSet;

use super::{Graph, MUTATION, Method, QUERY};

impl Graph {
    /// Every type. `Mutation` has the fields of `Query`, and is left out where nothing can write.
    pub(crate) fn sdl(&self) -> String {
        let mut roots = vec![self.schema.types[&QUERY].clone()];
        if self.methods().any(|method| method.writes()) {
            roots.push(self.schema.types[&MUTATION].clone());
        }
        self.print(&roots)
    }

    /// The method, in its service, and every type that its arguments and its value reach.
    pub(crate) fn method_sdl(&self, method: &Method) -> String {
        let service = ObjectType {
            description: None,
            name: method.service.clone(),
            implements_interfaces: <_>::default(),
            directives: <_>::default(),
            fields: [(method.field.name.clone(), method.field.clone().into())].into_iter().collect(),
        };
        self.print(&[service.into()])
    }

    fn print(&self, roots: &[ExtendedType]) -> String {
        let mut reached: IndexSet<&Name> = roots.iter().flat_map(mentions).collect();
        let mut printed: Vec<String> = roots.iter().map(ToString::to_string).collect();
        let mut next = 0;
        while let Some(name) = reached.get_index(next) {
            let definition = &self.schema.types[*name];
            if !definition.is_built_in() {
                printed.push(definition.to_string());
                reached.extend(mentions(definition));
            }
            next += 1;
        }
        printed.join("\n")
    }
}

/// The types that a definition names.
fn mentions(definition: &ExtendedType) -> Vec<&Name> {
    match definition {
        ExtendedType::Object(object) => {
            let fields = object.fields.values();
            let types =
                fields.flat_map(|field| field.arguments.iter().map(|argument| &*argument.ty).chain([&field.ty]));
            types.map(|ty| ty.inner_named_type()).collect()
        }
        ExtendedType::InputObject(input) => input.fields.values().map(|field| field.ty.inner_named_type()).collect(),
        _ => Vec::new(),
    }
}
