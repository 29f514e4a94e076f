//! From a provider's many ways of failing to one typed error.

use std::error::Error;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use crate::json::{Json, clip, quoted};
use crate::model::{ModelError, ModelErrorKind};

pub(super) fn invalid(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::BadRequest, message)
}

pub(super) fn bad_reply(why: String) -> ModelError {
    ModelError::new(ModelErrorKind::BadReply, why)
}

pub(super) fn cut() -> ModelError {
    ModelError::new(ModelErrorKind::Unavailable, "the stream ended before the reply did")
}

/// Parses a body or an event, which may turn out to be an error.
pub(super) fn parse(text: &str) -> Result<Json<'_>, ModelError> {
    let json = Json::parse(text).map_err(|error| bad_reply(format!("it is not JSON ({error}): {}", quoted(text))))?;
    check(&json)?;
    Ok(json)
}

pub(super) fn check(json: &Json<'_>) -> Result<(), ModelError> {
    if json.at("error").is_null() && !json.at("type").is("error") { Ok(()) } else { Err(of_json(None, json)) }
}

pub(super) fn of_response(status: u16, body: &str) -> ModelError {
    let json = Json::parse(body).unwrap_or_default();
    let mut error = of_json(Some(status), json.one_or_many().first().unwrap_or(&json));
    if (300..400).contains(&status) {
        error.0.message =
            "the server redirects, which is not followed so that the key stays put; check the base URL".into();
    } else if json.is_null() {
        error.0.message =
            if body.trim().is_empty() { "the server gave no reason".into() } else { body.trim().to_owned() };
    }
    error
}

fn of_json(status: Option<u16>, json: &Json<'_>) -> ModelError {
    let error = json.get("error").filter(|error| error.is_object()).unwrap_or(json);
    let worded = [error.at("message"), json.at("error"), json.at("detail")].into_iter().find_map(Json::as_str);
    let mut message = worded.map_or_else(|| json.to_text(), str::to_owned);
    // OpenRouter keeps the real reason here.
    if let Some(upstream) = error.at("metadata").at("raw").as_str() {
        message = format!("{message}: {upstream}");
    }
    let details = error.at("details").items();
    let words = ["code", "type", "status"]
        .iter()
        .map(|key| error.text(key))
        .chain(details.iter().map(|detail| detail.text("reason")));
    let words = words.collect::<Vec<_>>().join(" ").to_lowercase();
    let code = ["code", "status_code"].iter().find_map(|key| u16::try_from(error.at(key).as_u64()?).ok());
    let mut failure = ModelError::new(kind(status.or(code), &words, &message.to_lowercase()), message);
    failure.0.status = status;
    failure.0.retryable = (failure.0.retryable || status == Some(409)) && !words.contains("insufficient_quota");
    failure.0.request_id = json.at("request_id").as_str().map(str::to_owned);
    failure.0.retry_after =
        details.iter().find_map(|detail| seconds(detail.text("retryDelay").strip_suffix('s')?, 1.0));
    failure
}

fn kind(status: Option<u16>, words: &str, message: &str) -> ModelErrorKind {
    let says = |any: &[&str]| any.iter().any(|word| words.contains(word));
    let blames_key =
        message.contains("api key") && ["incorrect", "invalid", "not valid"].iter().any(|word| message.contains(word));
    match status {
        Some(401 | 403) => ModelErrorKind::Authentication,
        _ if blames_key || says(&["authentication", "api_key", "permission"]) => ModelErrorKind::Authentication,
        _ if says(&["model_not_found"])
            || ((status == Some(404) || says(&["not_found"])) && message.contains("model")) =>
        {
            ModelErrorKind::UnknownModel
        }
        Some(429) => ModelErrorKind::RateLimited,
        Some(408 | 504) => ModelErrorKind::Timeout,
        Some(500..) => ModelErrorKind::Unavailable,
        Some(_) => ModelErrorKind::BadRequest,
        None if says(&["rate_limit", "quota", "resource_exhausted"]) => ModelErrorKind::RateLimited,
        None if says(&["invalid", "too_large", "context_length"]) => ModelErrorKind::BadRequest,
        None => ModelErrorKind::Unavailable,
    }
}

fn seconds(text: &str, scale: f64) -> Option<Duration> {
    let seconds = text.trim().parse::<f64>().ok().filter(|seconds| *seconds >= 0.0)? * scale;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub(super) fn with_headers(mut error: ModelError, headers: &HeaderMap) -> ModelError {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date| {
        httpdate::parse_http_date(date).ok().map(|time| time.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let wait = header("retry-after-ms").and_then(|millis| seconds(millis, 1e-3));
    let wait = wait.or_else(|| header("retry-after").and_then(|wait| seconds(wait, 1.0).or_else(|| until(wait))));
    error.0.retry_after = wait.or(error.0.retry_after);
    error.0.request_id =
        header("x-request-id").or(header("request-id")).map(str::to_owned).or(error.0.request_id.take());
    error.0.retryable = header("x-should-retry").and_then(|should| should.parse().ok()).unwrap_or(error.0.retryable);
    error
}

pub(super) fn of_transport(error: reqwest::Error) -> ModelError {
    let kind = if error.is_timeout() { ModelErrorKind::Timeout } else { ModelErrorKind::Unavailable };
    // Only the origin is named: the rest of a URL may hold a secret.
    let origin = error.url().map(|url| format!("{}: ", url.origin().ascii_serialization())).unwrap_or_default();
    ModelError::new(kind, origin + &chain(&error.without_url()))
}

pub(super) fn chain(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// Removes the secrets, and the masked pieces of them that some providers quote.
pub(super) fn redacted(mut error: ModelError, secrets: &[String]) -> ModelError {
    error.0.message = without_secrets(&error.0.message, secrets);
    error.0.request_id = error.0.request_id.as_deref().map(|id| without_secrets(id, secrets));
    error
}

fn without_secrets(text: &str, secrets: &[String]) -> String {
    const PIECE: usize = 8;
    // A key of a letter or two is a placeholder, and removing it would garble the message.
    let text = secrets
        .iter()
        .filter(|secret| secret.len() > 3)
        .fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"));
    let shares_piece = |word: &str, secret: &String| {
        secret.as_bytes().windows(PIECE).any(|piece| word.as_bytes().windows(PIECE).any(|other| piece == other))
    };
    let is_leak = |word: &str| {
        !secrets.is_empty() && (word.contains("***") || secrets.iter().any(|secret| shares_piece(word, secret)))
    };
    clip(&text, 2_000)
        .split(' ')
        .map(|word| if is_leak(word) { "[redacted]" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}
