//! Keeping keys and passwords out of errors, since servers quote what they were sent.

use crate::json::clip;
use crate::model::ModelError;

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
    secret.as_bytes().windows(PIECE_BYTES).any(|piece| word.as_bytes().windows(PIECE_BYTES).any(|other| piece == other))
}
