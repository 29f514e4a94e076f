//! The parts of a request that must stay out of errors.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

/// A shorter value is no secret, and removing it would garble messages.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone)]
pub(crate) enum Secret {
    /// Every piece of it is secret.
    Key(String),
    /// Of a header or a URL. It may also hold plain words, which a message must be free to use.
    Value(String),
}

impl Secret {
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Key(text) | Self::Value(text) => text,
        }
    }
}

/// The value, and what follows a scheme such as `Bearer` in it.
pub(crate) fn secrets_in_header(value: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if value.len() >= SHORTEST_SECRET {
        secrets.push(Secret::Value(value.to_owned()));
    }
    if let Some((_, token)) = value.rsplit_once(' ')
        && token.len() >= SHORTEST_SECRET
    {
        secrets.push(Secret::Value(token.to_owned()));
    }
    secrets
}

/// The password, also in the form in which it is sent, and the values of the query.
pub(crate) fn secrets_in_url(url: &Url) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if let Some(password) = url.password() {
        let login: Vec<u8> = percent_decode_str(&format!("{}:{password}", url.username())).collect();
        secrets.push(Secret::Key(STANDARD.encode(login)));
        secrets.push(Secret::Key(password.to_owned()));
    }
    for (name, value) in url.query_pairs() {
        if name != "api-version" && value.len() >= SHORTEST_SECRET {
            secrets.push(Secret::Value(value.into_owned()));
        }
    }
    secrets
}
