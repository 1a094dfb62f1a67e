//! The attribute that says what a method is, with its options.

use syn::meta::ParseNestedMeta;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, LitBool, LitStr, Meta, Token};

pub(super) enum Marker {
    Query(ToolOptions),
    Mutation(ToolOptions),
    Resource { uri: LitStr, mime_type: Option<LitStr> },
    Prompt,
    Relation(RelationOptions),
    Completion { owner: Ident, argument: Ident },
}

#[derive(Default)]
pub(super) struct ToolOptions {
    /// The HTTP method, in lower case, and the path.
    pub(super) route: Option<(Ident, LitStr)>,
    pub(super) hints: Vec<(Ident, bool)>,
}

#[derive(Default)]
pub(super) struct RelationOptions {
    pub(super) key: Vec<Ident>,
    pub(super) requires: Vec<Ident>,
}

impl Marker {
    /// `None` for an attribute that is not a marker.
    pub(super) fn parse(attribute: &Attribute) -> Option<syn::Result<Self>> {
        Some(match attribute.path().get_ident()?.to_string().as_str() {
            "query" => tool_options(attribute, &["get"], &["open_world"]).map(Self::Query),
            "mutation" => {
                let hints = ["destructive", "idempotent", "open_world"];
                tool_options(attribute, &["post", "put", "patch", "delete"], &hints).map(Self::Mutation)
            }
            "resource" => resource(attribute),
            "prompt" => each_option(attribute, |option| Err(option.error("`#[prompt]` takes no options")))
                .map(|()| Self::Prompt),
            "relation" => relation(attribute),
            "completion" => completion(attribute),
            // Other MCP libraries have this one.
            "tool" => Err(Error::new_spanned(attribute, "write `#[query]` if it only reads, or else `#[mutation]`")),
            _ => return None,
        })
    }

    /// The route or URI whose `{variables}` must be arguments.
    pub(super) fn template(&self) -> Option<&LitStr> {
        match self {
            Self::Query(options) | Self::Mutation(options) => options.route.as_ref().map(|(_, path)| path),
            Self::Resource { uri, .. } => Some(uri),
            Self::Prompt | Self::Relation(_) | Self::Completion { .. } => None,
        }
    }
}

fn tool_options(attribute: &Attribute, verbs: &[&str], hints: &[&str]) -> syn::Result<ToolOptions> {
    let mut options = ToolOptions::default();
    each_option(attribute, |option| {
        let key = option.path.require_ident()?.clone();
        if verbs.iter().any(|verb| key == verb) {
            let path: LitStr = option.value()?.parse()?;
            if !path.value().starts_with('/') {
                return Err(Error::new(path.span(), "start the path with `/`"));
            }
            if options.route.replace((key, path)).is_some() {
                return Err(option.error("a method has one route: remove one"));
            }
        } else if hints.iter().any(|hint| key == hint) {
            let value = !option.input.peek(Token![=]) || option.value()?.parse::<LitBool>()?.value;
            options.hints.push((key, value));
        } else {
            let (verbs, hints) = (verbs.join("`, `"), hints.join("`, `"));
            return Err(option.error(format!("unknown option; this marker takes a route (`{verbs}`) and `{hints}`")));
        }
        Ok(())
    })?;
    Ok(options)
}

fn resource(attribute: &Attribute) -> syn::Result<Marker> {
    let (mut uri, mut mime_type) = (None, None);
    each_option(attribute, |option| {
        let slot = match option.path.require_ident()? {
            key if key == "uri" => &mut uri,
            key if key == "mime_type" => &mut mime_type,
            _ => return Err(option.error("unknown option; a resource takes `uri` and `mime_type`")),
        };
        *slot = Some(option.value()?.parse()?);
        Ok(())
    })?;
    let uri =
        uri.ok_or_else(|| Error::new_spanned(attribute, r#"give it a URI: `#[resource(uri = "notes://today")]`"#))?;
    Ok(Marker::Resource { uri, mime_type })
}

fn relation(attribute: &Attribute) -> syn::Result<Marker> {
    let mut options = RelationOptions::default();
    each_option(attribute, |option| {
        let slot = match option.path.require_ident()? {
            key if key == "key" => &mut options.key,
            key if key == "requires" => &mut options.requires,
            _ => return Err(option.error("unknown option; a relation takes `key` and `requires`")),
        };
        *slot = names(option.value()?)
            .map_err(|error| Error::new(error.span(), "write a name without quotes, or several as `(a, b)`"))?;
        Ok(())
    })?;
    if options.key.is_empty() {
        return Err(Error::new_spanned(attribute, "name the field that it is loaded by: `#[relation(key = id)]`"));
    }
    Ok(Marker::Relation(options))
}

fn names(input: ParseStream<'_>) -> syn::Result<Vec<Ident>> {
    if !input.peek(syn::token::Paren) {
        return Ok(vec![input.parse()?]);
    }
    let list;
    syn::parenthesized!(list in input);
    Ok(list.parse_terminated(<Ident as syn::parse::Parse>::parse, Token![,])?.into_iter().collect())
}

fn completion(attribute: &Attribute) -> syn::Result<Marker> {
    let target = |input: ParseStream<'_>| {
        let owner = input.parse()?;
        input.parse::<Token![.]>()?;
        Ok(Marker::Completion { owner, argument: input.parse()? })
    };
    attribute
        .parse_args_with(target)
        .map_err(|_| Error::new_spanned(attribute, "name what it completes: `#[completion(method.argument)]`"))
}

fn each_option(attribute: &Attribute, read: impl FnMut(ParseNestedMeta<'_>) -> syn::Result<()>) -> syn::Result<()> {
    match attribute.meta {
        Meta::Path(_) => Ok(()),
        _ => attribute.parse_nested_meta(read),
    }
}
