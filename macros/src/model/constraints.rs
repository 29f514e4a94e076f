//! Mistakes in `#[arg(..)]` that can be seen without knowing the types.

use syn::PatType;

use super::types::Guess;
use crate::options::{ArgOptions, Code};
use crate::syntax::{Errors, is_named};

pub fn check(source: &PatType, options: &ArgOptions, guess: Guess, errors: &mut Errors) {
    for key in options.rename.iter().chain(&options.alias) {
        let name = key.value();
        if name.is_empty() || name.len() > 64 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
            errors.at(key, "providers would refuse this key; use 1 to 64 ASCII letters, digits, `_`, `.` and `-`");
        }
    }
    if options.flatten.is_present() {
        let values =
            [&options.description, &options.min, &options.max, &options.min_len, &options.max_len, &options.pattern];
        let lists = options.alias.len() + options.example.len();
        if options.default.is_some()
            || options.rename.is_some()
            || lists > 0
            || values.iter().any(|value| value.is_some())
        {
            let attr = source.attrs.iter().find(|attr| is_named(attr, "arg"));
            errors.at(
                attr,
                "`flatten` takes no other options; put serde's or schemars' attributes on the struct's fields",
            );
        } else if !matches!(guess, Guess::Unknown | Guess::Injected) {
            errors.at(&source.ty, "`flatten` needs a struct, whose fields become the arguments");
        }
        return;
    }
    check_kinds(options, guess, errors);
    check_order(options, errors);
    let compiled =
        options.pattern.as_ref().and_then(|code| Some((code, regex_lite::Regex::new(&code.string()?).err()?)));
    if let Some((code, error)) = compiled {
        errors.at(code, format_args!("this pattern is not a regular expression that can be enforced: {error}"));
    }
}

fn check_kinds(options: &ArgOptions, guess: Guess, errors: &mut Errors) {
    let mut refuse = |codes: [&Option<Code>; 2], wrong: &[Guess], message: &str| {
        if let Some(code) = codes.into_iter().flatten().next().filter(|_| wrong.contains(&guess)) {
            errors.at(code, message);
        }
    };
    let bounds = "`min` and `max` bound a number; for a length, use `min_len` and `max_len`";
    refuse([&options.min, &options.max], &[Guess::Text, Guess::List, Guess::Boolean], bounds);
    let lengths = "`min_len` and `max_len` bound a string or a list; for a number, use `min` and `max`";
    refuse([&options.min_len, &options.max_len], &[Guess::Number, Guess::Boolean], lengths);
    refuse(
        [&options.pattern, &None],
        &[Guess::Number, Guess::List, Guess::Boolean],
        "`pattern` applies only to a string",
    );
}

fn check_order(options: &ArgOptions, errors: &mut Errors) {
    let number = |code: &Option<Code>| code.as_ref().and_then(Code::number);
    for (least, most, keys) in
        [(&options.min, &options.max, ["min", "max"]), (&options.min_len, &options.max_len, ["min_len", "max_len"])]
    {
        if number(least).zip(number(most)).is_some_and(|(least, most)| least > most) {
            return errors
                .at(least, format_args!("`{}` is above `{}`, so no value would pass; swap them", keys[0], keys[1]));
        }
    }
    let default = options.default.as_ref().and_then(|default| default.code.as_ref());
    let is_outside = |value| {
        number(&options.min).is_some_and(|least| value < least) || number(&options.max).is_some_and(|most| value > most)
    };
    if default.and_then(Code::number).is_some_and(is_outside) {
        errors.at(default, "the default is outside `min` and `max`; move one of them");
    }
}
