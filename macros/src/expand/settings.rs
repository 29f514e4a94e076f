//! The calls of `Tool`'s setters that a tool's options stand for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Path;

use super::spans::at;
use crate::model::{Approval, Parameter, Timeout, Tool};
use crate::options::ToolOptions;
use crate::syntax::find_self;

pub fn of_tool(tool: &Tool, krate: &Path) -> Vec<TokenStream> {
    let options = &tool.options;
    let mut settings = Vec::new();
    let values = [
        (quote!(with_name), &options.name),
        (quote!(with_mcp_name), &options.mcp_name),
        (quote!(with_title), &options.title),
        (quote!(with_description), &options.description),
        (quote!(with_version), &options.version),
        (quote!(with_raw_schema), &options.raw_schema),
        (quote!(with_output_schema), &options.output_schema),
        (quote!(with_effects), &options.effects),
        (quote!(with_tags), &options.tags),
        (quote!(with_icons), &options.icons),
        (quote!(with_meta), &options.meta),
        (quote!(with_limits), &options.limits),
        (quote!(with_max_calls_per_run), &options.max_calls_per_run),
        (quote!(with_max_threads), &options.max_threads),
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
        (quote!(replayable), &options.replayable),
        (quote!(deferred), &options.deferred),
    ];
    for (method, flag) in flags {
        if flag.is_on() {
            settings.push(quote!(#method()));
        }
    }
    if options.destructive.stated() == Some(false) {
        settings.push(quote!(non_destructive()));
    }
    if let Some(is_open) = options.open_world.stated() {
        settings.push(quote!(open_world(#is_open)));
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
    if let Some(text) = &tool.error_text {
        settings.push(quote!(with_error_text(#krate::ErrorText::#text)));
    }
    settings.extend(argument_rules(options, krate));
    settings
}

fn argument_rules(options: &ToolOptions, krate: &Path) -> Vec<TokenStream> {
    let new = quote!(#krate::ArgumentRules::new());
    let mut settings = Vec::new();
    let rules = [
        options.repair.as_ref().map(|on| quote!(.repair(#on))),
        options.coerce.as_ref().map(|on| quote!(.coerce(#on))),
        options.allow_unknown_keys.stated().map(|on| quote!(.allow_unknown_keys(#on))),
    ];
    if rules.iter().any(Option::is_some) {
        settings.push(quote!(with_argument_rules(#new #(#rules)*)));
    }
    if let Some(on) = options.full_validation.stated() {
        let message = "`full_validation` needs toolwright's `validate` feature; turn it on in Cargo.toml";
        let error = quote_spanned!(at(options.full_validation.span())=> ::core::compile_error!(#message));
        let without = if on { error } else { new.clone() };
        settings.push(quote!(with_argument_rules(#krate::__if_validate!(#new.full_validation(#on), #without))));
    }
    settings
}

/// The options that may hold run-time data. The others are part of the parameter's slot.
pub fn of_parameter(parameter: &Parameter) -> Vec<TokenStream> {
    let Parameter { name, options, .. } = parameter;
    let mut settings = Vec::new();
    if find_self(&options.description).is_some() {
        let text = &options.description;
        settings.push(quote!(with_parameter_description(#name, ::core::convert::identity::<&str>(&(#text)))));
    }
    if let Some(values) = &options.choices {
        settings.push(quote!(with_choices(#name, #values)));
    }
    settings
}
