//! The string formats that are enforced where a type does not do that itself.

/// Marks a schema whose `format` the checker is to enforce.
pub(crate) const ENFORCE_FORMAT: &str = "x-enforce-format";

/// Each takes whatever might be meant as one, and refuses only what cannot be.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    Email,
    Url,
}

impl Format {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "email" => Some(Self::Email),
            "uri" => Some(Self::Url),
            _ => None,
        }
    }

    pub(crate) fn example(self) -> &'static str {
        match self {
            Self::Email => "name@example.com",
            Self::Url => "https://example.com/",
        }
    }

    pub(super) fn words(self) -> String {
        let noun = match self {
            Self::Email => "an email address",
            Self::Url => "a URL",
        };
        format!("that is {noun} such as {}", self.example())
    }

    pub(super) fn allows(self, text: &str) -> bool {
        let is_well_formed = match self {
            Self::Email => is_email(text),
            Self::Url => is_url(text),
        };
        is_well_formed && !text.contains(char::is_control)
    }
}

fn is_email(text: &str) -> bool {
    let Some((local, domain)) = text.rsplit_once('@') else { return false };
    let is_quoted = local.len() > 2 && local.starts_with('"') && local.ends_with('"');
    let is_plain = !local.is_empty() && !local.contains(|c: char| c.is_whitespace() || "\"(),:;<>@[\\]".contains(c));
    let is_address = domain.starts_with('[') && domain.ends_with(']');
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || is_foreign_letter(c))
    };
    (is_quoted || is_plain) && (is_address || domain.split('.').all(is_label))
}

fn is_foreign_letter(character: char) -> bool {
    !character.is_ascii() && !character.is_whitespace()
}

fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once(':') else { return false };
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let Some(rest) = rest.strip_prefix("//") else {
        return is_scheme && rest.starts_with(|c: char| !c.is_whitespace());
    };
    let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let needs_host = ["http", "https", "ws", "wss", "ftp"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    is_scheme && !host.contains(char::is_whitespace) && !(needs_host && host.is_empty())
}
