//! Keeping keys and passwords out of errors, since servers quote what they were sent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Url;

use crate::json::clip;
use crate::model::ModelError;

/// A shorter value is no secret, and removing it would garble messages.
const SHORTEST_SECRET: usize = 8;

/// The value, and what follows a scheme such as `Bearer` in it.
pub(super) fn secrets_in_header(value: &str) -> Vec<String> {
    let last_word = value.rsplit(' ').next().unwrap_or_default();
    [value, last_word].into_iter().filter(|text| text.len() >= SHORTEST_SECRET).map(str::to_owned).collect()
}

/// The password, also in the form in which it is sent, and the values of the query.
pub(super) fn secrets_in_url(url: &Url) -> Vec<String> {
    let mut secrets = Vec::new();
    if let Some(password) = url.password() {
        secrets.push(STANDARD.encode(format!("{}:{password}", url.username())));
        secrets.push(password.to_owned());
    }
    for (name, value) in url.query_pairs() {
        if name != "api-version" && value.len() >= SHORTEST_SECRET {
            secrets.push(value.into_owned());
        }
    }
    secrets
}

/// Removes the secrets, and the masked pieces of them that some providers quote.
pub(super) fn redacted(mut error: ModelError, secrets: &[String]) -> ModelError {
    error.0.message = without_secrets(&error.0.message, secrets);
    error.0.request_id = error.0.request_id.as_deref().map(|id| without_secrets(id, secrets));
    error
}

fn without_secrets(text: &str, secrets: &[String]) -> String {
    let mut text = text.to_owned();
    for secret in secrets {
        // A key of a letter or two is a placeholder, and removing it would garble the message.
        if secret.len() > 3 {
            text = text.replace(secret, "[redacted]");
        }
    }
    let is_leak = |word: &str| {
        !secrets.is_empty() && (word.contains("***") || secrets.iter().any(|secret| shares_piece(word, secret)))
    };
    clip(&text, 2_000)
        .split(' ')
        .map(|word| if is_leak(word) { "[redacted]" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}

fn shares_piece(word: &str, secret: &str) -> bool {
    const PIECE_BYTES: usize = 8;
    let mut pieces = secret.as_bytes().windows(PIECE_BYTES).filter(|piece| looks_random(piece));
    pieces.any(|piece| word.as_bytes().windows(PIECE_BYTES).any(|other| piece == other))
}

/// A header can also hold plain words and URLs, which a message must be free to use.
fn looks_random(piece: &[u8]) -> bool {
    let fits_a_key = piece.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    fits_a_key && piece[1..].iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}
