//! `#[service]`: reads each marked method, then writes the code that adds it to a plugin.
//!
//! Every mistake is reported at its own span. A method with one gets no code, so that no further
//! errors follow from it.

mod generate;
mod marker;
mod method;
pub(crate) mod relations;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ImplItem, ItemImpl, Type};

use crate::docs::description;
use marker::Marker;
use method::Method;

pub(crate) fn expand(mut block: ItemImpl) -> TokenStream {
    let mut errors = Vec::new();
    let mut methods = take_methods(&mut block, &mut errors);
    for relation in methods.extract_if(.., |method| matches!(method.marker, Marker::Relation(_))) {
        let advice = "move this relation to a `#[relations]` block on the type that gets the field";
        errors.push(Error::new(relation.ident.span(), advice));
    }
    // A completion's owner may be missing only because it had a mistake of its own.
    if errors.is_empty() {
        errors.extend(methods.iter().filter_map(|method| check_completion(method, &methods).err()));
    }
    if errors.is_empty() && methods.is_empty() {
        let advice = "mark at least one method with `#[query]`, `#[mutation]`, `#[resource]` or `#[prompt]`";
        errors.push(Error::new_spanned(&block.self_ty, advice));
    }
    let service = type_name(&block, "service").map_err(|error| errors.push(error)).ok();
    let service = service.map(|name| generate::service(&block.self_ty, &name, &description(&block.attrs), &methods));
    let errors = errors.into_iter().map(Error::into_compile_error);
    quote!(#block #service #(#errors)*)
}

fn take_methods(block: &mut ItemImpl, errors: &mut Vec<Error>) -> Vec<Method> {
    let functions = block.items.iter_mut().filter_map(|item| match item {
        ImplItem::Fn(function) => Some(function),
        _ => None,
    });
    functions.filter_map(|function| Method::take_from(function, errors)).collect()
}

fn type_name(block: &ItemImpl, attribute: &str) -> syn::Result<String> {
    let name = match &*block.self_ty {
        Type::Path(path) if block.trait_.is_none() && block.generics.params.is_empty() => path.path.segments.last(),
        _ => None,
    };
    let advice = format!("put `#[{attribute}]` on a plain `impl Name {{ … }}`, with no trait and no generics");
    name.map(|name| name.ident.to_string()).ok_or_else(|| Error::new_spanned(&block.self_ty, advice))
}

fn check_completion(method: &Method, methods: &[Method]) -> syn::Result<()> {
    let Marker::Completion { owner, argument } = &method.marker else { return Ok(()) };
    let owner = methods
        .iter()
        .find(|other| other.ident == *owner && matches!(other.marker, Marker::Prompt | Marker::Resource { .. }))
        .ok_or_else(|| Error::new(owner.span(), format!("this service has no prompt or resource `{owner}`")))?;
    if owner.parameters.iter().all(|parameter| *argument != parameter.name) {
        return Err(Error::new(argument.span(), format!("`{}` has no argument `{argument}`", owner.ident)));
    }
    Ok(())
}
