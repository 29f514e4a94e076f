//! Keeping keys and passwords out of errors, since servers quote what they were sent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Url;

use crate::json::clip;
use crate::model::ModelError;

/// A shorter value is no secret, and removing it would garble messages.
const SHORTEST_SECRET: usize = 8;
/// How much of a secret in a word makes that word a leak.
const PIECE_BYTES: usize = 8;

#[derive(Clone)]
pub(super) enum Secret {
    /// Every piece of it is secret.
    Key(String),
    /// Of a header or a URL. It may also hold plain words, which a message must be free to use.
    Value(String),
}

impl Secret {
    fn text(&self) -> &str {
        match self {
            Self::Key(text) | Self::Value(text) => text,
        }
    }

    fn has_a_piece_in(&self, word: &str) -> bool {
        for piece in self.text().as_bytes().windows(PIECE_BYTES) {
            let is_secret = match self {
                Self::Key(_) => true,
                Self::Value(_) => looks_random(piece),
            };
            if is_secret && word.as_bytes().windows(PIECE_BYTES).any(|other| other == piece) {
                return true;
            }
        }
        false
    }
}

/// The value, and what follows a scheme such as `Bearer` in it.
pub(super) fn secrets_in_header(value: &str) -> Vec<Secret> {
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
pub(super) fn secrets_in_url(url: &Url) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if let Some(password) = url.password() {
        secrets.push(Secret::Key(STANDARD.encode(format!("{}:{password}", url.username()))));
        secrets.push(Secret::Key(password.to_owned()));
    }
    for (name, value) in url.query_pairs() {
        if name != "api-version" && value.len() >= SHORTEST_SECRET {
            secrets.push(Secret::Value(value.into_owned()));
        }
    }
    secrets
}

/// Removes the secrets, and the masked pieces of them that some providers quote.
pub(super) fn redacted(mut error: ModelError, secrets: &[Secret]) -> ModelError {
    error.0.message = without_secrets(&error.0.message, secrets);
    error.0.request_id = error.0.request_id.as_deref().map(|id| without_secrets(id, secrets));
    error
}

fn without_secrets(text: &str, secrets: &[Secret]) -> String {
    let mut text = text.to_owned();
    for secret in secrets {
        // A key of a letter or two is a placeholder, and removing it would garble the message.
        if secret.text().len() > 3 {
            text = text.replace(secret.text(), "[redacted]");
        }
    }
    let is_leak = |word: &str| {
        !secrets.is_empty() && (word.contains("***") || secrets.iter().any(|secret| secret.has_a_piece_in(word)))
    };
    clip(&text, 2_000)
        .split(' ')
        .map(|word| if is_leak(word) { "[redacted]" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}

fn looks_random(piece: &[u8]) -> bool {
    let fits_a_key = piece.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    fits_a_key && piece[1..].iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}
