//! Telling from what a provider said which kind of error it is, and whether it may pass.

use crate::model::ModelErrorKind;

const OVERFLOW_LABELS: &[&str] =
    &["context_length", "context_size", "context_window", "prompt_too_long", "request_too_large"];
const OVERFLOW_WORDS: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "maximum context",
    "maximum prompt length",
    "maximum model length",
    "exceeds the maximum number of tokens",
    "reduce the length of the messages",
    "exceeded model token limit",
    "input tokens exceed",
];
/// These name an overflow together with one of [`EXCESS_WORDS`].
const WINDOW_WORDS: &[&str] = &["context length", "context window", "context size", "context limit"];
const EXCESS_WORDS: &[&str] = &["exceed", "greater than", "longer than", "too long", "too large"];

/// Money or a day's allowance has run out, which no short wait helps.
const SPENT_LABELS: &[&str] =
    &["insufficient_quota", "billing", "credit_balance", "spend_limit", "usage_limit", "current_quota", "perday"];
/// What the request holds is at fault, whatever the status says.
const REFUSED_LABELS: &[&str] = &["_policy", "image", "invalid_prompt", "data_residency", "content_filter"];

pub(super) struct Signs {
    pub(super) status: Option<u16>,
    /// The codes for machines, such as `rate_limit_error`, as one text in lower case.
    pub(super) labels: String,
    /// In lower case.
    pub(super) message: String,
}

impl Signs {
    pub(super) fn kind(&self) -> ModelErrorKind {
        if self.has_label(&["tool_use_failed"]) {
            ModelErrorKind::FailedCall
        } else if self.is_overflow() {
            ModelErrorKind::ContextOverflow
        } else if self.is_spent() {
            ModelErrorKind::RateLimited
        } else if self.has_label(&["model_not_found", "deploymentnotfound"]) {
            ModelErrorKind::UnknownModel
        } else if self.blames_key() {
            ModelErrorKind::Authentication
        } else if self.blames_model() {
            ModelErrorKind::UnknownModel
        } else if self.has_label(REFUSED_LABELS) && self.status != Some(429) {
            ModelErrorKind::BadRequest
        } else {
            self.kind_by_status()
        }
    }

    pub(super) fn may_pass(&self) -> bool {
        match self.kind() {
            ModelErrorKind::RateLimited => !self.is_spent(),
            ModelErrorKind::Timeout => true,
            ModelErrorKind::Unavailable => !matches!(self.status, Some(501 | 505)),
            ModelErrorKind::BadRequest => self.status == Some(409),
            _ => false,
        }
    }

    fn kind_by_status(&self) -> ModelErrorKind {
        match self.status {
            Some(429) => ModelErrorKind::RateLimited,
            Some(408 | 504) => ModelErrorKind::Timeout,
            Some(500..) => ModelErrorKind::Unavailable,
            Some(_) => ModelErrorKind::BadRequest,
            None if self.has_label(&["rate_limit", "quota", "resource_exhausted"]) => ModelErrorKind::RateLimited,
            None if self.has_label(&["invalid", "too_large", "not_found", "unsupported", "failed_precondition"]) => {
                ModelErrorKind::BadRequest
            }
            None => ModelErrorKind::Unavailable,
        }
    }

    fn is_overflow(&self) -> bool {
        if self.status == Some(413) || self.has_label(OVERFLOW_LABELS) || self.message.starts_with("request too large")
        {
            return true;
        }
        // A 422 quotes the request, whose words are the user's, and a 429 speaks of other limits.
        let speaks_of_the_window = !matches!(self.status, Some(422 | 429));
        speaks_of_the_window && (self.says(OVERFLOW_WORDS) || (self.says(WINDOW_WORDS) && self.says(EXCESS_WORDS)))
    }

    fn is_spent(&self) -> bool {
        self.status == Some(402) || self.has_label(SPENT_LABELS) || self.says(&["credit balance is too low"])
    }

    fn blames_key(&self) -> bool {
        matches!(self.status, Some(401 | 403))
            || self.has_label(&["authentication", "unauthenticated", "api_key", "permission"])
            || (self.says(&["api key"]) && self.says(&["incorrect", "invalid", "not valid"]))
    }

    fn blames_model(&self) -> bool {
        let is_not_found = self.status == Some(404) || self.has_label(&["not_found"]);
        is_not_found && self.says(&["model"])
    }

    fn has_label(&self, any: &[&str]) -> bool {
        any.iter().any(|word| self.labels.contains(word))
    }

    fn says(&self, any: &[&str]) -> bool {
        any.iter().any(|words| self.message.contains(words))
    }
}
