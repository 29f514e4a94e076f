//! The expression that makes one `Tool`.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Path, ReturnType, Type};

use super::spans::{at, local, return_span};
use super::{settings, slot};
use crate::model::{Approval, Binding, Receiver, Tool};

/// `owner` is `Self` or `<Self as Trait>` for a member of an impl block.
pub fn expand(tool: &Tool, owner: Option<TokenStream>, krate: &Path) -> TokenStream {
    let sig = &tool.function.sig;
    let docs = &tool.docs;
    let name = sig.ident.unraw().to_string();
    let is_async = tool.returns.is_future;
    let input = local("input");
    let body = body(tool, owner, krate);
    let future = quote_spanned!(at(sig.ident.span())=> ::std::boxed::Box::pin(async move { #body }));
    let mut expression = quote! {
        #krate::__private::tool(
            #krate::__private::Function { name: #name, module: ::core::module_path!(), docs: &[#(#docs),*], is_async: #is_async },
            |mut #input| #future,
        )
    };
    if tool.receiver != Receiver::None {
        let is_exclusive = tool.receiver == Receiver::Exclusive;
        expression = quote!(#krate::__private::method(#expression, #is_exclusive));
    }
    if let Some(Approval::If { closure, bindings }) = &tool.approval {
        // Where a parameter is taken apart, the pattern says which field the closure reads.
        let named = bindings.iter().map(|binding| &tool.parameters[binding.position]);
        let patterns = named.filter(|parameter| parameter.ident.is_none()).map(|parameter| &parameter.pattern);
        expression = quote!(#krate::__private::asks(#expression, ::core::stringify!(#closure #(with #patterns)*)));
    }
    let settings = settings::of_tool(tool, krate);
    expression = quote!(#expression #(.#settings)*);
    let made = local("tool");
    for parameter in &tool.parameters {
        let cfgs = &parameter.cfgs;
        for setting in settings::of_parameter(parameter) {
            expression = quote!({ let #made = #expression; #(#cfgs)* let #made = #made.#setting; #made });
        }
    }
    let warning = tool.returns.rmcp_result.map(|span| rmcp_result_warning(span, krate));
    quote! {
        #warning
        #[allow(unused_imports)]
        use #krate::__private::fallbacks::*;
        #expression
    }
}

/// It is no error, since a type of the user's own may have that name.
fn rmcp_result_warning(span: Span, krate: &Path) -> TokenStream {
    let marker = Ident::new("CallToolResult", span);
    quote!(#[warn(deprecated)] let _ = #krate::__private::#marker;)
}

/// The async block's content: make the slots, fill them, call the function and convert what it returns.
fn body(tool: &Tool, owner: Option<TokenStream>, krate: &Path) -> TokenStream {
    let [input, value, error, schema] = ["input", "value", "error", "schema"].map(local);
    let sig = &tool.function.sig;
    let mut declarations = Vec::new();
    let mut arguments = Vec::new();
    for (position, parameter) in tool.parameters.iter().enumerate() {
        let cfgs = &parameter.cfgs;
        let variable = slot_variable(position);
        let slot = slot::make(parameter, tool.options.raw_schema.is_some(), krate);
        let argument = slot::argument(parameter, &variable);
        declarations.push(quote!(#(#cfgs)* let mut #variable = #slot;));
        arguments.push(quote!(#(#cfgs)* #argument));
    }
    let function = &sig.ident;
    let path = match owner {
        Some(owner) => quote!(#owner::#function),
        None => quote!(#function),
    };
    let Call { lock, returned } = match tool.receiver {
        Receiver::None => call_function(tool, &path, &arguments),
        Receiver::Shared | Receiver::Exclusive => call_method(tool, &path, &arguments),
    };
    let mut failure = quote_spanned!(return_span(sig)=> #error.error());
    let mut unnesting = Vec::new();
    if tool.returns.may_nest {
        for inner in ["inner", "innermost"].map(local) {
            unnesting.push(quote!(let (#value, #inner) = { #value }.unnest();));
            failure = quote!(#failure.or(#inner.error()));
        }
    }
    let exit = quote_spanned!(return_span(sig)=> #input.exit(#value.output(#schema), #failure));
    // Nothing can be inferred from a function that never returns.
    let diverges = matches!(&sig.output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)));
    let allow_unreachable = diverges.then(|| quote!(#[allow(unreachable_code, clippy::diverging_sub_expression)]));
    let unit = diverges.then(|| quote!(::<()>));
    quote! {
        #(#declarations)*
        #lock
        #allow_unreachable
        let (#value, #error) = #krate::__private::Returned #unit(#returned).split();
        #(#unnesting)*
        let #schema = #value.schema();
        #exit
    }
}

fn slot_variable(position: usize) -> Ident {
    local(&format!("slot{position}"))
}

/// The code that calls the user's function.
struct Call {
    /// For a method, the statement that locks the toolbox.
    lock: Option<TokenStream>,
    /// An `Option` of what the function returned, which is `None` when it was not run.
    returned: TokenStream,
}

fn call_function(tool: &Tool, path: &TokenStream, arguments: &[TokenStream]) -> Call {
    let awaited = tool.returns.is_future.then(|| quote!(.await));
    let call = quote!(::core::option::Option::Some(#path(#(#arguments),*) #awaited));
    Call { lock: None, returned: if_filled(tool, call) }
}

fn call_method(tool: &Tool, path: &TokenStream, arguments: &[TokenStream]) -> Call {
    let [input, guard, this] = ["input", "guard", "this"].map(local);
    let awaited = tool.returns.is_future.then(|| quote!(.await));
    let is_exclusive = tool.receiver == Receiver::Exclusive;
    let access = if is_exclusive { quote!(exclusive) } else { quote!(shared) };
    let mutability = is_exclusive.then(|| quote!(mut));
    let some = quote!(::core::option::Option::Some);
    let none = quote!(::core::option::Option::None);

    let locked = if_filled(tool, quote!(#input.#access::<Self>().await));
    let call = quote!(#some(#path(&#mutability **#this, #(#arguments),*) #awaited));
    Call {
        lock: Some(quote!(let #mutability #guard = #locked;)),
        returned: quote!(match &#mutability #guard { #some(#this) => #call, #none => #none }),
    }
}

/// An expression that fills the slots, and is `then` if the function is to run, or else `None`.
fn if_filled(tool: &Tool, then: TokenStream) -> TokenStream {
    let input = local("input");
    let mut slots = Vec::new();
    for (position, parameter) in tool.parameters.iter().enumerate() {
        let cfgs = &parameter.cfgs;
        let variable = slot_variable(position);
        slots.push(quote!(#(#cfgs)* &mut #variable));
    }
    let approval_check = approval_check(tool);
    quote!(if #input.fill(&mut [#(#slots),*]) { #then } else { #approval_check ::core::option::Option::None })
}

/// The statement that offers the `needs_approval` closure to the runtime.
fn approval_check(tool: &Tool) -> Option<TokenStream> {
    let Some(Approval::If { bindings, closure }) = &tool.approval else { return None };
    let mut named = BTreeSet::new();
    let mut statements = Vec::new();
    for Binding { pattern, position, variable } in bindings {
        let parameter = &tool.parameters[*position];
        let mut value = slot::reference(parameter, &slot_variable(*position));
        if parameter.ident.is_none() {
            let whole = &parameter.pattern;
            value = quote!({ #[allow(unused_variables)] let #whole = #value; #variable });
        }
        statements.push(quote!(let #pattern = #value;));
        named.insert(*position);
    }
    let input = local("input");
    let slots = named.into_iter().map(slot_variable);
    let predicate = &closure.body;
    Some(quote!(if #input.asks(&mut [#(&mut #slots),*]) { #input.answer((|| { #(#statements)* #predicate })()); }))
}
