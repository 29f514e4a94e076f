//! The expression that makes one `Tool`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Path, ReturnType, Type};

use super::slot;
use super::spans::{at, local, return_span};
use crate::model::{Approval, Receiver, Timeout, Tool};

/// `owner` is `Self` for a member of a toolbox.
pub fn expand(tool: &Tool, owner: Option<TokenStream>, krate: &Path) -> TokenStream {
    let (sig, docs) = (&tool.function.sig, &tool.docs);
    let (name, is_async, input) = (sig.ident.unraw().to_string(), sig.asyncness.is_some(), local("input"));
    let body = body(tool, owner, krate);
    let future = quote_spanned!(at(sig.ident.span())=> ::std::boxed::Box::pin(async move { #body }));
    let mut made = quote! {
        #krate::__private::tool(
            #krate::__private::Function { name: #name, module: ::core::module_path!(), docs: &[#(#docs),*], is_async: #is_async },
            |mut #input| #future,
        )
    };
    if tool.receiver != Receiver::None {
        let is_exclusive = tool.receiver == Receiver::Exclusive;
        made = quote!(#krate::__private::method(#made, #is_exclusive));
    }
    if let Some(Approval::If(..)) = tool.approval {
        made = quote!(#krate::__private::asks(#made));
    }
    let settings = settings(tool, krate);
    quote! {
        #[allow(unused_imports)]
        use #krate::__private::fallbacks::*;
        #made #(.#settings)*
    }
}

fn body(tool: &Tool, owner: Option<TokenStream>, krate: &Path) -> TokenStream {
    let [input, guard, this, value, error, schema] = ["input", "guard", "this", "value", "error", "schema"].map(local);
    let slots: Vec<_> = (0..tool.parameters.len()).map(|position| local(&format!("slot{position}"))).collect();
    let (mut declared, mut listed, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for (parameter, slot) in tool.parameters.iter().zip(&slots) {
        let (cfgs, read) = (&parameter.cfgs, slot::read(parameter, slot, false));
        let made = slot::make(parameter, tool.options.raw_schema.is_some(), krate);
        declared.push(quote!(#(#cfgs)* let mut #slot = #made;));
        listed.push(quote!(#(#cfgs)* &mut #slot));
        passed.push(quote!(#(#cfgs)* #read));
    }
    let sig = &tool.function.sig;
    let (function, owner) = (&sig.ident, owner.map(|owner| quote!(#owner::)));
    let awaited = sig.asyncness.map(|_| quote!(.await));
    let (some, none) = (quote!(::core::option::Option::Some), quote!(::core::option::Option::None));
    let filled = |then: TokenStream| {
        let ask = ask(tool, &slots);
        quote!(if #input.fill(&mut [#(#listed),*]) { #then } else { #ask #none })
    };
    let (locked, returned) = match tool.receiver {
        Receiver::None => (None, filled(quote!(#some(#owner #function(#(#passed),*) #awaited)))),
        receiver => {
            let (access, mutability) = if receiver == Receiver::Shared {
                (quote!(shared), None)
            } else {
                (quote!(exclusive), Some(quote!(mut)))
            };
            let locked = filled(quote!(#input.#access::<Self>().await));
            let call = quote!(#some(Self::#function(&#mutability **#this, #(#passed),*) #awaited));
            (
                Some(quote!(let #mutability #guard = #locked;)),
                quote!(match &#mutability #guard { #some(#this) => #call, #none => #none }),
            )
        }
    };
    let exit = quote_spanned!(return_span(sig)=> #input.exit(#value.output(#schema), #error.error()));
    // Nothing can be inferred from a function that never returns.
    let diverges = matches!(&sig.output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)));
    let (quiet, unit) = diverges
        .then(|| (quote!(#[allow(unreachable_code, clippy::diverging_sub_expression)]), quote!(::<()>)))
        .unzip();
    quote! {
        #(#declared)*
        #locked
        #quiet
        let (#value, #error) = #krate::__private::Returned #unit(#returned).split();
        let #schema = #value.schema();
        #exit
    }
}

fn ask(tool: &Tool, slots: &[Ident]) -> Option<TokenStream> {
    let Some(Approval::If(bindings, predicate)) = &tool.approval else { return None };
    let bindings = bindings.iter().map(|(pattern, position)| {
        let value = slot::read(&tool.parameters[*position], &slots[*position], true);
        quote!(let #pattern = #value;)
    });
    let input = local("input");
    Some(quote!(#input.ask_if(|| { #(#bindings)* #predicate });))
}

/// Method calls on `Tool`.
fn settings(tool: &Tool, krate: &Path) -> Vec<TokenStream> {
    let options = &tool.options;
    let mut settings: Vec<_> = options.name.iter().map(|name| quote!(with_name(#name))).collect();
    let values = [
        (quote!(with_title), &options.title),
        (quote!(with_description), &options.description),
        (quote!(with_version), &options.version),
        (quote!(with_raw_schema), &options.raw_schema),
        (quote!(with_output_schema), &options.output_schema),
        (quote!(with_effects), &options.effects),
        (quote!(with_tags), &options.tags),
    ];
    settings.extend(values.iter().filter_map(|(method, value)| value.as_ref().map(|value| quote!(#method(#value)))));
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
    settings.extend(flags.iter().filter(|(_, flag)| flag.is_present()).map(|(method, _)| quote!(#method())));
    settings.extend(matches!(tool.approval, Some(Approval::Always)).then(|| quote!(needs_approval())));
    settings.extend(tool.timeout.iter().map(|timeout| match timeout {
        Timeout::Millis(millis) => quote!(with_timeout(::core::time::Duration::from_millis(#millis))),
        Timeout::Duration(duration) => quote!(with_timeout(#duration)),
    }));
    settings.extend(tool.on_duplicate.iter().map(|policy| quote!(on_duplicate(#krate::OnDuplicate::#policy))));
    settings.extend(tool.duplicate_by.iter().map(|key| quote!(duplicate_by(#krate::DuplicateBy::#key))));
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
