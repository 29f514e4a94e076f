//! Mistakes in `#[arg(..)]` that can be seen without knowing the types.

use syn::PatType;

use super::types::Guess;
use crate::options::{ArgOptions, Code};
use crate::syntax::{Errors, find_self, is_named};

pub fn check(source: &PatType, options: &ArgOptions, guess: Guess, errors: &mut Errors) {
    for key in options.rename.iter().chain(&options.alias) {
        let name = key.value();
        if name.is_empty() || name.len() > 64 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
            errors.at(key, "providers would refuse this key; use 1 to 64 ASCII letters, digits, `_`, `.` and `-`");
        }
    }
    if options.flatten.is_on() {
        check_flatten(source, options, guess, errors);
    } else {
        check_kinds(options, guess, errors);
        check_order(options, errors);
        check_pattern(options, errors);
        check_self(options, errors);
    }
}

fn check_flatten(source: &PatType, options: &ArgOptions, guess: Guess, errors: &mut Errors) {
    let values = [
        &options.description,
        &options.min,
        &options.max,
        &options.min_len,
        &options.max_len,
        &options.pattern,
        &options.choices,
    ];
    let has_other_options = options.default.is_some()
        || options.rename.is_some()
        || !options.alias.is_empty()
        || !options.example.is_empty()
        || values.iter().any(|value| value.is_some());
    if has_other_options {
        let attr = source.attrs.iter().find(|attr| is_named(attr, "arg"));
        errors.at(attr, "`flatten` takes no other options; put serde's or schemars' attributes on the struct's fields");
    } else if !matches!(guess, Guess::Unknown | Guess::Injected) {
        errors.at(&source.ty, "`flatten` needs a struct, whose fields become the arguments");
    }
}

fn check_pattern(options: &ArgOptions, errors: &mut Errors) {
    if let Some(code) = &options.pattern
        && let Some(pattern) = code.string()
        && let Err(error) = regex_lite::Regex::new(&pattern)
        && missing_pattern_syntax(code).is_none()
    {
        errors.at(code, format_args!("this pattern is not a regular expression that can be enforced: {error}"));
    }
}

/// What regex-lite says of a pattern that only the `validate` feature's engine can enforce.
pub fn missing_pattern_syntax(pattern: &Code) -> Option<String> {
    let error = regex_lite::Regex::new(&pattern.string()?).err()?.to_string();
    // Its errors have no kinds.
    if error.contains("not supported") { Some(error) } else { None }
}

fn check_self(options: &ArgOptions, errors: &mut Errors) {
    let default = options.default.as_ref().and_then(|default| default.code.clone());
    for value in [&default, &options.min, &options.max, &options.min_len, &options.max_len, &options.pattern] {
        if let Some(this) = find_self(value) {
            errors.at(this, "only `description` and `choices` can use `self`; handle this value in the body");
        }
    }
}

fn check_kinds(options: &ArgOptions, guess: Guess, errors: &mut Errors) {
    if let Some(bound) = options.min.as_ref().or(options.max.as_ref())
        && matches!(guess, Guess::Text | Guess::List | Guess::Boolean)
    {
        errors.at(bound, "`min` and `max` bound a number; for a length, use `min_len` and `max_len`");
    }
    if let Some(length) = options.min_len.as_ref().or(options.max_len.as_ref())
        && matches!(guess, Guess::Number | Guess::Boolean)
    {
        errors.at(length, "`min_len` and `max_len` bound a string or a list; for a number, use `min` and `max`");
    }
    if let Some(pattern) = &options.pattern
        && matches!(guess, Guess::Number | Guess::List | Guess::Boolean)
    {
        errors.at(pattern, "`pattern` applies only to a string");
    }
}

fn check_order(options: &ArgOptions, errors: &mut Errors) {
    let default = options.default.as_ref().and_then(|default| default.code.clone());
    if is_above(&options.min, &options.max) {
        errors.at(&options.min, "`min` is above `max`, so no value would pass; swap them");
    } else if is_above(&options.min_len, &options.max_len) {
        errors.at(&options.min_len, "`min_len` is above `max_len`, so no value would pass; swap them");
    } else if is_above(&options.min, &default) || is_above(&default, &options.max) {
        errors.at(default, "the default is outside `min` and `max`; move one of them");
    }
}

/// False unless both are number literals.
fn is_above(left: &Option<Code>, right: &Option<Code>) -> bool {
    match (left.as_ref().and_then(Code::number), right.as_ref().and_then(Code::number)) {
        (Some(left), Some(right)) => left > right,
        _ => false,
    }
}
