//! `#[plugin]` and `#[context_extractor]`: functions that are collected at link time.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, ReturnType};

use crate::docs::description;

pub(crate) fn plugin(function: &ItemFn) -> TokenStream {
    let entry = plugin_entry(function).unwrap_or_else(Error::into_compile_error);
    quote!(#function #entry)
}

fn plugin_entry(function: &ItemFn) -> syn::Result<TokenStream> {
    let signature = &function.sig;
    let ident = &signature.ident;
    let name = ident.unraw().to_string().replace('_', "-");
    let description = description(&function.attrs);
    if description.is_empty() {
        return Err(Error::new(ident.span(), "add a doc comment: `toolrack plugins` shows it to operators"));
    }
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new(keyword.span, "remove `async`; for async start-up, use `Plugin::with_database`"));
    }
    let ReturnType::Type(_, output) = &signature.output else {
        return Err(Error::new(ident.span(), "add the return type `-> Result<Plugin>`"));
    };
    let (settings, argument) = match signature.inputs.iter().collect::<Vec<_>>()[..] {
        [] => (quote!(::toolrack_core::server::registry::NoSettings), None),
        [FnArg::Typed(parameter)] => {
            let settings = &parameter.ty;
            let read =
                quote_spanned!(settings.span()=> <#settings as ::toolrack_core::server::registry::Settings>::read);
            (quote!(#settings), Some(quote!(#read(_settings)?)))
        }
        _ => return Err(Error::new_spanned(&signature.inputs, "take one struct of settings, or nothing")),
    };
    let schema = quote_spanned!(settings.span()=> <#settings as ::toolrack_core::server::registry::Settings>::schema);
    let convert = quote_spanned!(output.span()=> <#output as ::toolrack_core::__private::FactoryReturn>::convert);
    Ok(quote! {
        ::toolrack_core::__private::inventory::submit! {
            ::toolrack_core::server::registry::Linked {
                name: #name,
                description: #description,
                package: ::core::env!("CARGO_PKG_NAME"),
                settings_schema: #schema,
                build: |_settings| #convert(#ident(#argument)),
            }
        }
    })
}

pub(crate) fn context_extractor(function: &ItemFn) -> TokenStream {
    let ident = &function.sig.ident;
    let name = ident.unraw().to_string();
    quote! {
        #function

        const _: () = {
            use ::toolrack_core::__private::linkme;
            use ::toolrack_core::server::registry::{CONTEXT_EXTRACTORS, ContextExtractor};

            #[linkme::distributed_slice(CONTEXT_EXTRACTORS)]
            #[linkme(crate = linkme)]
            static EXTRACTOR: ContextExtractor = ContextExtractor { name: #name, extract: &#ident };
        };
    }
}
