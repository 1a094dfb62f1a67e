//! Writes the `Service` impl. Each use of an author's type keeps its span, so errors point at it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Type;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::marker::{Marker, ToolOptions};
use super::method::{Method, Parameter};

pub(super) fn service(self_type: &Type, name: &str, description: &str, methods: &[Method]) -> TokenStream {
    let additions = methods.iter().map(|method| addition(name, method, methods));
    let assertions = methods.iter().flat_map(assertions);
    quote! {
        impl ::toolrack_core::Service for #self_type {
            fn add_to(self: ::std::sync::Arc<Self>, plugin: ::toolrack_core::Plugin) -> ::toolrack_core::Plugin {
                plugin.describe_service(#name, #description) #(#additions)*
            }
        }
        #(#assertions)*
    }
}

/// One builder call on the plugin. A completion has none: it goes in with its owner.
fn addition(service: &str, method: &Method, methods: &[Method]) -> TokenStream {
    let private = quote!(::toolrack_core::__private);
    let (mut completions, mut included) = (Vec::new(), Vec::new());
    for other in methods {
        if let Marker::Completion { owner, argument } = &other.marker
            && *owner == method.ident
        {
            let (argument, run) = (argument.to_string(), run(other));
            completions.push(quote!(#private::Completion { argument: #argument, run: #run }));
            included.push(signature(service, other, &[]));
        }
    }
    let (signature, run) = (signature(service, method, &included), run(method));
    match &method.marker {
        Marker::Query(options) | Marker::Mutation(options) => {
            let spec = tool_spec(method, options, &signature);
            let checks = method.parameters.iter().map(|parameter| invoke(parameter, "check", quote!(_arguments)));
            quote!(.tool(#private::ToolMethod {
                service: self.clone(),
                spec: || #spec,
                check: |_arguments| { #(#checks?;)* ::core::result::Result::Ok(()) },
                run: #run,
            }))
        }
        Marker::Resource { uri, mime_type } => {
            let mime_type = mime_type.as_ref().map_or("text/plain".into(), syn::LitStr::value);
            quote!(.resource(#private::ResourceMethod {
                service: self.clone(),
                spec: || ::toolrack_core::ResourceSpec { spec: #signature.finish(), uri: #uri.into(), mime_type: #mime_type.into() },
                run: #run,
                completions: ::std::vec![#(#completions),*],
            }))
        }
        Marker::Prompt => quote!(.prompt(#private::PromptMethod {
            service: self.clone(),
            spec: || #signature.finish(),
            run: #run,
            completions: ::std::vec![#(#completions),*],
        })),
        Marker::Completion { .. } | Marker::Relation(_) => TokenStream::new(),
    }
}

fn tool_spec(method: &Method, options: &ToolOptions, signature: &TokenStream) -> TokenStream {
    let kind = match method.marker {
        Marker::Mutation(_) => quote!(signature.mutation_kind()),
        _ => quote!(::toolrack_core::Kind::Query),
    };
    let schema = return_function(method, "schema");
    let route = options.route.iter().map(|(verb, path)| {
        let verb = verb.to_string();
        let verb = format_ident!("{}{}", verb[..1].to_uppercase(), verb[1..]);
        quote!(::toolrack_core::Route { verb: ::toolrack_core::Verb::#verb, path: #path.into() })
    });
    let hints = options.hints.iter().map(|(hint, value)| quote!(tool.hints.#hint = #value;));
    quote!({
        let signature = #signature;
        let kind = #kind;
        let mut tool = ::toolrack_core::ToolSpec::new(signature.finish(), kind, #schema());
        #(tool.route = ::core::option::Option::Some(#route);)*
        #(#hints)*
        tool
    })
}

pub(super) fn signature(service: &str, method: &Method, included: &[TokenStream]) -> TokenStream {
    let (name, description) = (method.ident.unraw().to_string(), &method.description);
    let parameters = method.parameters.iter().map(|parameter| {
        let Parameter { name, description, keywords, .. } = parameter;
        let declare = invoke(parameter, "declare", quote!(&mut signature));
        let description = (!description.is_empty()).then(|| ("description", quote!(#description)));
        let keywords = keywords.iter().map(|(keyword, value)| (*keyword, quote!(#value))).chain(description);
        let keywords = keywords.map(|(keyword, value)| {
            quote!(signature.keyword(#name, #keyword, ::toolrack_core::__private::serde_json::json!(#value));)
        });
        quote!(#declare; #(#keywords)*)
    });
    quote!({
        let mut signature = ::toolrack_core::__private::Signature::new(#service, #name, #description);
        #(#parameters)*
        #(signature.include(#included);)*
        signature
    })
}

/// A closure that fills the parameters from a call and runs the method.
fn run(method: &Method) -> TokenStream {
    let ident = &method.ident;
    let receiver = method.takes_self.then(|| quote!(_service,));
    let values = method.parameters.iter().map(|parameter| invoke(parameter, "extract", quote!(&_call)));
    let wait = method.is_async.then(|| quote!(.await));
    let convert = return_function(method, "convert");
    let result = quote_spanned!(method.output.span()=> Self::#ident(#receiver #(#values?),*) #wait);
    let future = quote_spanned!(ident.span()=> ::std::boxed::Box::pin(async move { #convert(#result) }));
    quote!(|_service: &Self, _call| #future)
}

pub(super) fn invoke(parameter: &Parameter, function: &str, first: TokenStream) -> TokenStream {
    let Parameter { name, ty, .. } = parameter;
    let function = format_ident!("{function}", span = ty.span());
    quote_spanned!(ty.span()=> <#ty as ::toolrack_core::__private::Parameter>::#function(#first, #name))
}

fn return_function(method: &Method, function: &str) -> TokenStream {
    let output = &method.output;
    let trait_name = match method.marker {
        Marker::Query(_) | Marker::Mutation(_) => "ToolReturn",
        Marker::Relation(_) => "RelationReturn",
        Marker::Resource { .. } => "ResourceReturn",
        Marker::Prompt => "PromptReturn",
        Marker::Completion { .. } => "CompletionReturn",
    };
    let (trait_name, function) = (format_ident!("{trait_name}"), format_ident!("{function}"));
    quote_spanned!(output.span()=> <#output as ::toolrack_core::__private::#trait_name>::#function)
}

/// Checks that need to know what a type is, which only the compiler does.
pub(super) fn assertions(method: &Method) -> Vec<TokenStream> {
    let variables = method.variables();
    let mut assertions = Vec::new();
    for Parameter { name, ty, keywords, .. } in &method.parameters {
        let source = quote_spanned!(ty.span()=> <#ty as ::toolrack_core::__private::Parameter>::SOURCE);
        let is = |kind: TokenStream| quote!(::core::matches!(#source, ::toolrack_core::__private::Source::#kind));
        let mut assert = |condition: TokenStream, advice: &str| {
            assertions.push(quote_spanned!(ty.span()=> const _: () = ::core::assert!(#condition, #advice);));
        };
        if !matches!(method.marker, Marker::Mutation(_)) {
            let writes = is(quote!(Transaction));
            assert(quote!(!#writes), "only a `#[mutation]` may take `Tx`: take `Db` to read");
        }
        if !keywords.is_empty() || variables.contains(name) {
            assert(
                is(quote!(Argument)),
                "the server fills this parameter, so it cannot have `#[arg]` or be part of a path",
            );
        }
    }
    assertions
}
