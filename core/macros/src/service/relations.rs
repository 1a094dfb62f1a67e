//! `#[relations]`: reads each marked method, then writes the `Relations` impl.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, Ident, ItemImpl, PathArguments, Type};

use super::generate::{assertions, invoke, signature};
use super::marker::Marker;
use super::method::Method;
use super::{take_methods, type_name};

pub(crate) fn expand(mut block: ItemImpl) -> TokenStream {
    let mut errors = Vec::new();
    let methods = take_methods(&mut block, &mut errors);
    if errors.is_empty() && methods.is_empty() {
        errors.push(Error::new_spanned(&block.self_ty, "mark at least one method with `#[relation(key = id)]`"));
    }
    let relations = type_name(&block, "relations").map_err(|error| errors.push(error)).ok().map(|name| {
        let additions =
            methods.into_iter().filter_map(|method| addition(&name, method).map_err(|error| errors.push(error)).ok());
        let (additions, parent) = (additions.collect::<Vec<_>>(), &block.self_ty);
        quote! {
            impl ::toolrack_core::Relations for #parent {
                fn add_to(plugin: ::toolrack_core::Plugin) -> ::toolrack_core::Plugin {
                    plugin #(.relation(#additions))*
                }
            }
        }
    });
    let errors = errors.into_iter().map(Error::into_compile_error);
    quote!(#block #relations #(#errors)*)
}

fn addition(parent: &str, mut method: Method) -> syn::Result<TokenStream> {
    let mistake = |advice: &str| Error::new(method.ident.span(), advice);
    let Marker::Relation(options) = &method.marker else {
        return Err(mistake("move this method to a `#[service]` block: only a `#[relation]` belongs here"));
    };
    if method.takes_self {
        return Err(mistake("remove `self`: a relation runs once for all its parents, and gets their keys"));
    }
    let mut vectors = method.parameters.iter().enumerate();
    let (position, key_type) = vectors
        .find_map(|(position, parameter)| Some((position, item_type(&parameter.ty)?.clone())))
        .ok_or_else(|| mistake("add a parameter for the keys of all the parents, such as `ids: Vec<i32>`"))?;
    let key_checks = key_checks(&options.key, &key_type)?;
    let names = |idents: &[Ident]| idents.iter().map(|ident| ident.unraw().to_string()).collect::<Vec<_>>();
    let (key, requires) = (names(&options.key), names(&options.requires));
    method.parameters.remove(position);

    let Method { ident, output, parameters, .. } = &method;
    let private = quote!(::toolrack_core::__private);
    let returns = quote_spanned!(output.span()=> <#output as ::toolrack_core::__private::RelationReturn<#key_type>>);
    let (signature, assertions) = (signature(parent, &method, &[]), assertions(&method));
    let checks = parameters.iter().map(|parameter| invoke(parameter, "check", quote!(_arguments)));
    let mut values: Vec<_> = parameters.iter().map(|parameter| invoke(parameter, "extract", quote!(&_call))).collect();
    values.insert(position, quote_spanned!(key_type.span()=> ::toolrack_core::__private::read_keys(&_keys)));
    let wait = method.is_async.then(|| quote!(.await));
    let result = quote_spanned!(output.span()=> Self::#ident(#(#values?),*) #wait);
    let future =
        quote_spanned!(ident.span()=> ::std::boxed::Box::pin(async move { #returns::convert(#result, &_keys) }));
    Ok(quote!({
        #(#assertions)*
        #key_checks
        #private::RelationMethod {
            spec: || #private::relation_spec::<Self>(#signature.finish(), &[#(#key),*], #returns::schema(), &[#(#requires),*]),
            check: |_arguments| { #(#checks?;)* ::core::result::Result::Ok(()) },
            run: |_call, _keys| #future,
        }
    }))
}

/// The `T` of `Vec<T>`.
fn item_type(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Vec")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(item) => Some(item),
        _ => None,
    }
}

/// Has the compiler find each key field, and compare its type with the keys'.
fn key_checks(fields: &[Ident], key_type: &Type) -> syn::Result<TokenStream> {
    let types: Vec<&Type> = match (fields.len(), key_type) {
        (1, _) => vec![key_type],
        (count, Type::Tuple(tuple)) if tuple.elems.len() == count => tuple.elems.iter().collect(),
        (count, _) => {
            let advice = format!("the key has {count} fields, so take the keys as a `Vec` of tuples of {count}");
            return Err(Error::new_spanned(key_type, advice));
        }
    };
    let checks = fields.iter().zip(types).map(|(field, ty)| {
        quote_spanned!(field.span()=> let _ = |parent: &Self| ::toolrack_core::__private::check_key_field::<#ty, _>(&parent.#field);)
    });
    Ok(quote!(#(#checks)*))
}
