//! Keeping keys and passwords out of errors, since servers quote what they were sent.

use crate::http::Secret;
use crate::json::clip;
use crate::model::ModelError;

/// How much of a secret in a word makes that word a leak.
const PIECE_BYTES: usize = 8;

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
        !secrets.is_empty() && (word.contains("***") || secrets.iter().any(|secret| has_a_piece_in(secret, word)))
    };
    clip(&text, 2_000)
        .split(' ')
        .map(|word| if is_leak(word) { "[redacted]" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}

fn has_a_piece_in(secret: &Secret, word: &str) -> bool {
    for piece in secret.text().as_bytes().windows(PIECE_BYTES) {
        let is_secret = match secret {
            Secret::Key(_) => true,
            Secret::Value(_) => looks_random(piece),
        };
        if is_secret && word.as_bytes().windows(PIECE_BYTES).any(|other| other == piece) {
            return true;
        }
    }
    false
}

fn looks_random(piece: &[u8]) -> bool {
    let fits_a_key = piece.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    fits_a_key && piece[1..].iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}
