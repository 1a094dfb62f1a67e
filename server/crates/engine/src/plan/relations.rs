//! Which tools a relation requires.

use std::collections::HashSet;
use std::sync::Arc;

use toolrack_core::{Relation, RelationSpec, Tool, ToolSpec};
use toolrack_schema::{Definitions, Schema, Subschema, Types};

type Tools = [(ToolSpec, Arc<dyn Tool>)];
type Relations = [(RelationSpec, Arc<dyn Relation>)];

/// Has each relation that names no tool require every query that returns its type. Otherwise hiding
/// those queries would leave their data one field away. This comes before the config drops any tool.
pub(super) fn require_by_default(relations: &mut Relations, tools: &Tools, definitions: &Definitions) {
    if relations.iter().all(|(relation, _)| !relation.requires.is_empty()) {
        return;
    }
    let returned = |output: &serde_json::Value| item_type(&Schema::new(output.clone()).sharing(definitions).root());
    let queries = tools.iter().filter(|(tool, _)| !tool.kind.writes());
    let queries: Vec<_> = queries.filter_map(|(tool, _)| Some((returned(&tool.output)?, &tool.name))).collect();
    for (relation, _) in relations.iter_mut().filter(|(relation, _)| relation.requires.is_empty()) {
        let target = returned(&relation.output);
        let alike = queries.iter().filter(|(name, _)| Some(name) == target.as_ref());
        relation.requires = alike.map(|(_, tool)| (*tool).clone()).collect();
    }
}

/// The name of the struct that a value is, or is a list or a page of.
fn item_type(schema: &Subschema<'_>) -> Option<String> {
    let (mut schema, mut seen) = (schema.clone(), Vec::new());
    loop {
        let variant = schema.non_null_variants().pop().filter(|variant| !seen.contains(variant))?;
        schema = match variant.types() {
            Types::ARRAY => variant.items(),
            Types::OBJECT if variant.lists("result") && variant.lists("has_more") => variant.field("result"),
            Types::OBJECT => return schema.named_type().map(|(name, _)| name.into()),
            _ => return None,
        };
        seen.push(variant);
    }
}

/// Each relation that requires a tool which its plugin never had, with that tool.
pub(super) fn unknown_requirements<'a>(
    relations: &'a Relations,
    tools: &'a Tools,
) -> impl Iterator<Item = (String, &'a String)> {
    let tools: HashSet<&String> = tools.iter().map(|(tool, _)| &tool.name).collect();
    let required = relations.iter().flat_map(|(spec, _)| spec.requires.iter().map(move |tool| (spec, tool)));
    required
        .filter(move |(_, tool)| !tools.contains(tool))
        .map(|(spec, tool)| (format!("{}.{}", spec.parent, spec.name), tool))
}
