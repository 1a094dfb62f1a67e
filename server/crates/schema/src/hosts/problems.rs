//! What is known to trip a host, in a tool as any server lists it.

use indexmap::IndexSet;
use serde_json::Value;

use super::private_format;
use crate::references::visit;

/// What in an input schema is known to trip a host.
pub fn problems(input: &Value) -> Vec<String> {
    let mut problems = IndexSet::new();
    if input["type"] != "object" {
        problems.insert("the root is not an object".to_owned());
    }
    for keyword in ["anyOf", "oneOf", "allOf"].into_iter().filter(|keyword| input.get(keyword).is_some()) {
        problems.insert(format!("the root has `{keyword}`"));
    }
    visit(&mut input.clone(), &mut |schema| {
        let types = schema.get("type").unwrap_or(&Value::Null);
        let fields = schema.get("properties").and_then(Value::as_object);
        let mut children = fields.into_iter().flat_map(|fields| fields.values()).chain(schema.get("items"));
        let found = [
            children.any(|child| child == true).then(|| "it has the schema `true`".into()),
            schema.contains_key("$ref").then(|| "it uses `$ref`".into()),
            types.is_array().then(|| format!("it has the list of types {types}")),
            private_format(schema).map(|format| format!("it has the non-standard format `{format}`")),
            (types == "object" && fields.is_none()).then(|| "it has an object with no `properties`".into()),
        ];
        problems.extend(found.into_iter().flatten());
    });
    problems.into_iter().collect()
}

/// Why hosts would refuse a tool or prompt name, if they would.
pub fn name_problem(name: &str) -> Option<String> {
    if name.is_empty() || name.len() > 64 {
        return Some(format!("hosts need a name of 1 to 64 characters, and this has {}", name.len()));
    }
    let stray = name.chars().find(|letter| !letter.is_ascii_alphanumeric() && !matches!(letter, '_' | '-'))?;
    Some(format!("hosts refuse {stray:?} in a name: use letters, digits, `_` and `-`"))
}
