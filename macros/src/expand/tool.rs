//! The expression that makes one `Tool`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Path, ReturnType, Type};

use super::slot;
use super::spans::{at, local, return_span};
use crate::model::{Approval, Binding, Receiver, Timeout, Tool};

/// `owner` is `Self` for a member of a toolbox.
pub fn expand(tool: &Tool, owner: Option<TokenStream>, krate: &Path) -> TokenStream {
    let sig = &tool.function.sig;
    let docs = &tool.docs;
    let name = sig.ident.unraw().to_string();
    let is_async = sig.asyncness.is_some();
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
    if let Some(Approval::If { .. }) = tool.approval {
        let condition = &tool.options.needs_approval.as_ref().unwrap().code;
        expression = quote!(#krate::__private::asks(#expression, ::core::stringify!(#condition)));
    }
    let settings = settings(tool, krate);
    quote! {
        #[allow(unused_imports)]
        use #krate::__private::fallbacks::*;
        #expression #(.#settings)*
    }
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
    let Call { lock, returned } = match tool.receiver {
        Receiver::None => call_function(tool, owner, &arguments),
        Receiver::Shared | Receiver::Exclusive => call_method(tool, &arguments),
    };
    let exit = quote_spanned!(return_span(sig)=> #input.exit(#value.output(#schema), #error.error()));
    // Nothing can be inferred from a function that never returns.
    let diverges = matches!(&sig.output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)));
    let allow_unreachable = diverges.then(|| quote!(#[allow(unreachable_code, clippy::diverging_sub_expression)]));
    let unit = diverges.then(|| quote!(::<()>));
    quote! {
        #(#declarations)*
        #lock
        #allow_unreachable
        let (#value, #error) = #krate::__private::Returned #unit(#returned).split();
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

fn call_function(tool: &Tool, owner: Option<TokenStream>, arguments: &[TokenStream]) -> Call {
    let function = &tool.function.sig.ident;
    let awaited = tool.function.sig.asyncness.map(|_| quote!(.await));
    let owner = owner.map(|owner| quote!(#owner::));
    let call = quote!(::core::option::Option::Some(#owner #function(#(#arguments),*) #awaited));
    Call { lock: None, returned: if_filled(tool, call) }
}

fn call_method(tool: &Tool, arguments: &[TokenStream]) -> Call {
    let [input, guard, this] = ["input", "guard", "this"].map(local);
    let function = &tool.function.sig.ident;
    let awaited = tool.function.sig.asyncness.map(|_| quote!(.await));
    let is_exclusive = tool.receiver == Receiver::Exclusive;
    let access = if is_exclusive { quote!(exclusive) } else { quote!(shared) };
    let mutability = is_exclusive.then(|| quote!(mut));
    let some = quote!(::core::option::Option::Some);
    let none = quote!(::core::option::Option::None);

    let locked = if_filled(tool, quote!(#input.#access::<Self>().await));
    let call = quote!(#some(Self::#function(&#mutability **#this, #(#arguments),*) #awaited));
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
    let Some(Approval::If { bindings, predicate }) = &tool.approval else { return None };
    let bindings = bindings.iter().map(|Binding { pattern, position }| {
        let value = slot::reference(&tool.parameters[*position], &slot_variable(*position));
        quote!(let #pattern = #value;)
    });
    let input = local("input");
    Some(quote!(if #input.asks(&mut []) { #input.answer((|| { #(#bindings)* #predicate })()); }))
}

/// Method calls on `Tool`.
fn settings(tool: &Tool, krate: &Path) -> Vec<TokenStream> {
    let options = &tool.options;
    let mut settings = Vec::new();
    if let Some(name) = &options.name {
        settings.push(quote!(with_name(#name)));
    }
    let values = [
        (quote!(with_title), &options.title),
        (quote!(with_description), &options.description),
        (quote!(with_version), &options.version),
        (quote!(with_raw_schema), &options.raw_schema),
        (quote!(with_output_schema), &options.output_schema),
        (quote!(with_effects), &options.effects),
        (quote!(with_tags), &options.tags),
    ];
    for (method, value) in values {
        if let Some(value) = value {
            settings.push(quote!(#method(#value)));
        }
    }
    let flags = [
        (quote!(read_only), &options.read_only),
        (quote!(concurrent), &options.concurrent),
        (quote!(idempotent), &options.idempotent),
        (quote!(destructive), &options.destructive),
        (quote!(inline), &options.inline),
        (quote!(cancellable), &options.cancellable),
        (quote!(ends_run), &options.ends_run),
        (quote!(ignore_on_enter), &options.ignore_on_enter),
        (quote!(external), &options.external),
    ];
    for (method, flag) in flags {
        if flag.is_present() {
            settings.push(quote!(#method()));
        }
    }
    if let Some(Approval::Always) = tool.approval {
        settings.push(quote!(needs_approval()));
    }
    if let Some(timeout) = &tool.timeout {
        let duration = match timeout {
            Timeout::Millis(millis) => quote!(::core::time::Duration::from_millis(#millis)),
            Timeout::Duration(duration) => quote!(#duration),
        };
        settings.push(quote!(with_timeout(#duration)));
    }
    if let Some(policy) = &tool.on_duplicate {
        settings.push(quote!(on_duplicate(#krate::OnDuplicate::#policy)));
    }
    if let Some(key) = &tool.duplicate_by {
        settings.push(quote!(duplicate_by(#krate::DuplicateBy::#key)));
    }
    let rules = [
        options.repair.as_ref().map(|on| quote!(.repair(#on))),
        options.coerce.as_ref().map(|on| quote!(.coerce(#on))),
        options.allow_unknown_keys.is_present().then(|| quote!(.allow_unknown_keys(true))),
    ];
    if rules.iter().any(Option::is_some) {
        settings.push(quote!(with_argument_rules(#krate::ArgumentRules::new() #(#rules)*)));
    }
    if options.full_validation.is_present() {
        settings.push(
            quote_spanned!(at(options.full_validation.span())=> with_argument_rules(#krate::__full_validation!())),
        );
    }
    settings
}
