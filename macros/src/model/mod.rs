//! One checked model of a tool, shared by both macros. Expansion has nothing left to refuse.

mod approval;
mod constraints;
mod parameter;
mod parts;
mod returns;
mod tool;
mod toolbox;
mod types;

pub use approval::{Approval, Binding};
pub use constraints::missing_pattern_syntax;
pub use parameter::Parameter;
pub use parts::{ListedPart, Role};
pub use tool::{Receiver, Timeout, Tool};
pub use toolbox::{Members, Prepare, Toolbox};
pub use types::{Passing, with_static_lifetimes};

/// Why some provider would refuse a tool's name.
fn name_fault(name: &str) -> Option<String> {
    if let Some(other) = name.chars().find(|c| !c.is_ascii_alphanumeric() && !"_-".contains(*c)) {
        Some(format!("`{other}` is not an ASCII letter, a digit, `_` or `-`"))
    } else if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        Some("it must start with a letter or `_`".to_owned())
    } else if name.len() > 64 {
        Some(format!("it has {} characters, and the most is 64", name.len()))
    } else {
        None
    }
}

/// `; did you mean ..?`, or else the list of all names.
fn suggestion<'a>(given: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    let close = names.clone().filter(|name| strsim::normalized_damerau_levenshtein(name, given) >= 0.6);
    if let Some(name) = close.min_by_key(|name| strsim::damerau_levenshtein(name, given)) {
        return format!("; did you mean `{name}`?");
    }
    let all: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if all.is_empty() { String::new() } else { format!("; expected one of {}", all.join(", ")) }
}
