//! From a provider's many ways of failing to one typed error.

use std::error::Error;
use std::time::Duration;

use reqwest::header::HeaderMap;

use super::signs::Signs;
use crate::http::headers::{header_text, parse_duration, retry_after};
use crate::json::{Json, MAX_DEPTH, Syntax, object, quoted};
use crate::model::{ModelError, ModelErrorKind};

/// The most JSON values in a body or in one event.
pub(super) const MAX_VALUES: usize = 1_000_000;

pub(super) fn bad_request(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::BadRequest, message)
}

pub(super) fn bad_reply(why: String) -> ModelError {
    ModelError::new(ModelErrorKind::BadReply, why)
}

pub(super) fn stream_cut() -> ModelError {
    ModelError::new(ModelErrorKind::Unavailable, "the stream ended before the reply did")
}

pub(super) fn timed_out(what: &str, after: Duration) -> ModelError {
    ModelError::new(ModelErrorKind::Timeout, format!("{what} took more than {after:?}"))
}

/// A proxy that retries can join two replies, whose calls would then all run.
pub(super) fn stream_spliced() -> ModelError {
    ModelError::new(ModelErrorKind::Unavailable, "the stream began again in the middle of a reply")
}

pub(super) fn too_many_values() -> ModelError {
    bad_reply(format!("it holds more than the limit of {MAX_VALUES} values"))
}

/// Parses a body or an event, which may turn out to be an error.
pub(super) fn parse(text: &str) -> Result<Json<'_>, ModelError> {
    let json = Json::parse_up_to(text, MAX_DEPTH, MAX_VALUES).map_err(|error| match error {
        Syntax::TooMany(_) => too_many_values(),
        _ => bad_reply(format!("it is not JSON ({error}): {}", quoted(text))),
    })?;
    check_for_error(&json)?;
    Ok(json)
}

pub(super) fn check_for_error(json: &Json<'_>) -> Result<(), ModelError> {
    if json.at("error").is_null() && !json.at("type").is("error") { Ok(()) } else { Err(from_json(None, json)) }
}

pub(super) fn from_response(status: u16, body: &str) -> ModelError {
    let json = match Json::parse(body) {
        Ok(json) if !json.is_null() => json,
        _ if body.trim().is_empty() => object! {"message": "the server gave no reason"},
        _ => object! {"message": body.trim()},
    };
    let mut error = from_json(Some(status), json.one_or_many().first().unwrap_or(&json));
    if (300..400).contains(&status) {
        error.0.message =
            "the server redirects, which is not followed so that the key stays put; check the base URL".into();
    }
    error
}

fn from_json(status: Option<u16>, json: &Json<'_>) -> ModelError {
    let error = json.get("error").filter(|error| error.is_object()).unwrap_or(json);
    let details = error.at("details").items();
    let message = error_message(json, error);
    let status_in_body = ["code", "status_code"].iter().find_map(|key| u16::try_from(error.at(key).as_u64()?).ok());
    let signs =
        Signs { status: status.or(status_in_body), labels: error_labels(error), message: message.to_lowercase() };
    let mut failure = ModelError::new(signs.kind(), message).retryable(signs.may_pass());
    failure.0.status = status;
    failure.0.request_id = json.at("request_id").as_str().map(str::to_owned);
    failure.0.retry_after =
        details.iter().find_map(|detail| parse_duration(detail.text("retryDelay").strip_suffix('s')?, 1.0));
    failure
}

/// `error` is the error object in `body`, or `body` itself.
fn error_message(body: &Json<'_>, error: &Json<'_>) -> String {
    let message = match [error.at("message"), body.at("error"), body.at("detail")].into_iter().find_map(Json::as_str) {
        Some(message) => message.to_owned(),
        None => body.to_text(),
    };
    // OpenRouter keeps the real reason here.
    match error.at("metadata").at("raw").as_str() {
        Some(upstream) => format!("{message}: {upstream}"),
        None => message,
    }
}

/// The error's codes for machines, such as `rate_limit_error`, as one text in lower case.
fn error_labels(error: &Json<'_>) -> String {
    let mut labels = vec![error.text("code"), error.text("type"), error.text("status")];
    for detail in error.at("details").items() {
        labels.push(detail.text("reason"));
        labels.extend(detail.at("violations").items().iter().map(|violation| violation.text("quotaId")));
    }
    labels.join(" ").to_lowercase()
}

/// What the response's headers say overrides what its body said.
pub(super) fn with_headers(mut error: ModelError, headers: &HeaderMap) -> ModelError {
    if let Some(wait) = retry_after(headers) {
        error.0.retry_after = Some(wait);
    }
    if let Some(id) = header_text(headers, "x-request-id").or(header_text(headers, "request-id")) {
        error.0.request_id = Some(id.to_owned());
    }
    if let Some(text) = header_text(headers, "x-should-retry")
        && let Ok(should_retry) = text.parse()
    {
        error.0.retryable = should_retry;
    }
    error
}

pub(super) fn from_transport(error: reqwest::Error) -> ModelError {
    let kind = if error.is_timeout() { ModelErrorKind::Timeout } else { ModelErrorKind::Unavailable };
    // Only the origin is named: the rest of a URL may hold a secret.
    let origin = error.url().map(|url| format!("{}: ", url.origin().ascii_serialization())).unwrap_or_default();
    let causes = with_causes(&error.without_url());
    // The errors of TLS and of a proxy's tunnel have no type that can be named here.
    let signs = ["certificate", "handshakefailure", "unknownca", "proxy authorization required"];
    let lower_case = causes.to_lowercase();
    let is_lasting = signs.iter().any(|sign| lower_case.contains(sign));
    ModelError::new(kind, origin + &causes).retryable(!is_lasting)
}

pub(super) fn with_causes(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// A panic in the user's code that authenticates a request.
pub(super) fn panicked(doing: &str, message: &str) -> ModelError {
    ModelError::new(ModelErrorKind::Authentication, format!("{doing} panicked: {message}"))
}
